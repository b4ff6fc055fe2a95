package scan_test

import (
	"errors"
	"testing"
	"time"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans/connect"
)

func serve(t *testing.T, sets ...routetest.Set) (*redistest.Server, *shards.Pool) {
	server := redistest.Start(t)
	for _, set := range sets {
		set.Write(t, server.Client)
	}
	pool := shards.Open(t.Context(), connect.Redis{Addr: server.Addr})
	t.Cleanup(pool.Close)
	return server, pool
}

func TestOwnersAreDated(t *testing.T) {
	_, pool := serve(t,
		routetest.Set{Name: "old", Owner: "a", Legacy: 2, Age: time.Hour},
		routetest.Set{Name: "new", Owner: "a", Lifecycle: 2, Age: routetest.JustWritten},
		routetest.Set{Name: "forever", Owner: "a", Lifecycle: 3, TTL: -1},
		routetest.Set{Name: "unowned", Legacy: 1, TTL: -1, Age: 2 * time.Hour},
	)
	census := scan.Run(t.Context(), pool, scan.Options{Prefix: catalog.DefaultPrefix, Expiries: true})
	age := func(written time.Time) time.Duration { return time.Since(written).Round(time.Minute) }
	if a := census.Owners[0]; age(a.LastWrite) != 0 || age(a.LastLegacyWrite) != time.Hour || a.NeverExpire != 3 {
		t.Errorf("the owner is %+v", a)
	}
	if none := census.Unowned; age(none.LastLegacyWrite) != 2*time.Hour || none.NeverExpire != 1 || none.Legacy != 1 {
		t.Errorf("the records with no owner are %+v", none)
	}
}

func TestVisit(t *testing.T) {
	const total = 5000
	server, pool := serve(t, routetest.Set{Owner: "a", Lifecycle: total / 2, Legacy: total / 2})
	// Swapping databases and back changes no record, but makes the try doubtful.
	disturb := func() error {
		server.Do("SWAPDB", "1", "2")
		return nil
	}
	for name, c := range map[string]struct {
		atFirst  func() error
		restarts bool
		complete bool
		code     finding.Code
	}{
		"undisturbed":           {atFirst: func() error { return nil }, complete: true},
		"stopped":               {atFirst: func() error { return errors.New("disk full") }, code: finding.CutShort},
		"disturbed":             {atFirst: disturb, code: finding.RedisUnsettled},
		"disturbed and resumed": {atFirst: disturb, restarts: true, complete: true},
	} {
		t.Run(name, func(t *testing.T) {
			visited, calls := map[string]scan.Record{}, 0
			opts := scan.Options{Prefix: catalog.DefaultPrefix, Visit: func(_ shards.Node, records []scan.Record) error {
				for _, r := range records {
					if _, twice := visited[r.Key]; twice || r.Expires.IsZero() {
						t.Errorf("%s came twice, or with no expiry", r.Key)
					}
					kept := r.Clone()
					visited[kept.Key] = kept
				}
				calls++
				if calls == 1 {
					return c.atFirst()
				}
				return nil
			}}
			if c.restarts {
				opts.Restart = func() { clear(visited) }
			}
			census := scan.Run(t.Context(), pool, opts)
			findings := census.Findings()
			switch {
			case census.Complete != c.complete:
				t.Fatalf("complete is %v: %v", census.Complete, findings)
			case c.complete && len(visited) != total:
				t.Errorf("%d records were visited", len(visited))
			case !c.complete && findings[0].Code != c.code:
				t.Errorf("the findings are %v", findings)
			case c.code == finding.CutShort && calls != 1:
				t.Errorf("the visitor was called %d times", calls)
			}
			key := routetest.Set{}.Key(0)
			if c.complete && visited[key].Value != server.Do("GET", key) {
				t.Errorf("%s was visited as %q", key, visited[key].Value)
			}
		})
	}
}

func TestReadKeysTellsWhichAreGone(t *testing.T) {
	set := routetest.Set{Owner: "a", Lifecycle: 1}
	_, pool := serve(t, set)
	node, _ := pool.Locate(t.Context(), set.Key(0))
	gone := map[string]bool{}
	err := scan.ReadKeys(t.Context(), node, []string{set.Key(0), set.Key(1)}, func(records []scan.Record) error {
		for _, r := range records {
			gone[r.Clone().Key] = r.Gone()
		}
		return nil
	})
	if err != nil || len(gone) != 2 || gone[set.Key(0)] || !gone[set.Key(1)] {
		t.Errorf("gone: %v, %v", gone, err)
	}
}
