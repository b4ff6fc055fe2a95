package connect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const canary = "hunter2Zq"

type env map[string]string

func (e env) get(name string) string { return e[name] }

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustRead(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), canary) {
		t.Errorf("want an error with %q and no secret, got: %v", part, err)
	}
}
