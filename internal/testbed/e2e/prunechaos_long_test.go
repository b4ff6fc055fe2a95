//go:build chaos

package e2e_test

import "testing"

func TestChaosPrune(t *testing.T) { provePrune(t, *chaosSeed, 40) }
