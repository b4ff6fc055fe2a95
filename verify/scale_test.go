package verify

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/plans"
)

// startMany returns a host file of n current publishers.
func (f *fleet) startMany(n int, delay time.Duration) string {
	var list strings.Builder
	for i := range n {
		info := newBuild(fmt.Sprint(i))
		info.Delay = delay
		fmt.Fprintln(&list, f.startAt(f.ip(1+i%250)+":0", info).Addr())
	}
	hosts := filepath.Join(f.t.TempDir(), "hosts")
	if err := os.WriteFile(hosts, []byte(list.String()), 0o600); err != nil {
		f.t.Fatal(err)
	}
	return hosts
}

// roundInChild runs a round in a process of its own that may open 1,024 files.
func roundInChild(t testing.TB, probe plans.ProbeType, hosts string, want int) {
	cmd := exec.Command(os.Args[0], "-test.run=^TestALargeFleetNeedsFewFiles$")
	cmd.Env = append(os.Environ(), "CHILD_HOSTS="+hosts, "CHILD_PROBE="+string(probe), fmt.Sprint("CHILD_WANT=", want, " current"))
	cmd.SysProcAttr = testbed.DieWithParent()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestALargeFleetNeedsFewFiles(t *testing.T) {
	if hosts := os.Getenv("CHILD_HOSTS"); hosts != "" {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: 1024}); err != nil {
			t.Fatal(err)
		}
		f := newFleet(t, plans.ProbeType(os.Getenv("CHILD_PROBE")))
		f.Inventory = []plans.Source{{File: hosts}}
		f.expect(pass, os.Getenv("CHILD_WANT"))
		return
	}
	hosts := newFleet(t, plans.ProbeGRPC).startMany(1100, 300*time.Millisecond)
	roundInChild(t, plans.ProbeGRPC, hosts, 1100)
	roundInChild(t, plans.ProbeHTTP, hosts, 1100)
}

// BenchmarkConnections asks 1,000 listed publishers, without and with 250 other hosts connected to Redis.
func BenchmarkConnections(b *testing.B) {
	f := newFleet(b, plans.ProbeGRPC)
	f.Inventory = []plans.Source{{File: f.startMany(1000, 0)}}
	others := newFleet(b, plans.ProbeGRPC)
	for n := 1; n <= 250; n++ {
		f.connect(n)
		others.connect(n)
	}
	f.Clients = append(f.Clients, others.Clients...)
	for _, search := range []bool{false, true} {
		b.Run(fmt.Sprint("search=", search), func(b *testing.B) {
			f.FindByConnection = search
			for v := f.verifier(); b.Loop(); {
				if got := tally(v.Round(b.Context(), f.Evidence)); got != "1000 current" {
					b.Fatal(got)
				}
			}
		})
	}
}

// BenchmarkOwners judges the most owners that a scan passes on, all of them orphans.
func BenchmarkOwners(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := newFleet(b, plans.ProbeGRPC)
			f.start(1, newBuild("a"))
			f.list(f.ip(1))
			for i := range n {
				f.owner(fmt.Sprint("owner-", i), f.ip(1), 1)
			}
			for v := f.verifier(); b.Loop(); {
				v.Round(b.Context(), f.Evidence)
			}
		})
	}
}

// BenchmarkJudging judges publishers that each are listed, send heartbeats, own records and have a predecessor. Nothing is dialled.
func BenchmarkJudging(b *testing.B) {
	for _, n := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := newFleet(b, plans.ProbeHeartbeat)
			var listed []string
			for i := range n {
				ip, id := fmt.Sprintf("127.1.%d.%d", i/250, 1+i%250), fmt.Sprint("id-", i)
				listed = append(listed, ip)
				f.heartbeat(newBuild(id), ip, true)
				f.wroteFixed(id, ip, time.Second)
				f.wroteFixed("before-"+id, ip, time.Hour)
				f.Clients = append(f.Clients, Client{IP: netip.MustParseAddr(ip)})
			}
			f.list(listed...)
			for v := f.verifier(); b.Loop(); {
				if roster := v.Round(b.Context(), f.Evidence); !roster.Ready() || len(roster.Findings("")) != n {
					b.Fatal(tally(roster))
				}
			}
		})
	}
}

// The hung hosts have an hour to answer, so the others can finish first only if they do not wait.
func TestHungHostsHoldUpNobodyAndCancellingEndsTheRound(t *testing.T) {
	eachProbe(t, func(t *testing.T, f *fleet) {
		f.Probe.Timeout = time.Hour
		f.Inventory = []plans.Source{{File: f.startMany(50, 0)}}
		for n := 1; n <= 5; n++ {
			f.start(n, simfleet.Info{Hang: true})
			f.list(f.ip(n))
		}
		f.waive(f.ip(1), f.ip(2), f.ip(3), f.ip(4), f.ip(5))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f.opts.Progress = func(done, total int) {
			if done == 50 && total == 55 {
				cancel()
			}
		}
		result := f.verifier().Round(ctx, f.Evidence)
		if tally(result) != "50 current, 5 unknown" || result.Findings("")[0].Code != finding.PublisherUnchecked {
			t.Errorf("%s: %+v", tally(result), result.Findings(""))
		}
	})
}

func TestARoundThatHasEndedNeverPasses(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.heartbeat(newBuild("a"), f.addr(1), true)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if found := f.verifier().Round(ctx, f.Evidence).Findings(""); len(found) != 1 || found[0].Code != finding.RosterIncomplete {
		t.Errorf("%+v", found)
	}
}

func TestTooManyAddressesAreRefusedUndialled(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	f.serve(1, func(http.ResponseWriter, *http.Request) { t.Error("dialled") })
	addrs := []string{f.addr(1)}
	for port := range maxAddresses {
		addrs = append(addrs, fmt.Sprint(f.ip(2), ":", port+1))
	}
	f.list(addrs...)
	f.expect(unknown, "", finding.RosterTooLarge)
}

func TestTheOrderOfEvidenceChangesNothing(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.allowOwners()
	for n := 1; n <= 12; n++ {
		if n%3 != 0 {
			f.start(n, newBuild(fmt.Sprint("live-", n)))
		}
		f.owner(fmt.Sprint("x-", n), f.ip(n), n)
		f.owner(fmt.Sprint("y-", n), f.ip(n), 1)
		f.heartbeat(oldBuild(fmt.Sprint("quiet-", n)), f.addr(n), false)
	}
	v := f.verifier()
	first := v.Round(t.Context(), f.Evidence)
	slices.Reverse(f.Heartbeats) // the map of owners has a new order each time
	second := v.Round(t.Context(), f.Evidence)
	first.Memory, second.Memory = Memory{}, Memory{} // they hold each round's own time
	if tally(first) != "8 current, 4 unknown, 16 replaced" || !reflect.DeepEqual(first, second) {
		t.Errorf("%s\n%+v\n%+v", tally(first), first, second)
	}
}
