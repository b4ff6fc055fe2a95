package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/shards"
)

const (
	// roundBytes of values are asked for at once. A reader keeps up to twice that, and asks again for the rest.
	roundBytes = 2 << 20
	// firstRange is how much of a value GETRANGE asks for before its size is known.
	firstRange = 4096
	// keyOverhead is what Redis needs for a command besides the key and the value.
	keyOverhead = 128
)

var errMissingReplies = errors.New("it did not answer for every key")

// want is a key that is still to be read.
type want struct {
	key string
	// size is the length of the value when it was last seen, or 0 if that is not known.
	size int64
	// command is mget for whichever read suits the node, or else what has to be asked next.
	command command
	// slot is 0 outside a cluster.
	slot uint16
}

func wantKey(key string, clustered bool) want {
	if !clustered {
		return want{key: key}
	}
	return want{key: key, slot: uint16(shards.Slot(key))}
}

// reader reads records from one node, in rounds that fit both its own memory and the node's.
type reader struct {
	gauge *gauge
	// timed reads every record's TTL, and dates its write. Without it, lifecycle records get neither.
	timed bool

	values, ttls pipeline
	wants        []want
	records      []Record
	// usualSize is the mean size of the values in the last round.
	usualSize int64
}

func newReader(g *gauge, timed bool) *reader {
	r := &reader{gauge: g, timed: timed}
	r.values.pipe, r.ttls.pipe = g.node.Client.Pipeline(), g.node.Client.Pipeline()
	r.values.longest, r.values.capacity = MaxValue, 2*roundBytes
	return r
}

// read gives visit one record for each key, in batches that are valid during the call.
func (r *reader) read(ctx context.Context, wants []want, visit func([]Record) error) error {
	r.wants = r.wants[:0]
	var unreadable []Record
	for _, w := range wants {
		if len(w.key) > MaxKey {
			unreadable = append(unreadable, Record{Key: w.key, Record: unverifiable(route.KeyTooLong)})
		} else {
			r.wants = append(r.wants, w)
		}
	}
	// A round adds to the wants those keys that it has to ask about again.
	for done := 0; done < len(r.wants); {
		round, err := r.plan(ctx, r.wants[done:])
		if err != nil {
			return err
		}
		done += len(round)
		if err := r.readValues(ctx, round); err != nil {
			return err
		}
		if err := r.readTTLs(ctx); err != nil {
			return err
		}
		if len(r.records) == 0 {
			continue
		}
		if err := visit(r.records); err != nil {
			return err
		}
	}
	if len(unreadable) == 0 {
		return nil
	}
	return visit(unreadable)
}

// plan returns as many of the first wants as fit in one round, each with its command.
func (r *reader) plan(ctx context.Context, wants []want) ([]want, error) {
	room, err := r.gauge.room(ctx)
	if err != nil {
		return nil, err
	}
	method, err := r.gauge.method(room)
	if err != nil {
		return nil, err
	}
	if room.tight() && method == mget {
		wants = wants[:min(len(wants), room.blindKeys())]
	}
	var expected, atWorst int64
	for i := range wants {
		w := &wants[i]
		if room.tight() && w.size > max(room.spare/2/fetchers, leastBudget) {
			return nil, fmt.Errorf("OOM: %s is too little to send the %d bytes of %.100q", room.spareText(), w.size, w.key)
		}
		expected += max(w.size, r.usualSize)
		atWorst += max(w.size, firstRange) + int64(len(w.key)) + keyOverhead
		full := expected > roundBytes || (room.tight() && atWorst > room.budget())
		if full && i > 0 {
			return wants[:i], nil
		}
		if w.command == mget {
			w.command = method
		}
	}
	return wants, nil
}

// lastOffset is the end of the range to ask for. It lies past the value, unless that is longer than expected.
func (w want) lastOffset() int64 { return max(w.size, firstRange) }

// sharingSlot returns the first of the wants and those after it that can share its MGET.
// From Redis 7.4 and Valkey 8 on, SCAN lists a slot's keys together.
func sharingSlot(wants []want) []want {
	end := slices.IndexFunc(wants, func(w want) bool { return w.command != mget || w.slot != wants[0].slot })
	if end < 0 {
		return wants
	}
	return wants[:end]
}

func (r *reader) readValues(ctx context.Context, round []want) error {
	for i := 0; i < len(round); {
		w := round[i]
		if w.command == mget {
			together := sharingSlot(round[i:])
			r.values.queueMGET(ctx, together)
			i += len(together)
		} else {
			r.values.queue(ctx, w.command, w.key, w.lastOffset())
			i++
		}
	}
	if err := r.values.run(ctx); err != nil {
		return err
	}
	r.records = slices.Grow(r.records[:0], len(round))
	for i, w := range round {
		if i == len(r.values.list) {
			return errMissingReplies
		}
		if err := r.settle(w, r.values.list[i]); err != nil {
			return err
		}
	}
	r.usualSize = int64(len(r.values.data) / len(round))
	return nil
}
