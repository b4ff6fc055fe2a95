package fence

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/clients"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// These tests need no server. Routes start with "r:", and the scripts are called a and b.

var (
	scriptA = lua.Script{Contract: lua.LifecycleDelete, Source: "return 'a'"}
	scriptB = lua.Script{Contract: lua.LifecycleDelete, Source: "return 'b'"}
	noon    = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
)

const nodeAddr = "127.0.0.1:1"

func planning(users string, scripts ...lua.Script) *plans.Plan {
	plan := &plans.Plan{Records: plans.Records{Prefix: "r:"}, Scripts: scripts, Publishers: plans.Publishers{MinVersion: "1.0.0"}}
	if users != "" {
		plan.Fence = &plans.Fence{Users: strings.Fields(users)}
	}
	return plan
}

func openWith(scripts ...lua.Script) gate.State {
	return gate.State{Enabled: true, ChangeID: "opened", Requirement: gate.NewRequirement("1.0.0", nil, scripts)}
}

func ruleWith(users string, scripts ...lua.Script) *Rule {
	return NewRule("r:", strings.Fields(users), shasOf(scripts))
}

func recording(scripts ...lua.Script) *Record {
	record := &Record{Rule: *ruleWith("app", scripts...), Scripts: map[string][]byte{}}
	for _, script := range scripts {
		record.Scripts[script.SHA1()] = []byte(script.Source)
	}
	for _, name := range record.Users {
		record.Replaced = append(record.Replaced, Replaced{Node: nodeAddr, User: name, Commands: "+@all"})
	}
	return record
}

func (r *Record) trying(rule *Rule, gateChange string, until time.Time) *Record {
	r.Trial = &Trial{Rule: *rule, GateChange: gateChange, Until: until}
	return r
}

func TestNewPlan(t *testing.T) {
	a, ab, soon := ruleWith("app", scriptA), ruleWith("app", scriptA, scriptB), noon.Add(time.Second)
	for name, c := range map[string]struct {
		plan                     *plans.Plan
		gate                     gate.State
		record                   *Record
		downgrade                bool
		standing, planned, trial *Rule
		narrows, widens          bool
	}{
		"no fence":      {plan: planning("", scriptA), gate: openWith(scriptA)},
		"a first fence": {plan: planning("app", scriptA), planned: a, narrows: true},
		"an open gate without a record has no fence": {plan: planning("app", scriptA), gate: openWith(scriptA), planned: a, narrows: true},
		"nor has a closed gate with one":             {plan: planning("", scriptA), record: recording(scriptA)},
		"as planned":                                 {plan: planning("app", scriptA), gate: openWith(scriptA), record: recording(scriptA), standing: a, planned: a},
		"the gate's pins count, not the record's": {
			plan: planning("app", scriptA), gate: openWith(scriptA, scriptB), record: recording(scriptA), standing: ab, planned: a, narrows: true,
		},
		"unless the gate's are lost": {
			plan: planning("app", scriptA), gate: gate.State{Enabled: true}, record: recording(scriptA), standing: a, planned: a,
		},
		"a new pin": {
			plan: planning("app", scriptA, scriptB), gate: openWith(scriptA), record: recording(scriptA), standing: a, planned: ab, widens: true,
		},
		"a user that left the plan stays": {
			plan: planning("api", scriptA), gate: openWith(scriptA), record: recording(scriptA), standing: a, planned: ruleWith("api app", scriptA), narrows: true,
		},
		"until a downgrade": {
			plan: planning("", scriptA), gate: openWith(scriptA), record: recording(scriptA), downgrade: true, standing: a, widens: true,
		},
		"a trial": {
			plan: planning("app", scriptA), gate: openWith(scriptA), record: recording(scriptA).trying(ab, "opened", soon), standing: a, planned: a, trial: ab,
		},
		"a trial whose time is up": {
			plan: planning("app", scriptA), gate: openWith(scriptA), record: recording(scriptA).trying(ab, "opened", noon), standing: a, planned: a,
		},
		"a trial that the gate has overtaken": {
			plan: planning("app", scriptA), gate: openWith(scriptA), record: recording(scriptA).trying(ab, "earlier", soon), standing: a, planned: a,
		},
		"a killed apply has passed no trial": {
			plan: planning("app", scriptA), gate: openWith(scriptA), record: (&Record{Rule: Rule{Prefix: "r:"}}).trying(a, "opened", soon), planned: a, trial: a, narrows: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := NewPlan(c.plan, c.gate, c.record, noon, c.downgrade)
			expect.Equal(t, "standing", p.Standing, c.standing)
			expect.Equal(t, "planned", p.Planned, c.planned)
			expect.Equal(t, "trial", p.trial, c.trial)
			expect.Equal(t, "narrows", p.Narrows(), c.narrows)
			expect.Equal(t, "widens", p.Widens(), c.widens)
		})
	}
}

