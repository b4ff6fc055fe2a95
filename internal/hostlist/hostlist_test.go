package hostlist

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestParseAddr(t *testing.T) {
	for text, want := range map[string]Addr{
		"node-1":                 {"node-1", 0},
		"Node_1.Internal.":       {"node_1.internal.", 0},
		"NODE-1.internal.:5008":  {"node-1.internal.", 5008},
		"redis:6379":             {"redis", 6379},
		"3f2a9c:05008":           {"3f2a9c", 5008},
		"127.0.0.1":              {"127.0.0.1", 0},
		"127.0.0.1:65535":        {"127.0.0.1", 65535},
		"::1":                    {"::1", 0},
		"[0:0:0:0:0:0:0:1]":      {"::1", 0},
		"[::1]:5008":             {"::1", 5008},
		"[::FFFF:127.0.0.1]:501": {"127.0.0.1", 501},
		"[FE80::1%lo]:5008":      {"fe80::1%lo", 5008},
	} {
		if got, err := ParseAddr(text); got != want || err != nil {
			t.Errorf("ParseAddr(%q) = %#v, %v; want %#v", text, got, err, want)
		}
	}
}

func TestParseAddrRefusals(t *testing.T) {
	for complaint, texts := range map[string][]string{
		"empty":           {"", " "},
		"not one address": {"a b", "a,b", "a;b", "a\t5008", "127.0.0.1 node-1"},
		"a network":       {"127.0.0.0/8", "node/health"},
		"no valid port":   {"a:", "a:0", "a:65536", "a:-1", "a:+1", "a:http"},
		"a URL":           {"http://node-1", "me:hunter2@node-1", "TOKEN=hunter2"},
		"not a host name": {
			":5008", "5008", "127.1", "127.0.0.256", "127.0.0.01", "0x7f000001", "a..b", ".", "-a", "a:b:1", "[::1", "[a]", "node-*",
			`"node-1"`, "<none>", "nöde", "a\x1b[2J", "::1%\x1b", strings.Repeat("a", 254),
		},
	} {
		for _, text := range texts {
			_, err := ParseAddr(text)
			if err == nil || !strings.Contains(err.Error(), complaint) || strings.ContainsAny(err.Error(), "\x1b\t") || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("ParseAddr(%q): %v; want a printable error with %q", text, err, complaint)
			}
		}
	}
}

func TestParseReadsFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "node-1\n127.0.0.2:5008\n::1\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	want := []Addr{{"node-1", 0}, {"127.0.0.2", 5008}, {"::1", 0}}
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline": strings.TrimSpace(clean),
		"joined BOMs":     "\ufeffnode-1\r\n\ufeff127.0.0.2:5008\r\n::1",
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"comments":        "# Z\xfcrich\n\n\tNODE-1 # old\n \n127.0.0.2:5008\u00a0\n  # gone\n[::1]\n\n",
	} {
		if got, err := Parse([]byte(text)); !slices.Equal(got, want) || err != nil {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func TestParseNamesTheBadLine(t *testing.T) {
	addrs, err := Parse([]byte("# nodes\r\nnode-1\r\n\r\nnode-2 draining\r\nnode-3\r\n"))
	if addrs != nil || err == nil || !strings.HasPrefix(err.Error(), `line 4: "node-2 draining"`) {
		t.Fatalf("got %v, %v", addrs, err)
	}
}

func TestKeyIgnoresATrailingDot(t *testing.T) {
	if got := (Addr{"node.", 5008}).Key(); got != (Addr{"node", 5008}) {
		t.Errorf("got %v", got)
	}
}

func TestParseWords(t *testing.T) {
	got, err := ParseWords([]byte("a\tb:1  c # d\r\n\t::1\n"))
	if want := []Addr{{"a", 0}, {"b", 1}, {"c", 0}, {"::1", 0}}; !slices.Equal(got, want) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestParseLimits(t *testing.T) {
	full := strings.Repeat("n\n", MaxAddrs)
	if addrs, err := Parse([]byte(full)); len(addrs) != MaxAddrs || err != nil {
		t.Errorf("at the limit: %d addresses, %v", len(addrs), err)
	}
	if _, err := Parse([]byte(full + "n")); err == nil || !strings.Contains(err.Error(), fmt.Sprint("more than ", MaxAddrs)) {
		t.Errorf("past the limit: %v", err)
	}
	if _, err := Parse(make([]byte, MaxBytes+1)); err == nil || !strings.Contains(err.Error(), "larger than 16 MiB") {
		t.Errorf("too large: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("Node-1.\r\n[::ffff:127.0.0.1]:5008 # x\n[fe80::1%lo]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		addrs, _ := Parse(data)
		for _, addr := range addrs {
			if again, err := ParseAddr(addr.String()); again != addr || err != nil {
				t.Fatalf("%#v reads back as %#v, %v", addr, again, err)
			}
		}
	})
}
