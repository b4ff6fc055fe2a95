package stockfleet

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/expect"
)

// Each function here starts a host that shares the publishers' Redis and user, and
// touches no route. They differ in what a probe finds on the publishers' port.

// Refuser has nothing on the port.
func (f *Fleet) Refuser(ip string) {
	f.t.Helper()
	count := redis.NewScript("return redis.call('INCR', KEYS[1])")
	expect.NoError(f.t, count.Run(f.t.Context(), f.mustConnect(ip), []string{"sandbox:storage:" + ip}).Err())
}

// Mute accepts connections on the port, and never sends a byte.
func (f *Fleet) Mute(ip string) {
	f.t.Helper()
	f.serve(ip, simfleet.Info{Hang: true})
	f.Refuser(ip)
}

// Builder answers as an old release that only builds templates.
func (f *Fleet) Builder(ip string) {
	f.t.Helper()
	f.serve(ip, simfleet.Info{Instance: NewID(), Version: Old.Version, BuildsOnly: true})
	f.mustConnect(ip)
}

// WebService answers 404 on the port, over HTTP/1 and HTTP/2.
func (f *Fleet) WebService(ip string) *Requests {
	f.t.Helper()
	listener, err := net.Listen("tcp", f.Addr(ip))
	expect.NoError(f.t, err)
	f.Refuser(ip)
	return serveNotFound(f.t, listener)
}

// Requests is what a web service has been sent.
type Requests struct {
	mu             sync.Mutex
	authorizations []string
}

// Authorizations has each request's Authorization header, which is "" if it had none.
func (r *Requests) Authorizations() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.authorizations)
}

func (r *Requests) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.authorizations = append(r.authorizations, request.Header.Get("Authorization"))
	http.NotFound(w, request)
}

func serveNotFound(t testing.TB, listener net.Listener) *Requests {
	requests := new(Requests)
	server := &http.Server{Handler: requests, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return requests
}

func (f *Fleet) serve(ip string, info simfleet.Info) {
	f.t.Helper()
	endpoint, err := simfleet.Start(f.Addr(ip), info)
	expect.NoError(f.t, err)
	f.t.Cleanup(endpoint.Stop)
}
