package pin_test

import (
	"strings"
	"testing"

	"example.com/routegate/internal/connect"
	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/shards"
)

// lifecycleDelete refuses a key of the wrong type with an error, which the contract allows.
const lifecycleDelete = `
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
	if script, ok := lua.Builtin(contract); ok {
		return script
	}
	return lua.Script{Contract: contract, Source: lifecycleDelete}
}

func nodes(t *testing.T, server *redistest.Server) []shards.Node {
	pool := shards.Open(t.Context(), connect.Redis{Addr: server.Addr})
	t.Cleanup(pool.Close)
	topology := pool.Discover(t.Context(), shards.AllNodes)
	if len(topology.Findings) > 0 {
		t.Fatal(topology.Findings)
	}
	return topology.Nodes
}

func prove(t *testing.T, nodes []shards.Node, script lua.Script) (pin.Script, []finding.Finding) {
	scripts, findings := pin.Run(t.Context(), nodes, []lua.Script{script}, pin.Prove, finding.Fail)
	return scripts[0], findings
}

func TestEachScriptKeepsItsOwnContractOnly(t *testing.T) {
	all := nodes(t, redistest.Start(t))
	for _, written := range lua.Contracts() {
		for _, claimed := range lua.Contracts() {
			status, findings := prove(t, all, lua.Script{Contract: claimed, Source: sound(written).Source})
			if keeps := written == claimed; status.Nodes[0].Proven != keeps || (finding.Judge(findings) == finding.Failed) == keeps {
				t.Errorf("%s as %s: %+v", written, claimed, findings)
			}
		}
	}
}

func TestARefusalMayBeAnyError(t *testing.T) {
	script := sound(lua.OwnerDelete)
	script.Source = strings.NewReplacer("return 2", "return redis.error_reply('owner MOVED')", "return 4", "return redis.error_reply('keys')").Replace(script.Source)
	if _, findings := prove(t, nodes(t, redistest.Start(t)), script); len(findings) > 0 {
		t.Error(findings)
	}
}

func TestBrokenScriptsAreRejected(t *testing.T) {
	type mutation struct{ from, to, want string }
	// Every script must break in each of these ways.
	common := []mutation{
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
		{"'table' then return 3", "'table' then redis.call('DEL', KEYS[1]) return 3", "given the value"},
		{"local stored =", "if redis.call('TYPE', KEYS[1]).ok == 'hash' then return redis.call('DEL', KEYS[1]) end local stored =", "a hash"},
		{"execution ~= ARGV[1]", "false", "another execution_id"},
		{"execution ~= ARGV[1]", "execution:lower() ~= ARGV[1]", "letter case"},
		{"execution ~= ARGV[1]", "#(ARGV[1] or '') == 0 or not stored:find(ARGV[1], 1, true)", "extends the one given"},
		{"return 2", "if redis.call('TTL', KEYS[1]) > 300 then redis.call('EXPIRE', KEYS[1], 300) end return 2", "changed its expiry"},
		{"return 2", "if redis.call('TTL', KEYS[1]) < 0 then redis.call('DEL', KEYS[1]) end return 2", "with no expiry"},
		{"return 2", "if record.network_placement and record.network_placement.zone then redis.call('DEL', KEYS[1]) end return 2", "with a network placement"},
		{"redis.call('DEL', KEYS[1])", "redis.call('RENAME', KEYS[1], KEYS[1] .. ':tomb')", "RENAME"},
		{"return 1", "return return", "does not compile"},
		{"return 2", "redis.call('flushdb') return 2", "FLUSHDB"},
		{"return 2", "while true do end", "while loop"},
	}
	const needsText = "type(execution) ~= 'string' or execution == ''"
	own := map[lua.Contract][]mutation{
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
			{needsText, "false", "execution_id is"},
		},
	}
	server := redistest.Start(t)
	server.Do("SET", "sandbox:routing:live", "untouched")
	all := nodes(t, server)
	for _, contract := range lua.Contracts() {
		for _, m := range append(own[contract], common...) {
			script := sound(contract)
			if !strings.Contains(script.Source, m.from) {
				t.Fatalf("%s has no %q", contract, m.from)
			}
			script.Source = strings.Replace(script.Source, m.from, m.to, 1)
			status, findings := prove(t, all, script)
			if finding.Judge(findings) != finding.Failed || status.Nodes[0].Proven || !strings.Contains(findings[0].Message, m.want) {
				t.Errorf("%s with %q: want %q, got %+v", contract, m.to, m.want, findings)
			}
		}
	}
	if left := server.Do("KEYS", "*"); left != "[sandbox:routing:live]" {
		t.Errorf("Redis holds %s", left)
	}
}

func TestABrokenScriptReachesOnePrimary(t *testing.T) {
	cluster := redistest.StartCluster(t, 3, 0, redistest.Options{})
	script := lua.Script{Contract: lua.OwnerDelete, Source: "return redis.call('DEL', KEYS[1]) -- while this says 'keys'"}
	if _, findings := prove(t, nodes(t, cluster.Nodes[0]), script); len(findings) != 1 || findings[0].Code != finding.ScriptBroken {
		t.Fatalf("got %+v", findings)
	}
	var cached string
	for _, node := range cluster.Nodes {
		cached += node.Do("SCRIPT", "EXISTS", script.SHA1())
	}
	if strings.Count(cached, "1") != 1 {
		t.Errorf("SCRIPT EXISTS answers %s", cached)
	}
}

func TestADeniedCommandInsideAScriptIsUnknown(t *testing.T) {
	server := redistest.Start(t)
	all := nodes(t, server)
	server.Do("ACL", "SETUSER", "default", "-unlink")
	script := sound(lua.OwnerDelete)
	script.Source = strings.Replace(script.Source, "'DEL'", "'UNLINK'", 1)
	if _, findings := prove(t, all, script); finding.Judge(findings) != finding.Undecided || findings[0].Code != finding.RedisDenied {
		t.Errorf("got %+v", findings)
	}
}

func TestRoundTripsDoNotGrowWithTheTruthTable(t *testing.T) {
	server := redistest.Start(t)
	all := nodes(t, server)
	server.Do("CONFIG", "RESETSTAT")
	if _, findings := pin.Run(t.Context(), all, lua.Builtins(), pin.Prove, finding.Fail); len(findings) > 0 {
		t.Fatal(findings)
	}
	if execs := server.Info("cmdstat_exec"); !strings.HasPrefix(execs, "calls=2,") || server.Info("cmdstat_eval") != "" {
		t.Errorf("want one transaction a script and no EVAL, got %q", execs)
	}
}

// A script that EVAL cached can be evicted, so SCRIPT EXISTS is no reason to skip a node.
func TestScriptsAreLoadedEvenWhereTheyExist(t *testing.T) {
	server := redistest.Start(t, "slowlog-log-slower-than 0")
	script := sound(lua.LegacyDelete)
	server.Do("EVAL", script.Source, "1", "k")
	pin.Run(t.Context(), nodes(t, server), []lua.Script{script}, pin.Load, finding.Fail)
	if !strings.Contains(server.Do("SLOWLOG", "GET", "100"), "script load") {
		t.Error("the script was not loaded")
	}
}
