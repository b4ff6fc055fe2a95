package scan

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestKeySetAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	special := []string{"", "\x00", strings.Repeat("k", 200), strings.Repeat("k", chunkSize), strings.Repeat("k", 3*chunkSize)}
	set, want := newKeySet(), map[string]bool{}
	for range 200_000 {
		// Keys that pack, keys that do not, and keys that the decoder would take for each other.
		var key string
		for range random.IntN(10) {
			key += string("AAb-=:\n\x00"[random.IntN(8)])
		}
		if random.IntN(2000) == 0 {
			key = special[random.IntN(len(special))]
		}
		if set.add(key) == want[key] {
			t.Fatalf("add(%.20q) is wrong after %d keys", key, len(want))
		}
		want[key] = true
	}
}
