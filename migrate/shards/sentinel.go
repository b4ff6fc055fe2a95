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
	sentinel := p.node(endpoint{addr: addr, sentinel: true}, Primary)
	primaryAddr, replicaAddrs, err := querySentinel(ctx, sentinel.Client, p.conn.SentinelMaster)
	if hungUp(err) { // it may have restarted since the last discovery
		primaryAddr, replicaAddrs, err = querySentinel(ctx, sentinel.Client, p.conn.SentinelMaster)
	}
	if err != nil {
		sentinel.Err = err
		if sentinel.Client.PoolStats().TotalConns == 0 {
			p.drop(sentinel.link)
		}
		return sentinel
	}
	primary := p.node(endpoint{addr: primaryAddr}, Primary)
	primary.read(ctx)
	primary.checkRole()
	primary.remembered = replicaAddrs
	return primary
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
		return "", nil, mismatch(fmt.Sprintf("watches no master named %q", name), "Check the plan's redis.sentinel.master.")
	case redis.HasErrorPrefix(err, "unknown command"):
		return "", nil, mismatch("is not a Sentinel", "Point the Redis address at a Sentinel, or remove redis.sentinel from the plan.")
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