func userWith(commands string) user {
	return user{root: selector{commands: strings.Fields(commands), keys: []string{"~*"}}, ordered: true}
}

func behind(t *testing.T, u user, rule *Rule) user {
	t.Helper()
	u, err := fenced(u, *rule, nil)
	expect.NoError(t, err)
	return u
}

// given is the user after an administrator's ACL SETUSER with command rules, or with clearselectors.
func (u user) given(rules string) user {
	u.root.commands = slices.Clone(u.root.commands)
	for _, rule := range strings.Fields(rules) {
		if rule == "clearselectors" {
			u.selectors = nil
		} else {
			u.root.commands = append(u.root.commands, rule)
		}
	}
	return u
}

func TestChanges(t *testing.T) {
	a, ab, plain := ruleWith("app", scriptA), ruleWith("app", scriptA, scriptB), userWith("+@all")
	behindA, behindAB := behind(t, plain, a), behind(t, plain, ab)
	closed := NewPlan(planning("app", scriptA), gate.State{}, nil, noon, false)
	under := func(g gate.State, record *Record) Plan {
		return NewPlan(planning("app", scriptA), g, record, noon, false)
	}
	standing := under(openWith(scriptA), recording(scriptA))
	onTrial := under(openWith(scriptA), recording(scriptA).trying(ab, "opened", noon.Add(time.Second)))
	forged := recording(scriptA, scriptB)
	forged.Scripts[scriptB.SHA1()] = []byte("return 'forged'")
	narrow := plain
	narrow.root.keys = []string{"~r:*", "~jobs:*"}
	outgrown := behind(t, narrow, a)
	outgrown.root.keys = []string{"~r:*", "~jobs:*", "~more:*"}

	type step struct {
		Kind Kind
		Err  error
	}
	for name, c := range map[string]struct {
		want    Want
		account account
		lacks   lua.Script
		steps   []step
	}{
		"no fence, and none wanted":       {want: closed.Kept(), account: account{user: plain}, lacks: scriptA},
		"a first fence, after its script": {want: closed.Proposed(), account: account{user: plain}, lacks: scriptA, steps: []step{{Kind: Load}, {Kind: Raise}}},
		"as wanted":                       {want: standing.Kept(), account: account{user: behindA}},
		"a flush":                         {want: standing.Kept(), account: account{user: behindA}, lacks: scriptA, steps: []step{{Kind: Load}}},
		"a script that only the record has": {
			want: under(openWith(scriptA, scriptB), recording(scriptA, scriptB)).Kept(), account: account{user: behindAB}, lacks: scriptB, steps: []step{{Kind: Load}},
		},
		"a stored text with another SHA": {
			want: under(openWith(scriptA, scriptB), forged).Kept(), account: account{user: behindAB}, lacks: scriptB, steps: []step{{Load, errNoSource}},
		},
		"a pin too many":                {want: standing.Kept(), account: account{user: behindAB}, steps: []step{{Kind: Raise}}},
		"that pin on trial":             {want: onTrial.Kept(), account: account{user: behindAB}},
		"a restart during a trial":      {want: onTrial.Kept(), account: account{user: plain}, steps: []step{{Kind: Raise}}},
		"cleared selectors":             {want: standing.Kept(), account: account{user: behindA.given("clearselectors")}, steps: []step{{Kind: Mend}}},
		"new keys":                      {want: standing.Kept(), account: account{user: outgrown}, steps: []step{{Kind: Refit}}},
		"scripting taken away":          {want: standing.Kept(), account: account{user: behindA.given("-@scripting")}, steps: []step{{Raise, errNoPins}}},
		"one command given back":        {want: standing.Kept(), account: account{user: behindA.given("+eval")}, steps: []step{{Raise, errRightsChanged}}},
		"a saved fence that came back":  {want: closed.Kept(), account: account{user: behindA}, lacks: scriptA, steps: []step{{Kind: Load}, {Kind: Lift}}},
		"no ACL command":                {want: closed.Proposed(), account: account{err: errNoACL}, steps: []step{{Raise, errNoACL}}},
		"no ACL command, and no fence":  {want: closed.Kept(), account: account{err: errNoACL}},
		"another database's, wanted":    {want: closed.Proposed(), account: account{user: behindA, otherDatabase: true}, steps: []step{{Raise, errOtherDatabase}}},
		"another database's, and stray": {want: closed.Kept(), account: account{user: behindA, otherDatabase: true}},
		"a dropped user waits for the gate": {
			want: NewPlan(planning("", scriptA), openWith(scriptA), recording(scriptA), noon, true).Proposed(), account: account{user: behindA},
		},
	} {
		t.Run(name, func(t *testing.T) {
			node := NodeState{Addr: nodeAddr, accounts: map[string]account{"app": c.account}, loaded: map[string]bool{}}
			for _, sha := range ab.SHAs {
				node.loaded[sha] = sha != c.lacks.SHA1()
			}
			var steps []step
			for _, change := range Changes(c.want, node) {
				steps = append(steps, step{change.Kind, cmp.Or(errors.Unwrap(change.Err), change.Err)})
				if change.Kind == Load {
					node.loaded[change.SHA] = true
				} else {
					node.accounts["app"] = account{user: change.to}
				}
			}
			expect.Equal(t, "steps", steps, c.steps)
			if again := Changes(c.want, node); len(again) > 0 && !slices.ContainsFunc(steps, func(s step) bool { return s.Err != nil }) {
				t.Errorf("after the changes, it still needs %+v", again)
			}
		})
	}
}

