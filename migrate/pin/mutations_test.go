package pin

import (
	"slices"
	"strings"
	"testing"

	"example.com/routegate/lua"
)

// strictLifecycleDelete refuses an empty execution ID, and answers a key of the
// wrong type with an error. The contract allows both.
const strictLifecycleDelete = `
local stored = redis.call('GET', KEYS[1])
if not stored then return 0 end
local decoded, record = pcall(cjson.decode, stored)
if not decoded or type(record) ~= 'table' then return 3 end
local execution, lifecycle = record.execution_id, record.lifecycle_id
if type(execution) ~= 'string' or execution == '' then return 3 end
if execution ~= ARGV[1] then return 2 end
if lifecycle ~= nil and lifecycle ~= '' and lifecycle ~= ARGV[2] then return 2 end
redis.call('DEL', KEYS[1])
return 1
`

func sound(contract lua.Contract) lua.Script {
	script, builtin := lua.Builtin(contract)
	if builtin {
		return script
	}
	return lua.Script{Contract: contract, Source: strictLifecycleDelete}
}

// mutation changes a sound script. want is part of the breach that follows, or "" if the script stays right.
type mutation struct{ from, to, want string }

func (m mutation) apply(t *testing.T, script lua.Script) lua.Script {
	t.Helper()
	if !strings.Contains(script.Source, m.from) {
		t.Fatalf("%s has no %q", script.Contract, m.from)
	}
	script.Source = strings.Replace(script.Source, m.from, m.to, 1)
	return script
}

func mutationsOf(contract lua.Contract) []mutation {
	all := slices.Concat(commonMutations, contractMutations[contract])
	if contract != lua.ExactDelete {
		all = append(all, idMutations...)
	}
	return all
}

