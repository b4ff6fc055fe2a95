// Package spool holds the records of a scan until their owners have been judged, which
// takes the whole scan. Beyond a few megabytes it uses a temporary file, so memory stays flat.
package spool

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"os"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
)

const (
	blockSize = 128 << 10
	// blocksInMemory hold about 30,000 records.
	blocksInMemory = 32
)

// Kind is what the records of a group have in common.
type Kind struct {
	Owner  route.Owner
	Class  route.Class
	Reason route.Reason
}

// Group is the records of one kind on one primary.
type Group struct {
	Kind
	Node *shards.Node
}

// Entry is one record, without its value.
type Entry struct {
	*Group
	Key, ExecutionID, LifecycleID string
	// Expires is zero for a record that never expires.
	Expires time.Time
	// Digest is that of the value.
	Digest uint64
}

var seed = maphash.MakeSeed()

// Digest tells values apart within one process.
func Digest(value string) uint64 { return maphash.String(seed, value) }

// Spool is ready for use when it is zero. It is not safe for concurrent use.
type Spool struct {
	groups []*Group

	primaries map[string]*primary
	// Entries go into open. Full blocks go to memory first, and then to the file.
	open      []byte
	memory    [][]byte
	file      *os.File
	fileSizes []int
}

type primary struct {
	node   shards.Node
	groups map[Kind]int
}

// Add keeps records of one primary. It can serve as scan.Options.Visit.
func (s *Spool) Add(node shards.Node, records []scan.Record) error {
	if s.primaries == nil {
		s.primaries = map[string]*primary{}
	}
	if s.primaries[node.Addr] == nil {
		s.primaries[node.Addr] = &primary{node: node, groups: map[Kind]int{}}
	}
	on := s.primaries[node.Addr]
	for i := range records {
		r := &records[i]
		entry := Entry{Key: r.Key, ExecutionID: r.ExecutionID, LifecycleID: r.LifecycleID, Expires: r.Expires, Digest: Digest(r.Value)}
		s.open = entry.appendTo(s.open, s.groupOf(on, r))
		if len(s.open) < blockSize {
			continue
		}
		if err := s.closeBlock(); err != nil {
			return fileProblem(err)
		}
	}
	return nil
}

// groupOf returns the number under which a record's group is stored.
func (s *Spool) groupOf(on *primary, r *scan.Record) int {
	kind := Kind{r.Owner(), r.Class, r.Reason}
	i, known := on.groups[kind]
	if !known {
		kind.Owner = kind.Owner.Clone()
		i = len(s.groups)
		on.groups[kind] = i
		s.groups = append(s.groups, &Group{Kind: kind, Node: &on.node})
	}
	return i
}

func (s *Spool) closeBlock() error {
	if len(s.memory) < blocksInMemory {
		s.memory, s.open = append(s.memory, s.open), make([]byte, 0, len(s.open))
		return nil
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "routegate-spool-")
		if err != nil {
			return err
		}
		s.file = file
		// Without a name, the file goes when the process does, however that ends.
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	if _, err := s.file.Write(s.open); err != nil {
		return err
	}
	s.fileSizes, s.open = append(s.fileSizes, len(s.open)), s.open[:0]
	return nil
}

func fileProblem(err error) error {
	return fmt.Errorf("this many records need a temporary file, in a folder that TMPDIR can name: %w", err)
}

// Each gives visit every entry, in the order in which they were added. The slice is valid during
// the call. The strings stay valid, but each keeps a whole block in memory unless it is cloned.
func (s *Spool) Each(visit func([]Entry) error) error {
	var entries []Entry
	visitBlock := func(block []byte) error {
		entries = s.decode(entries[:0], block)
		return visit(entries)
	}
	for _, block := range s.memory {
		if err := visitBlock(block); err != nil {
			return err
		}
	}
	var block []byte
	var offset int64
	for _, size := range s.fileSizes {
		block = append(block[:0], make([]byte, size)...)
		if _, err := s.file.ReadAt(block, offset); err != nil {
			return fileProblem(err)
		}
		offset += int64(size)
		if err := visitBlock(block); err != nil {
			return err
		}
	}
	return visitBlock(s.open)
}

// Reset empties the spool, and gives up its file. It can serve as scan.Options.Restart.
func (s *Spool) Reset() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
	*s = Spool{}
}

// An entry is stored as its group (4 bytes), its expiry in Unix milliseconds or 0 (8),
// its digest (8), and three strings, each after its length (2).
var order = binary.LittleEndian

func (e *Entry) texts() [3]*string { return [3]*string{&e.Key, &e.ExecutionID, &e.LifecycleID} }

func (e *Entry) appendTo(block []byte, group int) []byte {
	var expires int64
	if !e.Expires.IsZero() {
		expires = e.Expires.UnixMilli()
	}
	block = order.AppendUint32(block, uint32(group))
	block = order.AppendUint64(block, uint64(expires))
	block = order.AppendUint64(block, e.Digest)
	for _, text := range e.texts() {
		block = append(order.AppendUint16(block, uint16(len(*text))), *text...)
	}
	return block
}

func (s *Spool) decode(entries []Entry, block []byte) []Entry {
	whole := string(block)
	for at := 0; at < len(block); {
		e := Entry{Group: s.groups[order.Uint32(block[at:])], Digest: order.Uint64(block[at+12:])}
		expires := int64(order.Uint64(block[at+4:]))
		if expires != 0 {
			e.Expires = time.UnixMilli(expires)
		}
		at += 20
		for _, text := range e.texts() {
			end := at + 2 + int(order.Uint16(block[at:]))
			*text, at = whole[at+2:end], end
		}
		entries = append(entries, e)
	}
	return entries
}

// rewriteSlack allows for two readings of one TTL, which give expiries a little apart.
const rewriteSlack = 2 * time.Second

// Unchanged reports whether a later reading of the entry's key shows the same write: the same bytes, and no later expiry.
func (e *Entry) Unchanged(r *scan.Record) bool {
	sameExpiry := e.Expires.IsZero() == r.Expires.IsZero() && r.Expires.Sub(e.Expires) < rewriteSlack
	return e.SameValue(r) && sameExpiry
}

// SameValue reports whether a later reading of the entry's key has the same bytes.
func (e *Entry) SameValue(r *scan.Record) bool { return !r.Gone() && Digest(r.Value) == e.Digest }
