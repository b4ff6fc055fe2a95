package plans

import (
	"fmt"
	"strings"
	"testing"

	"example.com/routegate/internal/smallfile"
)

func TestMismatchNamesItsCauseAndTheRightSHA(t *testing.T) {
	const lf, crlf = "\nlocal a\nreturn 0\n", "\r\nlocal a\r\nreturn 0\r\n"
	dir := t.TempDir()
	for _, c := range []struct{ pinned, saved, cause string }{
		{lf, "\nlocal a\nreturn 1\n", ""},
		{lf, "\nlocal a\nreturn 0", ", which has lost its last newline"},
		{lf, "local a\nreturn 0\n", ", which has lost its first newline"},
		{lf, "local a\nreturn 0", ", which has lost its first newline and has lost its last newline"},
		{lf, lf + "\n", ", which has gained a newline at its end"},
		{lf, lf + "\n\n", ", which has gained newlines at its end"},
		{lf, "\n" + lf, ", which has gained a newline at its start"},
		{lf, crlf, ", which has CRLF line endings in place of LF"},
		{"return 1", "\xff\xfer\x00e\x00t\x00u\x00r\x00n\x00 \x001\x00", ", which has been saved as UTF-16"},
		{crlf, lf, ", which has LF line endings in place of CRLF"},
		{lf, "\ufeff" + crlf, ", which has gained a byte order mark (BOM) and has CRLF line endings in place of LF"},
		{"\ufeff" + lf, lf, ", which has lost its byte order mark (BOM)"},
	} {
		plan := withScripts("{contract: owner-delete, file: s.lua, sha1: " + sha1Of(c.pinned) + "}")
		write(t, dir, "s.lua", c.saved)
		wantOneProblem(t, dir, plan, "2:54: scripts[0].sha1 does not match the script"+c.cause+"\n", "write sha1: "+sha1Of(c.saved))
		write(t, dir, "s.lua", c.pinned)
		if got := mustLoad(t, dir, plan).Scripts[0].Source; got != c.pinned {
			t.Errorf("%q was read as %q", c.pinned, got)
		}
	}
}

func TestScriptProblems(t *testing.T) {
	dir, owner, legacy := t.TempDir(), builtin("owner-delete").SHA1(), builtin("legacy-delete").SHA1()
	write(t, dir, "empty.lua", "\n")
	write(t, dir, "large.lua", strings.Repeat("-", smallfile.MaxBytes+1))
	entry := func(rest string) string { return "{contract: owner-delete, sha1: " + owner + rest + "}" }
	for scripts, want := range map[string]string{
		"[]": "scripts is empty",
		"{contract: owner-delete, builtin: true, sha1: }":                  "write sha1: " + owner,
		"{contract: owner-delete, builtin: true, sha1: 0}":                 "write sha1: " + owner,
		"{contract: owner-delete, builtin: true, sha1: " + legacy + "}":    "write sha1: " + owner,
		"{contract: legacy-delete, builtin: true, sha1: " + legacy + "}":   "add an owner-delete or a lifecycle-delete",
		"{contract: lifecycle-delete, builtin: true, sha1: " + owner + "}": "no built-in lifecycle-delete",
		"{contract: delete, builtin: true, sha1: " + owner + "}":           "write owner-delete, legacy-delete",
		"[&s " + entry(", builtin: true") + ", *s]":                        "repeats the script of line 2",
		entry(""):                             "has no source",
		entry(", builtin: false"):             "has no source",
		entry(", builtin: owner-delete"):      "neither true nor false",
		entry(", builtin: true, file: a"):     "has several sources",
		entry(", file: none.lua"):             "cannot read none.lua: no such file",
		entry(", file: ."):                    "not a regular file",
		entry(", file: empty.lua"):            "the script is empty",
		entry(", file: large.lua"):            "limit of 1 MiB",
		entry(", go_source: {file: main.go}"): "go_source.name is missing",
	} {
		wantOneProblem(t, dir, withScripts(scripts), want)
	}
}

