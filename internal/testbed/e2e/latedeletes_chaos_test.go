//go:build chaos

package e2e_test

import "testing"

func TestChaosLateDeletes(t *testing.T) { proveFence(t, *chaosSeed, 100_000) }
