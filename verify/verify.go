// Package verify finds every publisher, judges whether it is current, and asks what it runs.
//
// A round is three functions over plain values:
//
//   - collect does all the I/O. It gathers sightings, which are the hints that a publisher exists, and probes their addresses.
//   - identify sorts the answers, heartbeats and records into instances.
//   - judge puts each address and each instance through its table in tables.go, and returns the Roster.
package verify

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
	"example.com/routegate/plans/connect"
	"example.com/routegate/verify/inventory"
	"example.com/routegate/verify/probe"
)

// QuietTime is the one window of the rules: what has shown no life for this long is quiet.
const QuietTime = time.Minute

// Options are what a command adds to the plan.
type Options struct {
	// Only limits a round to one wave: addresses or CIDRs.
	Only []string
	// Getenv defaults to os.Getenv.
	Getenv func(string) string
	// Secrets are masked in foreign text, beside those that the verifier reads itself.
	Secrets []secret.Value
	// Progress, if set, is called after each probe, one call at a time. The
	// total grows when the records name addresses that the inventory does not.
	Progress func(done, total int)
}

// Requirement is what a plan asks of a publisher's build.
func Requirement(plan *plans.Plan) gate.Requirement {
	return gate.NewRequirement(plan.Publishers.MinVersion, plan.Publishers.Commits, plan.Scripts)
}

// rules are all that identify and judge know of the plan and the options.
type rules struct {
	plan        plans.Publishers
	prefix      string
	requirement gate.Requirement
	mask        mask
}

// dials reports whether the plan's probe asks addresses.
func (r rules) dials() bool { return r.plan.Probe.Type != plans.ProbeHeartbeat }

// Verifier checks a fleet against one plan. It keeps nothing between rounds, and is safe for concurrent use.
type Verifier struct {
	rules    rules
	only     []filter
	sources  []inventory.Source
	prober   *probe.Prober // nil under the heartbeat probe
	progress func(done, total int)
	lookupIP func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// New reads the plan's tokens and certificates and checks opts.Only. It
// contacts nothing, so an error is a usage error.
func New(plan *plans.Plan, opts Options) (*Verifier, error) {
	only, err := parseFilters(opts.Only)
	if err != nil {
		return nil, err
	}
	v := &Verifier{
		rules: rules{plan: plan.Publishers, prefix: plan.Records.Prefix, requirement: Requirement(plan)},
		only:  only, progress: opts.Progress, lookupIP: net.DefaultResolver.LookupNetIP,
	}
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	secrets := slices.Clone(opts.Secrets)
	if v.rules.dials() {
		token, err := connect.ReadSecret(plan.Publishers.Probe.Token, opts.Getenv)
		if err == nil {
			v.prober, err = probe.New(plan.Publishers.Probe, token)
		}
		if err != nil {
			return nil, fmt.Errorf("publishers.probe: %w", err)
		}
		secrets = append(secrets, token)
	}
	for _, entry := range plan.Publishers.Inventory {
		source, err := inventory.New(entry, opts.Getenv)
		if err != nil {
			return nil, fmt.Errorf("publishers.inventory: %w", err)
		}
		v.sources = append(v.sources, source)
		secrets = append(secrets, source.Secrets...)
	}
	v.rules.mask = newMask(secrets)
	return v, nil
}

// Only lists the values that limit a round to one wave.
func (v *Verifier) Only() []string {
	var texts []string
	for _, f := range v.only {
		texts = append(texts, f.text)
	}
	return texts
}

// ForHost returns a verifier whose wave is the host that a record names. It reports false if that is no address.
func (v *Verifier) ForHost(host string) (*Verifier, bool) {
	addr := addrInRedis(host)
	narrow := *v
	narrow.only = []filter{{text: host, addr: addr}}
	return &narrow, addr.Host != ""
}

// Round lists the inventory afresh, probes and judges. When ctx ends it returns
// promptly, with a roster that is not complete.
func (v *Verifier) Round(ctx context.Context, e Evidence) Roster {
	e.Owners = e.Earlier.withOwners(e.Owners)
	s := v.collect(ctx, e)
	roster := judge(v.rules, s, time.Now())
	if !e.ChangesGate || !roster.Ready() {
		return roster
	}
	// An old and a new process can share one port. That is costly to rule out, so it comes last.
	v.askAgain(ctx, &s)
	return judge(v.rules, s, time.Now())
}