func TestSeveralScriptsForOneContract(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "next.lua", "return 0")
	next := "{contract: owner-delete, file: next.lua, sha1: " + sha1Of("return 0") + "}, "
	scripts := mustLoad(t, dir, edited("scripts: [", "scripts: ["+next)).Scripts
	if len(scripts) != 2 || scripts[0].Source != "return 0" || scripts[1] != builtin("owner-delete") {
		t.Errorf("got %v", scripts)
	}
	exact := "{contract: exact-delete, builtin: true, sha1: " + builtin("exact-delete").SHA1() + "}"
	wantOneProblem(t, dir, withScripts(exact), "no script that checks the lifecycle ID")
}

func TestAStarterForTheScriptsOfAGoFile(t *testing.T) {
	dir := t.TempDir()
	const name = "a: #1.go"
	scripts, err := GoScripts(write(t, dir, name, "package a\nconst text = `return 1`\nvar none int\nvar z, a = redis.NewScript(text), redis.NewScript(f())"))
	if err != nil || len(scripts) != 2 || scripts[0] != (GoScript{Name: "z", Source: "return 1"}) {
		t.Fatalf("got %v, %v", scripts, err)
	}
	wantError(t, scripts[1].Err, "not made of string literals")

	starter := Starter(GoPin{Contract: "lifecycle-delete", File: name, Name: "z", SHA1: sha1Of("return 1")})
	plan := mustLoad(t, dir, strings.ReplaceAll(strings.Replace(string(starter), placeholder, "1.0", 1), placeholder, "127.0.0.1"))
	if len(plan.Scripts) != 1 || plan.Scripts[0].Source != "return 1" {
		t.Errorf("the starter pins %v", plan.Scripts)
	}
}

func TestGoSource(t *testing.T) {
	const script = "\nreturn '\\n'\n"
	dir := t.TempDir()
	plan := withScripts("{contract: owner-delete, go_source: {file: a.go, name: script}, sha1: " + sha1Of(script) + "}")
	for _, source := range []string{
		"var script = redis.NewScript(`" + script + "`)",
		"var script = redis.NewScript(`" + strings.ReplaceAll(script, "\n", "\r\n") + "`)", // Go drops the CRs of a raw string.
		fmt.Sprintf("const script string = %q", script),
		"var (\n other, script = 1, goredis.NewScript((head + `'\\n'`) + \"\\n\")\n)\nconst head = \"\\nreturn \"",
		"// var script = `old`\nfunc f() { script := `local` }\nconst script = `" + script + "`",
	} {
		write(t, dir, "a.go", "\ufeffpackage a\n"+source)
		if got := mustLoad(t, dir, plan).Scripts[0].Source; got != script {
			t.Errorf("%s gives %q", source, got)
		}
	}

	doubling := "const script = c0\nconst c20 = `" + strings.Repeat("-", 1000) + "`\n"
	for i := range 20 {
		doubling += fmt.Sprintf("const c%d = c%d + c%[2]d\n", i, i+1)
	}
	for source, want := range map[string]string{
		"var script = `return 1`":                               "write sha1: " + sha1Of("return 1"),
		"var scripts = ``":                                      "did you mean scripts?",
		"func f() { script := `` }":                             "no package-level variable or constant",
		"var script = redis.NewScript(strings.TrimSpace(` a`))": "not made of string literals",
		"var script = strings.TrimSpace(` a`)":                  "not made of string literals",
		"var script = `a` + elsewhere":                          "not made of string literals",
		"//go:embed a.lua\nvar script string":                   "pin them with file",
		"const script = 'a'":                                    "not made of string literals",
		"const script = script + `a`":                           "refers to itself",
		doubling:                                                "limit of 1 MiB",
		"\n" + canary:                                           "a.go is not valid Go at line 3\n",
	} {
		write(t, dir, "a.go", "package a\n"+source)
		wantOneProblem(t, dir, plan, want)
	}
}
