package report

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/route"
	"example.com/routegate/lua"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/fence"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/verify"
)

// gauges collects metric families in the order of their first sample.
type gauges struct {
	common   []string
	families []*dto.MetricFamily
}

// set adds a sample of a gauge. labels alternates names and values.
func (g *gauges) set(name, help string, value float64, labels ...string) {
	g.add(name, help, dto.MetricType_GAUGE, &dto.Metric{Gauge: &dto.Gauge{Value: &value}}, labels)
}

func (g *gauges) count(name, help string, value int) {
	g.add(name, help, dto.MetricType_COUNTER, &dto.Metric{Counter: &dto.Counter{Value: new(float64(value))}}, nil)
}

func (g *gauges) add(name, help string, kind dto.MetricType, metric *dto.Metric, labels []string) {
	name = "routegate_" + name
	at := slices.IndexFunc(g.families, func(f *dto.MetricFamily) bool { return f.GetName() == name })
	if at < 0 {
		at = len(g.families)
		g.families = append(g.families, &dto.MetricFamily{Name: &name, Help: &help, Type: kind.Enum()})
	}
	for pair := range slices.Chunk(slices.Concat(g.common, labels), 2) {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &pair[0], Value: new(prose.Safe(pair[1]))})
	}
	g.families[at].Metric = append(g.families[at].Metric, metric)
}

func one(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// renderPrometheus leaves out what was not measured, so that no alert reads it as zero.
func renderPrometheus(r Report) []byte {
	g := gauges{common: []string{"command", r.Command, "plan", r.Plan}}
	if r.Environment != "" {
		// Plans that extend one base share its name, so only this label keeps their series apart.
		g.common = append(g.common, "environment", r.Environment)
	}
	for _, verdict := range []finding.Verdict{finding.Passed, finding.Failed, finding.Undecided} {
		g.set("verdict", "1 for the verdict of the last run.", one(r.Verdict == verdict), "verdict", string(verdict))
	}
	g.set("last_run_timestamp_seconds", "When the last run ended.", float64(time.Now().Unix()))
	if r.Redis != nil {
		g.set("redis_info", "The Redis that was checked, and where its address came from.", 1,
			"addr", r.Redis.Addr, "db", strconv.Itoa(r.Redis.DB), "source", r.Redis.Source)
	}
	for same := range runs(r.Findings) {
		g.set("findings", "Findings of the last run.", float64(len(same)), "level", string(same[0].Level), "code", string(same[0].Code))
	}
	if r.Records != nil {
		g.records(r.Records)
	}
	g.routes(r)
	g.blockers(r.Publishers)
	g.scripts(r.Scripts)
	if r.Publishers != nil {
		for _, state := range verify.States() {
			g.set("publishers", "Publishers by state.", float64(inState(r.Publishers, state)), "state", string(state))
		}
	}
	if r.Gate != nil {
		g.set("gate_enabled", "1 if the gate is open.", one(r.Gate.Enabled))
		g.set("gate_epoch", "The gate's epoch, or 0 if there is no gate.", float64(r.Gate.Epoch))
	}
	if r.Gate != nil && r.Gate.Promise != "" {
		g.set("gate_promise_broken", "1 if the fleet is known not to be what the open gate requires.", one(r.Gate.Promise == migrate.PromiseBroken))
	}
	if r.Fence != nil {
		g.fence(r.Fence)
	}

	var out bytes.Buffer
	for _, family := range g.families {
		_, _ = expfmt.MetricFamilyToText(&out, family) // fails only for a family with no name or sample
	}
	return out.Bytes()
}

func (g *gauges) routes(r Report) {
	const help = "Running sandboxes with no right route."
	if r.Audit != nil && r.Audit.Sound() {
		g.set("missing_routes", help, float64(r.Audit.Missing))
	}
	if r.Healing != nil {
		g.set("missing_routes", help, float64(r.Healing.Missing))
		g.count("healed_routes_total", "Routes that were put back.", r.Healing.Healed)
		g.count("taken_back_routes_total", "Routes that were put back, and removed again because their sandbox had stopped.", r.Healing.TakenBack)
	}
}

// namedBlockers bounds the series that name a host.
const namedBlockers = 20

// blockers names the first few hosts that block, the outdated ones first.
func (g *gauges) blockers(publishers []verify.Publisher) {
	named := map[string]bool{}
	for _, state := range []verify.State{verify.Outdated, verify.Unknown} {
		for _, p := range publishers {
			name := prose.Clip(p.Name(), longestName)
			if p.State == state && p.Blocks() && !named[name] && len(named) < namedBlockers {
				named[name] = true
				g.set("blocking_publisher", "1 for each of the first hosts that block.", 1, "publisher", name, "state", string(state))
			}
		}
	}
}

func (g *gauges) records(c *scan.Census) {
	g.set("scan_complete", "1 if every record was counted.", one(c.Complete))
	if !c.Complete {
		return
	}
	const help = "Route records by class."
	g.set("records", help, float64(c.Lifecycle), "class", string(route.Lifecycle))
	g.set("records", help, float64(c.Legacy), "class", string(route.Legacy))
	g.set("records", help, float64(c.Unverifiable), "class", string(route.Unverifiable))
	goneIn := math.Inf(1)
	if c.LegacyGoneIn != nil {
		goneIn = float64(*c.LegacyGoneIn)
	}
	g.set("legacy_gone_in_seconds", "Time until the last legacy record expires.", goneIn)
	if c.Orphaned != nil {
		g.set("orphaned_records", "Records whose sandbox is gone.", float64(*c.Orphaned))
		g.set("orphaned_records_without_expiry", "Records whose sandbox is gone, and that never expire.", float64(*c.OrphanedWithoutExpiry))
	}
}

// fence leaves the refused hosts to the findings: a label for each would have no bound.
func (g *gauges) fence(f *fence.Section) {
	if fenced := f.Fenced(); len(fenced) > 0 {
		unfenced := count(slices.Collect(maps.Values(fenced)), func(up bool) bool { return !up })
		g.set("fence_missing_nodes", "Nodes that have not confirmed the fence.", float64(unfenced))
	}
	if f.Refusals != nil {
		refused := 0
		for _, host := range f.Refusals {
			refused += host.Count
		}
		g.set("fence_refused_hosts", "Hosts whose deletes the fence has refused recently.", float64(len(f.Refusals)))
		g.set("fence_refused_deletes", "Refused deletes of those hosts that ACL LOG still holds.", float64(refused))
	}
}

// scripts gives each contract one series, however many scripts it has.
func (g *gauges) scripts(scripts []pin.Script) {
	byContract := map[lua.Contract][]pin.Script{}
	for _, script := range scripts {
		byContract[script.Contract] = append(byContract[script.Contract], script)
	}
	for _, contract := range slices.Sorted(maps.Keys(byContract)) {
		same := byContract[contract]
		nodes := len(same[0].Nodes)
		if nodes > 0 {
			g.set("script_missing_nodes", "Nodes that have not confirmed every script of a contract.",
				float64(nodes-nodesWith(same, isLoaded)), "contract", string(contract))
		}
	}
}
