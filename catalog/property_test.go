package catalog_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/redistest"
)

type fault string

const (
	noFault     fault = "none"
	requestLost fault = "request lost"
	replyLost   fault = "reply lost"
)

var (
	faults    = rapid.SampledFrom([]fault{noFault, noFault, noFault, requestLost, replyLost})
	sandboxes = []string{"a", "b"}
)

type modelPublisher struct {
	*catalog.Publisher
	follows, enabled bool
}

type modelVM struct {
	catalog.Sandbox
	on                      *modelPublisher
	started, stopped, wrote bool
}

type modelRecord struct {
	owner  *modelVM
	legacy bool
}

// model predicts Redis's content. Two sandboxes and two executions make most starts a replacement.
type model struct {
	server     *redistest.Server
	calls      *gatetest.Interceptor
	publishers []*modelPublisher
	unfinished []*modelVM
	records    map[string]modelRecord
	enabled    bool
	created    int
}

func TestOnlyOwnersRemoveRoutes(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client, calls := gatetest.Intercepted(t, server)
	rapid.Check(t, func(t *rapid.T) {
		server.Do("FLUSHALL")
		m := &model{server: server, calls: calls, records: map[string]modelRecord{}}
		for _, c := range []catalog.Config{config("p1"), config("p2"), ungated("p3")} {
			p, err := catalog.NewSteppedPublisher(client, c)
			expect.NoError(t, err)
			defer p.Close()
			m.publishers = append(m.publishers, &modelPublisher{p, c.FollowGate, !c.FollowGate})
		}
		t.Repeat(map[string]func(*rapid.T){
			"start":             func(t *rapid.T) { m.start(t, m.create(t), faults.Draw(t, "fault")) },
			"start again":       func(t *rapid.T) { m.start(t, m.pick(t), faults.Draw(t, "fault")) },
			"stop":              func(t *rapid.T) { m.stop(t, m.pick(t), faults.Draw(t, "fault")) },
			"stop first":        func(t *rapid.T) { m.stop(t, m.create(t), noFault) },
			"stop during write": m.stopDuringWrite,
			"change the gate":   m.changeGate,
			"poll":              m.poll,
			"lose the scripts":  func(*rapid.T) { server.Do("SCRIPT", "FLUSH") },
			"":                  m.compare,
		})
		for len(m.unfinished) > 0 {
			if v := m.unfinished[0]; v.started {
				m.stop(t, v, noFault)
			} else {
				m.start(t, v, noFault)
			}
		}
		expect.Equal(t, "routes left", server.Do("KEYS", catalog.DefaultPrefix+"*"), "[]")
		for _, p := range m.publishers {
			expect.Equal(t, "state left", p.Remembered(), 0)
		}
	})
}

func (m *model) create(t *rapid.T) *modelVM {
	m.created++
	v := &modelVM{Sandbox: vm(rapid.SampledFrom(sandboxes).Draw(t, "sandbox"), fmt.Sprint("l", m.created)), on: m.publisher(t)}
	v.StartedAt = ownedRecord().StartedAt
	v.ExecutionID = rapid.SampledFrom([]string{"e1", "e1", "e2"}).Draw(t, "execution")
	v.NetworkPlacement = rapid.SampledFrom([]json.RawMessage{nil, nil, nil, []byte(`{}`)}).Draw(t, "placement")
	m.unfinished = append(m.unfinished, v)
	return v
}

func (m *model) publisher(t *rapid.T) *modelPublisher {
	return m.publishers[rapid.IntRange(0, len(m.publishers)-1).Draw(t, "publisher")]
}

func (m *model) pick(t *rapid.T) *modelVM {
	if len(m.unfinished) == 0 {
		t.Skip("no VM")
	}
	return m.unfinished[rapid.IntRange(0, len(m.unfinished)-1).Draw(t, "vm")]
}

