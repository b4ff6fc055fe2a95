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
	plan, err := loadPath(dir + "/plan.yaml")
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
	base := write(t, dir, "base.yaml", basic()+"redis: {password_file: password}")
	plan := write(t, dir, "plan.yaml", "extends: base.yaml\nname: [a]")
	_, inputs, err := LoadFrom(plan, nil)
	if err == nil || !slices.Equal(inputs, []string{plan, base, dir + "/password"}) {
		t.Errorf("got %v, %v", inputs, err)
	}
}

func TestASecretsFileIsShownOnlyIfItIsPlainlyAPath(t *testing.T) {
	dir := t.TempDir()
	for name, want := range map[string]bool{
		"/run/secrets/redis": true, "secrets/REDIS_2": true, "redis.txt": true, "redis-password": true,
		canary: false, "letmein": false, "abc/" + canary: false, "/" + canary: false,
	} {
		if mustLoad(t, dir, edited("", "redis: {password_file: "+name+"}")).Redis.Password.PlainlyPath != want {
			t.Errorf("wrong for %s", name)
		}
	}
}
