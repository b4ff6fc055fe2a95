package shards

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// member is one row of CLUSTER NODES, the only listing that includes dead and idle nodes.
type member struct {
	id       string
	endpoint endpoint
	role     Role
	primary  string // of a replica
	myself   bool
	epoch    string
	slots    []slotRange
	// moving shows only in a node's own row, during a classic slot move.
	moving bool
}

type slotRange struct{ first, last int }

func (m member) owns(slot int) bool {
	return slices.ContainsFunc(m.slots, func(r slotRange) bool { return r.first <= slot && slot <= r.last })
}

// parseMembers reads the CLUSTER NODES of the node at addr. Nodes still in
// their handshake have no name yet and are left out.
func parseMembers(text, addr string) ([]member, error) {
	var members []member
	for line := range strings.Lines(strings.TrimSpace(text)) {
		fields := strings.Fields(line)
		if len(fields) < 8 {
			return nil, fmt.Errorf("CLUSTER NODES has a row that cannot be read: %.80q", line)
		}
		flags := strings.Split(fields[2], ",")
		if slices.Contains(flags, "handshake") {
			continue
		}
		m := member{id: fields[0], role: Replica, primary: fields[3], myself: slices.Contains(flags, "myself"), epoch: fields[6]}
		if slices.Contains(flags, "master") {
			m.role = Primary
		}
		m.endpoint = parseEndpoint(fields[1])
		if m.myself && hostOf(m.endpoint.addr) == "" {
			m.endpoint.addr = addr // a node learns its own IP only from its peers
		}
		for _, field := range fields[8:] {
			if field[0] == '[' {
				m.moving = true
				continue
			}
			from, to, _ := strings.Cut(field, "-")
			first, err1 := strconv.Atoi(from)
			last, err2 := strconv.Atoi(cmp.Or(to, from))
			if err1 != nil || err2 != nil || last >= slotCount {
				return nil, fmt.Errorf("CLUSTER NODES has a slot range that cannot be read: %.80q", field)
			}
			m.slots = append(m.slots, slotRange{first, last})
		}
		members = append(members, m)
	}
	return members, nil
}

// parseEndpoint reads "ip:port@bus,hostname,...", where an IPv6 address has no brackets.
func parseEndpoint(field string) endpoint {
	parts := append(strings.Split(field, ","), "")
	addr, _, _ := strings.Cut(parts[0], "@")
	colon := strings.LastIndexByte(addr, ':')
	return endpoint{addr: joinAddr(addr[:max(colon, 0)], addr[colon+1:]), otherHost: parts[1]}
}
