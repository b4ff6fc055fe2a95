package shards

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	if sentinel.Err == nil {
		sentinel.Err = p.checkOnePrimary(ctx, sentinel, primaryAddr)
	}
	return sentinel, primaryAddr, replicaAddrs
}

// agreementLife is how long the Sentinels behind one address are taken to go on agreeing.
const agreementLife = 30 * time.Second

const sentinelsDisagreeHint = "Run this again once the Sentinels agree. If they do not, compare `SENTINEL MASTER` on each: " +
	"the one with the lower config-epoch is out of date."

// checkOnePrimary fails if the address of a Sentinel also leads to one that names another primary.
func (p *Pool) checkOnePrimary(ctx context.Context, sentinel Node, primaryAddr string) error {
	if at := sentinel.link.sampled.Load(); at != nil && time.Since(*at) < agreementLife {
		return nil
	}
	named := sample(ctx, sentinel, func(ctx context.Context, l *link) string {
		addr, _, _ := querySentinel(ctx, l.client, p.conn.SentinelMaster) // a sample that fails names none
		return addr
	})
	slices.Sort(named)
	for _, other := range slices.Compact(named) {
		if other != "" && !p.sameServer(ctx, primaryAddr, other) {
			both := []string{primaryAddr, other}
			slices.Sort(both)
			return &trouble{Unsettled, "leads to Sentinels that name different primaries, " + strings.Join(both, " and "), sentinelsDisagreeHint}
		}
	}
	sentinel.link.sampled.Store(new(time.Now()))
	return nil
}

// sameServer reports whether two addresses are known to lead to one process.
func (p *Pool) sameServer(ctx context.Context, addr, otherAddr string) bool {
	if comparableAddr(addr) == comparableAddr(otherAddr) {
		return true
	}
	one, other := p.node(endpoint{addr: addr}, Replica), p.node(endpoint{addr: otherAddr}, Replica)
	one.read(ctx)
	other.read(ctx)
	return one.Err == nil && other.Err == nil && one.info.process() == other.info.process()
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
