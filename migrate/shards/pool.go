// Package shards finds the nodes of a Redis deployment from any one address.
//
// It keeps one plain client per node and reads the topology from the servers
// themselves. go-redis's cluster client is avoided on purpose: it skips dead
// and idle nodes and still reports success.
//
// A node's client reaches only the process that discovery read. If its address
// comes to lead elsewhere, commands fail, and the next discovery makes a new client.
package shards

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"example.com/routegate/plans/connect"
)

const (
	// greetTimeout bounds connecting to a node and reading its state.
	greetTimeout = 3 * time.Second
	// replyTimeout bounds every later round trip.
	replyTimeout = 5 * time.Second
	// forgetAfter is how long the pool keeps the client of a node that discovery no longer visits.
	forgetAfter = 10 * time.Minute
)

// go-redis logs failed dials to stderr; here they become faults.
func init() { logging.Disable() }

// Pool holds the clients of one deployment. It is safe for concurrent use, and
// can be kept through any number of restarts and failovers.
type Pool struct {
	conn connect.Redis
	// seeds holds the addresses that the operator gave.
	seeds []string
	// witnesses has one entry for each seed.
	witnesses []witness
	// addressMap is the plan's, keyed by comparableAddr.
	addressMap map[string]string
	life       context.Context
	end        context.CancelFunc

	// lastSeed is the index of the seed that answered last. It is asked first.
	lastSeed atomic.Int64
	// dialHostnames is set while the cluster tells its clients to use host names.
	dialHostnames atomic.Bool
	// insists is set while nearly full nodes are used all the same.
	insists atomic.Bool
	// peers are the members of the cluster as they were last listed. They are kept only if turnsToPeers is set.
	peers        atomic.Pointer[[]member]
	turnsToPeers bool

	mu        sync.Mutex
	links     map[endpoint]*link
	latest    []Listed
	evictions Evictions
}

// Open contacts nothing. Every connection closes when ctx ends, which is the
// only way to interrupt a read that go-redis has begun.
func Open(ctx context.Context, conn connect.Redis) *Pool {
	life, end := context.WithCancel(ctx)
	p := &Pool{
		conn: conn, seeds: append([]string{conn.Addr}, conn.MoreSeeds...), addressMap: map[string]string{},
		life: life, end: end, links: map[endpoint]*link{}, evictions: Evictions{},
	}
	p.witnesses = make([]witness, len(p.seeds))
	for announced, reachable := range conn.AddressMap {
		p.addressMap[comparableAddr(announced)] = reachable
	}
	context.AfterFunc(life, p.Reset)
	return p
}

// OpenForUpkeep is Open for repairs that must go on while the operator's addresses are down. It then
// turns to the other members of their cluster. A verdict may not: a command that starts afresh could not.
func OpenForUpkeep(ctx context.Context, conn connect.Redis) *Pool {
	p := Open(ctx, conn)
	p.turnsToPeers = true
	return p
}

// Outlast is for work that must be done even after a signal or a timeout has closed the pool.
// If ctx has ended, it returns a new pool and a context that last for grace. The caller calls release.
func (p *Pool) Outlast(ctx context.Context, grace time.Duration) (_ context.Context, _ *Pool, release func()) {
	if ctx.Err() == nil {
		return ctx, p, func() {}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	return ctx, Open(ctx, p.conn), cancel
}

// Connection returns what the pool was opened with.
func (p *Pool) Connection() connect.Redis { return p.conn }

// Close ends every connection.
func (p *Pool) Close() {
	p.end()
	p.Reset()
}

// Reset closes every client, so that all nodes are dialled afresh. Nodes found earlier must not be used again.
func (p *Pool) Reset() {
	p.dropLinks(func(*link) bool { return true })
}

// forgetDeparted closes the clients of nodes that have left the deployment.
func (p *Pool) forgetDeparted(now time.Time) {
	p.dropLinks(func(l *link) bool { return now.Sub(l.visited) > forgetAfter })
}

// drop closes one client. The next visit to its address may find another process there.
func (p *Pool) drop(stale *link) {
	p.dropLinks(func(l *link) bool { return l == stale })
}

func (p *Pool) dropLinks(unwanted func(*link) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for e, l := range p.links {
		if unwanted(l) {
			l.close()
			delete(p.links, e)
		}
	}
}

func (p *Pool) link(e endpoint) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links[e] == nil {
		p.links[e] = p.newLink(e)
	}
	p.links[e].visited = time.Now()
	return p.links[e]
}

// node returns a node that has not been read yet.
func (p *Pool) node(e endpoint, role Role) Node {
	n := Node{Addr: e.addr, Role: role, pool: p, endpoint: e}
	n.use(p.link(e))
	return n
}

// Listed names a node for a report.
type Listed struct {
	Addr string `json:"addr"`
	Role Role   `json:"role"`
}

// Nodes returns the nodes of the latest Discover, and those that Locate has found since.
func (p *Pool) Nodes() []Listed {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.latest)
}

func (p *Pool) noteDiscovered(nodes []Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = nil
	for _, n := range nodes {
		p.latest = append(p.latest, Listed{n.Addr, n.Role})
	}
}

func (p *Pool) noteLocated(n Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.latest, func(known Listed) bool { return known.Addr == n.Addr })
	if i < 0 {
		p.latest = append(p.latest, Listed{n.Addr, n.Role})
		return
	}
	p.latest[i].Role = n.Role
}
