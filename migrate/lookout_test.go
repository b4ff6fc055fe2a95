package migrate

import (
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/plans/connect"
	"example.com/routegate/verify"
)

func TestTheWaitEndsIfOnlyOthersWrite(t *testing.T) {
	followUndatedFor = time.Second
	t.Cleanup(func() { followUndatedFor = quietFor })
	server := redistest.Start(t)
	pool := shards.Open(t.Context(), connect.Redis{Addr: server.Addr})
	defer pool.Close()
	watch := (&Rollout{Plan: &plans.Plan{Records: plans.Records{Prefix: "r:"}}, Pool: pool}).newLookout()
	defer watch.writes.Close()
	watch.owners = []PrunedOwner{{ID: "dead"}}
	watch.follow(t.Context())
	server.Do("SET", "r:a", `{"orchestrator_id":"live","execution_id":"e"}`)
	findings := watch.awaitQuiet(t.Context(), nil)
	if waited := time.Since(watch.followedSince); len(findings) > 0 || waited < followUndatedFor {
		t.Errorf("it ended after %s with %v", waited, findings)
	}

	server.Do("CLIENT", "KILL", "TYPE", "pubsub")
	if finding.Judge(watch.checkWrites(t.Context())) == finding.Passed {
		t.Error("a break in the feed went unnoticed")
	}
}

func TestSilentOwnersCountAgainstMaxOrphaned(t *testing.T) {
	census := scan.Census{Orphaned: new(1)}
	publishers := []verify.Publisher{{State: verify.Current, Silent: true, Records: 2}, {State: verify.Current, Records: 9}}
	for limit, want := range map[int]finding.Verdict{2: finding.Undecided, 3: finding.Passed} {
		if got := finding.Judge(judgeSilentOwners(census, &limit, publishers)); got != want {
			t.Errorf("a limit of %d gave %s", limit, got)
		}
	}
}
