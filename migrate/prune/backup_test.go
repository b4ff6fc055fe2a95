package prune

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// versionOne is a backup as the first release with prune wrote it. Every later release must read it.
const versionOne = `{"format":"routegate-backup","version":1,"created_at":"2027-01-02T10:47:11Z","by":"ci","prefix":"r:","addrs":["127.0.0.1:1"],"db":0,"server_ids":[]}
{"key":"r:a","value_base64":"/w==","expires_at_ms":5,"crc32":2589039722}
{"records":1}
`

func TestOpen(t *testing.T) {
	for name, c := range map[string]struct {
		text, problem string
		torn          bool
	}{
		"as written":        {text: versionOne},
		"as people save":    {text: "\ufeff" + strings.ReplaceAll(versionOne, "\n", "\r\n\r\n")},
		"in UTF-16":         {text: "\xff\xfe" + strings.Join(strings.Split(versionOne, ""), "\x00") + "\x00"},
		"compressed":        {text: "\x1f\x8b\x08\x00", problem: "gzip"},
		"torn":              {text: versionOne + `{"key":"r`, torn: true},
		"cut at a line end": {text: strings.TrimSuffix(versionOne, "{\"records\":1}\n"), torn: true},
		"lacks a line":      {text: strings.Replace(versionOne, `"records":1`, `"records":2`, 1), torn: true},
		"damaged":           {text: strings.Replace(versionOne, ":5,", ":6,", 1), problem: ":2: the record does not match"},
		"newer":             {text: strings.Replace(versionOne, `"version":1`, `"version":2`, 1), problem: "version 2"},
		"another file":      {text: "version: 1\n", problem: "not the first line"},
		"empty":             {problem: "is empty"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "backup")
			if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
				t.Fatal(err)
			}
			backup, err := Open(path)
			if err != nil {
				if c.problem == "" || !strings.Contains(err.Error(), c.problem) {
					t.Fatal(err)
				}
				return
			}
			defer backup.Close()
			if c.problem != "" || backup.Records != 1 || (len(backup.Warnings()) > 0) != c.torn {
				t.Errorf("opened %+v", backup)
			}
		})
	}
}

func TestDatedBackupsNeverShareAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	first, second := NewWriter("", Header{}), NewWriter("", Header{})
	second.header = first.header
	for _, w := range []*Writer{first, second} {
		defer w.Close()
		if err := w.Save([]Saved{{Key: "k", Value: "v"}}); err != nil {
			t.Fatal(err)
		}
	}
	if first.Path() == second.Path() {
		t.Errorf("both are %s", first.Path())
	}
	if err := os.Remove(first.Path()); err != nil {
		t.Fatal(err)
	}
	if first.Save([]Saved{{Key: "k", Value: "v"}}) == nil {
		t.Error("records were saved to a file that has been removed")
	}
}
