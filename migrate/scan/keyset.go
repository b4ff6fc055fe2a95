package scan

import "hash/maphash"

const segmentBits = 8

// keySet remembers the keys of one shard, because SCAN repeats some. It keeps 103 bits of hash for each, under
// seeds that are new in each scan: about 18 bytes a key however long, with no pointers to trace. Among ten million
// keys, the chance that any two are taken for each other is below one in 10^17.
type keySet struct {
	seeds [2]maphash.Seed
	// Each segment grows alone, so that growth needs little memory and stays in the processor's cache.
	segments [1 << segmentBits]segment
	count    int
	// expected is a guess at the final count, which spares the segments their steps on the way there.
	expected int

	page []hashedKey
	// warmth keeps the compiler from dropping the reads that warm the cache.
	warmth uint32
}

// fingerprint is zero only in an empty slot.
type fingerprint struct{ home, middle, last uint32 }

type hashedKey struct {
	segment *segment
	fingerprint
}

// segment is an open-addressed table.
type segment struct {
	slots []fingerprint
	count int
}

func newKeySet() *keySet {
	s := &keySet{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
	for i := range s.segments {
		s.segments[i].slots = make([]fingerprint, 8)
	}
	return s
}

// addAll adds keys, and returns those that were new, in the same memory.
func (s *keySet) addAll(keys []want) []want {
	s.page = s.page[:0]
	for _, w := range keys {
		a, b := maphash.String(s.seeds[0], w.key), maphash.String(s.seeds[1], w.key)
		s.page = append(s.page, hashedKey{&s.segments[a>>(64-segmentBits)], fingerprint{uint32(a), uint32(b), uint32(b>>32) | 1}})
	}
	// In a loop of their own the cache misses overlap; one at a time, they are most of the cost.
	for _, key := range s.page {
		s.warmth += key.segment.slots[key.segment.start(key.fingerprint)].last
	}
	fresh := keys[:0]
	for i, key := range s.page {
		if key.segment.add(key.fingerprint, s.expected>>segmentBits) {
			fresh = append(fresh, keys[i])
		}
	}
	s.count += len(fresh)
	return fresh
}

// start is the slot at which the search for a fingerprint begins.
func (s *segment) start(f fingerprint) int { return int(uint64(f.home) * uint64(len(s.slots)) >> 32) }

// find returns the slot that holds a fingerprint, or the empty one where it belongs.
func (s *segment) find(f fingerprint) *fingerprint {
	for i := s.start(f); ; i++ {
		if i == len(s.slots) {
			i = 0
		}
		slot := &s.slots[i]
		if slot.last == 0 || *slot == f {
			return slot
		}
	}
}

func (s *segment) add(f fingerprint, expected int) bool {
	slot := s.find(f)
	if slot.last != 0 {
		return false
	}
	*slot = f
	s.count++
	if s.count > len(s.slots)*4/5 {
		s.grow(max(2*len(s.slots), expected*3/2))
	}
	return true
}

func (s *segment) grow(size int) {
	old := s.slots
	s.slots = make([]fingerprint, size)
	for _, f := range old {
		if f.last != 0 {
			*s.find(f) = f
		}
	}
}
