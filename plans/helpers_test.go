package plans

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/routegate/lua"
)

const canary = "hunter2Zq"

func builtin(contract lua.Contract) lua.Script {
	script, _ := lua.Builtin(contract)
	return script
}

// withScripts is a valid plan around a scripts value, which is on line 2.
func withScripts(scripts string) string {
	return "version: 1\nscripts: " + scripts + "\npublishers:\n  min_version: 1.2.3\n  probe: {type: grpc, port: 5008}\n"
}

// basic is a valid plan of five lines that ends inside publishers.
func basic() string {
	return withScripts("[{contract: owner-delete, builtin: true, sha1: " + builtin(lua.OwnerDelete).SHA1() + "}]")
}

// edited is basic with old replaced, or with more lines when old is empty.
func edited(old, text string) string {
	if old == "" {
		return basic() + text + "\n"
	}
	return strings.Replace(basic(), old, text, 1)
}

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustRead(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustLoad(t *testing.T, dir, text string) *Plan {
	t.Helper()
	plan, err := loadPath(write(t, dir, "plan.yaml", text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return plan
}

// problemsOf returns a plan's problems as text, without the folder's name.
func problemsOf(t *testing.T, dir, text string) []string {
	t.Helper()
	plan, err := loadPath(write(t, dir, "plan.yaml", text))
	problems, ok := errors.AsType[Problems](err)
	if plan != nil || !ok {
		t.Fatalf("want problems, got %v in:\n%.2000s", err, text)
	}
	var texts []string
	for _, p := range problems {
		texts = append(texts, strings.ReplaceAll(p.String(), dir+"/", ""))
	}
	return texts
}

func wantOneProblem(t *testing.T, dir, text string, parts ...string) {
	t.Helper()
	problems := problemsOf(t, dir, text)
	for _, part := range parts {
		if len(problems) != 1 || !strings.Contains(problems[0], part) {
			t.Errorf("want one problem with %q, got:\n%s", part, strings.Join(problems, "\n"))
		}
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), canary) {
		t.Errorf("want an error with %q and no secret, got: %v", part, err)
	}
}

// settings is a plan without what depends on how its files were written.
func settings(plan *Plan) Plan {
	rest := *plan
	rest.Digest, rest.Inputs = "", nil
	return rest
}

// loadPath loads a plan from a file.
func loadPath(path string) (*Plan, error) {
	plan, _, err := LoadFrom(path, strings.NewReader(""))
	return plan, err
}
