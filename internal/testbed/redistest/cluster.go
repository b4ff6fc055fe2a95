package redistest

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed"
)

const slots = 16384

// Cluster is a Redis Cluster whose slots are spread evenly over its shards.
type Cluster struct {
	// Nodes holds the first primaries, then their replicas in the same order.
	Nodes []*Server
	// Client is a go-redis cluster client with its default retries.
	Client *redis.ClusterClient

	t    testing.TB
	opts Options
}

// StartCluster runs shards primaries with replicas replicas each, and waits until all agree.
func StartCluster(t testing.TB, shards, replicas int, opts Options) *Cluster {
	t.Helper()
	// Nodes exchange pings at half the node timeout, which bounds how fast they come to agree.
	opts.Config = append([]string{"cluster-enabled yes", "cluster-node-timeout 3000", "cluster-allow-replica-migration no",
		"cluster-replica-validity-factor 0", "repl-ping-replica-period 1"}, opts.Config...)
	c := &Cluster{t: t, opts: opts}
	for i := range shards * (1 + replicas) {
		node := StartWith(t, opts)
		if i < shards {
			node.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
			if err := node.Client.ClusterAddSlotsRange(context.Background(), i*slots/shards, (i+1)*slots/shards-1).Err(); err != nil {
				t.Fatal(err)
			}
		}
		c.join(node)
	}
	for i, replica := range c.Nodes[shards:] {
		id := c.Nodes[i%shards].ID()
		testbed.Eventually(t, "a replica to know its primary", func() bool {
			_, err := replica.Try("CLUSTER", "REPLICATE", id)
			return err == nil
		})
	}
	c.Settle()

	admin := c.Nodes[0].Client.Options()
	var addrs []string
	for _, node := range c.Nodes {
		addrs = append(addrs, node.Addr)
	}
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: addrs, Password: admin.Password, TLSConfig: admin.TLSConfig, ReadTimeout: time.Minute,
	})
	t.Cleanup(func() { c.Client.Close() })
	return c
}

func (c *Cluster) join(node *Server) {
	for _, other := range c.Nodes {
		node.Do("CLUSTER", "MEET", other.Host, strconv.Itoa(other.Port))
	}
	c.Nodes = append(c.Nodes, node)
}

// AddShard joins a primary that has no slots yet.
func (c *Cluster) AddShard() *Server {
	c.t.Helper()
	node := StartWith(c.t, c.opts)
	c.join(node)
	c.Settle()
	return node
}

// ID is a cluster node's name.
func (s *Server) ID() string { return s.Do("CLUSTER", "MYID") }

// Settle waits until every running node is up, in sync and has the same view.
func (c *Cluster) Settle() {
	c.t.Helper()
	testbed.Eventually(c.t, "the cluster to settle", func() bool {
		var views []string
		for _, node := range c.Nodes {
			if node.cmd == nil {
				continue
			}
			info, _ := node.Try("CLUSTER", "INFO")
			table, _ := node.Try("CLUSTER", "NODES")
			if !strings.Contains(info, "cluster_state:ok") || strings.Contains(table, "handshake") ||
				node.Info("master_link_status") == "down" {
				return false
			}
			views = append(views, view(table))
		}
		return len(slices.Compact(views)) == 1 && strings.Count(views[0], "\n")+1 == len(c.Nodes)
	})
}

// view reduces CLUSTER NODES to what all nodes must agree on.
func view(table string) string {
	var rows []string
	for line := range strings.Lines(table) {
		f := strings.Fields(line)
		row := []string{f[0], strings.TrimPrefix(f[2], "myself,"), f[3]}
		if f[3] == "-" {
			row = append(row, f[6])
		}
		row = append(row, slices.DeleteFunc(f[8:], func(s string) bool { return s[0] == '[' })...)
		rows = append(rows, strings.Join(row, " "))
	}
	slices.Sort(rows)
	return strings.Join(rows, "\n")
}

// Primaries lists the running nodes that are primaries now.
func (c *Cluster) Primaries() []*Server {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(s *Server) bool { return s.cmd == nil || s.Info("role") != "master" })
}

// PrimaryOf returns the node that serves a key now.
func (c *Cluster) PrimaryOf(key string) *Server {
	c.t.Helper()
	for _, node := range c.Primaries() {
		if _, err := node.Try("EXISTS", key); err == nil {
			return node
		}
	}
	c.t.Fatalf("no node serves %q", key)
	return nil
}

// ReplicaOf returns a running replica of a primary.
func (c *Cluster) ReplicaOf(primary *Server) *Server {
	c.t.Helper()
	for _, node := range c.Nodes {
		if node.cmd != nil && node.Info("master_port") == strconv.Itoa(primary.Port) {
			return node
		}
	}
	c.t.Fatalf("%s has no replica", primary.Addr)
	return nil
}

// Failover promotes a replica of a running primary without losing writes, and returns it.
func (c *Cluster) Failover(primary *Server) *Server {
	c.t.Helper()
	replica := c.ReplicaOf(primary)
	var asked time.Time
	testbed.Eventually(c.t, "the failover", func() bool {
		// A manual failover that wins no vote is abandoned after five seconds.
		if time.Since(asked) > 6*time.Second {
			_, _ = replica.Try("CLUSTER", "FAILOVER")
			asked = time.Now()
		}
		return replica.Info("role") == "master"
	})
	c.Settle()
	return replica
}

// BeginMove marks a slot as moving and moves its keys, as a classic resharding does.
func (c *Cluster) BeginMove(slot int, from, to *Server) {
	c.t.Helper()
	name := strconv.Itoa(slot)
	to.Do("CLUSTER", "SETSLOT", name, "IMPORTING", from.ID())
	from.Do("CLUSTER", "SETSLOT", name, "MIGRATING", to.ID())
	keys, err := from.Client.ClusterGetKeysInSlot(context.Background(), slot, 1<<20).Result()
	if err != nil {
		c.t.Fatal(err)
	}
	if len(keys) > 0 {
		from.Do(append([]string{"MIGRATE", to.Host, strconv.Itoa(to.Port), "", "0", "30000", "KEYS"}, keys...)...)
	}
}

// MovesAtomically reports whether the server has atomic slot moves: Redis from 8.4 and Valkey from 9.
func (s *Server) MovesAtomically() bool {
	help := s.Do("CLUSTER", "HELP")
	return strings.Contains(help, "MIGRATESLOTS") || strings.Contains(help, "MIGRATION IMPORT")
}

// MoveAtomically moves the slot of a key, which shows no markers meanwhile.
func (c *Cluster) MoveAtomically(key string, from, to *Server) {
	c.t.Helper()
	slot := from.Do("CLUSTER", "KEYSLOT", key)
	if to.Info("valkey_version") != "" {
		from.Do("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", to.ID())
	} else {
		to.Do("CLUSTER", "MIGRATION", "IMPORT", slot, slot)
	}
	testbed.Eventually(c.t, "the atomic move", func() bool {
		_, err := to.Try("EXISTS", key)
		return err == nil
	})
	c.Settle()
}

// FinishMove hands over a slot after BeginMove.
func (c *Cluster) FinishMove(slot int, from, to *Server) {
	c.t.Helper()
	for _, node := range []*Server{to, from} {
		node.Do("CLUSTER", "SETSLOT", strconv.Itoa(slot), "NODE", to.ID())
	}
	c.Settle()
}
