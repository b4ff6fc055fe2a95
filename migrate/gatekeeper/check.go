package gatekeeper

import (
	"context"
	"strings"

	"example.com/routegate/internal/gate"
	"example.com/routegate/migrate/shards"
)

// Intent is what a command means to do with the gate.
type Intent struct {
	// Environment and Requirement are the plan's.
	Environment string
	Requirement gate.Requirement
	// Applies is set if the plan is about to be applied, or that is being tried out. Writes is set only for the former.
	Applies, Writes bool
	// Downgrade allows a lower requirement.
	Downgrade bool
	// AfterRollback overrides a rollback that has FirstEpoch, the epoch that the command read first.
	AfterRollback bool
	FirstEpoch    int64
}

// Check is how the gate stands to a plan.
type Check struct {
	// Reading is nil if Troubles say why the gate cannot be read.
	*Reading
	Troubles Troubles
	// Foreign is set if this Redis belongs to another environment.
	Foreign bool
	// RolledBack is set if a rollback holds, and Vanished if a lost change is not about to be made good.
	RolledBack, Vanished bool
	// Lowers says how the plan asks for less than the open gate, unless that is allowed.
	Lowers string
	// Pending says in words what applying the plan would change about an open gate.
	Pending []string
	// EvictedUnder is the node's eviction policy, if that can drop the gate.
	EvictedUnder string

	node   string
	intent Intent
}

// Inspect reads the gate, and judges it.
func Inspect(ctx context.Context, node shards.Node, intent Intent) Check {
	reading, troubles := Read(ctx, node)
	c := Judge(reading, intent)
	c.Troubles, c.node = troubles, node.Addr
	if policy := node.Info("maxmemory_policy"); strings.HasPrefix(policy, "allkeys-") {
		c.EvictedUnder = policy
	}
	return c
}

// Judge is pure. The reading may be nil.
func Judge(g *Reading, intent Intent) Check {
	c := Check{Reading: g, intent: intent}
	if g == nil {
		return c
	}
	stored, intended := g.Environment(), g.Intended()
	c.Foreign = intent.Environment != "" && stored != "" && intent.Environment != stored

	sinceStart := intent.FirstEpoch == NotRead || intent.FirstEpoch == g.State.Epoch
	c.RolledBack = intended.RolledBack && (!intent.AfterRollback || !sinceStart)
	writtenAgain := intent.Writes || (intent.AfterRollback && intended.RolledBack)
	c.Vanished = g.Lost != nil && !writtenAgain
	if intended.Enabled && !intent.Downgrade {
		_, c.Lowers = intent.Requirement.Lowers(intended.Requirement)
	}
	if g.State.Enabled {
		c.Pending = intent.Requirement.Changes(g.State.Requirement)
		if intent.Environment != "" && g.State.Environment == "" {
			c.Pending = append(c.Pending, "record the environment "+intent.Environment)
		}
	}
	return c
}

// NotRead is the FirstEpoch of a command's first reading.
const NotRead = -1

// MayBeForeign reports whether a command must stop, because the plan may be for another Redis.
func (c Check) MayBeForeign() bool {
	return c.Foreign || (c.Reading == nil && c.intent.Environment != "")
}

// Refuses reports whether the gate rules out an apply, whatever the other checks find.
func (c Check) Refuses() bool {
	return c.Foreign || c.RolledBack || c.Lowers != "" || c.Troubles.Lasting()
}

// HasPlan reports whether the gate is open with the plan's requirement.
func (c Check) HasPlan() bool {
	return c.Reading != nil && c.State.Enabled && c.Lost == nil && c.intent.Requirement.Equal(c.State.Requirement)
}

// UpToDate reports whether applying the plan would leave the gate as it is.
func (c Check) UpToDate() bool { return c.HasPlan() && len(c.Pending) == 0 }
