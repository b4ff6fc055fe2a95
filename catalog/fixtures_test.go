package catalog_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/redistest"
)

var (
	ctx      = context.Background()
	required = gate.Requirement{MinVersion: "0.17.0"}
	opening  = gate.Change{Requirement: required}

	errInjected = errors.New("injected fault")
)

// patient is a timeout that a loaded machine does not reach.
const patient = time.Minute

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func failsWith(t tester, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func connect(t testing.TB, opts redis.Options) *redis.Client {
	client := redis.NewClient(&opts)
	t.Cleanup(func() { client.Close() })
	return client
}

func config(instance string) catalog.Config {
	return catalog.Config{Instance: instance, Addr: "127.0.0.1:5008", Version: "0.17.0", FollowGate: true, Timeout: patient}
}

func ungated(instance string) catalog.Config {
	c := config(instance)
	c.FollowGate = false
	return c
}

// running starts a publisher as a user would.
func running(t testing.TB, client redis.Cmdable, c catalog.Config) *catalog.Publisher {
	t.Helper()
	p, err := catalog.NewPublisher(ctx, client, c)
	check(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

func stepped(t testing.TB, client redis.Cmdable, c catalog.Config) *catalog.Publisher {
	t.Helper()
	p, err := catalog.NewSteppedPublisher(client, c)
	check(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

func vm(sandbox, lifecycle string) catalog.Sandbox {
	return catalog.Sandbox{ID: sandbox, ExecutionID: "e", LifecycleID: lifecycle, MaxLength: time.Hour}
}

func stops(t tester, p *catalog.Publisher, s catalog.Sandbox, want catalog.Outcome) {
	t.Helper()
	outcome, err := p.Stop(ctx, s.ID, s.LifecycleID)
	check(t, err)
	equal(t, "stop of "+s.LifecycleID, outcome, want)
}

// route returns the lifecycle ID in a sandbox's record, "legacy" or "none".
func route(t tester, client redis.Cmdable, sandbox string) string {
	t.Helper()
	record, err := catalog.NewStore(client, catalog.WithTimeout(patient)).Get(ctx, sandbox)
	if errors.Is(err, catalog.ErrNotFound) {
		return "none"
	}
	check(t, err)
	if record.LifecycleID == "" {
		return "legacy"
	}
	return record.LifecycleID
}

func heartbeats(t tester, client redis.Cmdable) []gate.Heartbeat {
	t.Helper()
	all, err := gate.NewStore(client).Heartbeats(ctx)
	check(t, err)
	return all
}

func readGate(t tester, client redis.Cmdable) catalog.GateState {
	t.Helper()
	state, err := gate.NewStore(client).Read(ctx)
	check(t, err)
	return state
}

func openGate(t tester, client redis.Cmdable) catalog.GateState {
	t.Helper()
	state, err := gate.NewStore(client).Open(ctx, readGate(t, client).Epoch, heartbeats(t, client), opening)
	check(t, err)
	return state
}

func closeGate(t tester, client redis.Cmdable) catalog.GateState {
	t.Helper()
	state, err := gate.NewStore(client).RollBack(ctx, gate.Change{Reason: "test"})
	check(t, err)
	return state
}

// reported is a heartbeat as a publisher in another language would store it.
func reported(addr, version string, age time.Duration) string {
	return fmt.Sprintf(`{"format":1,"seen_ms":%d,"addr":%q,"version":%q,"epoch":0,"enabled":false}`,
		time.Now().Add(-age).UnixMilli(), addr, version)
}

// interceptor stands between a client's callers and its connections.
type interceptor struct{ around atomic.Pointer[interception] }

type interception func(cmd redis.Cmder, send func() error) error

func intercepted(t testing.TB, server *redistest.Server) (*redis.Client, *interceptor) {
	client, i := connect(t, redis.Options{Addr: server.Addr, ReadTimeout: patient}), &interceptor{}
	client.AddHook(i)
	return client, i
}

func (i *interceptor) set(around interception) { i.around.Store(&around) }

// once intercepts the next command of a name.
func (i *interceptor) once(name string, around func(send func() error) error) {
	var done atomic.Bool
	i.set(func(cmd redis.Cmder, send func() error) error {
		if cmd.Name() == name && !done.Swap(true) {
			return around(send)
		}
		return send()
	})
}

// hold keeps the next command of a name from being sent until release is called.
func (i *interceptor) hold(name string) (held <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	i.once(name, func(send func() error) error {
		close(arrived)
		<-released
		return send()
	})
	return arrived, func() { close(released) }
}

func dropRequest(func() error) error { return errInjected }

func dropReply(send func() error) error {
	_ = send()
	return errInjected
}

func (i *interceptor) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if around := i.around.Load(); around != nil && *around != nil {
			return (*around)(cmd, func() error { return next(ctx, cmd) })
		}
		return next(ctx, cmd)
	}
}

func (*interceptor) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*interceptor) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