func TestUnfenced(t *testing.T) {
	rule := ruleWith("app", scriptA)
	for _, c := range []struct {
		had, change string
		recordLost  bool
		want        grants
		err         error
	}{
		{had: "+@all", want: grants{eval, evalSHA}},
		{had: "+@all", recordLost: true, want: grants{eval, evalSHA}},
		{had: "-@all +evalsha", want: grants{evalSHA}},
		{had: "+@all", change: "-flushall", want: grants{eval, evalSHA}},
		{had: "+@all", change: "clearselectors", want: grants{eval, evalSHA}},
		{had: "+@all -eval", change: "clearselectors", want: grants{evalSHA}},
		{had: "+@all", change: "clearselectors", recordLost: true, want: rule.pins()},
		{had: "+@all", change: "-@scripting"},
		{had: "+@all", change: "-@all"},
		{had: "+@all", change: "-evalsha"},
		{had: "+@all", change: "clearselectors -@scripting"},
		{had: "+@all", change: "+@scripting", want: grants{eval, evalSHA}},
		{had: "+@all", change: "-eval", err: errRightsChanged},
		{had: "+@all", change: "+eval", err: errRightsChanged},
		{had: "+@all", change: "+evalsha", err: errRightsChanged},
	} {
		t.Run(fmt.Sprintf("%s, then %s, record lost %t", c.had, cmp.Or(c.change, "nothing"), c.recordLost), func(t *testing.T) {
			u, replaced := behind(t, userWith(c.had), rule).given(c.change), strings.Fields(c.had)
			if c.recordLost {
				replaced = nil
			}
			bare, err := unfenced(u, rule.Prefix, replaced)
			switch {
			case !errors.Is(err, c.err):
				t.Errorf("got %v, want %v", err, c.err)
			case err != nil:
				expect.Equal(t, "the user", bare, u)
			case !slices.Equal(bare.root.grants(), c.want) || len(bare.selectors) > 0:
				t.Errorf("got %s, want the scripts %q", bare.accessString(), c.want)
			}
		})
	}
}

// Each pair of changes is made to a fenced user, and to a twin that never was.
func TestUnfencedIsNeverWiderThanATwin(t *testing.T) {
	rule := ruleWith("app", scriptA)
	changes := []string{"", "-eval", "-evalsha", "+eval", "+evalsha", "-@scripting", "+@scripting", "-@slow", "-@all", "+@all", "-del", "+get", "clearselectors"}
	for _, had := range []string{"+@all", "+@all -eval", "-@all +evalsha", "-@all +@scripting +get"} {
		for _, first := range changes {
			for _, second := range changes {
				for _, replaced := range [][]string{strings.Fields(had), nil} {
					twin, u := userWith(had).given(first).given(second), behind(t, userWith(had), rule).given(first).given(second)
					bare, err := unfenced(u, rule.Prefix, replaced)
					if err == nil && (!twin.root.grants().allowsAll(bare.root.grants()) || len(bare.selectors) > 0) {
						t.Errorf("%q, then %q and %q, became %s", had, first, second, bare.accessString())
					}
				}
			}
		}
	}
}

