package verify

import (
	"net/netip"
	"slices"
)

// origin is who vouches for an address. A later constant is trusted more.
type origin int

const (
	// textInRedis can be written by anyone who can write to Redis.
	textInRedis origin = iota
	// peerOfRedis is an address from which Redis has accepted a connection.
	peerOfRedis
	// operator is an address from the plan or its inventory.
	operator
)

// permission is what may be sent to an address.
type permission int

const (
	noDial permission = iota
	dialWithoutToken
	dialWithToken
)

// permit is the one check between an address and a connection to it.
func permit(from origin, ip netip.Addr, ownerNetworks []netip.Prefix) permission {
	inOwnerNetworks := slices.ContainsFunc(ownerNetworks, func(n netip.Prefix) bool { return n.Contains(ip) })
	internal := ip.IsPrivate() || ip.IsLoopback()
	switch {
	case from == operator:
		return dialWithToken
	case inOwnerNetworks && !ip.IsUnspecified():
		return dialWithToken
	case from == peerOfRedis && len(ownerNetworks) == 0 && internal:
		return dialWithoutToken
	}
	return noDial
}
