package plans

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/routegate/internal/strictyaml"
)

func TestLoadPartly(t *testing.T) {
	const parts = "environment: staging\nredis: {url: localhost}\nrecords: {prefix: 'r:', max_legacy: many}\n"
	for _, rest := range []string{"", edited("1.2.3", placeholder), edited("publishers", "publishrs"), withScripts("{sha1: }")} {
		plan, _, err := LoadPartly("-", strings.NewReader(parts+rest))
		if err != nil || plan.Environment != "staging" || plan.Redis.URL != "localhost" || plan.Records.Prefix != "r:" || plan.Skipped == nil {
			t.Errorf("%s\ngives %+v, %v", rest, plan, err)
		}
	}
	for _, fault := range []string{"environment: ${E}", "environmen: a", "redis: {url: FILL_IN}", "url: a", "records: {prefx: a}", "extends: none", "a: ["} {
		if plan, _, err := LoadPartly("-", strings.NewReader(edited("", fault))); plan != nil || err == nil {
			t.Errorf("%s gives %+v", fault, plan)
		}
	}
	if plan, _, err := LoadPartly("-", strings.NewReader(basic())); err != nil || plan.Skipped != nil || len(plan.Scripts) != 1 {
		t.Errorf("a whole plan gives %+v, %v", plan, err)
	}
}

func TestTheTargetKnowsEveryKeyOfAPlan(t *testing.T) {
	known := strictyaml.KeyPaths(reflect.TypeFor[target]())
	for _, path := range strictyaml.KeyPaths(reflect.TypeFor[document]()) {
		needed := !strings.Contains(path, ".") || strings.HasPrefix(path, "records.")
		if needed && !slices.Contains(known, path) {
			t.Errorf("target lacks %s", path)
		}
	}
}
