package pin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/pin/offline"
	"example.com/routegate/migrate/shards"
)

// trial is a row with the commands that run it on a server.
type trial struct {
	row        row
	answer     *redis.Cmd
	valueAfter *redis.StringCmd
	ttlBefore  *redis.DurationCmd
	ttlAfter   *redis.DurationCmd
}

// prove runs a script's truth table on a primary, and returns the first way in which
// the script broke it, or "". It takes one round trip, unless the node is short of memory.
func prove(ctx context.Context, node shards.Node, script lua.Script) (breach string, err error) {
	rows, err := truthTable(script.Contract)
	for len(rows) > 0 && breach == "" && err == nil {
		batch := rowsWithin(rows, node.Spare()/memoryShare)
		breach, err = proveRows(ctx, node, script, batch)
		rows = rows[len(batch):]
	}
	return breach, err
}

const (
	// memoryShare keeps a transaction, which Redis counts towards maxmemory, to this part of what is spare.
	memoryShare = 8
	// rowOverhead is a high estimate of the bytes for one row's queued commands and their replies, besides the texts in them.
	rowOverhead = 4 << 10
)

// rowsWithin returns as many of the first rows as fit in a budget, and at least one.
func rowsWithin(rows []row, budget int64) []row {
	for i, r := range rows {
		budget -= rowOverhead + 4*int64(len(r.value)+len(strings.Join(r.args, "")))
		if budget < 0 {
			return rows[:max(i, 1)]
		}
	}
	return rows
}

// proveRows runs rows as one transaction: no eviction can pass for a delete, and a kill
// leaves no scratch key behind.
func proveRows(ctx context.Context, node shards.Node, script lua.Script, rows []row) (breach string, err error) {
	key, sha := ScratchKey(node), script.SHA1()
	tx := node.Client.TxPipeline()
	var trials []trial
	for _, r := range rows {
		trials = append(trials, queueTrial(ctx, tx, key, sha, r))
	}
	tx.Del(ctx, key)
	start := time.Now()
	commands, _ := tx.Exec(ctx) // each command's own error is read
	elapsed := time.Since(start)

	if err := nodeError(commands); err != nil {
		return "", err
	}
	for _, t := range trials {
		breach := t.row.breach(t.outcome(elapsed))
		if breach != "" {
			return breach, nil
		}
	}
	return "", nil
}

// nodeError returns an error among the commands that is the node's fault, and not the script's.
func nodeError(commands []redis.Cmder) error {
	var aborted error
	for _, cmd := range commands {
		err := cmd.Err()
		causedByScript := cmd.Name() == "evalsha" || redis.HasErrorPrefix(err, "WRONGTYPE")
		switch {
		case err == nil, errors.Is(err, redis.Nil):
		case redis.HasErrorPrefix(err, "EXECABORT"):
			aborted = err // the command that caused it says more
		case shards.NodeFault(err), !causedByScript:
			return err
		}
	}
	return aborted
}

// ScratchKey returns an unused key of routegate's own that belongs on node.
func ScratchKey(node shards.Node) string {
	unique := rand.Text()
	for tag := 0; ; tag++ {
		key := fmt.Sprintf("%sproof:{%d}:%s", gate.KeyPrefix, tag, unique)
		if node.Owns(key) {
			return key
		}
	}
}

func queueTrial(ctx context.Context, tx redis.Pipeliner, key, sha string, r row) trial {
	switch r.keyType {
	case offline.StringKey:
		tx.Set(ctx, key, r.value, r.ttl)
	case offline.HashKey:
		tx.Del(ctx, key)
		tx.HSet(ctx, key, executionField, r.value)
		tx.PExpire(ctx, key, r.ttl)
	case offline.NoKey:
		tx.Del(ctx, key)
	}
	args := make([]any, len(r.args))
	for i, arg := range r.args {
		args[i] = arg
	}
	t := trial{row: r, ttlBefore: tx.PTTL(ctx, key)}
	t.answer = tx.EvalSha(ctx, sha, []string{key}, args...)
	t.ttlAfter = tx.PTTL(ctx, key)
	if r.keyType == offline.HashKey {
		t.valueAfter = tx.HGet(ctx, key, executionField)
	} else {
		t.valueAfter = tx.Get(ctx, key)
	}
	return t
}

// outcome reads the trial's replies. The whole transaction took elapsed.
func (t trial) outcome(elapsed time.Duration) outcome {
	const ttlOfNoKey = -2 // go-redis passes this on as it is, and not in milliseconds
	// Before Redis 7 the clock runs during a transaction.
	aged := t.ttlBefore.Val() - t.ttlAfter.Val()
	return outcome{
		reply:         replyOf(t.answer.Result()),
		exists:        t.ttlAfter.Val() != ttlOfNoKey,
		valueChanged:  t.valueAfter.Err() != nil || t.valueAfter.Val() != t.row.value,
		expiryChanged: aged < 0 || aged > elapsed+time.Millisecond,
	}
}

// replyOf takes a script's result as go-redis gives it.
func replyOf(value any, err error) reply {
	if errors.Is(err, redis.Nil) {
		err = nil
	}
	number, isNumber := value.(int64)
	return reply{err: err, isNumber: isNumber, number: number, text: fmt.Sprint(value)}
}
