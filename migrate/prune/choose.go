package prune

import (
	"slices"
	"strings"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/audit"
	"example.com/routegate/migrate/spool"
	"example.com/routegate/verify"
)

// Choice says which records go.
type Choice struct {
	// Refused says, by name, why something that was given as dead is not taken to be.
	Refused map[string]string
	// Unmatched are the names that no record has.
	Unmatched []string
	// OtherFleet is set if owners seem replaced by a fleet that has no record in this Redis.
	OtherFleet bool

	audit  *audit.Result
	allows func(route.Owner, route.Class) bool
	dead   map[route.Owner]bool
}

// Choose is pure. dead has the names of the instances that the operator says are gone.
func Choose(found *audit.Result, allows func(route.Owner, route.Class) bool, dead []string) Choice {
	c := Choice{Refused: map[string]string{}, audit: found, allows: allows, dead: map[route.Owner]bool{}}
	roster := found.Roster
	for _, name := range dead {
		matched, isAddress := false, false
		for o, standing := range roster.Owners {
			isAddress = isAddress || o.IP == name
			if !strings.EqualFold(o.Name(), name) {
				continue
			}
			matched, c.dead[o] = true, true
			if standing.Active {
				c.Refused[name] = "it wrote a record or heartbeat in the last minute"
			}
		}
		switch {
		case slices.ContainsFunc(roster.Publishers, func(p verify.Publisher) bool { return p.Reports && strings.EqualFold(p.Instance, name) }):
			c.Refused[name] = "it answers, or has a live heartbeat"
		case !matched && isAddress:
			c.Refused[name] = "that is an address, which another process may have by now, and not an instance ID"
		case !matched:
			c.Unmatched = append(c.Unmatched, name)
		}
	}
	for _, standing := range roster.Owners {
		c.OtherFleet = c.OtherFleet || (standing.State == verify.Replaced && len(dead) == 0 && !roster.WritesHere())
	}
	return c
}

// MayDelete reports whether anything at all may be deleted.
func (c Choice) MayDelete() bool {
	return c.audit.Sound() && c.audit.Roster.AnyReports() && len(c.Refused) == 0 && !c.OtherFleet
}

// Dooms is the one rule for a delete: the host confirms that the sandbox is
// gone, or the operator says that its owner is, and no publisher lists it.
func (c Choice) Dooms(e *spool.Entry) bool {
	proven := c.audit.StateOf(e) == audit.Confirmed || (c.dead[e.Owner] && !c.audit.Mentioned(e))
	return proven && c.allows(e.Owner, e.Class) && !e.Reason.OverLimit()
}

// Dead reports whether the operator has named an owner.
func (c Choice) Dead(o route.Owner) bool { return c.dead[o] }

// listerOf is the instance that would list an owner's sandbox if it came back.
func (c Choice) listerOf(o route.Owner) string {
	if standing := c.audit.Roster.Owners[o]; !standing.ByAddress {
		return standing.Lister
	}
	return ""
}
