// Package verify finds every publisher and judges whether it is current.
//
// A round is three functions over plain values:
//
//   - collect does all the I/O. It gathers sightings, which are the hints that a
//     publisher exists, and probes their addresses. Each kind of sighting comes
//     from one from_*.go file.
//   - identify sorts the sightings and the answers into processes.
//   - judge gives each process a state, and the round its findings.
package verify

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
	"example.com/routegate/plans/connect"
	"example.com/routegate/verify/inventory"
	"example.com/routegate/verify/probe"
)

// Owner is one distinct orchestrator_id and orchestrator_ip among the route
// records. Either may be empty or hostile text.
type Owner struct {
	ID, IP string
	// Records counts those of every class that are in Redis now. It is 0 for an
	// owner that was seen writing, and whose records have gone since.
	Records int
	// Legacy and NeverExpire count some of them.
	Legacy, NeverExpire int
	route.Writes
}

// Client is one host with connections to Redis.
type Client struct {
	IP netip.Addr
	// Idle is the time since its last command, on any connection.
	Idle time.Duration
	// NewestAge is the age of its newest connection. A process that has just started makes it small.
	NewestAge time.Duration
}

// Refusal is one host whose deletes the fence has refused recently.
type Refusal struct {
	IP    netip.Addr
	Count int
	// Age is the time since the last one.
	Age time.Duration
}

// Evidence is what Redis and the round before know of the publishers.
type Evidence struct {
	Owners     []Owner
	Heartbeats []gate.Heartbeat
	Clients    []Client
	// AskEveryClient also asks the connected hosts that were no publishers a moment ago.
	AskEveryClient bool
	// ClientsSeen is set if every primary listed its clients.
	ClientsSeen bool
	Refusals    []Refusal
	// OpenSince is when the gate opened, by this machine's clock, and zero while it is closed.
	OpenSince time.Time
	// ScannedAt is when the scan that found the owners began, and zero if it was not complete.
	ScannedAt time.Time
	// Earlier is the result of the round before, if there was one.
	Earlier Result
}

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

// State is the judgement of one publisher.
type State string

// The states. Outdated and Unknown do not pass.
const (
	Current  State = "current"
	Outdated State = "outdated"
	Unknown  State = "unknown"
	Replaced State = "replaced"
	Waived   State = "waived"
)

// Publisher is one process, however many names and addresses it has.
type Publisher struct {
	Addr     string `json:"addr"`
	Instance string `json:"instance"`
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	State    State  `json:"state"`
	// Status is the publisher's own word, such as "draining", or "silent" when
	// the version comes from a heartbeat that has stopped.
	Status string `json:"status"`
	// Sources are the inventory entries that name it, and the other kinds of sighting, such as "records".
	Sources []string `json:"sources"`
	Records int      `json:"records"`
	// Owners are the indexes in Evidence.Owners of those that it accounts for.
	// A higher index stands for an owner that only an earlier round knew.
	Owners []int `json:"-"`
	// Heartbeat is set if it sends heartbeats, and so follows the gate.
	Heartbeat bool `json:"-"`
	// Silent is set if it is current only by a heartbeat that has stopped, and so may be dead.
	Silent bool `json:"-"`
	// IPs are the addresses of its host.
	IPs []netip.Addr `json:"-"`
	// Instances stands in for Instance where several are unaccounted for at one address.
	Instances []string `json:"instances,omitempty"`
	// Aliases are its other names and addresses.
	Aliases []string `json:"aliases,omitempty"`
	// Workloads are the pods or allocations at its address.
	Workloads []string `json:"workloads,omitempty"`
}

// Result is one round's outcome, in a stable order. Its verdict is finding.Judge(Findings).
type Result struct {
	Publishers []Publisher
	Findings   []finding.Finding
	// Waivers are those that excused a publisher.
	Waivers []plans.Waiver

	// OtherClients counts the hosts connected to Redis that are not publishers.
	OtherClients int
	// ClientsSeen repeats that of the evidence.
	ClientsSeen bool

	memory memory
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
	// forOrphans is set if records may be deleted on the strength of the result.
	forOrphans bool
}

// dials reports whether the plan's probe asks addresses.
func (r rules) dials() bool { return r.plan.Probe.Type != plans.ProbeHeartbeat }

// Verifier checks a fleet against one plan. It keeps nothing between rounds.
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

// ForOrphans returns a verifier whose result may decide which records are deleted. It asks more
// often before an owner counts as replaced, and accepts the API service's prefix under no probe.
func (v *Verifier) ForOrphans() *Verifier {
	strict := *v
	strict.rules.forOrphans = true
	return &strict
}

// Only lists the values that limit a round to one wave.
func (v *Verifier) Only() []string {
	var texts []string
	for _, f := range v.only {
		texts = append(texts, f.text)
	}
	return texts
}

// Round lists the inventory afresh, probes and judges. When ctx ends it returns
// promptly, with a result that does not pass.
func (v *Verifier) Round(ctx context.Context, e Evidence) Result {
	e.Owners = withEarlierOwners(e.Owners, e.Earlier.memory.owners)
	seen := v.collect(ctx, e)
	return judge(v.rules, seen, identify(v.rules, seen), time.Now())
}
