package scan

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
)

const (
	chunkBits = 16
	chunkSize = 1 << chunkBits
	// maxChunks is what a 32-bit reference can address: 4 GiB of keys.
	maxChunks = 1 << (32 - chunkBits)
)

// keySet remembers the keys of one shard, because SCAN repeats some. It keeps
// whole keys, since a hash alone could drop a record on a collision. A sandbox
// ID costs about 24 bytes, with no pointers to trace.
type keySet struct {
	seed maphash.Seed
	// chunks hold packed keys. One that is longer than a chunk gets its own.
	chunks [][]byte
	// An open-addressed table: tags[i] is 0 or part of the hash of the key at refs[i].
	tags  []uint8
	refs  []uint32
	count int
	// expected is a guess at the final count, which spares the table its steps on the way there.
	expected    int
	raw, packed []byte
}

func newKeySet() *keySet {
	return &keySet{seed: maphash.MakeSeed(), tags: make([]uint8, 1024), refs: make([]uint32, 1024)}
}

// full reports whether another key might not fit.
func (s *keySet) full() bool { return len(s.chunks) == maxChunks }

// add reports whether key is new. The set must not be full.
func (s *keySet) add(key string) bool {
	packed := s.pack(key)
	i, tag := s.home(packed)
	for ; s.tags[i] != 0; i = s.after(i) {
		if s.tags[i] == tag && bytes.HasPrefix(s.chunks[s.refs[i]>>chunkBits][s.refs[i]%chunkSize:], packed) {
			return false
		}
	}
	s.tags[i], s.refs[i] = tag, s.store(packed)
	if s.count++; s.count > len(s.tags)/8*7 {
		s.grow()
	}
	return true
}

// pack gives each key its own encoding, of which none starts another: a header
// with the key's length and a flag, then the key. IDs and UUIDs use only the
// base64 alphabet, so with the flag each four characters take three bytes.
func (s *keySet) pack(key string) []byte {
	s.raw = append(s.raw[:0], key...)
	header, whole := uint64(len(key))<<1, len(key)/4*4
	packed, err := base64.RawURLEncoding.AppendDecode(binary.AppendUvarint(s.packed[:0], header|1), s.raw[:whole])
	packed = append(packed, key[whole:]...)
	if err != nil || len(packed) != packedSize(packed) { // the decoder skips line breaks
		packed = append(binary.AppendUvarint(packed[:0], header), key...)
	}
	s.packed = packed
	return packed
}

// packedSize is the size of the packed key at the start of data.
func packedSize(data []byte) int {
	header, width := binary.Uvarint(data)
	length := int(header >> 1)
	return width + length - int(header&1)*(length/4)
}

// home is where the search for a packed key starts, and its tag.
func (s *keySet) home(packed []byte) (int, uint8) {
	hash := maphash.Bytes(s.seed, packed)
	i, _ := bits.Mul64(hash, uint64(len(s.tags)))
	return int(i), max(uint8(hash), 1)
}

func (s *keySet) after(i int) int {
	if i+1 == len(s.tags) {
		return 0
	}
	return i + 1
}

func (s *keySet) store(packed []byte) uint32 {
	last := len(s.chunks) - 1
	if last < 0 || len(s.chunks[last])+len(packed) > chunkSize {
		s.chunks = append(s.chunks, make([]byte, 0, max(chunkSize, len(packed))))
		last++
	}
	ref := uint32(last<<chunkBits | len(s.chunks[last]))
	s.chunks[last] = append(s.chunks[last], packed...)
	return ref
}

// grow enlarges the table, and refills it by reading the chunks in order.
func (s *keySet) grow() {
	size := max(2*len(s.tags), s.expected/3*4)
	s.tags, s.refs = make([]uint8, size), make([]uint32, size)
	for c, chunk := range s.chunks {
		for offset := 0; offset < len(chunk); {
			end := offset + packedSize(chunk[offset:])
			i, tag := s.home(chunk[offset:end])
			for s.tags[i] != 0 {
				i = s.after(i)
			}
			s.tags[i], s.refs[i] = tag, uint32(c<<chunkBits|offset)
			offset = end
		}
	}
}
