//go:build chaos

package e2e_test

import (
	"testing"
	"time"
)

func TestChaosAuditAndPrune(t *testing.T) {
	proveAuditAndPrune(t, *chaosSeed, churnSize{hosts: 20, rounds: 9, sandboxes: 100_000, pause: 2 * time.Millisecond})
}