var commonMutations = []mutation{
	{"return 0", "return 1", "given no record, it answered 1, not 0"},
	{"return 0", "redis.call('SET', KEYS[1], 'x') return 0", "created one"},
	{"redis.call('DEL', KEYS[1])", "", "answered 1 and kept it"},
	{"return 1", "return 2", "deleted it but answered 2, not 1"},
	{"return 1", "return '1'", `answered "1", not 1`},
	{"return 2", "return 1", "kept it but answered 1"},
	{"return 2", "return 0", "kept it but answered 0"},
	{"return 2", "return nil", "not 2, 3 or 4"},
	{"return 2", "redis.call('DEL', KEYS[1]) return 2", "it deleted it"},
	{"return 2", "redis.call('SET', KEYS[1], stored .. ' ', 'KEEPTTL') return 2", "changed it"},
	{"return 2", "redis.call('SET', KEYS[1], stored) return 2", "changed its expiry"},
	{"return 2", "redis.call('EXPIRE', KEYS[1], 3600) return 2", "changed its expiry"},
	{"return 2", "redis.call('EXPIRE', KEYS[1], 1) return 2", "changed its expiry"},
	{"local stored =", "if redis.call('TYPE', KEYS[1]).ok == 'hash' then return redis.call('DEL', KEYS[1]) end local stored =", "a hash"},
	{"return 2", "if redis.call('TTL', KEYS[1]) > 300 then redis.call('EXPIRE', KEYS[1], 300) end return 2", "changed its expiry"},
	{"return 2", "if redis.call('TTL', KEYS[1]) < 0 then redis.call('DEL', KEYS[1]) end return 2", "with no expiry"},
	{"return 1", "return return", "does not compile"},
	{"return 1", "goto done ::done:: return 1", "does not compile"},
	{"local stored =", "stored =", "global variable"},
	{"return 1", "return deleted", "global variable"},
	{"return 1", "return redis.status_reply('1')", "not 1"},
	{"return 1", "return {1}", "not 1"},
	{"return 0", "return false", "not 0"},
	{"if not stored", "if stored == nil", "given no record"},
	{"return 2", "redis.call('PERSIST', KEYS[1]) return 2", "changed its expiry"},
	{"return 2", "redis.call('PEXPIRE', KEYS[1], 0) return 2", "it deleted it"},
	{"'GET'", "'GETDEL'", "it deleted it"},

	{"return 1", "return true", ""},
	{"return 1", "return 1.9", ""},
	{"return 1", "local goto = 0x01 return goto", ""},
	{"return 1", "local a, b = 1, 2 a, b = b, a return b", ""},
	{"return 1", "local function f(a, b) if a then a, b = b, a end return b end return f(1, 2)", ""},
	{"return 1", "local n = 0 local function f() return n end pcall(error, 'x') n = 1 return f()", ""},
	{"return 1", "local ok, e ok, e = pcall(error, 'x', 0) return not ok and e == 'x'", ""},
	{"return 1", "return type(string.match('x', 'y')) == 'nil'", ""},
	{"return 1", "return #[==[\n']==] * .1e1", ""},
	{"return 1", "return 1 -- while this says call 'keys'", ""},
	{"return 1", "return 1 + redis.call('EXISTS', KEYS[1]) + redis.call('STRLEN', KEYS[1]) + redis.call('TTL', KEYS[1]) + 2", ""},
	{"return 1", "return redis.sha1hex('') == 'da39a3ee5e6b4b0d3255bfef95601890afd80709'", ""},
	{"return 1", "for word in ('a 1'):gmatch('%d') do return tonumber(word) end", ""},
	{"'DEL'", "'unlink'", ""},
	{"return 1", "return 1 -- redis.call('DEL', 'other')", ""},
	{"return 1", "return #redis.call('TIME') - 1 + redis.call('PUBLISH', 'deletes', KEYS[1])", ""},
	{"return 1", `return cjson.encode({a = {1, 0.5, 1e20, true, cjson.null, {}, 'a/"\n\1'}}) == [[{"a":[1,0.5,1e+20,true,null,{},"a\/\"\n\u0001"]}]]`, ""},
	{"return 2", "redis.call('PUBLISH', 'c', cjson.encode(redis.call('TIME'))) return redis.call('DEL', KEYS[1])", "it deleted it"},
	{"return 2", "return redis.error_reply('owner MOVED')", ""},
	{"return 2", "return redis.error_reply(string.format('%s has %d bytes', KEYS[1], #stored))", ""},
	{"return 2", "return {err = table.concat({'not', 'yours'}, ' '):upper():gsub('%s', '-')}", ""},
	{"return 2", "error('superseded')", ""},
	{"return 2", "redis.log(redis.LOG_DEBUG, 'superseded') return 2", ""},
	{"return 2", "return superseded", ""},
	{"return 1", `return cjson.decode('{"a":1,"a":null}').a == cjson.null`, ""},
	{"return 1", `return cjson.decode('{"A":2}').a == nil and cjson.decode('{"a\\u005fb":1}').a_b`, ""},
	{"return 1", `return type(cjson.decode('null')) == 'userdata' and #cjson.decode('[null,null]') == 2`, ""},
}

// idMutations are for the contracts that compare IDs.
var idMutations = []mutation{
	{"'table' then return 3", "'table' then redis.call('DEL', KEYS[1]) return 3", "given the value"},
	{"execution ~= ARGV[1]", "false", "another execution_id"},
	{"execution ~= ARGV[1]", "execution:lower() ~= ARGV[1]", "letter case"},
	{"execution ~= ARGV[1]", "#(ARGV[1] or '') == 0 or not stored:find(ARGV[1], 1, true)", "extends the one given"},
	{"return 2", "if record.network_placement and record.network_placement.zone then redis.call('DEL', KEYS[1]) end return 2", "with a network placement"},
	{"pcall(cjson.decode, stored)", "true, cjson.decode(stored)", ""},
	{"pcall(cjson.decode, stored)", "pcall(function() return cjson.decode(stored) end)", ""},
}

const needsText = "type(execution) ~= 'string' or execution == ''"

