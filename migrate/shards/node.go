package shards

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"example.com/routegate/internal/rediscall"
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
	Addr   string
	Role   Role
	Client *redis.Client
	// Err says why the node cannot be used; Problem explains it.
	Err error
	// RoundTrip is how long the node took to answer on an open connection.
	RoundTrip time.Duration

	pool     *Pool
	sentinel bool
	info     map[string]string
	// member is set in a cluster: the node's own row once it is read, and until then another node's view of it.
	member *member
	table  []member
	// remembered holds the replicas of a primary that others know of, connected or not.
	remembered []string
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

// Keys is how many keys of any kind the node's database held.
func (n Node) Keys() int {
	keys, _ := strconv.Atoi(subfield(n.info["db"+strconv.Itoa(n.pool.conn.DB)], "keys"))
	return keys
}

// subfield reads one name from an INFO value such as "keys=3,expires=1".
func subfield(value, name string) string {
	for pair := range strings.SplitSeq(value, ",") {
		if rest, ok := strings.CutPrefix(pair, name+"="); ok {
			return rest
		}
	}
	return ""
}

// read asks a node about itself, and sets Err if it is of no use.
func (n *Node) read(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	if n.Err = n.readInfo(ctx); n.Err == nil && n.info["cluster_enabled"] == "1" {
		n.Err = n.readCluster(ctx)
	}
}

func (n *Node) readInfo(ctx context.Context) error {
	general, err := n.Client.Info(ctx).Result()
	if err != nil {
		return err
	}
	start := time.Now()
	calls, err := n.Client.Info(ctx, "commandstats").Result()
	if err != nil && !rediscall.Refused(err) {
		return err
	}
	n.RoundTrip = time.Since(start)

	n.info = map[string]string{}
	for line := range strings.Lines(general + "\n" + calls) {
		if field, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			n.info[field] = value
		}
	}
	switch {
	case n.info["redis_mode"] == "sentinel" || n.info["server_mode"] == "sentinel":
		return mismatch("is a Sentinel", "Name the master to follow in the plan's redis.sentinel.master.")
	case n.info["loading"] == "1":
		return errors.New("LOADING its data set")
	case n.info["run_id"] == "" || n.info["role"] == "":
		return mismatch("leaves run_id or role out of INFO, so a restart or failover would go unseen",
			"Connect to Redis itself, not to a proxy.")
	}
	return nil
}

func (n Node) reportedRole() Role {
	if n.info["role"] == "master" {
		return Primary
	}
	return Replica
}

// checkRole sets Err if the node is not what the rest of the deployment takes it for.
func (n *Node) checkRole() {
	if n.Err == nil && n.reportedRole() != n.Role {
		n.Err = unsettled(fmt.Sprintf("is listed as a %s and answers as a %s", n.Role, n.reportedRole()))
	}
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
