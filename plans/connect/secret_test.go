package connect

import (
	"path/filepath"
	"strings"
	"testing"

	"example.com/routegate/internal/smallfile"
	"example.com/routegate/plans"
)

func TestFilesAndVariablesGiveTheSameSecret(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]string{"  a\xff b  ": "  a\xff b  ", "a\n": "a", "a\n\n": "a", "\ufeffa\r\n": "a", "a\nb\r": "a\nb"} {
		for _, source := range []plans.Secret{{Env: "TOKEN"}, {File: write(t, dir, "token", text)}} {
			got, err := ReadSecret(source, env{"TOKEN": text}.get)
			if string(got) != want || err != nil {
				t.Errorf("%q in %+v gives %q, %v", text, source, string(got), err)
			}
		}
	}
	got, err := ReadSecret(plans.Secret{File: write(t, dir, "utf16", "\xff\xfea\x00\r\x00\n\x00")}, env{}.get)
	if got != "a" || err != nil {
		t.Errorf("UTF-16 gives %q, %v", string(got), err)
	}
}

func TestSecretErrors(t *testing.T) {
	dir := t.TempDir()
	for source, want := range map[plans.Secret]string{
		{Env: "E2B_REDIS_PASSWORD_2"}:                 "E2B_REDIS_PASSWORD_2 is empty or not set",
		{Env: canary}:                                 "variable that the plan names",
		{Env: "A1B2C3D4"}:                             "variable that the plan names",
		{File: filepath.Join(dir, canary)}:            "names in " + dir + ": no such file",
		{File: filepath.Join(dir, canary, "x")}:       "names: no such file",
		{File: dir + "/run/redis", PlainlyPath: true}: dir + "/run/redis: no such file",
		{File: dir}:                                   dir + ": is a directory",
		{File: write(t, dir, "empty", "\n")}:          "empty is empty",
		{File: write(t, dir, "large", strings.Repeat(canary, smallfile.MaxBytes/4))}: "limit of 1 MiB",
	} {
		_, err := ReadSecret(source, env{}.get)
		wantError(t, err, want)
	}
}
