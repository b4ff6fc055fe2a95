package fence

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/rediscall"
	"example.com/routegate/migrate/shards"
)

// RecordKey holds the Record, in the gate's slot.
const RecordKey = gate.KeyPrefix + "{gate}:fence"

const recordFormat = 1

// Record is what it takes to keep a fence up, and to lift it, without a plan. It is stored before any user is changed.
type Record struct {
	Format int `json:"format"`
	// Rule is the latest rule that passed its trial. It has no users until one has.
	Rule
	Nodes    []string   `json:"nodes"`
	Replaced []Replaced `json:"replaced"`
	// ChangeID is new after each apply that changed the fence.
	ChangeID string `json:"change_id,omitempty"`
	// Scripts holds the bytes of the pinned scripts, by SHA-1.
	Scripts map[string][]byte `json:"scripts,omitempty"`
	// Trial is set while an apply changes the fence.
	Trial *Trial `json:"trial,omitempty"`

	// stored is the value that was read, or "" for a new record.
	stored string
}

// Trial is a rule that an apply has raised ahead of the gate. Others leave it alone
// until the gate changes or its time is up, so that a killed apply holds nothing up.
type Trial struct {
	Rule
	// GateChange is the ID of the gate's last change, and Until is by Redis's clock.
	GateChange string    `json:"gate_change_id"`
	Until      time.Time `json:"until"`
}

// Replaced is a user's command rules on one node, without the fence.
type Replaced struct {
	Node     string `json:"node"`
	User     string `json:"user"`
	Commands string `json:"commands"`
}

// recordError says what is wrong with the stored record. what follows its name.
type recordError struct{ what, hint string }

func (e recordError) Error() string { return "the fence's record in " + RecordKey + " " + e.what }

var errContended = recordError{"was changed by another run meanwhile", "Run this again once the other apply or rollback has ended."}

// ReadRecord reads the record with one GET. It is nil if there is none. An error that is the node's is a shards.Fault.
func ReadRecord(ctx context.Context, gateNode shards.Node) (*Record, error) {
	if gateNode.Err != nil {
		return nil, gateNode.Fault(gateNode.Err)
	}
	stored, err := gateNode.Client.Get(ctx, RecordKey).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return nil, nil
	case err != nil && !rediscall.WrongType(err):
		return nil, gateNode.Fault(err)
	}
	record := &Record{stored: stored}
	err = json.Unmarshal([]byte(stored), record)
	switch {
	case record.Format > recordFormat:
		return nil, recordError{fmt.Sprint("has the newer format ", record.Format), "Upgrade routegate."}
	case err != nil, record.Format != recordFormat, record.Prefix == "":
		return nil, recordError{"is unreadable", "Delete that key, and run this again with the plan."}
	}
	return record, nil
}

// changeID is "" for a nil record.
func (r *Record) changeID() string {
	if r == nil {
		return ""
	}
	return r.ChangeID
}

// everyUser lists the users that may have been fenced. The record may be nil.
func (r *Record) everyUser() []string {
	if r == nil {
		return nil
	}
	users := r.Users
	if r.Trial != nil {
		users = union(users, r.Trial.Users)
	}
	for _, entry := range r.Replaced {
		users = union(users, []string{entry.User})
	}
	return users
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

// add records what a fence is about to replace on the nodes.
func (r *Record) add(nodes []shards.Node, replaced []Replaced) {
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

func addresses(nodes []shards.Node) []string {
	var addrs []string
	for _, node := range nodes {
		addrs = append(addrs, node.Addr)
	}
	return union(addrs)
}

// swapRecord replaces the value ARGV[1] with ARGV[2], where "" stands for no key, and answers
// whether it did. It has no #!lua line, so it can delete while Redis is out of memory.
var swapRecord = rediscall.NewScript(`
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
if ARGV[2] == '' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], ARGV[2]) end
return 1
`)

const maxSwaps = 5

// updateRecord applies change to the stored record, which is nil if there is none. change
// returns the record to store, or nil to have none. It writes only if that makes a difference.
func updateRecord(ctx context.Context, gateNode shards.Node, change func(*Record) *Record) error {
	for range maxSwaps {
		record, err := ReadRecord(ctx, gateNode)
		if err != nil {
			return err
		}
		var from, to string
		if record != nil {
			from = record.stored
		}
		if record = change(record); record != nil {
			value, _ := json.Marshal(record) // strings, numbers and times always encode
			to = string(value)
		}
		if to == from {
			return nil
		}
		swapped, err := swap(ctx, gateNode, from, to)
		if err != nil {
			return gateNode.Fault(err)
		}
		if swapped {
			return nil
		}
	}
	return errContended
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
