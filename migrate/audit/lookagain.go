package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
)

// stillRecordedSo keeps the suspects whose key holds what the scan saw. The
// expiry does not count: a replica of Redis 6.2 that has taken over has a later one.
func (r *Result) stillRecordedSo(job Job, suspects []Route) []Route {
	if len(suspects) == 0 {
		return nil
	}
	byKey := make(map[string]*Route, len(suspects))
	for i := range suspects {
		byKey[suspects[i].entry.Key] = &suspects[i]
	}
	changed := map[*Route]bool{}
	faults := job.Reread(slices.Collect(maps.Keys(byKey)), func(now *scan.Record) {
		s := byKey[now.Key]
		if same := (s.State == Missing && now.Gone()) || (s.State != Missing && s.entry.SameValue(now)); !same {
			changed[s] = true
		}
	})
	if r.Faults = append(r.Faults, faults...); faults.Block() {
		return nil
	}
	var kept []Route
	for i := range suspects {
		if !changed[&suspects[i]] {
			kept = append(kept, suspects[i])
		}
	}
	return kept
}

// stillListedSo keeps the suspects of which the hosts say the same as before.
func (r *Result) stillListedSo(job Job, suspects []Route) []Route {
	asked := map[string]bool{}
	for _, s := range suspects {
		asked[s.runner], asked[s.lister] = true, true
	}
	delete(asked, "")
	if len(asked) == 0 {
		return suspects
	}
	lists := job.Relist(slices.Collect(maps.Keys(asked)))
	for lister := range asked {
		if !lists[lister].Usable() {
			r.unlisted[r.Roster.Lists[lister].Addr] = cmp.Or(lists[lister].Problem, "it stopped answering")
		}
	}
	now := newIndex(lists, job.Only)
	return slices.DeleteFunc(suspects, func(s Route) bool {
		switch {
		case s.runner != "" && !lists[s.runner].Usable(), s.lister != "" && !lists[s.lister].Usable():
			if s.State != Missing {
				r.NotKnown++
				r.undecided[s.Owner]++
			}
			return true
		case s.State == Confirmed:
			return now.mentions(s.SandboxID, s.entry.ExecutionID)
		}
		stillRuns := now.has(s.runner, s.SandboxID, s.execution) && now.places[s.SandboxID].running() != nil
		return !stillRuns || now.has(r.voucher(s.Owner), s.SandboxID, s.entry.ExecutionID)
	})
}

// Reread is a Job's Reread on a real Redis. It follows a failover.
func Reread(ctx context.Context, pool *shards.Pool, keys []string, visit func(*scan.Record)) shards.Faults {
	_, faults := pool.Steady(ctx, shards.Primaries, func(t shards.Topology) shards.Faults {
		for _, node := range t.Serving() {
			if node.Err != nil {
				continue
			}
			own := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !node.Owns(key) })
			err := scan.ReadKeys(ctx, node, own, func(records []scan.Record) error {
				for i := range records {
					visit(&records[i])
				}
				return nil
			})
			if err != nil {
				return shards.Faults{node.Fault(err)}
			}
		}
		return nil
	})
	return faults
}
