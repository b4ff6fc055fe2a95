package verify

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/route"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/plans"
)

// upgradedFleet has an open gate, and one current publisher on host 1, which is listed and connected.
func upgradedFleet(t *testing.T) *fleet {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.LifecycleWrites = plans.OnUpgrade
	f.start(1, newBuild("a"))
	f.list(f.ip(1))
	f.connect(1)
	f.allowOwners()
	f.openGate()
	return f
}

// sendFromSecondHost gives host 2 a new connection, and a command on it a second ago.
func (f *fleet) sendFromSecondHost() {
	f.Clients = append(f.Clients, Client{IP: netip.MustParseAddr(f.ip(2)), Idle: time.Second, NewestAge: time.Second})
}

func startedAt(info simfleet.Info, at time.Time) simfleet.Info {
	info.Started = at
	return info
}

func TestALostHostBlocksOnlyIfItMayLackTheFix(t *testing.T) {
	f := upgradedFleet(t)
	f.Probe.Timeout = time.Second
	f.start(2, simfleet.Info{Hang: true})
	f.wroteFixed("lost", f.ip(2), time.Hour)
	f.expect(pass, "1 current, 1 silent", finding.PublisherSilent)
	f.wroteFixed("lost", f.ip(2), time.Second)
	f.expect(pass, "1 current, 1 silent", finding.PublisherSilent)
	f.wrote("lost", f.ip(2), time.Hour)
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherUnreachable)
}

func TestALostHostsIPGoesToAnotherService(t *testing.T) {
	for name, start := range map[string]func(*fleet){
		"that refuses":    func(*fleet) {},
		"that serves web": func(f *fleet) { f.serve(2, http.NotFound) },
	} {
		t.Run(name, func(t *testing.T) {
			f := upgradedFleet(t)
			start(f)
			f.sendFromSecondHost()
			f.wroteFixed("lost", f.ip(2), time.Hour)
			f.expect(pass, "1 current, 1 silent", finding.PublisherSilent)

			f.Refusals = []Refusal{{IP: netip.MustParseAddr(f.ip(2)), Count: 1, At: time.Now().Add(-time.Second)}}
			f.expect(unknown, "1 current, 1 unknown", finding.PublisherStillWriting, finding.PublisherRefused)
		})
	}
}

func TestAnOldBuildAtALostHostsIPIsNamed(t *testing.T) {
	f := upgradedFleet(t)
	f.wroteFixed("lost", f.ip(2), time.Hour)
	f.then(pass, "1 current, 1 silent", finding.PublisherSilent)
	f.start(2, oldBuild("back"))
	f.then(fail, "1 current, 1 outdated, 1 replaced", finding.PublisherOutdated, finding.PublisherReplaced)
}

func TestACrashAndRestartNeverBlocks(t *testing.T) {
	for _, behind := range []time.Duration{0, 2 * time.Minute} {
		t.Run(fmt.Sprint("clock behind by ", behind), func(t *testing.T) {
			f := upgradedFleet(t)
			crashing := f.start(2, newBuild("crashed"))
			f.list(f.ip(2))
			f.sendFromSecondHost()
			f.wroteFixed("crashed", f.ip(2), time.Second)
			f.then(pass, "2 current")
			crashing.Stop()
			f.then(pass, "1 current, 1 silent", finding.PublisherSilent)
			f.start(2, startedAt(newBuild("restarted"), ago(behind)))
			f.then(pass, "2 current, 1 silent", finding.PublisherSilent)
		})
	}
}

func TestASuccessorWithASlowClockStillReplaces(t *testing.T) {
	f := upgradedFleet(t)
	f.wrote("crashed", f.ip(2), 10*time.Minute)
	f.start(2, startedAt(newBuild("restarted"), ago(12*time.Minute)))
	f.expect(pass, "2 current, 1 replaced", finding.PublisherReplaced)
}

func TestACleanScaleDownNeverBlocks(t *testing.T) {
	for name, reuse := range map[string]func(*fleet){
		"its IP is unused":         func(f *fleet) { f.Clients = f.Clients[:1] },
		"its IP goes to a refuser": func(*fleet) {},
		"its IP goes to a website": func(f *fleet) { f.serve(2, http.NotFound) },
	} {
		t.Run(name, func(t *testing.T) {
			f := upgradedFleet(t)
			leaving := f.start(2, newBuild("b"))
			f.list(f.ip(2))
			f.sendFromSecondHost()
			f.wroteFixed("b", f.ip(2), time.Second)
			f.then(pass, "2 current")

			leaving.Stop()
			f.Inventory = f.Inventory[:1]
			clear(f.Owners)
			reuse(f)
			f.then(pass, "1 current")
			f.then(pass, "1 current")
		})
	}
}

func TestAMemberThatIsNotUpYetBlocksOnlyAChangeOfTheGate(t *testing.T) {
	for code, add := range map[finding.Code]func(*fleet){
		finding.PublisherUnreachable: func(f *fleet) { f.list(f.ip(2)); f.sendFromSecondHost() },
		finding.PublisherNoAddress:   func(f *fleet) { f.pods("pending", "") },
	} {
		t.Run(string(code), func(t *testing.T) {
			f := upgradedFleet(t)
			add(f)
			f.expect(pass, "1 current, 1 silent", finding.PublisherSilent)
			f.AtLeast = 2
			f.expect(unknown, "1 current, 1 silent", finding.PublisherSilent, finding.RosterTooFew)
			f.AtLeast, f.GateHasPlan = 1, false
			f.expect(unknown, "1 current, 1 unknown", code)
		})
	}
}

