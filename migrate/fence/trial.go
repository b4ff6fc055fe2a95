package fence

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/verify"
)

const (
	// A trial lasts from leastTrial, if a delete has worked by then, to longestTrial.
	leastTrial   = time.Second
	longestTrial = 10 * time.Second
	trialPause   = 250 * time.Millisecond
	// sampleSize routes are watched for a delete.
	sampleSize = 2000
)

// Tried is what a trial of a new fence has shown.
type Tried struct {
	// DeleteWorked is set if a script has deleted a route behind the fence.
	DeleteWorked bool
	// Log holds the refusals since the fence went up.
	Log
	// stock are the publishers whose scripts were on trial.
	stock []verify.Publisher
}

// Failed reports whether the fence may refuse the deletes of current publishers.
func (t Tried) Failed() bool { return len(t.Refusals) > 0 }

// Try watches a fence that Begin has raised until a delete has worked, one has been refused, or the time is up.
func (r *Raising) Try(ctx context.Context, stock []verify.Publisher) Tried {
	began, tried := time.Now(), Tried{stock: stock}
	nodes := r.pool.Discover(ctx, shards.AllNodes).Nodes
	sample := sampleRoutes(ctx, r.pool, r.plan.Planned.Prefix)
	for shards.Pause(ctx, trialPause) {
		tried.DeleteWorked = tried.DeleteWorked || slices.ContainsFunc(nodes, func(node shards.Node) bool { return sample.deletedOn(ctx, node) })
		tried.Log = readLog(ctx, nodes, *r.plan.Planned, r.raisedAt)
		if took := time.Since(began); tried.Failed() || took >= longestTrial || (tried.DeleteWorked && took >= leastTrial) {
			break
		}
	}
	return tried
}

// sample has, by node, routes that do not expire during a trial.
type sample map[string][]string

var errSampled = errors.New("the sample is full")

func sampleRoutes(ctx context.Context, pool *shards.Pool, prefix string) sample {
	ctx, cancel := context.WithTimeout(ctx, longestTrial/2)
	defer cancel()
	keys, size := sample{}, 0
	scan.Run(ctx, pool, scan.Options{Prefix: prefix, Visit: func(node shards.Node, records []scan.Record) error {
		for _, record := range records {
			if record.Expires.IsZero() || time.Until(record.Expires) > trialLease {
				keys[node.Addr], size = append(keys[node.Addr], strings.Clone(record.Key)), size+1
			}
		}
		if size >= sampleSize {
			return errSampled
		}
		return nil
	}})
	return keys
}

// deletedOn reports whether a route has gone since a node was read, and not by an eviction or with no script run at all.
func (s sample) deletedOn(ctx context.Context, node shards.Node) bool {
	if node.Err != nil || len(s[node.Addr]) == 0 {
		return false
	}
	gone := false
	// A read that fails shows no delete, and the trial goes on.
	_ = scan.ReadKeys(ctx, node, s[node.Addr], func(records []scan.Record) error {
		gone = gone || slices.ContainsFunc(records, scan.Record.Gone)
		return nil
	})
	return gone && node.Reread(ctx).RanScriptAndEvictedNothing(node)
}
