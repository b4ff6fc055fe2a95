package pin

import (
	"strconv"
	"strings"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockscripts"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans/connect"
)

func nodes(t *testing.T, server *redistest.Server) []shards.Node {
	pool := shards.Open(t.Context(), connect.Redis{Addr: server.Addr})
	t.Cleanup(pool.Close)
	topology := pool.Discover(t.Context(), shards.AllNodes)
	if len(topology.Faults) > 0 {
		t.Fatal(topology.Faults)
	}
	return topology.Nodes
}

// runAll returns the findings of the faults too.
func runAll(t *testing.T, nodes []shards.Node, scripts []lua.Script, depth Depth) ([]Script, []finding.Finding) {
	result := Run(t.Context(), nodes, scripts, depth)
	return result.Scripts, append(result.Faults.Findings(), result.Findings(Expectation{})...)
}

// validate returns what can be said of scripts without a server.
func validate(t *testing.T, scripts ...lua.Script) []finding.Finding {
	return Run(t.Context(), nil, scripts, Check).Findings(Expectation{ReadOnly: true})
}

func runOne(t *testing.T, nodes []shards.Node, script lua.Script, depth Depth) (Script, []finding.Finding) {
	scripts, findings := runAll(t, nodes, []lua.Script{script}, depth)
	return scripts[0], findings
}

// needingAServer makes a script use, in every row, something that the interpreter lacks.
func needingAServer(script lua.Script) lua.Script {
	script.Source = "cmsgpack.pack(1)\n" + script.Source
	return script
}

func TestARejectedScriptIsNeverSent(t *testing.T) {
	server := redistest.Start(t)
	all := nodes(t, server)
	server.Do("CONFIG", "RESETSTAT")
	for _, source := range []string{stockscripts.ExecutionOnly, "return return", "for i = 1, 1e18 do end"} {
		for _, depth := range []Depth{Check, Load, Prove} {
			_, findings := runOne(t, all, lua.Script{Contract: lua.LifecycleDelete, Source: source}, depth)
			if finding.Judge(findings) != finding.Failed || findings[0].Code == finding.ScriptMissing {
				t.Errorf("%q at depth %d: %+v", source, depth, findings)
			}
		}
	}
	stats := server.Do("INFO", "commandstats")
	if strings.Contains(stats, "script") || strings.Contains(stats, "eval") {
		t.Errorf("Redis ran %s", stats)
	}
}

func TestAScriptThatOnlyAServerCanRejectIsNeverLoaded(t *testing.T) {
	cluster := redistest.StartCluster(t, 3, 0, redistest.Options{})
	all := nodes(t, cluster.Nodes[0])
	script := needingAServer(lua.Script{Contract: lua.LifecycleDelete, Source: stockscripts.ExecutionOnly})

	_, findings := runOne(t, all, script, Prove)
	if len(findings) != 1 || !strings.Contains(findings[0].Message, describe(script)+" breaks its contract on 127.") {
		t.Fatalf("got %+v", findings)
	}
	_, findings = runOne(t, all, script, Check)
	if len(findings) != 3 || findings[0].Code != finding.ScriptMissing {
		t.Errorf("a check after the failed proof gives %+v", findings)
	}

	status, findings := runOne(t, all, needingAServer(sound(lua.LifecycleDelete)), Prove)
	for _, placement := range status.Nodes {
		if !placement.Proven || len(findings) > 0 {
			t.Errorf("a right script gives %+v and %+v", placement, findings)
		}
	}
}

func TestNothingUnprovenIsLoadedWithoutAPrimary(t *testing.T) {
	all := nodes(t, redistest.Start(t))
	all[0].Role = shards.Replica
	status, _ := runOne(t, all, needingAServer(sound(lua.OwnerDelete)), Prove)
	if status.Nodes[0].Loaded {
		t.Error("the script was loaded")
	}
}

func TestWasLoadedIsAskedBeforeLoading(t *testing.T) {
	server := redistest.Start(t)
	all := nodes(t, server)
	server.Do("SCRIPT", "LOAD", sound(lua.LegacyDelete).Source)
	scripts, findings := runAll(t, all, []lua.Script{sound(lua.OwnerDelete), sound(lua.LegacyDelete)}, Load)
	fresh, known := scripts[0].Nodes[0], scripts[1].Nodes[0]
	if len(findings) > 0 || fresh.WasLoaded || !fresh.Loaded || !known.WasLoaded || !known.Loaded {
		t.Errorf("got %+v, %+v and %+v", fresh, known, findings)
	}
}

