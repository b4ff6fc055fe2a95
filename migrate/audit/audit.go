package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// Job is the records of a complete scan, and a roster with lists that was made after it.
type Job struct {
	Records *spool.Spool
	Prefix  string
	Roster  verify.Roster
	// Only, if set, limits the audit to one sandbox. Records must hold no other.
	Only string
	// Pauses come before each further look at what seems wrong. They let a start or a stop that is under way end.
	Pauses []time.Duration
	// Relist and Reread make those looks. Reread gives visit a record for each key.
	Relist func(listers []string) verify.Lists
	Reread func(keys []string, visit func(*scan.Record)) shards.Faults
}

// Run compares, and then looks again at whatever seems wrong.
func Run(ctx context.Context, job Job) *Result {
	r := &Result{
		Roster: job.Roster, Routes: []Route{}, prefix: job.Prefix, index: newIndex(job.Roster.Lists, job.Only),
		undecided: map[route.Owner]int{}, unlisted: map[string]string{}, states: map[string]State{},
	}
	for _, list := range job.Roster.Lists {
		r.noteList(list)
	}
	// On a busy fleet, most suspects have started or stopped since the scan, and need no pause.
	suspects := r.stillRecordedSo(job, r.compare(job))
	for _, pause := range job.Pauses {
		if len(suspects) > 0 && shards.Pause(ctx, pause) {
			suspects = r.stillRecordedSo(job, r.stillListedSo(job, suspects))
		}
	}
	r.Routes = append(r.Routes, suspects...)
	r.Err = cmp.Or(r.Err, ctx.Err())

	for _, found := range r.Routes {
		neverExpire := 0
		if found.entry.Expires.IsZero() {
			neverExpire = 1
		}
		r.add(found.State, 1, neverExpire)
		r.states[found.SandboxID] = found.State
	}
	slices.SortFunc(r.Routes, func(a, b Route) int {
		return cmp.Or(prose.Compare(a.Host(), b.Host()), cmp.Compare(a.State, b.State), cmp.Compare(a.SandboxID, b.SandboxID))
	})
	r.Complete = r.Sound() && len(r.unlisted) == 0 && len(r.unasked()) == 0
	return r
}

// compare counts what is plain at the first look, and returns the routes that need another.
func (r *Result) compare(job Job) (suspects []Route) {
	type known struct {
		facts
		// own is the list that can show the route to be right, and lister the one that speaks for its owner.
		own, lister string
	}
	owners, writesHere := map[*spool.Group]known{}, job.Roster.WritesHere()
	r.Err = job.Records.Each(func(entries []spool.Entry) error {
		for _, e := range entries {
			owner, seen := owners[e.Group]
			if !seen {
				owner.facts, owner.lister = ownerFacts(e.Owner, job.Roster, writesHere)
				owner.own = r.voucher(e.Owner)
				owners[e.Group] = owner
			}
			id, f := strings.TrimPrefix(e.Key, job.Prefix), owner.facts
			first := r.index.places[id]
			if first != nil {
				first.recorded = true
			}
			f.ownerLists = first.has(owner.own, e.ExecutionID)
			if !f.ownerLists {
				f.listed, f.needsRoute = r.index.mentions(id, e.ExecutionID), first.running() != nil
			}

			switch state := judge(f); state {
			case Elsewhere, Confirmed:
				suspects = append(suspects, r.suspect(state, e, first.running(), owner.lister))
			case Presumed:
				r.Routes = append(r.Routes, r.suspect(state, e, nil, ""))
				r.undecided[e.Owner]++
			case NotKnown:
				r.NotKnown++
				r.undecided[e.Owner]++
			default:
				r.add(state, 1, 0)
				if f.ownerless {
					r.ownerless++
				}
			}
		}
		return nil
	})
	for id, first := range r.index.places {
		running := first.running()
		if running == nil {
			continue
		}
		r.Running++
		if !first.recorded {
			suspects = append(suspects, r.suspect(Missing, spool.Entry{Key: job.Prefix + id}, running, ""))
		}
	}
	return suspects
}

// voucher is the list that can show an owner's routes to be right, or "".
func (r *Result) voucher(o route.Owner) string {
	if standing := r.Roster.Owners[o]; !standing.Misaddressed {
		return standing.Lister
	}
	return ""
}

func (r *Result) suspect(state State, e spool.Entry, running *place, lister string) Route {
	e.Key, e.ExecutionID, e.LifecycleID = strings.Clone(e.Key), strings.Clone(e.ExecutionID), ""
	found := Route{SandboxID: strings.TrimPrefix(e.Key, r.prefix), State: state, entry: e, lister: lister}
	if e.Group != nil {
		found.Owner = e.Owner
	}
	if running != nil {
		found.RunsOn, found.runner, found.execution = r.Roster.Lists[running.lister].Addr, running.lister, running.Execution
	}
	return found
}

// Estimate counts the records by their owners alone, for a round that has no lists.
func Estimate(owners map[route.Owner]route.Holdings, roster verify.Roster) *Result {
	r := &Result{Roster: roster, undecided: map[route.Owner]int{}}
	for o, held := range owners {
		f, _ := ownerFacts(o, roster, false)
		state := judge(f)
		r.add(state, held.Records, held.NeverExpire)
		if held.Records > 0 && (state == NotKnown || state == Presumed) {
			r.undecided[o] = held.Records
		}
	}
	return r
}
