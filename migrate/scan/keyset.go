package scan

import (
	"encoding/binary"
	"hash/maphash"
)

const (
	chunkBits = 16
	chunkSize = 1 << chunkBits
	// maxChunks is what a 32-bit reference can address: 4 GiB of keys.
	maxChunks = 1 << (32 - chunkBits)
)

// keySet remembers the keys of one shard, because SCAN repeats some. It keeps
// whole keys, since a hash alone could drop a record on a collision, and costs
// their bytes plus about ten each: a quarter of a Go map, with no pointers to trace.
type keySet struct {
	seed maphash.Seed
	// chunks hold length-prefixed keys. A key longer than a chunk gets its own.
	chunks [][]byte
	// An open-addressed table: tags[i] is 0 or part of the hash of the key at refs[i].
	tags  []uint8
	refs  []uint32
	count int
}

func newKeySet() *keySet {
	return &keySet{seed: maphash.MakeSeed(), tags: make([]uint8, 1024), refs: make([]uint32, 1024)}
}

// full reports whether another key might not fit.
func (s *keySet) full() bool { return len(s.chunks) == maxChunks }

// add reports whether key is new. The set must not be full.
func (s *keySet) add(key string) bool {
	hash := maphash.String(s.seed, key)
	mask, tag := uint64(len(s.tags)-1), tagOf(hash)
	i := hash & mask
	for ; s.tags[i] != 0; i = (i + 1) & mask {
		if s.tags[i] == tag {
			if stored, _ := nextKey(s.chunks[s.refs[i]>>chunkBits][s.refs[i]%chunkSize:]); string(stored) == key {
				return false
			}
		}
	}
	s.tags[i], s.refs[i] = tag, s.store(key)
	if s.count++; s.count > len(s.tags)/5*4 {
		s.grow()
	}
	return true
}

func tagOf(hash uint64) uint8 { return max(uint8(hash>>56), 1) }

// nextKey returns the key at the start of data, and the bytes that it takes up.
func nextKey(data []byte) (key []byte, size int) {
	length, width := binary.Uvarint(data)
	return data[width : width+int(length)], width + int(length)
}

func (s *keySet) store(key string) uint32 {
	need := len(key) + binary.MaxVarintLen32
	last := len(s.chunks) - 1
	if last < 0 || len(s.chunks[last])+need > chunkSize {
		s.chunks = append(s.chunks, make([]byte, 0, max(chunkSize, need)))
		last++
	}
	ref := uint32(last<<chunkBits | len(s.chunks[last]))
	s.chunks[last] = append(binary.AppendUvarint(s.chunks[last], uint64(len(key))), key...)
	return ref
}

// grow doubles the table, and refills it by reading the chunks in order.
func (s *keySet) grow() {
	size := 2 * len(s.tags)
	s.tags, s.refs = make([]uint8, size), make([]uint32, size)
	mask := uint64(size - 1)
	for c, chunk := range s.chunks {
		for offset := 0; offset < len(chunk); {
			key, taken := nextKey(chunk[offset:])
			hash := maphash.Bytes(s.seed, key)
			i := hash & mask
			for s.tags[i] != 0 {
				i = (i + 1) & mask
			}
			s.tags[i], s.refs[i] = tagOf(hash), uint32(c<<chunkBits|offset)
			offset += taken
		}
	}
}
