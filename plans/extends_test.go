package plans

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func subfolder(t *testing.T, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.Mkdir(path, 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAPlanWithABaseEqualsTheOneWrittenOut(t *testing.T) {
	const waiver = "  waivers: {publisher: a, reason: b, until: 2027-02-01}"
	adding := func(text string) string { return edited("", text) }
	dir := t.TempDir()
	for name, c := range map[string]struct{ base, child, whole string }{
		"nothing differs":   {basic(), "version: 1", basic()},
		"a value":           {basic(), "publishers: {min_version: 2.0}", edited("1.2.3", "2.0")},
		"a blank filled in": {edited("1.2.3", placeholder), "publishers: {min_version: 1.2.3}", basic()},
		"a partial base":    {"name: a", basic(), adding("name: a")},
		"mappings merge":    {adding("records: {max_legacy: 1}"), "records: {allow_empty: true}", adding("records: {max_legacy: 1, allow_empty: true}")},
		"an empty mapping":  {adding("records: {max_legacy: 1}"), "records:", adding("records: {max_legacy: 1}")},
		"address maps merge": {
			adding("redis: {address_map: {'a:1': 'x:1', 'b:1': 'x:2'}}"), "redis: {address_map: {'B:1': 'y:2'}}",
			adding("redis: {address_map: {'a:1': 'x:1', 'b:1': 'y:2'}}"),
		},
		"lists replace":       {adding("  commits: [1234567]"), "publishers: {commits: [7654321]}", adding("  commits: [7654321]")},
		"a list of one entry": {adding("  inventory: {static: a}"), "publishers: {inventory: {file: b}}", adding("  inventory: {file: b}")},
		"a list emptied":      {adding(waiver), "publishers: {waivers: []}", basic()},
		"one of a pair":       {adding("redis: {password_env: A, username: u}"), "redis: {password_file: b}", adding("redis: {password_file: b, username: u}")},
		"a name for an ID": {
			edited("grpc", "grpc, tls: {server_name: a, ca_file: c}"), "publishers: {probe: {tls: {spiffe_id: 'spiffe://a/b'}}}",
			edited("grpc", "grpc, tls: {spiffe_id: 'spiffe://a/b', ca_file: c}"),
		},
		"TLS off":           {adding("redis: {tls: {ca_file: a}}"), "redis: {tls: false, password_env: A}", adding("redis: {password_env: A}")},
		"a probe's TLS off": {edited("grpc", "grpc, tls: true, token_env: T"), "publishers: {probe: {tls: false}}", basic()},
		"a probe's TLS off, with its own token": {
			edited("grpc", "grpc, tls: true, token_env: T"), "publishers: {probe: {tls: false, token_env: U}}", edited("grpc", "grpc, token_env: U"),
		},
		"TLS on again":  {adding("redis: {tls: {ca_file: a}}"), "redis: {tls: true}", adding("redis: {tls: {ca_file: a}}")},
		"another probe": {edited("grpc", "http, path: /v, tls: true"), "publishers: {probe: {type: grpc}}", edited("grpc", "grpc, tls: true")},
		"a probe that dials nothing": {
			edited("grpc", "grpc, tls: true, token_env: T") + "  find_by_connection: true", "publishers: {probe: {type: heartbeat}}",
			edited("grpc", "heartbeat"),
		},
	} {
		write(t, dir, "base.yaml", c.base)
		got, want := mustLoad(t, dir, "extends: base.yaml\n"+c.child), mustLoad(t, dir, c.whole)
		if !reflect.DeepEqual(settings(got), settings(want)) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, want)
		}
	}
}

func TestPathsAndDigestOfAPlanWithABase(t *testing.T) {
	dir := t.TempDir()
	shared := subfolder(t, dir, "shared")
	base := edited("", "  inventory: [file: hosts, command: ./list]\nredis: {tls: {ca_file: ca}}")
	child := "extends: shared/base.yaml\nredis: {tls: {cert_file: me, key_file: me}}"
	write(t, shared, "base.yaml", base)
	plan := mustLoad(t, dir, child)

	want := []string{dir + "/plan.yaml", shared + "/base.yaml", shared + "/ca", dir + "/me", shared + "/hosts", shared + "/list"}
	if !slices.Equal(plan.Inputs, want) || plan.Publishers.Inventory[1].Command.Dir != shared {
		t.Errorf("got %v and %+v", plan.Inputs, plan.Publishers.Inventory[1].Command)
	}
	lines := fmt.Appendf(nil, "%x\n%x\n", sha256.Sum256([]byte(child)), sha256.Sum256([]byte(base)))
	if plan.Digest != fmt.Sprintf("%x", sha256.Sum256(lines)) {
		t.Errorf("the digest is %s", plan.Digest)
	}
}

func TestProblemsNameTheirFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("base.yaml", dir+"/link.yaml"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ base, child, want string }{
		{edited("", "  at_least: 0"), "", "base.yaml:6:13: publishers.at_least"},
		{edited("", "  colour: red"), "publishers: {at_least: 2}", `base.yaml:6:3: publishers has an unknown key "colour"`},
		{edited("", "\tname: a"), "", "base.yaml:6:1: not valid YAML"},
		{edited("version: 1", "version: 2"), "version: 1", "base.yaml:1:10: version: this routegate reads only format 1"},
		{edited("", "records: {max_legacy: 1}"), "records: {max_legacy: }", "plan.yaml:2:"},
		{basic(), "publishers: {probe: {path: /v}}", "plan.yaml:2:28: publishers.probe.path does not apply"},
		{"extends: plan.yaml", "", "base.yaml:1:10: extends: this leads back to plan.yaml"},
		{"extends: link.yaml", "", "cycle"},
		{"extends: none.yaml", "", "base.yaml:1:10: extends: cannot read none.yaml"},
		{"extends: .", "", "not a regular file"},
		{"extends: [a, b]", "", "takes one value"},
		{"extends:", "", "extends is empty"},
	} {
		write(t, dir, "base.yaml", c.base)
		wantOneProblem(t, dir, "extends: base.yaml\n"+c.child, c.want)
	}

	write(t, dir, "base.yaml", "name: [a]\n"+basic())
	got := problemsOf(t, dir, "extends: base.yaml\nenvironment: [a]")
	if len(got) != 2 || !strings.HasPrefix(got[0], "plan.yaml:2") || !strings.HasPrefix(got[1], "base.yaml:1") {
		t.Errorf("got %q", got)
	}
}

func TestTheLongestChain(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "1", basic())
	for i := 1; i < maxChain; i++ {
		write(t, dir, fmt.Sprint(i+1), fmt.Sprint("extends: ", i))
	}
	mustLoad(t, dir, fmt.Sprint("extends: ", maxChain-1))
	wantOneProblem(t, dir, fmt.Sprint("extends: ", maxChain), "longer than the limit of 8 files")
}

func TestABareAddressKeepsTheTLSOfItsBase(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		base, middle, top string
		want              bool
	}{
		{"rediss://a", "b", "c", true},
		{"redis://a", "rediss://b", "c", true},
		{"rediss://a", "redis://b", "c", false},
		{"rediss://a", "b", "redis://c", false},
		{"a", "b", "c", false},
	} {
		write(t, dir, "base.yaml", edited("", "redis: {url: '"+c.base+"'}"))
		write(t, dir, "middle.yaml", "extends: base.yaml\nredis: {url: '"+c.middle+"'}")
		if mustLoad(t, dir, "extends: middle.yaml\nredis: {url: '"+c.top+"'}").Redis.InheritsTLS != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}
