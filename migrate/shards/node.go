package shards

import (
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// Role is what a node does in its shard.
type Role string

// The roles.
const (
	Primary Role = "primary"
	Replica Role = "replica"
)

// Node is one server, as it was when discovery read it.
type Node struct {
	// Addr is the address that the node announces, or that the operator gave.
	Addr string
	Role Role
	// Client reaches only the process that was read. A command that would reach another fails unsent.
	Client *redis.Client
	// Err says why the node cannot be used; Fault explains it.
	Err error
	// RoundTrip is how long the node took to answer on an open connection.
	RoundTrip time.Duration

	pool     *Pool
	endpoint endpoint
	link     *link
	info     info
	// The server wrote info at some time between asked and answered.
	asked, answered time.Time

	// member is set in a cluster: the node's own row once it is read, and until then another node's view of it.
	member    *member
	table     []member
	clusterOK bool
	// remembered holds the replicas of a standalone primary that others know of, connected or not.
	remembered []string

	// hint, if set, is the next step when the node is not found where it is listed.
	hint string
	// readEndpoint is set for a listed replica that is only a second port of its primary.
	readEndpoint bool
}

// Clustered reports whether keys on the node must be grouped by slot.
func (n Node) Clustered() bool { return n.member != nil }

// Serves reports whether the node is a primary that holds part of the keyspace.
func (n Node) Serves() bool { return n.Role == Primary && (n.member == nil || len(n.member.slots) > 0) }

// Owns reports whether a key belongs on the node.
func (n Node) Owns(key string) bool {
	return n.Role == Primary && (n.member == nil || n.member.owns(Slot(key)))
}

// Info returns a field of INFO.
func (n Node) Info(field string) string { return n.info[field] }

// DB is the number of the database that Client uses.
func (n Node) DB() int { return n.pool.conn.DB }

// Keys is how many keys of any kind the node's database held.
func (n Node) Keys() int {
	keys, _ := strconv.Atoi(subfield(n.info["db"+strconv.Itoa(n.pool.conn.DB)], "keys"))
	return keys
}

// maxParallel bounds the nodes that are worked on at once.
const maxParallel = 64

// Each calls work for every index of nodes, in parallel, and waits.
func Each(nodes []Node, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i := range nodes {
		group.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = group.Wait()
}
