package plans

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"

	"example.com/routegate/internal/strictyaml"
	"example.com/routegate/lua"
)

func validateAgainstSchema(t *testing.T, text string) error {
	t.Helper()
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(mustRead(t, "plan.schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	if err != nil {
		t.Fatal(err)
	}
	// JSON has no dates, so an editor sees one as a string.
	text = regexp.MustCompile(`until: ([\dTZ:-]+)`).ReplaceAllString(text, `until: "$1"`)
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return resolved.Validate(value)
}

// fillIn acts as a new user: it puts a release's source in dir, and gives each
// placeholder the SHA that its problem offers, or a version or an address.
func fillIn(t *testing.T, dir, text string) string {
	t.Helper()
	write(t, dir, "catalog_redis.go", mustRead(t, "testdata/release.go.txt"))
	if strings.Contains(text, placeholder) {
		for _, problem := range problemsOf(t, dir, text) {
			value := "127.0.0.1"
			if _, sha, ok := strings.Cut(problem, "write sha1: "); ok {
				value = sha
			} else if strings.Contains(problem, "min_version is not filled in") {
				value = "0.17.0"
			}
			text = strings.Replace(text, placeholder, value, 1)
		}
	}
	if err := validateAgainstSchema(t, text); err != nil {
		t.Errorf("the schema refuses the plan: %v", err)
	}
	return text
}

func fillAndLoad(t *testing.T, text string) *Plan {
	t.Helper()
	dir := t.TempDir()
	return mustLoad(t, dir, fillIn(t, dir, text))
}

func TestStarter(t *testing.T) {
	got := problemsOf(t, t.TempDir(), string(Starter()))
	want := []string{
		"plan.yaml:21:16: publishers.min_version is not filled in\n    replace FILL_IN with the first publisher version that has the fix",
		"plan.yaml:24:16: publishers.inventory[0].static[0] is not filled in\n    replace FILL_IN with every publisher's host or host:port, draining ones too",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
	if plan := fillAndLoad(t, string(Starter())); !slices.Equal(plan.Scripts, lua.Builtins()) {
		t.Errorf("the starter pins %v", plan.Scripts)
	}
}

func TestAStockStarterNamesNoPartOfTheLibrary(t *testing.T) {
	text := string(Starter(GoPin{Contract: lua.LifecycleDelete, File: "catalog_redis.go", Name: "deleteIfSameOwner", SHA1: placeholder}))
	if word := regexp.MustCompile("heartbeat|library|builtin").FindString(text); word != "" {
		t.Errorf("the starter speaks of %s:\n%s", word, text)
	}
	fillAndLoad(t, text)
}

func TestExamples(t *testing.T) {
	toFill := map[string]int{"minimal.yaml": 2, "catalog-fleet.yaml": 0, "e2b-kubernetes.yaml": 2, "e2b-nomad.yaml": 2}
	paths, _ := filepath.Glob("examples/*.yaml")
	if len(paths) != len(toFill) {
		t.Fatalf("the examples are %v", paths)
	}
	for _, path := range paths {
		text := mustRead(t, path)
		if got, want := strings.Count(text, placeholder), toFill[filepath.Base(path)]; got != want {
			t.Errorf("%s leaves %d values to its user, want %d", path, got, want)
		}
		fillAndLoad(t, text)
	}
}

func TestOneBaseServesThreeEnvironments(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "base.yaml", fillIn(t, dir, mustRead(t, "examples/environments/base.yaml")))
	for environment, atLeast := range map[string]int{"staging": 1, "production-eu": 3, "production-us": 3} {
		name := environment + ".yaml"
		write(t, dir, name, mustRead(t, "examples/environments/"+name))
		path := filepath.Join(dir, name)
		plan, err := loadPath(path)
		if err != nil {
			t.Fatal(err)
		}
		if plan.Environment != environment || plan.Publishers.AtLeast != atLeast || plan.Redis.TLS == nil {
			t.Errorf("%s gives %+v", path, plan)
		}
		if len(plan.Scripts) != 1 || plan.Scripts[0].Contract != lua.LifecycleDelete {
			t.Errorf("%s pins %v, and not the release's script", name, plan.Scripts)
		}
		if err := validateAgainstSchema(t, mustRead(t, path)); err != nil {
			t.Errorf("the schema refuses %s: %v", path, err)
		}
	}
}

func TestPlansInTheManual(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	blocks, complete := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```"), regexp.MustCompile(`(?m)^version: 1\b`)
	found := 0
	for _, page := range append(pages, "../README.md") {
		for _, block := range blocks.FindAllStringSubmatch(mustRead(t, page), -1) {
			if complete.MatchString(block[1]) {
				found++
				t.Run(filepath.Base(page), func(t *testing.T) { fillAndLoad(t, block[1]) })
			}
		}
	}
	if found == 0 {
		t.Error("the manual shows no plan")
	}
}

func TestTheReferenceNamesEveryKey(t *testing.T) {
	reference := mustRead(t, "../docs/plan.md")
	for _, path := range strictyaml.KeyPaths(reflect.TypeFor[document]()) {
		if key := path[strings.LastIndex(path, ".")+1:]; !regexp.MustCompile("[`.]" + key + "`").MatchString(reference) {
			t.Errorf("docs/plan.md does not describe %s", path)
		}
	}
}

func TestSchemaJudgesPlans(t *testing.T) {
	if err := validateAgainstSchema(t, mustRead(t, "testdata/first-release.yaml")); err != nil {
		t.Error(err)
	}
	for _, text := range []string{
		edited("version: 1\n", ""), edited("type: grpc, ", ""), edited("min_version", "min_vrsion"), edited("grpc", "tcp"), edited("5008", "0"),
		edited("sha1: ", "sha1: x"), edited("", "redis: {password: a}"), edited("", "  inventory: [nomad: {}]"),
	} {
		if validateAgainstSchema(t, text) == nil {
			t.Errorf("the schema accepts:\n%s", text)
		}
	}
}
