package pin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/gate"
	"example.com/routegate/lua"
	"example.com/routegate/migrate/shards"
)

// trial is a row with the commands that ran it.
type trial struct {
	row
	answer    *redis.Cmd
	after     *redis.StringCmd
	ttlBefore *redis.DurationCmd
	ttlAfter  *redis.DurationCmd
}

// prove runs a script's truth table on a primary in one round trip, and returns
// the first way in which the script broke it, or "".
//
// The table is one transaction: no eviction can pass for a delete, and a kill
// leaves no scratch key behind.
func prove(ctx context.Context, node shards.Node, script lua.Script) (breach string, err error) {
	key, sha := scratchKey(node), script.SHA1()
	tx := node.Client.TxPipeline()
	var trials []trial
	for _, r := range truthTable(script.Contract) {
		trials = append(trials, queue(ctx, tx, key, sha, r))
	}
	tx.Del(ctx, key)
	start := time.Now()
	commands, _ := tx.Exec(ctx) // each command's own error is read
	elapsed := time.Since(start)

	for _, cmd := range commands {
		switch problem := cmd.Err(); {
		case problem == nil, errors.Is(problem, redis.Nil):
		case redis.HasErrorPrefix(problem, "EXECABORT"):
			err = problem // the command that caused it says more
		case shards.NodeFault(problem), cmd.Name() != "evalsha" && !redis.HasErrorPrefix(problem, "WRONGTYPE"):
			return "", problem
		}
	}
	if err != nil {
		return "", err
	}
	for _, t := range trials {
		if did := t.judge(elapsed); did != "" {
			return fmt.Sprintf("given %s, it %s", t.name, did), nil
		}
	}
	return "", nil
}

// scratchKey returns an unused key of routegate's own that belongs on node.
func scratchKey(node shards.Node) string {
	unique := rand.Text()
	for tag := 0; ; tag++ {
		if key := fmt.Sprintf("%sproof:{%d}:%s", gate.KeyPrefix, tag, unique); node.Owns(key) {
			return key
		}
	}
}

func queue(ctx context.Context, tx redis.Pipeliner, key, sha string, r row) trial {
	switch r.stored {
	case aString:
		tx.Set(ctx, key, r.value, r.ttl)
	case aHash:
		r.value = r.args[0]
		tx.Del(ctx, key)
		tx.HSet(ctx, key, executionField, r.value)
		tx.PExpire(ctx, key, r.ttl)
	case nothing:
		tx.Del(ctx, key)
	}
	args := make([]any, len(r.args))
	for i, arg := range r.args {
		args[i] = arg
	}
	t := trial{row: r, ttlBefore: tx.PTTL(ctx, key)}
	t.answer = tx.EvalSha(ctx, sha, []string{key}, args...)
	t.ttlAfter = tx.PTTL(ctx, key)
	if r.stored == aHash {
		t.after = tx.HGet(ctx, key, executionField)
	} else {
		t.after = tx.Get(ctx, key)
	}
	return t
}

// judge says what the script did wrong, or "". It goes by effect: any refusal
// will do, an error included, as long as the record is untouched.
func (t trial) judge(elapsed time.Duration) string {
	const noKey = -2 // go-redis passes this on as it is, and not in milliseconds
	exists := t.ttlAfter.Val() != noKey
	number, numeric := t.answer.Val().(int64)
	answered := func(a lua.Answer) bool { return numeric && lua.Answer(number) == a }
	said := fmt.Sprintf("answered %.80q", fmt.Sprint(t.answer.Val()))
	failed := t.answer.Err() != nil && !errors.Is(t.answer.Err(), redis.Nil)
	if failed {
		said = fmt.Sprintf("failed with %.200q", t.answer.Err())
	} else if numeric {
		said = fmt.Sprint("answered ", number)
	}
	// Before Redis 7 the clock runs during a transaction.
	aged := t.ttlBefore.Val() - t.ttlAfter.Val()

	switch {
	case t.want == findsNothing && exists:
		return "created one"
	case t.want == findsNothing && !answered(lua.Absent):
		return said + ", not 0"
	case t.want == deletes && exists:
		return said + " and kept it"
	case t.want == deletes && !answered(lua.Deleted):
		return "deleted it but " + said + ", not 1"
	case t.want != refuses:
		return ""
	case !exists:
		return "deleted it"
	case t.after.Err() != nil || t.after.Val() != t.value:
		return "changed it"
	case aged < 0 || aged > elapsed+time.Millisecond:
		return "changed its expiry"
	case !failed && !answered(lua.Superseded) && !answered(lua.Unverifiable) && !answered(lua.OwnerRequired):
		return "kept it but " + said + ", not 2, 3 or 4"
	}
	return ""
}