func TestFindingsTellScriptsOfOneContractApart(t *testing.T) {
	pair := func(first, second string) []lua.Script {
		return []lua.Script{{Contract: lua.LifecycleDelete, Source: first}, {Contract: lua.LifecycleDelete, Source: second}}
	}
	for _, findings := range [][]finding.Finding{validate(t, pair("return 0", "return 1")...), validate(t, pair("bit.bor(0)", "bit.bor(1)")...)} {
		if len(findings) != 2 || findings[0].Subject == findings[1].Subject || findings[0].Message == findings[1].Message {
			t.Errorf("got %+v", findings)
		}
	}
	_, missing := runAll(t, nodes(t, redistest.Start(t)), pair(stockscripts.NewestOwner, strictLifecycleDelete), Check)
	if len(missing) != 2 || missing[0].Group == missing[1].Group || missing[0].Message == missing[1].Message {
		t.Errorf("got %+v", missing)
	}
}

func TestADeniedCommandInsideAScriptIsUnknown(t *testing.T) {
	server := redistest.Start(t)
	all := nodes(t, server)
	server.Do("ACL", "SETUSER", "default", "-unlink")
	script := sound(lua.OwnerDelete)
	script.Source = strings.Replace(script.Source, "'DEL'", "'UNLINK'", 1)
	if _, findings := runOne(t, all, script, Prove); finding.Judge(findings) != finding.Undecided || findings[0].Code != finding.RedisDenied {
		t.Errorf("got %+v", findings)
	}
}

func TestRoundTripsDoNotGrowWithTheTruthTable(t *testing.T) {
	server := redistest.Start(t)
	all := nodes(t, server)
	server.Do("CONFIG", "RESETSTAT")
	if _, findings := runAll(t, all, lua.Builtins(), Prove); len(findings) > 0 {
		t.Fatal(findings)
	}
	if execs := server.Info("cmdstat_exec"); !strings.HasPrefix(execs, "calls=2,") || server.Info("cmdstat_eval") != "" {
		t.Errorf("want one transaction a script and no EVAL, got %q", execs)
	}
}

func TestTheProofIsSplitToFit(t *testing.T) {
	server := redistest.Start(t)
	script := sound(lua.OwnerDelete)
	runOne(t, nodes(t, server), script, Prove)
	used, _ := strconv.Atoi(server.Info("used_memory"))
	server.Do("CONFIG", "SET", "maxmemory", strconv.Itoa(used+700<<10))
	status, findings := runOne(t, nodes(t, server), script, Prove)
	if !status.Nodes[0].Proven || strings.HasPrefix(server.Info("cmdstat_exec"), "calls=2,") {
		t.Errorf("got %+v after %s", findings, server.Info("cmdstat_exec"))
	}
}

func TestACheckMakesNoNodeEvict(t *testing.T) {
	server := redistest.Start(t, "maxmemory 1", "maxmemory-policy volatile-lru")
	pool := shards.Open(t.Context(), connect.Redis{Addr: server.Addr})
	defer pool.Close()
	_, faults := pool.Steady(t.Context(), shards.AllNodes, func(topology shards.Topology) shards.Faults {
		return Run(t.Context(), topology.Nodes, lua.Builtins(), Check).Faults
	})
	if len(faults) != 1 || faults[0].Cause != shards.OutOfMemory || strings.Contains(server.Do("INFO", "commandstats"), "script") {
		t.Errorf("got %+v after %s", faults, server.Do("INFO", "commandstats"))
	}
}

func TestAFullNodeThatCannotEvictTakesAScriptButNoProof(t *testing.T) {
	server := redistest.Start(t, "maxmemory 1")
	all, script := nodes(t, server), sound(lua.OwnerDelete)
	if status, findings := runOne(t, all, script, Load); !status.Nodes[0].Loaded || len(findings) > 0 {
		t.Errorf("loading gives %+v and %+v", status, findings)
	}
	status, findings := runOne(t, all, script, Prove)
	if status.Nodes[0].Proven || len(findings) != 1 || findings[0].Code != finding.RedisOutOfMemory {
		t.Errorf("proving gives %+v and %+v", status, findings)
	}
}

// A script that EVAL cached can be evicted, so SCRIPT EXISTS is no reason to skip a node.
func TestScriptsAreLoadedEvenWhereTheyExist(t *testing.T) {
	server := redistest.Start(t, "slowlog-log-slower-than 0")
	script := sound(lua.LegacyDelete)
	server.Do("EVAL", script.Source, "1", "k")
	runAll(t, nodes(t, server), []lua.Script{script}, Load)
	if !strings.Contains(server.Do("SLOWLOG", "GET", "100"), "script load") {
		t.Error("the script was not loaded")
	}
}
