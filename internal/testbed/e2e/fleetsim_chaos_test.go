//go:build chaos

package e2e_test

import (
	"flag"
	"testing"
)

var chaosFleets = flag.Int("chaos.fleets", 500, "how many fleets to simulate")

func TestChaosFleets(t *testing.T) {
	simulation{seed: *chaosSeed, fleets: *chaosFleets, clusters: 16}.run(t)
}
