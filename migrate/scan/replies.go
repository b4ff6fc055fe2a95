package scan

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// The kinds of reply, by their first byte in RESP2.
const (
	arrayReply  = '*'
	stringReply = '$'
	numberReply = ':'
	errorReply  = '-'
)

// absent is the size of a nil string.
const absent = -1

// reply is a string, a number or an error. The members of an array count as replies of their own.
type reply struct {
	kind byte
	// size is a number's value, or a string's whole length.
	size int64
	// start and end locate what was kept of a string or an error.
	start, end int
}

func (r reply) whole() bool { return int64(r.end-r.start) == r.size }

// refusal is an error reply, as a redis.Error.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) RedisError()     {}

// replies takes in what go-redis streams to it from a RawWriteToCmd, and keeps a bounded part.
// go-redis's own commands allocate each string in full, however large.
type replies struct {
	// A string is dropped if it is longer than longest, or if data would outgrow capacity.
	longest, capacity int
	// digest, if set, makes a string that is too long leave its start and then a hash of the whole.
	digest *maphash.Hash

	list []reply
	data []byte

	// line is the header so far. Of the string after it, unread bytes are still to come, and unkept of those will be kept.
	line           []byte
	unread, unkept int64
	scratch        [16 << 10]byte
}

const lineEnd = "\r\n"

func (r *replies) reset() {
	r.list, r.data, r.line, r.unread = r.list[:0], r.data[:0], r.line[:0], 0
}

// text is valid until reset. A copy of every value would be most of the garbage that a scan makes.
func (r *replies) text(of reply) string {
	kept := r.data[of.start:of.end]
	return unsafe.String(unsafe.SliceData(kept), len(kept))
}

func (r *replies) refusal(of reply) error { return refusal(strings.Clone(r.text(of))) }

// ReadFrom takes the body of a string, which go-redis passes with io.CopyN. That would
// otherwise make a new buffer for each. A string that is kept whole is read straight into place.
func (r *replies) ReadFrom(source io.Reader) (int64, error) {
	keptWhole := r.unread > 0 && r.unkept == r.list[len(r.list)-1].size
	if !keptWhole {
		return io.CopyBuffer(struct{ io.Writer }{r}, source, r.scratch[:])
	}
	start, size := len(r.data), int(r.unread)
	r.data = slices.Grow(r.data, size)
	n, err := io.ReadFull(source, r.data[start:start+size])
	r.data = r.data[:start+int(r.unkept)]
	r.list[len(r.list)-1].end, r.unread = len(r.data), 0
	return int64(n), err
}

// Write takes the stream in pieces of any size.
func (r *replies) Write(piece []byte) (int, error) {
	for rest := piece; len(rest) > 0; {
		if r.unread > 0 {
			n := min(r.unread, int64(len(rest)))
			r.body(rest[:n])
			rest = rest[n:]
			continue
		}
		end := slices.Index(rest, '\n') // a header is too short for bytes.IndexByte to pay
		if end < 0 {
			r.line = append(r.line, rest...)
			break
		}
		r.line, rest = append(r.line, rest[:end+1]...), rest[end+1:]
		if err := r.header(); err != nil {
			return 0, err
		}
		r.line = r.line[:0]
	}
	return len(piece), nil
}

func (r *replies) header() error {
	if len(r.line) <= len(lineEnd) {
		return errors.New("an empty line in a reply")
	}
	next := reply{kind: r.line[0], start: len(r.data), end: len(r.data)}
	text := r.line[1 : len(r.line)-len(lineEnd)]
	switch next.kind {
	case arrayReply:
		return nil
	case errorReply:
		r.data = append(r.data, text...)
		next.end = len(r.data)
	case numberReply, stringReply:
		size, err := strconv.Atoi(string(text))
		if err != nil {
			return fmt.Errorf("a reply that cannot be read: %.40q", r.line)
		}
		next.size = int64(size)
	default:
		return fmt.Errorf("a reply of an unexpected kind: %.40q", r.line)
	}
	if next.kind == stringReply && next.size >= 0 {
		r.unread, r.unkept = next.size+int64(len(lineEnd)), r.toKeep(next.size)
	}
	r.list = append(r.list, next)
	return nil
}

func (r *replies) toKeep(size int64) int64 {
	switch {
	case r.digest != nil:
		return min(size, int64(r.longest))
	case size > int64(min(r.longest, r.capacity-len(r.data))):
		return 0
	default:
		return size
	}
}

func (r *replies) body(piece []byte) {
	current := &r.list[len(r.list)-1]
	kept := min(r.unkept, int64(len(piece)))
	r.data = append(r.data, piece[:kept]...)
	r.unkept -= kept
	r.unread -= int64(len(piece))
	if r.digest != nil && current.size > int64(r.longest) {
		_, _ = r.digest.Write(piece) // never fails
		if r.unread == 0 {
			r.data = fmt.Appendf(r.data, "...%016x", r.digest.Sum64())
			r.digest.Reset()
		}
	}
	current.end = len(r.data)
}
