package verify

import (
	"net/http"
	"strings"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/plans"
)

func TestOnlyChecksOneWave(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.dns["node-1"] = []string{f.ip(1)}
	f.start(1, newBuild("a"))
	f.start(2, oldBuild("b"))
	f.serve(9, func(http.ResponseWriter, *http.Request) { t.Error("dialled outside the wave") })
	f.list("node-1", f.ip(9), f.ip(10))
	f.allowOwners()
	f.owner("b", f.ip(2), 1)
	f.owner("elsewhere", f.ip(9), 1)
	f.heartbeat(oldBuild("beating"), f.addr(11), true)
	f.waive(f.ip(10))
	f.AtLeast = 5

	for _, only := range []string{"node-1", f.ip(1), f.addr(1), f.ip(0) + "/31"} {
		f.opts.Only = []string{only}
		f.expect(pass, "1 current")
	}
	f.opts.Only = []string{f.ip(0) + "/29"}
	f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
	f.opts.Only = []string{f.ip(1), f.ip(10)}
	f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)

	for _, nobody := range []string{f.ip(200), f.ip(1) + ":1", f.ip(128) + "/25", "node-l"} {
		f.opts.Only = []string{nobody}
		f.expect(unknown, "", finding.RosterNoMatch)
		f.opts.Only = []string{"node-1", nobody}
		f.expect(unknown, "1 current", finding.RosterNoMatch)
	}
}

func TestANameThatDoesNotResolveMayBeInTheWave(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.list(f.ip(1), "gone.invalid")
	f.opts.Only = []string{f.ip(0) + "/24"}
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
}

func TestARecordPutsItsOwnersHeartbeatIntoTheWave(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.heartbeat(newBuild("new"), f.addr(1), true)
	f.heartbeat(oldBuild("old"), "", true)
	f.owner("old", f.ip(1), 1)
	f.opts.Only = []string{f.ip(1)}
	f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestAWaveOfOnePortOnASharedHost(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.Probe.Port = 0
	first, second := f.startAt(f.ip(1)+":0", newBuild("a")), f.startAt(f.ip(1)+":0", oldBuild("b"))
	f.list(first.Addr(), second.Addr())
	f.owner("b", f.ip(1), 1)
	f.opts.Only = []string{first.Addr()}
	f.expect(pass, "1 current")
}

func TestUsageErrors(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	for _, only := range []string{"", "127.0.0.0/33", "a b"} {
		if _, err := New(f.plan, Options{Only: []string{only}}); err == nil || !strings.Contains(err.Error(), "--only") {
			t.Errorf("%q: %v", only, err)
		}
	}
	f.Probe.Token.Env = "PROBE_TOKEN"
	for _, token := range []string{"", "two\nlines"} {
		_, err := New(f.plan, Options{Getenv: func(string) string { return token }})
		if err == nil || !strings.Contains(err.Error(), "publishers.probe") || strings.Contains(err.Error(), "lines") {
			t.Errorf("%q: %v", token, err)
		}
	}
}
