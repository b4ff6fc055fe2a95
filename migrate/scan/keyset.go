package scan

import "hash/maphash"

const segmentBits = 8

// keySet remembers the keys of one shard, because SCAN repeats some. It keeps 103 bits of hash for each, under
// seeds that are new in each scan: 15 to 30 bytes a key however long, with no pointers to trace. Among ten million
// keys, the chance that any two are taken for each other is below one in 10^17.
type keySet struct {
	seeds [2]maphash.Seed
	// Each segment grows alone, so that growth needs little memory and stays in the processor's cache.
	segments [1 << segmentBits]segment
	count    int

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

// segment is an open-addressed table whose size is a power of two.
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
func (s *keySet) addAll(keys []string) []string {
	s.page = s.page[:0]
	for _, key := range keys {
		a, b := maphash.String(s.seeds[0], key), maphash.String(s.seeds[1], key)
		s.page = append(s.page, hashedKey{&s.segments[a>>(64-segmentBits)], fingerprint{uint32(a), uint32(b), uint32(b>>32) | 1}})
	}
	// In a loop of their own the cache misses overlap; one at a time, they are most of the cost.
	for _, key := range s.page {
		s.warmth += key.segment.slots[key.segment.wrap(key.home)].last
	}
	fresh := keys[:0]
	for i, key := range s.page {
		if key.segment.add(key.fingerprint) {
			fresh = append(fresh, keys[i])
		}
	}
	s.count += len(fresh)
	return fresh
}

func (s *segment) wrap(i uint32) uint32 { return i & uint32(len(s.slots)-1) }

// find returns the slot that holds a fingerprint, or the empty one where it belongs.
func (s *segment) find(f fingerprint) *fingerprint {
	for i := f.home; ; i++ {
		slot := &s.slots[s.wrap(i)]
		if slot.last == 0 || *slot == f {
			return slot
		}
	}
}

func (s *segment) add(f fingerprint) bool {
	slot := s.find(f)
	if slot.last != 0 {
		return false
	}
	*slot = f
	s.count++
	if s.count > len(s.slots)*4/5 {
		s.grow()
	}
	return true
}

func (s *segment) grow() {
	old := s.slots
	s.slots = make([]fingerprint, 2*len(old))
	for _, f := range old {
		if f.last != 0 {
			*s.find(f) = f
		}
	}
}
