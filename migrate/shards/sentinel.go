package shards

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// askSentinel returns the primary that a Sentinel names, or on failure the Sentinel itself.
func (p *Pool) askSentinel(ctx context.Context, addr string) Node {
	sentinel, primaryAddr, replicaAddrs := p.readSentinel(ctx, addr)
	if sentinel.Err != nil {
		return sentinel
	}
	primary := p.node(endpoint{addr: primaryAddr}, Primary)
	primary.read(ctx)
	primary.checkRole()
	primary.remembered = replicaAddrs
	return primary
}

// readSentinel returns a Sentinel with its error, or with the addresses that it names.
func (p *Pool) readSentinel(ctx context.Context, addr string) (sentinel Node, primaryAddr string, replicaAddrs []string) {
	sentinel = p.node(endpoint{addr: addr, sentinel: true}, Primary)
	primaryAddr, replicaAddrs, sentinel.Err = querySentinel(ctx, sentinel.Client, p.conn.SentinelMaster)
	if hungUp(sentinel.Err) { // it may have restarted since the last discovery
		primaryAddr, replicaAddrs, sentinel.Err = querySentinel(ctx, sentinel.Client, p.conn.SentinelMaster)
	}
	if sentinel.Err != nil && sentinel.Client.PoolStats().TotalConns == 0 {
		p.drop(sentinel.link)
	}
	return sentinel, primaryAddr, replicaAddrs
}

func querySentinel(ctx context.Context, client *redis.Client, name string) (primaryAddr string, replicaAddrs []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	master := redis.NewMapStringStringCmd(ctx, "SENTINEL", "MASTER", name)
	replicas := redis.NewMapStringStringSliceCmd(ctx, "SENTINEL", "REPLICAS", name)
	pipe := client.Pipeline()
	_ = pipe.BatchProcess(ctx, master, replicas)
	_, err = pipe.Exec(ctx)
	switch {
	case redis.HasErrorPrefix(err, "No such master"):
		return "", nil, mismatch(fmt.Sprintf("watches no master named %q", name), "Check the name, in the URL's master_name or the plan's redis.sentinel.master.")
	case redis.HasErrorPrefix(err, "unknown command"):
		return "", nil, mismatch("is not a Sentinel", "Point the Redis address at a Sentinel, or remove the URL's master_name and the plan's redis.sentinel.")
	case err != nil:
		return "", nil, err
	case slices.Contains(strings.Split(master.Val()["flags"], ","), "failover_in_progress"):
		return "", nil, unsettled("is failing over")
	case master.Val()["ip"] == "":
		return "", nil, errors.New("SENTINEL MASTER names no address")
	}
	for _, replica := range replicas.Val() {
		replicaAddrs = append(replicaAddrs, joinAddr(replica["ip"], replica["port"]))
	}
	return joinAddr(master.Val()["ip"], master.Val()["port"]), replicaAddrs, nil
}
