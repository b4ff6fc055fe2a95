package scan

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestKeySetAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	set, seen := newKeySet(), map[string]bool{}
	for range 400 {
		var page, fresh []want
		for range random.IntN(1000) {
			key := strconv.Itoa(random.IntN(150_000))
			page = append(page, want{key: key})
			if !seen[key] {
				fresh = append(fresh, want{key: key})
			}
			seen[key] = true
		}
		if got := set.addAll(page); !slices.Equal(got, fresh) || set.count != len(seen) {
			t.Fatalf("after %d keys, %d of a page are new, want %d", len(seen), len(got), len(fresh))
		}
	}
}
