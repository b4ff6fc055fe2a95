package plans

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAStreamsPathsStartInTheWorkingFolder(t *testing.T) {
	dir, text := t.TempDir(), edited("", "  inventory: {file: hosts}")
	t.Chdir(dir)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if _, err := writer.WriteString(text); err != nil {
		t.Fatal(err)
	}
	writer.Close()
	for _, path := range []string{"-", "/dev/stdin", fmt.Sprint("/dev/fd/", reader.Fd())} {
		plan, _, err := LoadFrom(path, strings.NewReader(text))
		if err != nil || plan.Publishers.Inventory[0].File != dir+"/hosts" {
			t.Errorf("%s gives %+v, %v", path, plan, err)
		}
	}
	_, _, err = LoadFrom("-", strings.NewReader(""))
	wantError(t, err, "(standard input):1:1: the plan is empty")
}

func TestALinkedPlanKeepsTheFolderOfTheLink(t *testing.T) {
	dir := t.TempDir()
	target := write(t, subfolder(t, dir, "..data"), "plan.yaml", edited("", "  inventory: {file: hosts}"))
	if err := os.Symlink(target, dir+"/plan.yaml"); err != nil {
		t.Fatal(err)
	}
	plan, err := Load(dir + "/plan.yaml")
	if err != nil || plan.Publishers.Inventory[0].File != dir+"/hosts" {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestARedirectedPlanIsAnInput(t *testing.T) {
	stdin, err := os.Open(write(t, t.TempDir(), "plan.yaml", basic()))
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	_, inputs, err := LoadFrom("-", stdin)
	if err != nil || !slices.Equal(inputs, []string{stdin.Name()}) {
		t.Errorf("got %v, %v", inputs, err)
	}
}

func TestInputsAreKnownEvenForABrokenPlan(t *testing.T) {
	dir := t.TempDir()
	shared := subfolder(t, dir, "shared")
	want := []string{
		write(t, shared, "base.yaml", basic()+"redis: {password_file: password}"), write(t, shared, "password", canary),
		write(t, dir, "my hosts", ""), write(t, dir, "more", ""), write(t, dir, "list", ""), dir + "/plan.yaml",
	}
	report := write(t, dir, "report.json", "{}")
	const plan = "extends: shared/base.yaml # see report.json\npublishers:\n  inventory:\n  - file: my hosts\n  - command: [./list, --from=more]\n"
	for name, text := range map[string]string{
		"valid":          plan,
		"a wrong value":  plan + "name: [a]",
		"a wrong key":    strings.Replace(plan, "inventory", "sources", 1),
		"a syntax error": plan + "\tname: a",
	} {
		_, inputs, err := LoadFrom(write(t, dir, "plan.yaml", text), nil)
		if (err == nil) != (name == "valid") || slices.Contains(inputs, report) {
			t.Errorf("%s: %v, %v", name, inputs, err)
		}
		for _, path := range want {
			if !slices.Contains(inputs, path) {
				t.Errorf("%s: %s is not among %v", name, path, inputs)
			}
		}
	}
}
