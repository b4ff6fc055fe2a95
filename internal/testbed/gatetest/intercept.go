package gatetest

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/testbed/redistest"
)

// ErrInjected is the error of DropRequest and DropReply.
var ErrInjected = errors.New("injected fault")

// Connect returns a client that is closed when the test ends.
func Connect(t testing.TB, opts redis.Options) *redis.Client {
	client := redis.NewClient(&opts)
	t.Cleanup(func() { client.Close() })
	return client
}

// Interceptor stands between a client's callers and its connections.
type Interceptor struct{ around atomic.Pointer[interception] }

type interception func(cmd redis.Cmder, send func() error) error

// Intercepted returns a client whose commands pass through the interceptor.
func Intercepted(t testing.TB, server *redistest.Server) (*redis.Client, *Interceptor) {
	client, i := Connect(t, redis.Options{Addr: server.Addr, ReadTimeout: Patient}), &Interceptor{}
	client.AddHook(i)
	return client, i
}

// Set intercepts every command, or none if around is nil.
func (i *Interceptor) Set(around interception) { i.around.Store(&around) }

// Once intercepts the next command of a name.
func (i *Interceptor) Once(name string, around func(send func() error) error) {
	var done atomic.Bool
	i.Set(func(cmd redis.Cmder, send func() error) error {
		if cmd.Name() == name && !done.Swap(true) {
			return around(send)
		}
		return send()
	})
}

// Hold keeps the next command of a name from being sent until release is called.
func (i *Interceptor) Hold(name string) (held <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	i.Once(name, func(send func() error) error {
		close(arrived)
		<-released
		return send()
	})
	return arrived, func() { close(released) }
}

// DropRequest fails a command without sending it.
func DropRequest(func() error) error { return ErrInjected }

// DropReply sends a command, and then fails it.
func DropReply(send func() error) error {
	_ = send()
	return ErrInjected
}

func (i *Interceptor) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if around := i.around.Load(); around != nil && *around != nil {
			return (*around)(cmd, func() error { return next(ctx, cmd) })
		}
		return next(ctx, cmd)
	}
}

func (*Interceptor) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*Interceptor) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
