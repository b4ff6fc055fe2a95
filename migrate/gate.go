package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

// Gate is the gate's section of a result.
type Gate struct {
	gate.State
	// Changed is set if this command made the last change.
	Changed          bool                `json:"changed"`
	History          []gate.HistoryEntry `json:"history,omitzero"`
	Acknowledgements []Acknowledgement   `json:"acknowledgements,omitzero"`
}

func gateFinding(level finding.Level, code finding.Code, message, hint string) finding.Finding {
	return finding.Finding{Level: level, Code: code, Subject: gate.StateKey, Message: message, Hint: hint}
}

// gateProblem explains an error from the gate's node.
func gateProblem(node shards.Node, err error) finding.Finding {
	switch {
	case errors.Is(err, gate.ErrNewer):
		return gateFinding(finding.Unknown, finding.GateNewer, err.Error(), "Use the release of routegate that wrote it.")
	case errors.Is(err, gate.ErrUnreadable):
		return gateFinding(finding.Unknown, finding.GateUnreadable, err.Error(),
			"Find out what wrote the key. `routegate rollback` replaces it with a closed gate.")
	case errors.Is(err, gate.ErrHistoryUnreadable), redis.HasErrorPrefix(err, "WRONGTYPE"):
		return gateFinding(finding.Unknown, finding.GateUnreadable, err.Error(), "Find out what wrote the key.")
	}
	// The node's own words, so that one fault is one finding whichever check met it.
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		err = refusal
	}
	return node.Problem(err)
}

// readGate returns the gate with its history and acknowledgements, or nil if it cannot be read.
func readGate(ctx context.Context, node shards.Node) (*Gate, []finding.Finding) {
	if node.Err != nil {
		return nil, []finding.Finding{node.Problem(node.Err)}
	}
	store := gate.NewStore(node.Client)
	// The history goes first: read second, it could show a first change beside a gate that is still absent.
	history, historyErr := store.History(ctx)
	state, err := store.Read(ctx)
	if err != nil {
		return nil, []finding.Finding{gateProblem(node, err)}
	}
	read := &Gate{State: state, History: append([]gate.HistoryEntry{}, history...)}
	var findings []finding.Finding
	if historyErr != nil {
		f := gateProblem(node, historyErr)
		if state.Epoch > 0 && f.Code == finding.GateUnreadable && !redis.HasErrorPrefix(historyErr, "WRONGTYPE") {
			f.Level = finding.Warn // a damaged entry decides nothing while the gate itself is there
		}
		findings = append(findings, f)
	}
	if state.Epoch == 0 && len(history) > 0 {
		last := history[0]
		read.RolledBack, read.By, read.Reason, read.ChangedAt = !last.Enabled, last.By, last.Reason, last.At
		findings = append(findings, vanished(finding.Warn, last.Epoch))
	}
	heartbeats, err := store.Heartbeats(ctx)
	if err != nil {
		return read, append(findings, gateProblem(node, err))
	}
	read.Acknowledgements = acknowledgements(state, heartbeats)
	return read, findings
}

func vanished(level finding.Level, epoch int64) finding.Finding {
	return gateFinding(level, finding.GateVanished, fmt.Sprintf("the gate was at epoch %d, and Redis has lost that change", epoch),
		"Running publishers keep a state that is gone, and new ones start closed. Run `routegate apply` or `routegate rollback` again.")
}

func (ro *Rollout) heartbeats(ctx context.Context) ([]gate.Heartbeat, []finding.Finding) {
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

// checkGate asks whether the gate lets this pass open it, or leaves it open.
func (ro *Rollout) checkGate(ctx context.Context, p *pass, r *Result, node shards.Node) {
	read, findings := readGate(ctx, node)
	r.Gate = read
	r.add(CheckGate, findings...)
	if read == nil {
		return
	}
	read.History = nil
	if p.start == nil {
		p.start = new(read.State)
	}
	if read.RolledBack && (!p.afterRollback || read.Epoch != p.start.Epoch) {
		r.add(CheckGate, rolledBack(read.State))
	}
	if read.Enabled && !sameRequirement(read.Requirement, verify.Requirement(ro.Plan)) {
		r.add(CheckGate, gateFinding(finding.Warn, finding.GateOtherPlan,
			"the gate was opened with another min_version, commits or pins than this plan has",
			"Publishers that register are held to the gate's. To change that, roll back and apply this plan."))
	}
	if policy := node.Info("maxmemory_policy"); strings.HasPrefix(policy, "allkeys-") {
		r.add(CheckGate, gateFinding(finding.Warn, finding.GateEvictable,
			fmt.Sprintf("%s has the eviction policy %s, which can drop the gate", node.Addr, policy),
			"Use noeviction or a volatile-* policy, or keep `routegate watch` running."))
	}
}

// gateRefuses reports whether the gate cannot be opened, whatever the other checks find.
func (r *Result) gateRefuses() bool {
	return r.blockedBy(finding.GateRolledBack, finding.GateUnreadable, finding.GateNewer)
}

func rolledBack(state gate.State) finding.Finding {
	return gateFinding(finding.Fail, finding.GateRolledBack,
		fmt.Sprintf("%s rolled the gate back: %s", state.By, state.Reason),
		"Once that is resolved, run `routegate apply --after-rollback`; add --dry-run to check first.")
}

func sameRequirement(a, b gate.Requirement) bool {
	return a.MinVersion == b.MinVersion && slices.Equal(a.Commits, b.Commits) && maps.Equal(a.Scripts, b.Scripts)
}

// Status reads the gate, its history and who has applied it.
func (ro *Rollout) Status(ctx context.Context) Result {
	r := ro.result("status")
	node, _ := ro.Pool.Locate(ctx, gate.StateKey)
	read, findings := readGate(ctx, node)
	r.Gate = read
	r.add(CheckGate, findings...)
	return r.ended(ctx)
}
