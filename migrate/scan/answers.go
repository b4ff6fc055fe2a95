package scan

import (
	"context"
	"strings"
	"time"

	"example.com/routegate/internal/route"
)

// settle turns an answer into a record, or into a further question about its key.
func (r *reader) settle(w want, answer reply) error {
	ranged := w.command == getRange || w.command == strlen
	switch {
	case answer.kind == errorReply:
		err := r.values.refusal(answer)
		switch {
		case w.command != mget && strings.HasPrefix(err.Error(), "WRONGTYPE"):
			r.records = append(r.records, Record{Key: w.key, Record: unverifiable(route.WrongType)})
		case ranged && forbidden(err):
			r.gauge.denyRanges(err)
			r.askAgain(w, mget, w.size)
		default:
			return err
		}
	case answer.size > MaxValue:
		r.records = append(r.records, Record{Key: w.key, Record: unverifiable(route.TooLarge)})
	case w.command == get && answer.size == absent:
		r.records = append(r.records, Record{Key: w.key})
	case w.command != get && answer.size <= 0:
		r.askAgain(w, get, 0)
	case w.command == getRange && answer.size > w.lastOffset():
		r.askAgain(w, strlen, 0)
	case !answer.whole():
		r.askAgain(w, mget, answer.size)
	default:
		r.records = append(r.records, Record{})
		record := &r.records[len(r.records)-1] // filled in place, since it is large
		record.Key, record.Value = w.key, r.values.text(answer)
		record.Record = route.Classify(record.Value)
		record.dropLongIDs()
	}
	return nil
}

func (r *reader) askAgain(w want, c command, size int64) {
	w.command, w.size = c, size
	r.wants = append(r.wants, w)
}

// forbidden reports whether a command was refused by an ACL, or is one that the server lacks.
func forbidden(refusal error) bool {
	return strings.HasPrefix(refusal.Error(), "NOPERM") || strings.HasPrefix(refusal.Error(), "ERR unknown command")
}

func (r *reader) needsTTL(record *Record) bool {
	return !record.Gone() && (r.timed || record.Class != route.Lifecycle)
}

func (r *reader) readTTLs(ctx context.Context) error {
	for i := range r.records {
		if r.needsTTL(&r.records[i]) {
			r.ttls.queue(ctx, pttl, r.records[i].Key, 0)
		}
	}
	if err := r.ttls.run(ctx); err != nil {
		return err
	}
	now, answers := time.Now(), r.ttls.list
	for i := range r.records {
		record := &r.records[i]
		switch {
		case !r.needsTTL(record):
			continue
		case len(answers) == 0:
			return errMissingReplies
		case answers[0].kind == errorReply:
			return r.ttls.refusal(answers[0])
		}
		record.setTTL(answers[0].size, now)
		if r.timed {
			record.Written = record.WrittenAt(record.Expires, now)
		}
		answers = answers[1:]
	}
	return nil
}
