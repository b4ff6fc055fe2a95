// Package spool holds the records of a scan until their owners have been judged, which
// takes the whole scan. Beyond a few megabytes it uses a temporary file, so memory stays flat.
package spool

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"os"
	"strings"
	"time"

	"example.com/routegate/internal/route"
	"example.com/routegate/migrate/scan"
	"example.com/routegate/migrate/shards"
)

const (
	blockSize = 128 << 10
	// blocksInMemory hold about 30,000 records with their IDs, or 60,000 without.
	blocksInMemory = 32
)

// Owner is the publisher process that a record names. Either part may be empty or hostile text.
type Owner struct{ ID, IP string }

// Kind is what the records of a group have in common.
type Kind struct {
	Owner
	Class  route.Class
	Reason route.Reason
}

// Group is the records of one kind on one primary.
type Group struct {
	Kind
	Node                 *shards.Node
	Records, NeverExpire int
	// Undated is set if some of them do not show when they were last written.
	Undated bool
}

// Entry is one record, without its value.
type Entry struct {
	// Group is an index into Spool.Groups.
	Group                         int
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
	// KeepIDs keeps each record's execution and lifecycle IDs.
	KeepIDs bool
	Groups  []Group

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
	now := time.Now()
	for i := range records {
		r := &records[i]
		entry := Entry{Group: s.count(on, r), Key: r.Key, Expires: r.Expires, Digest: Digest(r.Value)}
		if !r.ShowsWriteTime(r.Expires, now) {
			s.Groups[entry.Group].Undated = true
		}
		if s.KeepIDs {
			entry.ExecutionID, entry.LifecycleID = r.ExecutionID, r.LifecycleID
		}
		s.open = entry.appendTo(s.open)
		if len(s.open) < blockSize {
			continue
		}
		if err := s.closeBlock(); err != nil {
			return fileProblem(err)
		}
	}
	return nil
}

// count adds a record to its group, and returns the group's index.
func (s *Spool) count(on *primary, r *scan.Record) int {
	kind := Kind{Owner{r.OrchestratorID, r.OrchestratorIP}, r.Class, r.Reason}
	i, known := on.groups[kind]
	if !known {
		kind.Owner = Owner{strings.Clone(kind.ID), strings.Clone(kind.IP)}
		i = len(s.Groups)
		on.groups[kind] = i
		s.Groups = append(s.Groups, Group{Kind: kind, Node: &on.node})
	}
	s.Groups[i].Records++
	if r.Expires.IsZero() {
		s.Groups[i].NeverExpire++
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
		entries = decode(entries[:0], block)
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
	*s = Spool{KeepIDs: s.KeepIDs}
}

// An entry is stored as its group (4 bytes), its expiry in Unix milliseconds or 0 (8),
// its digest (8), and three strings, each after its length (2).
var order = binary.LittleEndian

func (e *Entry) texts() [3]*string { return [3]*string{&e.Key, &e.ExecutionID, &e.LifecycleID} }

func (e *Entry) appendTo(block []byte) []byte {
	var expires int64
	if !e.Expires.IsZero() {
		expires = e.Expires.UnixMilli()
	}
	block = order.AppendUint32(block, uint32(e.Group))
	block = order.AppendUint64(block, uint64(expires))
	block = order.AppendUint64(block, e.Digest)
	for _, text := range e.texts() {
		block = append(order.AppendUint16(block, uint16(len(*text))), *text...)
	}
	return block
}

func decode(entries []Entry, block []byte) []Entry {
	whole := string(block)
	for at := 0; at < len(block); {
		e := Entry{Group: int(order.Uint32(block[at:])), Digest: order.Uint64(block[at+12:])}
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