func TestALibraryPublisherWhoseHeartbeatWasPruned(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.openGate()
	f.heartbeat(newBuild("a"), f.addr(1), true)
	f.wroteFixed("crashed", f.ip(2), time.Hour)
	f.expect(pass, "1 current, 1 silent", finding.PublisherSilent)
	f.heartbeat(oldBuild("crashed"), f.addr(2), false)
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherSilent)
}

func TestANewcomerAtADeadHeartbeatsHostBlocks(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.openGate()
	f.list(f.ip(1), f.ip(2))
	f.heartbeat(newBuild("a"), f.addr(1), true)
	f.heartbeat(newBuild("crashed"), f.addr(2), false)
	f.Heartbeats[1].Seen = ago(time.Hour)
	f.expect(pass, "1 current, 1 silent", finding.PublisherSilent)
	f.sendFromSecondHost()
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherNoHeartbeat)
}

func TestBehindNATConnectionsCountAsNotSeen(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.Inventory = nil
	f.allowOwners()
	f.start(1, newBuild("a"))
	f.wroteFixed("a", f.ip(1), time.Second)
	f.start(2, oldBuild("idle"))
	f.connect(200)
	f.expect(unknown, "1 current", finding.InventoryNone, finding.RedisUnseen)
	f.list(f.ip(1))
	f.expect(pass, "1 current", finding.RedisUnseen)
	f.Inventory = nil
	f.connect(1, 2)
	f.expect(fail, "1 current, 1 outdated", finding.PublisherOutdated)
}

func TestTheRoundThatChangesTheGateMeetsBothProcessesOnAPort(t *testing.T) {
	for field, states := range map[string]string{"": "1 outdated", "id": "1 current, 1 outdated"} {
		f := newFleet(t, plans.ProbeHTTP)
		f.Probe.InstanceField = field
		var asked atomic.Int32
		f.serve(1, func(w http.ResponseWriter, _ *http.Request) {
			if asked.Add(1) == thoroughAsks {
				answerAs(w, oldBuild("old"))
			} else {
				answerAs(w, newBuild("new"))
			}
		})
		f.list(f.ip(1))
		f.expect(pass, "1 current")
		if got := asked.Swap(0); got != 1 {
			t.Errorf("an ordinary round asked %d times", got)
		}
		f.ChangesGate = true
		f.expect(fail, states, finding.PublisherOutdated)
	}
}

func TestRecordsUnderAnAnswerWithNoInstanceIDMayBeAPredecessors(t *testing.T) {
	eachProbe(t, func(t *testing.T, f *fleet) {
		f.list(f.start(1, newBuild("a")).Addr())
		f.wroteFixed("a", f.ip(1), time.Hour)
		standing := f.expect(pass, "1 current").Owners[route.Owner{ID: "a", IP: f.ip(1)}]
		if !standing.Reports || standing.ByAddress != (f.Probe.Type == plans.ProbeHTTP) {
			t.Errorf("%+v", standing)
		}
	})
}

func TestARecordThatStartsTomorrowIsNoSignOfLife(t *testing.T) {
	f := upgradedFleet(t)
	now := time.Now()
	record := route.Classify(fmt.Sprintf(`{"orchestrator_id":"before","orchestrator_ip":%q,"execution_id":"e","sandbox_started_at":%q}`,
		f.ip(1), now.Add(24*time.Hour).Format(time.RFC3339)))
	held := route.Holdings{Records: 1, Legacy: 1, NeverExpire: 1}
	held.Note(&record, record.WrittenAt(time.Time{}, now))
	f.Owners[record.Owner()] = held
	f.expect(pass, "1 current, 1 replaced", finding.PublisherReplaced)
}

func TestARestartedPublisherCountsOnce(t *testing.T) {
	f := upgradedFleet(t)
	f.wroteFixed("crashed", f.ip(1), time.Second)
	f.AtLeast = 2
	roster := f.verifier().Round(t.Context(), f.Evidence)
	if roster.Ready() || roster.count.current != 1 {
		t.Errorf("%s: %+v", tally(roster), roster.count)
	}
}

func TestAWaiverByAddressCoversTheHeartbeatThere(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHeartbeat)
	f.heartbeat(newBuild("a"), f.addr(1), true)
	f.heartbeat(oldBuild("b"), f.addr(2), false)
	f.waive(f.ip(2))
	roster := f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)
	if waived := roster.Publishers[1]; waived.Instance != "b" || !waived.Heartbeat || len(roster.Waivers) != 1 {
		t.Errorf("%+v, by %+v", waived, roster.Waivers)
	}
}

func TestOnlyAPublisherWithRecordsIsSaidToHaveLeftSome(t *testing.T) {
	f := upgradedFleet(t)
	f.heartbeat(oldBuild("left nothing"), f.addr(1), false)
	f.wrote("left one", f.ip(1), time.Hour)
	found := f.expect(pass, "1 current, 1 replaced", finding.PublisherReplaced).Findings("")
	if len(found) != 1 || !strings.HasSuffix(found[0].Message, "owns 1 record") {
		t.Errorf("%+v", found)
	}
}

func TestACommitAfterTheMinimumIsCurrent(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.MinVersion = "0.16.202609130627"
	f.list(f.start(1, simfleet.Info{Instance: "a", Version: "0.16.202609130627-59497eb9134"}).Addr())
	f.expect(pass, "1 current")
}
