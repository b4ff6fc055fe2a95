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
		var page, want []string
		for range random.IntN(1000) {
			key := strconv.Itoa(random.IntN(150_000))
			page = append(page, key)
			if !seen[key] {
				want = append(want, key)
			}
			seen[key] = true
		}
		if got := set.addAll(page); !slices.Equal(got, want) || set.count != len(seen) {
			t.Fatalf("after %d keys, %d of a page are new, want %d", len(seen), len(got), len(want))
		}
	}
}