var contractMutations = map[lua.Contract][]mutation{
	lua.OwnerDelete: {
		{"lifecycle ~= ARGV[2]", "false", "another lifecycle_id"},
		{"orchestrator ~= ARGV[3]", "false", "another orchestrator_id"},
		{"lifecycle ~= ARGV[2] or orchestrator ~= ARGV[3]", "(lifecycle ~= ARGV[2]) ~= (orchestrator ~= ARGV[3])", "lifecycle_id and orchestrator_id"},
		{"lifecycle ~= ARGV[2] or orchestrator ~= ARGV[3]", "lifecycle .. orchestrator ~= ARGV[2] .. ARGV[3]", "joined"},
		{"if not (present(ARGV[1])", "if ARGV[1] == execution and ARGV[2] == '' and ARGV[3] == '' then return redis.call('DEL', KEYS[1]) end " +
			"if not (present(ARGV[1])", "an empty lifecycle_id and orchestrator_id"},
		{" and id ~= ''", "", "is empty"},
		{"type(id) == 'string' and id ~= ''", "id ~= ''", "without orchestrator_id"},
		{"record.lifecycle_id,", "record.lifecycle_id or ARGV[2],", "lifecycle_id is missing"},
		{"record.lifecycle_id,", "type(record.lifecycle_id) == 'number' and tostring(record.lifecycle_id) or record.lifecycle_id,", "a number"},
	},
	lua.LegacyDelete: {
		{"record.lifecycle_id ~= nil", "record.lifecycle_id ~= nil and not record.network_placement", "with a network placement"},
		{"record.lifecycle_id ~= nil", "false", "a lifecycle-bearing record"},
		{"record.lifecycle_id ~= nil", "type(record.lifecycle_id) == 'string'", "lifecycle_id is null"},
		{"record.lifecycle_id ~= nil", "record.lifecycle_id", "lifecycle_id is false"},
		{"record.lifecycle_id ~= nil", "record.lifecycle_id ~= nil and record.lifecycle_id ~= ''", "lifecycle_id is empty"},
		{"record.lifecycle_id ~= nil", "stored:find('lifecycle_id')", "inside another field"},
		{needsText, "type(execution) ~= 'string'", "execution_id is empty"},
	},
	lua.LifecycleDelete: {
		{"lifecycle ~= ARGV[2]", "false", "another lifecycle_id"},
		{"lifecycle ~= ARGV[2]", "ARGV[2] ~= '' and lifecycle ~= ARGV[2]", "an empty lifecycle_id as its argument"},
		{"lifecycle ~= nil and ", "", "given a legacy record"},
		{"lifecycle ~= '' and ", "", "lifecycle_id is empty"},
		{"if type(execution)", "if execution == '' then return redis.call('DEL', KEYS[1]) end if type(execution)", "execution_id is empty"},
		{"if type(execution)", "if execution == '' and ARGV[1] == '' then return redis.call('DEL', KEYS[1]) end if type(execution)", "empty execution_id and another lifecycle_id"},
		{"if type(execution)", "if execution == nil and ARGV[1] == '' then return redis.call('DEL', KEYS[1]) end if type(execution)", "and empty arguments"},
	},
	lua.ExactDelete: {
		{"stored ~= ARGV[1]", "false", "another execution_id"},
		{"stored ~= ARGV[1]", "cjson.decode(stored).execution_id ~= cjson.decode(ARGV[1]).execution_id", "another lifecycle_id"},
		{"stored ~= ARGV[1]", "stored:lower() ~= ARGV[1]:lower()", "letter case"},
		{"stored ~= ARGV[1]", "stored:sub(1, #ARGV[1]) ~= ARGV[1]", "extends the one given"},
		{"stored ~= ARGV[1]", "ARGV[1]:sub(1, #stored) ~= stored", "starts the one given"},
		{" or ARGV[1] == ''", "", "an empty value, and an empty argument"},
		{"return 4", "return redis.call('DEL', KEYS[1])", "an empty argument"},
	},
}
