package e2e_test

import (
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/lua"
)

// raiseAsReleased leaves the server as the apply of commit 44a633a does. The test data is what that
// build wrote, apart from the node's port and the operator's name.
func (f stockFleet) raiseAsReleased() {
	hereAndNow := strings.NewReplacer("127.0.0.1:6379", f.server.Addr, "2027-01-02T15:50:09.87384Z", time.Now().UTC().Format(time.RFC3339Nano))
	stored := func(name string) string {
		text := read(f.t, "testdata/fence-44a633a/"+name)
		return hereAndNow.Replace(strings.TrimSpace(text))
	}
	f.server.Do("SET", fenceRecordKey, stored("record.json"))
	f.server.Do("SET", gate.StateKey, stored("gate.json"))
	f.server.Do("LPUSH", gate.HistoryKey, stored("history.json"))
	f.server.Do("SCRIPT", "LOAD", scriptWithFix.Source)
	for _, script := range lua.Shipped() {
		f.server.Do("SCRIPT", "LOAD", script.Source)
	}
	f.server.Do(append([]string{"ACL", "SETUSER"}, aclArguments.FindAllString(stored("user.acl"), -1)[1:]...)...)
}

func TestAFenceOfTheLastReleaseWorksAndIsKeptAndLifted(t *testing.T) {
	withFence(t, func(f stockFleet) {
		before := f.server.Do("ACL", "LIST")
		f.raiseAsReleased()
		raised := f.server.Do("ACL", "LIST")
		f.run("preflight").exits(0).gate(true, 1).promise("holds")

		watch := f.repin()
		f.server.Do("SCRIPT", "FLUSH")
		f.awaitScript(f.server, scriptWithFix)
		if now := f.server.Do("ACL", "LIST"); now != raised {
			t.Errorf("the ACL was %s, and is %s", raised, now)
		}
		f.server.Do("SAVE")
		f.server.Restart()
		watch.await("lacked the fence")
		testbed.Eventually(t, "the same fence", func() bool { return f.server.Do("ACL", "LIST") == raised })
		check(t, watch.process.Kill())
		watch.wait()

		f.rollBackWithoutPlan().exits(0).gate(false, 2)
		f.requireNoTrace(before)
	})
}

func TestApplyStoresTheScriptsOfTheLastReleasesFence(t *testing.T) {
	withFence(t, func(f stockFleet) {
		f.raiseAsReleased()
		f.run("apply").exits(0).gate(true, 1)
		f.server.Do("SCRIPT", "FLUSH")
		f.pinning(changedScript).repin()
		f.awaitScript(f.server, scriptWithFix)
	})
}
