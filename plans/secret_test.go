package plans

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestSecretRead(t *testing.T) {
	dir, vars := t.TempDir(), env{"token": " a b "}
	for source, want := range map[Secret]string{
		{}:             "",
		{Env: "token"}: " a b ",
		{File: write(t, dir, "plain", " a\xff ")}:                   " a\xff ",
		{File: write(t, dir, "unix", "a\n\n")}:                      "a\n",
		{File: write(t, dir, "windows", "\ufeffa\r\n")}:             "a",
		{File: write(t, dir, "utf16", "\xff\xfea\x00\r\x00\n\x00")}: "a",
	} {
		if got, err := source.Read(vars.get); string(got) != want || err != nil {
			t.Errorf("%+v gives %q, %v; want %q", source, string(got), err, want)
		}
	}
}

func TestSecretErrors(t *testing.T) {
	dir := t.TempDir()
	for source, want := range map[Secret]string{
		{Env: "E2B_REDIS_PASSWORD_2"}:           "E2B_REDIS_PASSWORD_2 is empty or not set",
		{Env: canary}:                           "variable that the plan names",
		{Env: "A1B2C3D4"}:                       "variable that the plan names",
		{File: filepath.Join(dir, canary)}:      "names in " + dir + ": no such file",
		{File: filepath.Join(dir, canary, "x")}: "names: no such file",
		{File: dir}:                             dir + ": is a directory",
		{File: write(t, dir, "empty", "\n")}:    "empty is empty",
		{File: write(t, dir, "large", strings.Repeat(canary, maxFileBytes/4))}: "limit of 1 MiB",
	} {
		_, err := source.Read(env{}.get)
		wantError(t, err, want)
	}
}
