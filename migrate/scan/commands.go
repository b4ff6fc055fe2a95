package scan

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// command is a way to ask about a key.
type command uint8

const (
	// mget is the cheapest read, but answers nil both for a key that is gone and for one of another type.
	mget command = iota
	// getRange has a bounded reply, but answers "" both for a key that is gone and for an empty value.
	getRange
	// get settles what those two leave open.
	get
	strlen
	pttl
	commandCount
)

var commandNames = [commandCount]string{mget: "MGET", getRange: "GETRANGE", get: "GET", strlen: "STRLEN", pttl: "PTTL"}

// pipeline sends commands to one node and gathers the replies. It reuses its
// commands, which would otherwise cost more than parsing the records does.
type pipeline struct {
	replies
	pipe redis.Pipeliner
	// The first used[c] of prepared[c] are queued.
	prepared [commandCount][]*preparedCommand
	used     [commandCount]int
	args     []any
}

// preparedCommand is a command for one key, whose arguments point to its fields.
type preparedCommand struct {
	key  string
	last int64
	cmd  *redis.RawWriteToCmd
}

// queue asks about one key. For getRange, last is the offset of the last byte wanted.
func (p *pipeline) queue(ctx context.Context, c command, key string, last int64) {
	if p.used[c] == len(p.prepared[c]) {
		fresh := new(preparedCommand)
		args := []any{commandNames[c], &fresh.key}
		if c == getRange {
			args = append(args, "0", &fresh.last)
		}
		fresh.cmd = redis.NewRawWriteToCmd(ctx, &p.replies, args...)
		p.prepared[c] = append(p.prepared[c], fresh)
	}
	next := p.prepared[c][p.used[c]]
	p.used[c]++
	next.key, next.last = key, last
	_ = p.pipe.Process(ctx, next.cmd) // only queues
}

// queueMGET asks for the values of keys that share a slot.
func (p *pipeline) queueMGET(ctx context.Context, wants []want) {
	if len(wants) == 1 {
		p.queue(ctx, mget, wants[0].key, 0)
		return
	}
	start := len(p.args)
	p.args = append(p.args, "MGET")
	for i := range wants {
		p.args = append(p.args, &wants[i].key) // a pointer is boxed without allocating
	}
	_ = p.pipe.Process(ctx, redis.NewRawWriteToCmd(ctx, &p.replies, p.args[start:]...)) // only queues
}

// run sends what is queued, and replaces the replies. A refusal is a reply, and not an error.
func (p *pipeline) run(ctx context.Context) error {
	p.reset()
	_, err := p.pipe.Exec(ctx)
	p.used, p.args = [commandCount]int{}, p.args[:0]
	return err
}
