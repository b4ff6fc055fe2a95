package pin

import (
	"strings"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/stockscripts"
	"example.com/routegate/lua"
)

func newestWith(prelude string) lua.Script {
	return lua.Script{Contract: lua.LifecycleDelete, Source: prelude + stockscripts.NewestOwner}
}

func TestHazardsAreRefused(t *testing.T) {
	for prelude, want := range map[string]string{
		"if false then while true do end end":                          "while loop",
		"local s = [[ -- ]] repeat until true":                         "repeat loop",
		"if false then redis.call('flushdb') end":                      "FLUSHDB",
		"redis.pcall('RENAME', KEYS[1], 'tomb')":                       "RENAME",
		"pcall(redis.call, 'FLUSH' .. 'ALL')":                          "FLUSHALL",
		"--" + strings.Repeat("x", maxSourceBytes):                     "longer than 64 KiB",
		"redis.call('INCR', 'stats')":                                  `INCR on "stats"`,
		"redis.call('SET', KEYS[1] .. ':tomb', 1)":                     "no key but KEYS[1]",
		"redis.pcall('DEL', KEYS[1], ARGV[1])":                         "no key but KEYS[1]",
		"bit.bor(1) redis.call('DEL', 'sandbox:routing:a')":            "no key but KEYS[1]",
		"local t = {} for i = 1, 60 do t = {t, t} end cjson.encode(t)": "it ",
		"for i = 1, 1e18 do end":                                       "too long",
		"for i = 1, 1e18 do pcall(error) end":                          "too long",
		"local function f() return f() end pcall(f)":                   "too long",
		"local t = {} for i = 1, 1e9 do t[i * 60000] = {} end":         "too long",
		"local s = 'x' for i = 1, 60 do s = s .. s end":                "128 KiB",
		"pcall(string.rep, 'x', 2^40)":                                 "string.rep",
		"local s = ('x'):rep(2^40)":                                    "string.rep",
		"local s = ('x'):rep(30000) s = s:gsub('x', s)":                "string.rep",
		"local s = ('x'):rep(30000) table.concat({1,2,3,4,5}, s)":      "string.rep",
	} {
		findings := validate(t, newestWith(prelude))
		if len(findings) != 1 || findings[0].Code != finding.ScriptUnsafe || !strings.Contains(findings[0].Message, want) {
			t.Errorf("%.80s: want %q, got %+v", prelude, want, findings)
		}
	}
}

// A run that stopped at one of these would leave the hazard after it to a live server.
func TestAHazardIsRefusedAfterOtherWork(t *testing.T) {
	for _, work := range []string{
		"cjson.encode({a = 1})",
		"redis.call('EXISTS', KEYS[1])",
		"redis.call('TTL', KEYS[1])",
		"redis.call('EXPIRE', KEYS[1], 60)",
		"redis.call('TIME')",
		"redis.call('PUBLISH', 'deletes', KEYS[1])",
		"redis.log(redis.LOG_DEBUG, string.format('%s', KEYS[1]))",
		"table.concat({KEYS[1]:lower(), math.floor(tonumber('1'))})",
	} {
		for _, hazard := range []string{"redis.call('SET', KEYS[1] .. ':tomb', 1)", "for i = 1, 1e18 do end"} {
			findings := validate(t, newestWith(work+" "+hazard))
			if len(findings) != 1 || findings[0].Code != finding.ScriptUnsafe {
				t.Errorf("%s after %s: got %+v", hazard, work, findings)
			}
		}
	}
}

func TestWhatTheInterpreterLacksIsLeftToAServer(t *testing.T) {
	for prelude, want := range map[string]string{
		"cmsgpack.pack(1)":                       "cmsgpack.pack",
		"pcall(function() bit.bor(1) end)":       "bit.bor",
		"pcall(redis.call, 'PING')":              "PING",
		"redis.pcall('HGET', KEYS[1], 'a')":      "HGET",
		"redis.call('GET', KEYS[1] .. ':other')": "GET with other arguments",
		"cjson.encode({1, a = 2})":               "cjson.encode",
		"pcall(cjson.decode, 'NaN')":             "cjson.decode",
		`pcall(cjson.decode, '"\\ud800"')`:       "cjson.decode",
		`cjson.decode('"\255"')`:                 "cjson.decode",
		"string.format('%999999d', 1)":           "string.format",
		"#!lua flags=allow-oom":                  "#! line",
		"tonumber('1e3')":                        "tonumber",
		"('a'):find('b')":                        "string.find",
		"os.exit(1)":                             "os.exit",
		"print(1)":                               "print",
		"loadstring('return 1')":                 "loadstring",
		"getfenv(0)":                             "getfenv",
	} {
		script := newestWith(prelude)
		findings := validate(t, script)
		warned := len(findings) == 1 && findings[0].Level == finding.Warn && strings.Contains(findings[0].Message, want)
		if ProvenOffline(script) || !warned {
			t.Errorf("%s: got %+v", prelude, findings)
		}
	}
}

func TestAScriptCannotReachFiles(t *testing.T) {
	for _, name := range []string{"io", "dofile", "loadfile", "require", "package", "debug", "module"} {
		result := screen(newestWith("local _ = " + name))
		if !strings.Contains(result.why, "nonexistent global variable '"+name) {
			t.Errorf("%s: got %+v", name, result)
		}
	}
}

func TestALackHidesNoBreach(t *testing.T) {
	old := lua.Script{Contract: lua.LifecycleDelete, Source: stockscripts.ExecutionOnly}
	for _, m := range []mutation{
		{"return 2", "return bit.bor(2)", "another lifecycle_id, it deleted it"},
		{"return 1", "return bit.bor(1)", "another lifecycle_id, it deleted it"},
		{"\nlocal value", "local unused = cmsgpack local value", "another lifecycle_id, it deleted it"},
		{"\nlocal value", "#!lua\nlocal value", "another lifecycle_id, it deleted it"},
	} {
		result := screen(m.apply(t, old))
		if !result.rejected() || result.unsafe || !strings.Contains(result.why, m.want) {
			t.Errorf("%q: got %+v", m.to, result)
		}
	}
}

func TestAnUnknownContractIsRejected(t *testing.T) {
	script := lua.Script{Contract: "other-delete", Source: stockscripts.NewestOwner}
	if finding.Judge(validate(t, script)) != finding.Failed || ProvenOffline(script) {
		t.Errorf("got %+v", screen(script))
	}
}

func TestTheUnsafeScriptIsRecognized(t *testing.T) {
	for source, want := range map[string]bool{
		stockscripts.ExecutionOnly: true,
		"if cjson.decode(redis.call('GET', KEYS[1])).execution_id == ARGV[1] then redis.call('DEL', KEYS[1]) end": true,
		stockscripts.NewestOwner:            false,
		stockscripts.ThreeIDExecution:       false,
		"return redis.call('DEL', KEYS[1])": false,
		"return return":                     false,
	} {
		if DeletesByExecutionAlone(source) != want {
			t.Errorf("want %v for %s", want, source)
		}
	}
}

func TestAScriptThatNeedsAServerIsNotIdentified(t *testing.T) {
	contract, found := Identify(needingAServer(sound(lua.OwnerDelete)).Source)
	if found {
		t.Errorf("got %s", contract)
	}
}

func BenchmarkOfflineRun(b *testing.B) {
	for b.Loop() {
		if runOffline(b.Context(), newestWith("")) != (screening{}) {
			b.Fatal("the script was not proven")
		}
	}
}
