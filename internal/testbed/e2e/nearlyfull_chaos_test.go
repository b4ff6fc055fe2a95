//go:build chaos

package e2e_test

import (
	"testing"

	"example.com/routegate/migrate/shards"
)

// With -v, this prints the measurement that shards.Margin rests on.
func TestChaosEveryCommandAtEveryMargin(t *testing.T) {
	for _, spare := range []int{250 << 10, 500 << 10, shards.Margin + 128<<10, 1536 << 10, 2 << 20} {
		requireNoEvictions(t, spare, everyCommand...)
	}
}