func (m *model) finish(v *modelVM) {
	m.unfinished = slices.DeleteFunc(m.unfinished, func(other *modelVM) bool { return other == v })
}

// under runs a call with every write and script suffering a fault.
func (m *model) under(f fault, call func()) {
	m.calls.Set(func(cmd redis.Cmder, send func() error) error {
		if f == requestLost {
			return gatetest.ErrInjected
		}
		err := send()
		if f == replyLost && err == nil && (cmd.Name() == "set" || cmd.Name() == "evalsha") {
			return gatetest.ErrInjected
		}
		return err
	})
	defer m.calls.Set(nil)
	call()
}

func (m *model) start(t *rapid.T, v *modelVM, f fault) {
	var err error
	// A repeated Start may write other bytes.
	v.MaxLength = time.Duration(rapid.IntRange(1, 2).Draw(t, "hours")) * time.Hour
	m.under(f, func() { err = v.on.Start(ctx, v.Sandbox) })
	expect.Equal(t, "start failed", err != nil, f != noFault && !v.stopped)
	m.expectStart(v, f)
}

func (m *model) expectStart(v *modelVM, f fault) {
	v.started = true
	if v.stopped {
		if !v.wrote {
			m.finish(v)
		}
		return
	}
	legacy := !v.on.enabled && v.NetworkPlacement == nil
	v.wrote = true
	if f != requestLost {
		m.records[v.ID] = modelRecord{v, legacy}
	}
}

func (m *model) stop(t *rapid.T, v *modelVM, f fault) {
	var err error
	m.under(f, func() { _, err = v.on.Stop(ctx, v.ID, v.LifecycleID) })
	expect.Equal(t, "stop failed", err != nil, f != noFault && v.wrote)
	m.expectStop(t, v, err)
}

// expectStop holds the two promises: what a stop may remove, and what it must.
func (m *model) expectStop(t *rapid.T, v *modelVM, err error) {
	v.stopped = true
	if v.started && err == nil {
		m.finish(v)
	}
	record, existed := m.records[v.ID]
	switch gone := route(t, m.server.Client, v.ID) == "none"; {
	case !existed:
	case !gone:
		expect.Equal(t, "the route outlived its owner's stop", record.owner == v && err == nil, false)
	case record.owner == v:
		delete(m.records, v.ID)
	default:
		t.Fatalf("%s removed the route of %s", v.LifecycleID, record.owner.LifecycleID)
	}
}

func (m *model) stopDuringWrite(t *rapid.T) {
	v := m.create(t)
	held, release := m.calls.Hold("set")
	done := make(chan error, 2)
	go func() { done <- v.on.Start(ctx, v.Sandbox) }()
	<-held
	go func() { done <- expect.ErrorOf(v.on.Stop(ctx, v.ID, v.LifecycleID)) }()
	for v.on.Callers() < 2 && len(done) == 0 {
		time.Sleep(50 * time.Microsecond)
	}
	release()
	expect.NoError(t, errors.Join(<-done, <-done))
	m.expectStart(v, noFault)
	m.expectStop(t, v, nil)
}

func (m *model) changeGate(t *rapid.T) {
	m.enabled = !m.enabled
	if m.enabled {
		gatetest.Open(t, m.server.Client)
	} else {
		gatetest.RollBack(t, m.server.Client)
	}
	m.poll(t)
}

func (m *model) poll(t *rapid.T) {
	for _, p := range m.publishers {
		if p.follows {
			f := faults.Draw(t, "fault")
			m.under(f, p.Poll)
			if f == noFault {
				p.enabled = m.enabled
			}
		}
	}
}

func (m *model) compare(t *rapid.T) {
	for _, sandbox := range sandboxes {
		want := "none"
		if record, exists := m.records[sandbox]; record.legacy {
			want = "legacy"
		} else if exists {
			want = record.owner.LifecycleID
		}
		expect.Equal(t, "the route of "+sandbox, route(t, m.server.Client, sandbox), want)
	}
}
