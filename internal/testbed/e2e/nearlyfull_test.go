package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/migrate/shards"
)

// nearlyFull is a fleet with a fence in its plan, on a server that has never run routegate's commands.
// Redis 6.2 can have no fence.
func nearlyFull(t *testing.T) *world {
	w := standalone(t)
	if ancient(w.server) {
		w.publishers(newVersion)
	} else {
		fencedFleet(w)
	}
	w.own(w.fleet[0], 3000, 0)
	return w
}

// requireNoEvictions runs each command on a server of its own, which has this many bytes to spare under volatile-lru.
func requireNoEvictions(t *testing.T, spare int, commands ...string) {
	for _, command := range commands {
		t.Run(fmt.Sprintf("%s with %d KiB", command, spare>>10), func(t *testing.T) {
			t.Parallel()
			w := nearlyFull(t)
			args := strings.Fields(command)
			switch args[0] {
			case "explain":
				args = append(args, routetest.Set{Name: w.fleet[0].Info().Instance}.Key(0))
			case "list":
				args = append(args, "--format", "csv")
			}
			records := int(w.client.DBSize(t.Context()).Val())
			leaveSpare(t, w.server, spare, "volatile-lru")
			r := w.start(args...)
			if args[0] == "watch" {
				r.await(`"verdict"`)
				check(t, r.process.Kill())
			}
			o := r.wait()
			refused := strings.Contains(o.stdout+o.stderr, "too little memory")
			t.Logf("exit %d, refused %t, evicted %s", o.code, refused, w.server.Info("evicted_keys"))
			nothingEvicted(t, w.server)
			switch {
			case spare < shards.Margin && (!refused || o.code == 0):
				o.fail("want a refusal")
			case spare >= 2<<20 && refused:
				o.fail("want no refusal")
			case spare >= 2<<20 && command == "scan":
				o.exits(0).counts(records, 0, 0)
			}
		})
	}
}

var everyCommand = []string{"scan", "preflight", "explain", "status", "list", "audit", "pin", "apply", "watch --repin"}

func TestNoCommandMakesANearlyFullRedisEvict(t *testing.T) {
	t.Parallel()
	requireNoEvictions(t, 250<<10, everyCommand...)
	requireNoEvictions(t, shards.Margin+128<<10, "preflight", "apply", "watch --repin")
	requireNoEvictions(t, 2<<20, "scan", "apply")
}

func TestRollbackAndAFencedReloadGoAheadOnAFullRedis(t *testing.T) {
	t.Parallel()
	f, ok := fencedFleet(standalone(t))
	if !ok {
		return
	}
	f.own(f.fleet[0], 3000, 0)
	f.run("apply").exits(0)
	// Redis frees each command's statistics here, and so needs that memory again.
	squeeze := func() {
		f.server.Do("CONFIG", "RESETSTAT")
		leaveSpare(t, f.server, 120<<10, "volatile-lru")
	}
	requireReported := func(o outcome) {
		t.Helper()
		evicted := f.server.Info("evicted_keys")
		t.Logf("%s evicted %s", o.Command, evicted)
		if evicted != "0" && !o.has("warn records-evicted") {
			o.fail("want a word of the %s evictions", evicted)
		}
	}

	f.server.Do("SCRIPT", "FLUSH")
	squeeze()
	requireReported(f.run("pin").exits(3, "unknown redis-out-of-memory"))
	if exists := f.server.Do("SCRIPT", "EXISTS", scriptWithFix.SHA1()); exists != "[1]" {
		t.Errorf("after pin, SCRIPT EXISTS gives %s", exists)
	}

	f.server.Do("CONFIG", "SET", "maxmemory", "0")
	squeeze()
	requireReported(f.run("rollback", "--reason", "r").exits(0).gate(false, 2))
	f.requireFence(false, f.server)
}

func TestReadingGoesOnWhereRedisCannotEvict(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.run("apply").exits(0)
	for _, spare := range []int{250 << 10, -100 << 10} {
		leaveSpare(t, w.server, spare, "noeviction")
		w.run("scan").exits(0).counts(2, 2, 0)
		for _, args := range [][]string{{"status"}, {"verify"}, {"preflight"}, {"pin", "--check"}, {"list", "--format", "csv"}} {
			w.run(args...).exits(0)
		}
	}
}
