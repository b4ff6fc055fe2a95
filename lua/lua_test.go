package lua_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
)

type fields map[string]json.RawMessage

var (
	owned  = fields{"execution_id": []byte(`"e"`), "lifecycle_id": []byte(`"l"`), "orchestrator_id": []byte(`"o"`)}
	legacy = owned.with("lifecycle_id", "")

	notIDs     = []string{`""`, `null`, `7`, `true`, `false`, `["e"]`, `{"e":"e"}`}
	notRecords = []string{``, `e`, `"e"`, `7`, `null`, `true`, `[]`, `{}`, `["e","l","o"]`, `{"execution_id":"e"`, "\xff\x00"}
)

// with replaces one field, or removes it when value is empty.
func (f fields) with(name, value string) fields {
	changed := maps.Clone(f)
	changed[name] = []byte(value)
	if value == "" {
		delete(changed, name)
	}
	return changed
}

func (f fields) String() string {
	text, _ := json.Marshal(f)
	return string(text)
}

type row struct {
	value string
	args  []string
	want  lua.Answer
}

func TestOwnerDelete(t *testing.T) {
	exact := []string{"e", "l", "o"}
	rows := []row{
		{owned.String(), exact, lua.Deleted},
		{owned.with("network_placement", `{"a":[1,null]}`).String(), exact, lua.Deleted},
		{owned.String(), []string{"x", "l", "o"}, lua.Superseded},
		{owned.String(), []string{"e", "x", "o"}, lua.Superseded},
		{owned.String(), []string{"e", "l", "x"}, lua.Superseded},
		{owned.with("lifecycle_id", `"replacement"`).String(), exact, lua.Superseded},
		{owned.String(), []string{"", "l", "o"}, lua.OwnerRequired},
		{owned.String(), []string{"e", "", "o"}, lua.OwnerRequired},
		{owned.String(), []string{"e", "l"}, lua.OwnerRequired},
		{owned.with("lifecycle_id", `""`).String(), []string{"e", "", "o"}, lua.Unverifiable},
		{owned.with("lifecycle_id", `7`).String(), []string{"e", "7", "o"}, lua.Unverifiable},
	}
	for name := range owned {
		for _, value := range append(notIDs, "") {
			rows = append(rows, row{owned.with(name, value).String(), exact, lua.Unverifiable})
		}
	}
	runTable(t, lua.OwnerDelete, exact, append(rows, notRecordRows(exact, lua.Unverifiable)...))
}

func TestLegacyDelete(t *testing.T) {
	exact := []string{"e"}
	rows := []row{
		{legacy.String(), exact, lua.Deleted},
		{legacy.with("orchestrator_id", "").String(), exact, lua.Deleted},
		{legacy.with("Lifecycle_ID", `"l"`).String(), exact, lua.Deleted},
		{legacy.String(), []string{"x"}, lua.Superseded},
		{legacy.String(), []string{""}, lua.Superseded},
		{legacy.String(), nil, lua.Superseded},
		{owned.String(), exact, lua.OwnerRequired},
		{`{"execution_id":"e","lifecycle\u005fid":"l"}`, exact, lua.OwnerRequired},
		{legacy.with("execution_id", "").String(), nil, lua.Unverifiable},
		{legacy.with("execution_id", `""`).String(), []string{""}, lua.Unverifiable},
	}
	for _, value := range notIDs {
		rows = append(rows,
			row{legacy.with("execution_id", value).String(), exact, lua.Unverifiable},
			row{legacy.with("lifecycle_id", value).String(), exact, lua.OwnerRequired})
	}
	runTable(t, lua.LegacyDelete, exact, append(rows, notRecordRows(exact, lua.Unverifiable)...))
}

func TestExactDelete(t *testing.T) {
	exact := []string{legacy.String()}
	rows := []row{
		{legacy.String(), exact, lua.Deleted},
		{legacy.String() + " ", exact, lua.Superseded},
		{owned.String(), exact, lua.Superseded},
		{"\xff\x00", []string{"\xff\x00"}, lua.Deleted},
		{"", []string{""}, lua.OwnerRequired},
		{legacy.String(), nil, lua.OwnerRequired},
	}
	runTable(t, lua.ExactDelete, exact, append(rows, notRecordRows(exact, lua.Superseded)...))
}

func notRecordRows(args []string, want lua.Answer) []row {
	var rows []row
	for _, value := range notRecords {
		rows = append(rows, row{value, args, want})
	}
	return rows
}

// runTable checks a script's own rows, and those that hold for every script.
func runTable(t *testing.T, contract lua.Contract, exact []string, rows []row) {
	server := redistest.Start(t)
	script, _ := lua.Builtin(contract)
	if loaded := server.Do("SCRIPT", "LOAD", script.Source); loaded != script.SHA1() {
		t.Fatalf("Redis names the script %s, not %s", loaded, script.SHA1())
	}
	expiry := time.Now().Add(time.Hour).UnixMilli()
	check := func(name string, args []string, want lua.Answer) {
		t.Helper()
		server.Do("PEXPIREAT", "k", strconv.FormatInt(expiry, 10))
		before, _ := server.Try("DUMP", "k")
		if got := server.Do(append([]string{"EVALSHA", script.SHA1(), "1", "k"}, args...)...); got != fmt.Sprint(want) {
			t.Errorf("%s with %q: answered %s, want %d", name, args, got, want)
		}
		if want == lua.Deleted || want == lua.Absent {
			if server.Do("EXISTS", "k") != "0" {
				t.Errorf("%s with %q: the key exists", name, args)
			}
			return
		}
		// Redis 6.2 has no PEXPIRETIME: the expiry lies between two readings of the clock, plus the TTL.
		earliest := time.Now().UnixMilli()
		ttl, _ := strconv.ParseInt(server.Do("PTTL", "k"), 10, 64)
		latest := time.Now().UnixMilli()
		if after, _ := server.Try("DUMP", "k"); after != before || expiry < earliest+ttl-1 || expiry > latest+ttl+1 {
			t.Errorf("%s with %q: a refusal changed the record or its expiry", name, args)
		}
	}

	check("absent", exact, lua.Absent)
	check("absent again", exact, lua.Absent)
	server.Do("HSET", "k", "execution_id", "e", "lifecycle_id", "l", "orchestrator_id", "o")
	check("a hash", exact, lua.Unverifiable)
	for _, r := range rows {
		server.Do("SET", "k", r.value)
		check(r.value, r.args, r.want)
	}
}

// Plans pin these SHAs, so a change to any script breaks every one of them.
func TestReleasedBytesNeverChange(t *testing.T) {
	released := map[lua.Contract]string{
		lua.OwnerDelete:  "25cf586a62f5f28a96160d2061017fd95fe27aec",
		lua.LegacyDelete: "fd622d92e45daa72ea2591470c1079877649e646",
		lua.ExactDelete:  "bcfe048ede5173386513c50e3b0247c8a3f24e0f",
	}
	shipped := map[lua.Contract]string{}
	for _, script := range lua.Shipped() {
		shipped[script.Contract] = script.SHA1()
	}
	if !maps.Equal(shipped, released) {
		t.Errorf("the scripts hash to %v, and were released as %v", shipped, released)
	}
}
