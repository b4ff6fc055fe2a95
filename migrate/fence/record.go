package fence

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/rediscall"
	"example.com/routegate/migrate/shards"
)

// RecordKey holds the Record, in the gate's slot.
const RecordKey = gate.KeyPrefix + "{gate}:fence"

const recordFormat = 1

// Record is what it takes to lift a fence without a plan. It is stored before any user is changed.
type Record struct {
	Format int `json:"format"`
	// Rule is the latest rule. Its users include those of earlier rules until they are lifted.
	Rule
	Nodes    []string   `json:"nodes"`
	Replaced []Replaced `json:"replaced"`
	// ChangeID is new after each run that changed a user.
	ChangeID string `json:"change_id,omitempty"`

	// stored is the value that was read, or "" for a new record.
	stored string
}

// Replaced is a user's command rules on one node, without the fence.
type Replaced struct {
	Node     string `json:"node"`
	User     string `json:"user"`
	Commands string `json:"commands"`
}

// Recorded reads the record with one GET. It is nil if there is none, or if a finding says why it cannot be read.
func Recorded(ctx context.Context, gateNode shards.Node) (*Record, []finding.Finding) {
	if gateNode.Err != nil {
		return nil, gateNodeProblem(gateNode, gateNode.Err)
	}
	stored, err := gateNode.Client.Get(ctx, RecordKey).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return nil, nil
	case err != nil && !rediscall.WrongType(err):
		return nil, gateNodeProblem(gateNode, err)
	}
	record := &Record{stored: stored}
	err = json.Unmarshal([]byte(stored), record)
	switch {
	case record.Format > recordFormat:
		return nil, recordProblem(fmt.Sprint("has the newer format ", record.Format), "Upgrade routegate.")
	case err != nil, record.Format != recordFormat, record.Prefix == "":
		return nil, recordProblem("is unreadable", "Delete that key, and run this again with the plan.")
	}
	return record, nil
}

func gateNodeProblem(node shards.Node, err error) []finding.Finding {
	f := node.Problem(err)
	f.Level = finding.Unknown
	return []finding.Finding{f}
}

func recordProblem(what, hint string) []finding.Finding {
	return []finding.Finding{{
		Level: finding.Unknown, Code: finding.FenceRecord, Subject: RecordKey,
		Message: "the fence's record in " + RecordKey + " " + what, Hint: hint,
	}}
}

func recordContended() []finding.Finding {
	return recordProblem("was changed by another run meanwhile", "Run this again once the other apply, rollback or `watch --repin` has ended.")
}

// replacedOn returns the command rules that a user had on a node. The record may be nil.
func (r *Record) replacedOn(addr, name string) []string {
	if r == nil {
		return nil
	}
	for _, entry := range r.Replaced {
		if entry.Node == addr && entry.User == name {
			return strings.Fields(entry.Commands)
		}
	}
	return nil
}

// add records a rule that is about to be raised on the nodes.
func (r *Record) add(rule Rule, nodes []shards.Node, replaced []Replaced) {
	rule.Users = union(r.Users, rule.Users)
	r.Rule = rule
	// Outside a cluster, a replica that is away is not listed, and may come back with its fence.
	if len(nodes) >= len(r.Nodes) || slices.ContainsFunc(nodes, shards.Node.Clustered) {
		r.Nodes = addresses(nodes)
	}
	known := union(r.Nodes, addresses(nodes))

	// The sort is stable, so a new entry comes before the old one for its node and user, and is the one kept.
	order := func(a, b Replaced) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.User, b.User)) }
	entries := slices.Concat(replaced, r.Replaced)
	slices.SortStableFunc(entries, order)
	entries = slices.CompactFunc(entries, func(a, b Replaced) bool { return order(a, b) == 0 })
	r.Replaced = slices.DeleteFunc(entries, func(entry Replaced) bool { return !slices.Contains(known, entry.Node) })
}

// drop forgets users whose fence has been lifted everywhere.
func (r *Record) drop(users []string) {
	r.Users = without(r.Users, users...)
	r.Replaced = slices.DeleteFunc(r.Replaced, func(entry Replaced) bool { return slices.Contains(users, entry.User) })
}

// swapRecord replaces the value ARGV[1] with ARGV[2], where "" stands for no key, and answers
// whether it did. It has no #!lua line, so it can delete while Redis is out of memory.
var swapRecord = rediscall.NewScript(`
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
if ARGV[2] == '' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], ARGV[2]) end
return 1
`)

const maxSwaps = 5

// updateRecord applies change to the stored record, or to a new one. It writes only if that makes a difference.
func updateRecord(ctx context.Context, gateNode shards.Node, change func(*Record)) []finding.Finding {
	for range maxSwaps {
		record, findings := Recorded(ctx, gateNode)
		if len(findings) > 0 {
			return findings
		}
		record = cmp.Or(record, &Record{Format: recordFormat})
		change(record)
		value, _ := json.Marshal(record) // strings and numbers always encode
		if string(value) == record.stored {
			return nil
		}
		swapped, err := swap(ctx, gateNode, record.stored, string(value))
		if err != nil {
			return gateNodeProblem(gateNode, err)
		}
		if swapped {
			return nil
		}
	}
	return recordContended()
}

// removeRecord deletes the record, unless a fence has been raised since it was read.
func removeRecord(ctx context.Context, gateNode shards.Node, record *Record) []finding.Finding {
	swapped, err := swap(ctx, gateNode, record.stored, "")
	if err != nil {
		return gateNodeProblem(gateNode, err)
	}
	if swapped {
		return nil
	}
	// Another rollback may have removed it first.
	newer, findings := Recorded(ctx, gateNode)
	if newer != nil {
		return recordContended()
	}
	return findings
}

// swap changes the record by compare-and-set, and gives the replicas time to receive it.
func swap(ctx context.Context, gateNode shards.Node, from, to string) (swapped bool, err error) {
	conn := gateNode.Client.Conn()
	defer conn.Close()
	swapped, err = swapRecord.Run(ctx, conn, []string{RecordKey}, from, to).Bool()
	if swapped {
		_, err = gateNode.Replicated(ctx, conn)
	}
	return swapped, err
}
