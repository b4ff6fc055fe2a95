package audit

import (
	"cmp"
	"slices"
	"strings"

	"example.com/routegate/internal/route"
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
	// ownerless counts the records that name no owner, and whose sandbox no list has.
	ownerless int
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

// unasked returns the publishers that did not answer, and may run sandboxes.
func (r *Result) unasked() []verify.Publisher {
	return slices.DeleteFunc(slices.Clone(r.Roster.Publishers), func(p verify.Publisher) bool {
		return p.Reports || p.State == verify.Replaced || p.State == verify.Waived || p.Pending()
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
