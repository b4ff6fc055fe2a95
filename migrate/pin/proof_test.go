package pin

import (
	"regexp"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockscripts"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
)

// wording matches the parts of a verdict in which the interpreter's words differ from a server's.
var wording = regexp.MustCompile(`(?s)(compile|failed with|answered ").*`)

// bothVerdicts judges a script offline and on a server, and returns the verdict: "" for a right script.
// Unless the offline run leaves the script to the server, both must give the same verdict on the same row.
func bothVerdicts(t *testing.T, node shards.Node, script lua.Script) string {
	t.Helper()
	screened := runOffline(t.Context(), script)
	onServer := "does not compile"
	if node.Client.ScriptLoad(t.Context(), script.Source).Err() == nil {
		breach, err := prove(t.Context(), node, script)
		if err != nil {
			t.Fatal(err)
		}
		onServer = breach
	}
	withoutServer := strings.TrimPrefix(screened.why, "breaks its contract: ")
	same := wording.ReplaceAllString(withoutServer, "$1") == wording.ReplaceAllString(onServer, "$1")
	if screened.unsupported != "" {
		return onServer
	}
	if !same {
		t.Errorf("offline gives %+v, and the server %q, for\n%s", screened, onServer, script.Source)
	}
	return withoutServer
}

// screen trusts the built-in scripts because of this test.
func TestEachScriptKeepsItsOwnContractOnly(t *testing.T) {
	node := nodes(t, redistest.Start(t))[0]
	scripts := append(lua.Shipped(),
		lua.Script{Contract: lua.LifecycleDelete, Source: strictLifecycleDelete},
		lua.Script{Contract: lua.LifecycleDelete, Source: stockscripts.NewestOwner},
		lua.Script{Contract: lua.OwnerDelete, Source: stockscripts.ThreeIDOwner},
		lua.Script{Contract: lua.LegacyDelete, Source: stockscripts.ThreeIDExecution},
		lua.Script{Source: stockscripts.ExecutionOnly})
	for _, script := range scripts {
		for _, claimed := range lua.Contracts() {
			breach := bothVerdicts(t, node, lua.Script{Contract: claimed, Source: script.Source})
			if (breach == "") != (claimed == script.Contract) {
				t.Errorf("%s as %s: %q", describe(script), claimed, breach)
			}
		}
		contract, found := Identify(script.Source)
		if contract != script.Contract || found != (contract != "") {
			t.Errorf("%s is identified as %q, %v", describe(script), contract, found)
		}
	}
}

func TestOfflineAndServerAgreeOnChangedScripts(t *testing.T) {
	server := redistest.Start(t)
	server.Do("SET", "sandbox:routing:live", "untouched")
	node := nodes(t, server)[0]
	for _, contract := range lua.Contracts() {
		for _, m := range mutationsOf(contract) {
			breach := bothVerdicts(t, node, m.apply(t, sound(contract)))
			if !strings.Contains(breach, m.want) || (breach == "") != (m.want == "") {
				t.Errorf("%s with %q: want %q, got %q", contract, m.to, m.want, breach)
			}
		}
	}
	left := server.Do("KEYS", "*")
	if left != "[sandbox:routing:live]" {
		t.Errorf("Redis holds %s", left)
	}
}
