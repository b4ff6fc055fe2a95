package route_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/routegate/internal/route"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
)

const ids = `"execution_id":"e","orchestrator_id":"o"`

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// Where cjson and general JSON parsers part ways.
var cases = map[string]route.Class{
	`{` + ids + `,"lifecycle_id":"l"}`:                     route.Lifecycle,
	" {\n" + ids + " ,\t\"lifecycle_id\" : \"l\" }\r\n":    route.Lifecycle,
	`{` + ids + `,"lifecycle\u005fid":"\ud83d\ude00"}`:     route.Lifecycle,
	`{` + ids + `,"lifecycle_id":null,"lifecycle_id":"l"}`: route.Lifecycle,
	`{` + ids + ",\"lifecycle_id\":\"\xff\"}":              route.Lifecycle,
	`{` + ids + `,"lifecycle_id":"\u0000"}`:                route.Lifecycle,
	`{` + ids + `}`:                                        route.Legacy,
	`{"execution_id":"e","orchestrator_id":7}`:             route.Legacy,
	`{` + ids + `,"Lifecycle_ID":"l"}`:                     route.Legacy,
	`{` + ids + `,"x":{"lifecycle_id":"l"},"n":-0.5e+999}`: route.Legacy,
	`{` + ids + `,"x":"\"lifecycle_id\":\"l\""}`:           route.Legacy,
	`{` + ids + `,"x":` + nested(999) + `}`:                route.Legacy,
	`{` + ids + `,"x":` + nested(1000) + `}`:               route.Unverifiable,
	`{` + ids + `,"x":` + nested(20000) + `}`:              route.Unverifiable,
	`{` + ids + `,"lifecycle_id":"l","lifecycle_id":null}`: route.Unverifiable,
	`{` + ids + `,"lifecycle_id":""}`:                      route.Unverifiable,
	`{"execution_id":"e","lifecycle_id":"l"}`:              route.Unverifiable,
	`{` + ids + `,"execution_id":["e"]}`:                   route.Unverifiable,
	`{` + ids + `,"x":"\ud800"}`:                           route.Unverifiable,
	`{` + ids + `,"\udc00\ud800":1}`:                       route.Unverifiable,
	`{` + ids + `,"x":NaN}`:                                route.Unverifiable,
	`{` + ids + `,"x":0x10}`:                               route.Unverifiable,
	`{` + ids + `,"x":01}`:                                 route.Unverifiable,
	`{` + ids + ",\"x\":\"\t\"}":                           route.Unverifiable,
	`{` + ids + "}\x00":                                    route.Unverifiable,
	`{` + ids + `,}`:                                       route.Unverifiable,
	"\xef\xbb\xbf{" + ids + `}`:                            route.Unverifiable,
	`[{` + ids + `}]`:                                      route.Unverifiable,
	`null`:                                                 route.Unverifiable,
	``:                                                     route.Unverifiable,
}

// askScripts gives the class by which built-in script deletes a value when it is
// given the value's own IDs, as Redis's parser reads them.
const askScripts = `
local value = ARGV[1]
local ok, record = pcall(cjson.decode, value)
local function id(name)
  if ok and type(record) == 'table' and type(record[name]) == 'string' then return record[name] end
  return ''
end
local function deletes(script, ARGV)
  redis.call('SET', KEYS[1], value)
  return script(ARGV) == 1
end
local owner = {id('execution_id'), id('lifecycle_id'), id('orchestrator_id')}
if deletes(function(ARGV) %s end, owner) then return 'lifecycle' end
if deletes(function(ARGV) %s end, owner) then return 'legacy' end
return 'unverifiable'`

// oracle returns a check that Classify agrees with the scripts on real Redis.
func oracle(t testing.TB) func(value string) error {
	server := redistest.Start(t)
	owner, _ := lua.Builtin(lua.OwnerDelete)
	legacy, _ := lua.Builtin(lua.LegacyDelete)
	sha := server.Do("SCRIPT", "LOAD", fmt.Sprintf(askScripts, owner.Source, legacy.Source))
	return func(value string) error {
		want, err := server.Try("EVALSHA", sha, "1", "k", value)
		if err != nil {
			return err
		}
		got, strict := route.Classify(value), json.Valid([]byte(value))
		if !strict {
			want = string(route.Unverifiable)
		}
		if string(got.Class) != want || strict == (got.Reason == route.NotJSON) || (got.Reason == "") == (got.Class == route.Unverifiable) {
			return fmt.Errorf("%.200q is %s (%s), and the scripts make it %s", value, got.Class, got.Reason, want)
		}
		return nil
	}
}

func TestClassify(t *testing.T) {
	for value, want := range cases {
		if got := route.Classify(value); got.Class != want {
			t.Errorf("%.100q is %s, want %s", value, got.Class, want)
		}
	}
	got := route.Classify(`{"execution_id":"a\n\u00e9","orchestrator_ip":"x","orchestrator_ip":"127.0.0.1","orchestrator_id":"o"}`)
	if want := (route.Record{Class: route.Legacy, ExecutionID: "a\né", OrchestratorID: "o", OrchestratorIP: "127.0.0.1"}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestClassesAgreeWithTheScripts(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
		}
	}
	agrees := oracle(t)
	names := rapid.SampledFrom([]string{"execution_id", "lifecycle_id", "orchestrator_id", `lifecycle\u005fid`, "Lifecycle_ID", "x", ""})
	values := rapid.SampledFrom([]string{`"a"`, `"b"`, `"\u00e9\\"`, `"\ud83d\ude00"`, "\"\xff\"", `""`, `"\ud83d"`, `null`, `true`, `-1.5e3`, `01`,
		`NaN`, `[]`, `["a"]`, `{}`, `{"lifecycle_id":"l"}`})
	seen := map[route.Class]int{}
	rapid.Check(t, func(t *rapid.T) {
		members := []string{ids}
		for range rapid.IntRange(0, 4).Draw(t, "members") {
			members = append(members, `"`+names.Draw(t, "name")+`":`+values.Draw(t, "value"))
		}
		value := []byte("{" + strings.Join(rapid.Permutation(members).Draw(t, "order"), ",") + "}")
		if rapid.IntRange(0, 3).Draw(t, "damage") == 3 {
			value[rapid.IntRange(0, len(value)-1).Draw(t, "at")] = rapid.SampledFrom([]byte("\x00\t \"\\,:[]{}0u")).Draw(t, "byte")
		}
		seen[route.Classify(string(value)).Class]++
		if err := agrees(string(value)); err != nil {
			t.Fatal(err)
		}
	})
	if len(seen) != 3 {
		t.Errorf("the generator misses a class: %v", seen)
	}
}

func FuzzClassify(f *testing.F) {
	for value := range cases {
		f.Add(value)
	}
	agrees := oracle(f)
	f.Fuzz(func(t *testing.T, value string) {
		if err := agrees(value); err != nil {
			t.Fatal(err)
		}
	})
}
