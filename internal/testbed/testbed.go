// Package testbed holds what all test fixtures share. Its subpackages start
// real servers on loopback.
package testbed

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
	"time"
)

// Eventually waits until done reports true, and fails the test after a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// FreePort returns a loopback port that is free now, as is the port 10,000
// above it, which a cluster node uses for its bus. Both lie below the
// ephemeral range, so an outgoing connection cannot take them during a restart.
func FreePort() int {
	for {
		port := 11000 + rand.IntN(10000)
		if free(port) && free(port+10000) {
			return port
		}
	}
}

func free(port int) bool {
	l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	return err == nil && l.Close() == nil
}
