package audit

import (
	"cmp"
	"context"
	"maps"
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

// Route is a sandbox whose route is wrong, or a record that is an orphan.
type Route struct {
	SandboxID string `json:"sandbox_id"`
	State     State  `json:"state"`
	// RunsOn is the address of the publisher that lists the sandbox.
	RunsOn string `json:"runs_on,omitempty"`
	// Owner is the one that the record names.
	Owner route.Owner `json:"owner,omitzero"`

	// entry is the record as the scan saw it. It has no group if there was none.
	entry spool.Entry
	// runner and execution are of the list entry, and lister is the list that speaks for the record's owner.
	runner, execution, lister string
}

// Counts are of records, but for Missing, which counts running sandboxes whose route is missing or leads elsewhere.
type Counts struct {
	Right     int `json:"right"`
	Missing   int `json:"missing"`
	Confirmed int `json:"confirmed_orphans"`
	Presumed  int `json:"presumed_orphans"`
	NotKnown  int `json:"unknown"`
	Unchecked int `json:"unchecked"`
	// NeverExpire counts some of the orphans.
	NeverExpire int `json:"orphans_without_expiry"`
}

// Orphans counts the confirmed and the presumed.
func (c Counts) Orphans() int { return c.Confirmed + c.Presumed }

func (c *Counts) add(state State, records, neverExpire int) {
	switch state {
	case Right:
		c.Right += records
	case Missing, Elsewhere:
		c.Missing += records
	case Confirmed:
		c.Confirmed += records
	case Presumed:
		c.Presumed += records
	case NotKnown:
		c.NotKnown += records
	case Unchecked:
		c.Unchecked += records
	}
	if state.Orphan() {
		c.NeverExpire += neverExpire
	}
}

// Result is what an audit has established.
type Result struct {
	Counts
	// Running counts the sandboxes that the lists name, and Hosts the lists.
	Running int `json:"running"`
	Hosts   int `json:"hosts"`
	// Complete is set if every publisher that may run a sandbox gave its list.
	Complete bool `json:"complete"`
	// Routes are the wrong ones and the orphans, by host.
	Routes []Route `json:"routes"`

	// Faults and Err say why the records could not be read again. Every count is then in doubt.
	Faults shards.Faults `json:"-"`
	Err    error         `json:"-"`
	// Roster is the one that it rests on.
	Roster verify.Roster `json:"-"`

	prefix string
	index  *index
	states map[string]State
	// undecided counts, by owner, the records that are NotKnown or Presumed.
	undecided map[route.Owner]int
	// unlisted says, by address, why a publisher's list could not be had.
	unlisted map[string]string
}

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

// Host is where the sandbox runs, or for an orphan where its record leads.
func (r Route) Host() string { return cmp.Or(r.RunsOn, r.Owner.IP) }

// Sound reports whether the orphans that it names can be relied on.
func (r *Result) Sound() bool { return r.Roster.Complete && r.Err == nil && !r.Faults.Block() }

func (r *Result) noteList(list verify.List) {
	if list.Usable() {
		r.Hosts++
	} else {
		r.unlisted[list.Addr] = cmp.Or(list.Problem, noListCall)
	}
}

const noListCall = "it has no call for that"

// unasked returns the publishers that did not answer, and may run sandboxes. A stock one closes its port only after its last.
func (r *Result) unasked() []verify.Publisher {
	return slices.DeleteFunc(slices.Clone(r.Roster.Publishers), func(p verify.Publisher) bool {
		return p.Reports || p.State == verify.Replaced || p.State == verify.Waived || (p.Closed && p.Records == 0)
	})
}

// compare counts what is plain at the first look, and returns the routes that need another.
func (r *Result) compare(job Job) (suspects []Route) {
	type known struct {
		facts
		// own is the owner's key in the lists, and lister that of the list which speaks for it.
		own, lister string
	}
	owners, writesHere := map[*spool.Group]known{}, job.Roster.WritesHere()
	r.Err = job.Records.Each(func(entries []spool.Entry) error {
		for _, e := range entries {
			owner, seen := owners[e.Group]
			if !seen {
				owner.facts, owner.lister = ownerFacts(e.Owner, job.Roster, writesHere)
				owner.own = job.Roster.Owners[e.Owner].Lister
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
		return !stillRuns || now.has(r.Roster.Owners[s.Owner].Lister, s.SandboxID, s.entry.ExecutionID)
	})
}

// StateOf gives the state of a record that is an orphan or leads elsewhere, and "" for any other.
func (r *Result) StateOf(e *spool.Entry) State { return r.states[strings.TrimPrefix(e.Key, r.prefix)] }

// Mentioned reports whether any publisher lists a record's sandbox or execution.
func (r *Result) Mentioned(e *spool.Entry) bool {
	return r.index.mentions(strings.TrimPrefix(e.Key, r.prefix), e.ExecutionID)
}

// Verdict is the state of the one sandbox that was audited, or "" if it has no record and does not run.
func (r *Result) Verdict() State {
	switch {
	case len(r.Routes) > 0:
		return r.Routes[0].State
	case r.Right > 0:
		return Right
	case r.NotKnown > 0:
		return NotKnown
	case r.Unchecked > 0:
		return Unchecked
	}
	return ""
}

// RunsOn gives the address of a publisher that lists a sandbox, or "".
func (r *Result) RunsOn(sandbox string) string {
	first := r.index.places[sandbox]
	if first == nil {
		return ""
	}
	return r.Roster.Lists[cmp.Or(first.running(), first).lister].Addr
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
