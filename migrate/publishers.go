package migrate

import (
	"context"
	"slices"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/clients"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

// fleetCheck is a judged roster.
type fleetCheck struct {
	roster verify.Result
	// hosts are those connected to Redis, if they were listed.
	hosts []clients.Host
	// unseen explains the evidence that could not be read. Without it the roster
	// may lack the one publisher that matters.
	unseen []finding.Finding
}

func (f fleetCheck) addTo(r *Result) {
	r.Publishers = append([]verify.Publisher{}, f.roster.Publishers...)
	r.OtherClients = f.roster.OtherClients
	r.add(CheckPublishers, slices.Concat(f.roster.Findings, f.unseen)...)
}

// checkPublishers gathers what Redis knows of the publishers, and has them probed and judged.
func (ro *Rollout) checkPublishers(ctx context.Context, m mode, r *round, nodes []shards.Node) fleetCheck {
	scan := r.memory.scan
	evidence := verify.Evidence{Owners: ownersOf(scan.census, m.feed), Earlier: r.memory.roster, AskEveryClient: r.effort == fromScratch}
	if scan.census.Complete {
		evidence.ScannedAt = scan.countedAt
	}
	if r.gate != nil {
		evidence.OpenSince = r.gate.openSince()
	}

	var clientFindings, refusalFindings, heartbeatFindings []finding.Finding
	var hosts []clients.Host
	// Connections also show whether a waived host still sends commands, and which users a fence must cover.
	if ro.Plan.Publishers.FindByConnection || len(ro.Plan.Publishers.Waivers) > 0 || r.Fence != nil {
		hosts, evidence.ClientsSeen, clientFindings = listClients(ctx, nodes)
	}
	for _, host := range hosts {
		evidence.Clients = append(evidence.Clients, verify.Client{IP: host.IP, Idle: host.Idle, NewestAge: host.NewestAge})
	}
	evidence.Refusals, refusalFindings = ro.recentRefusals(ctx, m, r, nodes)
	evidence.Heartbeats, heartbeatFindings = ro.readHeartbeats(ctx)

	r.heartbeats = evidence.Heartbeats
	r.memory.roster = ro.Verifier.Round(ctx, evidence)
	if m.apply != nil {
		excuseRefusals(r.memory.roster.Findings, standingFence(ro.Plan, r.gate), plannedFence(ro.Plan, r.gate, m.downgrades()))
	}
	return fleetCheck{r.memory.roster, hosts, slices.Concat(scan.findings, clientFindings, refusalFindings, heartbeatFindings)}
}

// listClients asks every primary which hosts are connected to it.
func listClients(ctx context.Context, nodes []shards.Node) (hosts []clients.Host, seen bool, findings []finding.Finding) {
	var primaries []shards.Node
	for _, node := range nodes {
		switch {
		case !node.Serves():
		case node.Err != nil:
			findings = append(findings, node.Problem(node.Err))
		default:
			primaries = append(primaries, node)
		}
	}
	askedAll := len(primaries) > 0 && len(findings) == 0
	hosts, listed, problems := clients.List(ctx, primaries)
	return hosts, askedAll && listed, append(findings, problems...)
}

func (ro *Rollout) readHeartbeats(ctx context.Context) ([]gate.Heartbeat, []finding.Finding) {
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	if node.Err != nil {
		return nil, []finding.Finding{node.Problem(node.Err)}
	}
	heartbeats, err := gate.NewStore(node.Client).Heartbeats(ctx)
	if err != nil {
		return nil, []finding.Finding{gateProblem(node, err)}
	}
	return heartbeats, nil
}