func TestFieldsOfLaterServers(t *testing.T) {
	rule := ruleWith("app", scriptA)
	parse := func(more ...any) user {
		u, err := parseUser(append([]any{"flags", []any{"on"}, "commands", "+@all", "keys", "~*", "channels", "", "selectors", []any{}}, more...))
		expect.NoError(t, err)
		return u
	}
	behind(t, parse("roles", []any{}), rule)
	if _, err := fenced(parse("roles", []any{"admin"}), *rule, nil); err == nil || !strings.Contains(err.Error(), `"roles"`) {
		t.Errorf("a user with a role: %v", err)
	}
	expect.Equal(t, "no databases", parse("databases", "").root.databases, []string{"resetdbs"})
}

func TestObject(t *testing.T) {
	ip := netip.MustParseAddr("127.0.0.2")
	stock := verify.Publisher{Addr: "127.0.0.2:1", State: verify.Current, Reports: true, IPs: []netip.Addr{ip}}
	library := stock
	library.Heartbeat = true
	edited := func(plan *plans.Plan, edit func(*plans.Plan)) *plans.Plan {
		edit(plan)
		return plan
	}
	moved := edited(planning("app", scriptA), func(p *plans.Plan) { p.Records.Prefix = "s:" })
	// The gate pinned a, and then both.
	both := []gate.State{openWith(scriptA, scriptB), openWith(scriptA)}

	for name, c := range map[string]struct {
		plan *plans.Plan
		// history has the gate's states behind a fence, newest first.
		history      []gate.State
		library      bool
		logsInAs     []string
		unverifiable int
		downgrade    bool
		want         Objections
	}{
		"a sound plan":                      {plan: planning("app", scriptA), logsInAs: []string{"app", "metrics"}},
		"no fence":                          {plan: planning("", lua.Builtins()...), logsInAs: []string{"default"}, unverifiable: 1},
		"built-in pins for a stock fleet":   {plan: planning("app", lua.Builtins()...), want: Objections{OnlyBuiltInPins: []verify.Publisher{stock}}},
		"built-in pins for the library":     {plan: planning("app", lua.Builtins()...), library: true},
		"another user":                      {plan: planning("app", scriptA), logsInAs: []string{"default"}, want: Objections{UnfencedUsers: map[string][]string{stock.Addr: {"default"}}}},
		"foreign keys":                      {plan: planning("app", scriptA), unverifiable: 3, want: Objections{ForeignKeys: 3}},
		"foreign keys that the plan allows": {plan: edited(planning("app", scriptA), func(p *plans.Plan) { p.Records.MaxUnverifiable = new(3) }), unverifiable: 3},
		"foreign keys behind the fence":     {plan: planning("app", scriptA), history: both[1:], unverifiable: 3},
		"another prefix":                    {plan: moved, history: both[1:], want: Objections{MovesPrefix: true}},
		"another prefix on request":         {plan: moved, history: both[1:], downgrade: true},
		"a pin swapped at once":             {plan: planning("app", scriptB), history: both[1:], want: Objections{DropsPin: scriptA.SHA1()}},
		"the newer pin dropped":             {plan: planning("app", scriptA), history: both, want: Objections{DropsPin: scriptB.SHA1()}},
		"the newer pin dropped on request":  {plan: planning("app", scriptA), history: both, downgrade: true},
		"the older pin dropped":             {plan: planning("app", scriptB), history: both},
		"a pin dropped with a new version":  {plan: edited(planning("app", scriptB), func(p *plans.Plan) { p.Publishers.MinVersion = "2.0.0" }), history: both[1:]},
		"a pin that no stock build runs":    {plan: planning("app", scriptB), history: both[1:], library: true},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := Fleet{
				Roster: verify.Roster{Publishers: []verify.Publisher{stock}}, Hosts: []clients.Host{{IP: ip, Users: c.logsInAs}},
				Unverifiable: c.unverifiable, Gate: &gatekeeper.Reading{},
			}
			if c.library {
				fleet.Roster.Publishers[0] = library
			}
			var record *Record
			for _, state := range c.history {
				fleet.Gate.State, record = c.history[0], recording(scriptA)
				fleet.Gate.History = append(fleet.Gate.History, gatekeeper.HistoryEntry{
					Kind: gatekeeper.KindUpdate, Enabled: true, Change: gatekeeper.Change{Requirement: state.Requirement},
				})
			}
			got := NewPlan(c.plan, fleet.Gate.State, record, noon, c.downgrade).Object(fleet, c.downgrade)
			got.plan = Plan{}
			// Printed, an empty list is the same as none.
			expect.Equal(t, "objections", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", c.want))
		})
	}
}
