package fence

import (
	"net/netip"
	"slices"

	"example.com/routegate/internal/gate"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/clients"
	"example.com/routegate/migrate/gatekeeper"
	"example.com/routegate/verify"
)

// Fleet is what a round has learnt of the records and the publishers.
type Fleet struct {
	Roster verify.Roster
	Hosts  []clients.Host
	// Unverifiable counts the keys under the prefix that are no sound routes.
	Unverifiable int
	Gate         *gatekeeper.Reading
}

// Objections are the ways in which the planned fence would stop every delete, break another service, or protect nothing.
type Objections struct {
	// OnlyBuiltInPins has the stock publishers, if the plan pins nothing that they could run.
	OnlyBuiltInPins []verify.Publisher
	// UnfencedUsers gives, by publisher, the users that its host logs in as, if none of them is fenced.
	UnfencedUsers map[string][]string
	// ForeignKeys counts the keys under a new prefix that may be another service's.
	ForeignKeys int
	// MovesPrefix and DropsPin are what a plan that may be out of date would undo.
	MovesPrefix bool
	DropsPin    string

	plan Plan
}

// Object is pure.
func (p Plan) Object(fleet Fleet, downgrade bool) Objections {
	o := Objections{plan: p}
	if p.Planned == nil {
		return o
	}
	stock := fleet.Roster.Stock()
	if len(without(p.Planned.SHAs, shasOf(lua.Shipped())...)) == 0 {
		o.OnlyBuiltInPins = stock
	}
	o.UnfencedUsers = unfencedUsers(p.Planned.Users, fleet)
	newKeys := p.Standing == nil || p.Standing.Prefix != p.Planned.Prefix
	if newKeys && p.plan.Records.MaxUnverifiable == nil {
		o.ForeignKeys = fleet.Unverifiable
	}
	if p.Standing == nil || downgrade {
		return o
	}
	o.MovesPrefix = newKeys
	if len(stock) > 0 {
		o.DropsPin = droppedInUse(without(p.Standing.SHAs, p.Planned.SHAs...), verify.Requirement(p.plan), fleet.Gate)
	}
	return o
}

func unfencedUsers(fenced []string, fleet Fleet) map[string][]string {
	usersAt := map[netip.Addr][]string{}
	for _, host := range fleet.Hosts {
		usersAt[host.IP] = host.Users
	}
	unfenced := map[string][]string{}
	for _, p := range fleet.Roster.Publishers {
		var users []string
		for _, ip := range p.IPs {
			users = union(users, usersAt[ip])
		}
		if p.Reports && len(users) > 0 && slices.Equal(without(users, fenced...), users) {
			unfenced[p.Addr] = users
		}
	}
	return unfenced
}

// droppedInUse returns one of the dropped pins that publishers may still run, or "". A script is
// taken to be out of use if the plan asks for a later version, or keeps a script that was pinned after it.
func droppedInUse(dropped []string, planned gate.Requirement, g *gatekeeper.Reading) string {
	if raises, _ := g.Intended().Requirement.Lowers(planned); raises {
		return ""
	}
	for _, sha := range dropped {
		superseded := slices.ContainsFunc(planned.SHAs(), func(kept string) bool {
			age := pinnedFor(kept, g.History)
			return age > 0 && age < pinnedFor(sha, g.History)
		})
		if !superseded {
			return sha
		}
	}
	return ""
}

// pinnedFor counts the latest openings and updates in a row that pin a script.
func pinnedFor(sha string, history []gatekeeper.HistoryEntry) int {
	changes := 0
	for _, entry := range history {
		if entry.IsNote() || !entry.Enabled {
			continue
		}
		if !slices.Contains(entry.Requirement.SHAs(), sha) {
			break
		}
		changes++
	}
	return changes
}
