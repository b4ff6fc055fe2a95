package shards

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// witnessPatience is how long a discovery waits for a further address, besides a few round trips.
const witnessPatience = time.Second

// witness is one of the operator's addresses, asked only whether it agrees with another.
type witness struct {
	// silent is set while the address does not answer in time. It is then asked, but not waited for.
	silent atomic.Bool
	// asking is set while a question that nobody waits for is open.
	asking atomic.Bool
	// objection is from the latest answer. It is nil if the address agreed, or was of no use.
	objection atomic.Pointer[trouble]
}

// crossCheck sets Err if an address other than the chosen one stands for another deployment than n.
func (p *Pool) crossCheck(ctx context.Context, chosen int, n Node) Node {
	if n.Err != nil {
		return n
	}
	p.witnesses[chosen].objection.Store(nil)
	var waiting sync.WaitGroup
	for i := range p.seeds {
		if i != chosen {
			waiting.Go(func() { p.hear(ctx, i, n) })
		}
	}
	waiting.Wait()
	for i := range p.witnesses {
		objection := p.witnesses[i].objection.Load()
		if objection != nil {
			n.Err = objection
			break
		}
	}
	return n
}

// hear asks one address about n. An answer that comes late counts in the next discovery.
func (p *Pool) hear(ctx context.Context, index int, n Node) {
	w := &p.witnesses[index]
	ask := func() {
		objection, err := p.objection(ctx, p.seeds[index], n)
		w.objection.Store(objection)
		w.silent.Store(timedOut(err))
	}
	if w.silent.Load() {
		if w.asking.CompareAndSwap(false, true) {
			go func() {
				defer w.asking.Store(false)
				ask()
			}()
		}
		return
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		ask()
	}()
	select {
	case <-answered:
	case <-time.After(witnessPatience + 8*n.RoundTrip):
		w.silent.Store(true)
	}
}

// objection says how an address disagrees with n, or is nil. The error is set if the address was of no use.
func (p *Pool) objection(ctx context.Context, addr string, n Node) (*trouble, error) {
	if p.conn.SentinelMaster != "" {
		return p.sentinelObjection(ctx, addr, n)
	}
	other := p.node(endpoint{addr: addr}, Replica)
	other.read(ctx)
	if other.Err != nil || !belongsElsewhere(other, n) {
		return nil, other.Err
	}
	return &trouble{Unsettled, "and " + addr + " belong to different deployments",
		"List only addresses of one deployment. If a failover is under way, run this again once it has ended."}, nil
}

// belongsElsewhere reports whether other is seen to be no part of the deployment of n,
// which is a member of a cluster or a standalone primary.
func belongsElsewhere(other, n Node) bool {
	switch {
	case other.Clustered() != n.Clustered():
		return true
	case other.Clustered():
		return !slices.ContainsFunc(n.table, func(m member) bool { return m.id == other.member.id })
	case other.info.isPrimary():
		return other.info.process() != n.info.process()
	default:
		// Until its first sync ends, a replica has a replication ID of its own.
		return other.info["master_link_status"] == "up" && other.info["master_replid"] != n.info["master_replid"]
	}
}

func (p *Pool) sentinelObjection(ctx context.Context, addr string, primary Node) (*trouble, error) {
	sentinel, named, _ := p.readSentinel(ctx, addr)
	switch {
	case sentinel.Err != nil && sentinel.troubleOf(sentinel.Err).cause == Unsettled:
		return unsettled("is in doubt: Sentinel " + addr + " " + sentinel.troubleOf(sentinel.Err).what), nil
	case sentinel.Err != nil:
		return nil, sentinel.Err
	case p.sameServer(ctx, primary.Addr, named):
		return nil, nil
	}
	return &trouble{Unsettled, fmt.Sprintf("is the primary for one Sentinel, but Sentinel %s names %s", addr, named), sentinelsDisagreeHint}, nil
}
