package verify

import (
	"net/netip"
	"time"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/route"
)

// Evidence is what Redis and the round before know of the publishers.
type Evidence struct {
	Owners map[route.Owner]route.Holdings
	// ScannedAt is the moment up to which the owners' writes are known, and zero if the scan was not complete.
	ScannedAt  time.Time
	Heartbeats []gate.Heartbeat
	Clients    []Client
	// ClientsSeen is set if every primary listed its clients.
	ClientsSeen bool
	Refusals    []Refusal
	// OpenSince is when the gate opened, by this machine's clock, and zero while it is closed.
	OpenSince time.Time
	// GateHasPlan is set if the gate is open with this plan's requirement.
	GateHasPlan bool
	// PinsPending is set if the fence is about to allow more scripts, which may end the refusals.
	PinsPending bool
	Earlier     Memory

	// AskEveryClient also asks the connected hosts that were no publishers a moment ago.
	AskEveryClient bool
	// BeforeDeploy lets outdated publishers pass, and count towards at_least.
	BeforeDeploy bool
	// ChangesGate is set if the gate will change on the strength of this round.
	ChangesGate bool
	// WithLists also asks each publisher what it runs. Records may be deleted on the strength of such a round.
	WithLists bool
}

// Client is one host with connections to Redis.
type Client struct {
	IP netip.Addr
	// Idle is the time since its last command, on any connection.
	Idle time.Duration
	// NewestAge is the age of its newest connection. A process that has just started makes it small.
	NewestAge time.Duration
}

// Refusal is one host whose deletes the fence has refused within QuietTime, because their script is not pinned.
type Refusal struct {
	IP    netip.Addr
	Count int
	// At is when the last one happened.
	At time.Time
}
