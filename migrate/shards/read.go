package shards

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/rediscall"
)

func (n *Node) use(l *link) { n.link, n.Client = l, l.client }

// read asks a node about itself, and sets Err if it is of no use. If the process
// that the pool knew at this address is gone, it reads the one that is there now.
func (n *Node) read(ctx context.Context) {
	greet, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	known, _ := n.link.bound()
	n.Err = n.readLink(greet)

	lostOldConnection := known != (process{}) && hungUp(n.Err)
	replaced := errors.Is(n.Err, errOtherProcess)
	droppedMeanwhile := n.Err != nil && n.link.closed.Load()
	if lostOldConnection || replaced || droppedMeanwhile {
		n.pool.drop(n.link)
		n.use(n.pool.link(n.endpoint))
		n.Err = n.readLink(greet)
	}
	// A go-redis client that has failed to dial many times repeats its last error, so it is not kept.
	unreachable := n.Err != nil && ctx.Err() == nil && n.Client.PoolStats().TotalConns == 0
	if unreachable {
		n.pool.drop(n.link)
	}
}

// readLink takes one round trip, or two the first time.
func (n *Node) readLink(ctx context.Context) error {
	l := n.link
	l.reading.Lock()
	defer l.reading.Unlock()

	pipe := l.client.Pipeline()
	general := pipe.Info(ctx)
	calls := redis.NewStringCmd(ctx)
	if n.Role == Primary {
		calls = pipe.Info(ctx, "commandstats") // may be refused
	}
	var cluster *clusterQuery
	if l.clustered && !l.tooFull {
		cluster = queueClusterQuery(ctx, pipe, n.Role)
	}
	n.asked = time.Now()
	_, err := pipe.Exec(ctx)
	n.answered = time.Now()
	onlyExtrasRefused := rediscall.Refused(err) && general.Val() != ""
	if err != nil && !onlyExtrasRefused {
		return err
	}

	n.info = parseInfo(general.Val(), calls.Val())
	var bound process
	bound, n.RoundTrip = l.bound()
	if err := checkUsable(n.info, bound); err != nil {
		return err
	}
	n.noteEvictions()
	noRoom := n.Room(0)
	l.clustered, l.tooFull = n.info.isClustered(), noRoom != nil && !n.pool.insists.Load()
	if l.tooFull {
		return noRoom
	}

	if noRoom == nil && !l.hadRoom.Swap(true) {
		queueNoTouch(ctx, pipe)
	}
	if l.clustered && cluster == nil {
		cluster = queueClusterQuery(ctx, pipe, n.Role)
	}
	if _, err := pipe.Exec(ctx); err != nil && !rediscall.Refused(err) {
		return err
	}
	if !l.clustered {
		return nil
	}
	return n.takeCluster(cluster)
}

func checkUsable(fields info, bound process) error {
	switch {
	case fields.isSentinel():
		return mismatch("is a Sentinel", "Name the master to follow, with ?master_name=NAME in the URL or the plan's redis.sentinel.master.")
	case fields["loading"] == "1":
		return errors.New("LOADING its data set")
	case fields["role"] == "":
		return mismatch("leaves role out of INFO, so it may be a replica", "Connect to Redis itself, not to a proxy.")
	case fields.process() != bound:
		return errOtherProcess
	}
	return nil
}

// reject sets Err for a node that is not the one that was expected. Its address
// may lead to the right one by the next discovery, so its client is not kept.
func (n *Node) reject(err error) {
	n.Err = err
	n.pool.drop(n.link)
}

// checkRole rejects a node that is not what the rest of the deployment takes it for.
func (n *Node) checkRole() {
	reported := Replica
	if n.info.isPrimary() {
		reported = Primary
	}
	if n.Err == nil && reported != n.Role {
		n.reject(unsettled(fmt.Sprintf("is listed as a %s and answers as a %s", n.Role, reported)))
	}
}

// Reread reads one node again, and reaches whichever process is at its address now.
func (n Node) Reread(ctx context.Context) Node {
	n.use(n.pool.link(n.endpoint))
	n.read(ctx)
	return n
}
