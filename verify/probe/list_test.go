package probe

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"example.com/routegate/internal/secret"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/plans"
)

func askList(t *testing.T, plan plans.Probe, addr string) Reply {
	t.Helper()
	return askTarget(t.Context(), t, plan, "", addr, Target{WithList: true})
}

func expectList(t *testing.T, got Reply, want List) {
	t.Helper()
	if got.Outcome != Answered || got.Problem != "" || got.Answer.Commit != stock.Commit || got.List == nil {
		t.Fatalf("got %+v, want an answer with a list", got)
	}
	slices.SortFunc(got.List.Sandboxes, func(a, b Sandbox) int { return strings.Compare(a.ID, b.ID) })
	if !reflect.DeepEqual(*got.List, want) {
		t.Errorf("got %.300s, want %.300s", fmt.Sprintf("%+v", *got.List), fmt.Sprintf("%+v", want))
	}
}

func field(number protowire.Number, value string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value))
}

func prefix(size int) string { return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(size))) }

func message(wire string) string { return prefix(len(wire)) + wire }

var goodEntry = field(1, field(1, simfleet.Secret)+field(5, "i1")+field(7, "e1"))

// listServer answers ServiceInfo properly, and leaves the reply to List to a handler.
func listServer(list http.HandlerFunc) *http.Server {
	server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		if r.URL.Path == "/SandboxService/List" {
			list(w, r)
			return
		}
		send(w, message(field(4, stock.Commit)))
		finish(w, "0")
	})}
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

func serveList(t *testing.T, list http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(nil)
	server.Config = listServer(list)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func send(w http.ResponseWriter, body string) {
	fmt.Fprint(w, body)
	w.(http.Flusher).Flush()
}

func finish(w http.ResponseWriter, status string) {
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", status)
	w.Header().Set(http.TrailerPrefix+"Grpc-Message", simfleet.Secret)
}

func TestAStockPublishersList(t *testing.T) {
	ca := certtest.NewCA(t)
	secured := grpcPlan
	secured.TLS = &plans.TLS{CAFile: ca.CertFile}
	for plan, config := range map[*plans.Probe]*tls.Config{&grpcPlan: nil, &secured: {Certificates: []tls.Certificate{ca.Issue(t, "node-1.invalid").TLS}}} {
		p := publisher(t, stock, config)
		expectList(t, askList(t, *plan, p.Addr()), List{})

		// Together they pass gRPC's default limit of 4 MiB.
		p.Update(func(info *simfleet.Info) { info.ConfigBytes = 10_000 })
		var want List
		for i := range 500 {
			sandbox := Sandbox{ID: fmt.Sprintf("i%03d", i), Execution: fmt.Sprint("e", i), Ended: i%3 == 0}
			p.Enter(simfleet.Sandbox{ID: sandbox.ID, Execution: sandbox.Execution, Started: time.Now(), Ended: sandbox.Ended, DiskKept: i%6 == 0})
			want.Sandboxes = append(want.Sandboxes, sandbox)
		}
		expectList(t, askList(t, *plan, p.Addr()), want)
	}
}

func TestWhoIsAskedForAList(t *testing.T) {
	p := publisher(t, stock, nil)
	if got := ask(t, grpcPlan, "", p.Addr()); got.List != nil {
		t.Errorf("a list that nobody wanted: %+v", got.List)
	}
	expectList(t, askList(t, httpPlan, p.Addr()), List{Unsupported: true})

	secured := grpcPlan
	secured.TLS = &plans.TLS{CAFile: certtest.NewCA(t).CertFile}
	if got := askTarget(t.Context(), t, secured, "", p.Addr(), Target{WithList: true, MayBeOther: true}); !got.MayBePublisher || got.List != nil {
		t.Errorf("without the plan's TLS: %+v", got)
	}
	p.Update(func(info *simfleet.Info) { info.BuildsOnly = true })
	expectList(t, askList(t, grpcPlan, p.Addr()), List{Unsupported: true})
	if p.ListCalls() != 0 {
		t.Errorf("%d calls, want none", p.ListCalls())
	}

	p.Update(func(info *simfleet.Info) { info.BuildsOnly, info.NoList = false, true })
	expectList(t, askList(t, grpcPlan, p.Addr()), List{Unsupported: true})
	if p.ListCalls() != 1 {
		t.Errorf("%d calls, want one", p.ListCalls())
	}
}

func TestBothCallsShareAConnectionAndAToken(t *testing.T) {
	// The second entry has unknown fields of every kind, and a config that is not protobuf.
	wire := goodEntry + field(2, "other") + field(1, field(7, "e2")+field(1, "\xff\xff")+"\x50\x01"+"\x6d1234"+"\x7112345678"+"\x78\x80\x01"+field(5, "i2"))
	token := strings.Repeat("t", 3*http2FrameBytes)
	var mu sync.Mutex
	var methods, peers, tokens []string
	addr := serveGRPC(t, func(_ any, stream grpc.ServerStream) error {
		mu.Lock()
		defer mu.Unlock()
		method, _ := grpc.MethodFromServerStream(stream)
		from, _ := peer.FromContext(stream.Context())
		methods, peers = append(methods, method), append(peers, from.Addr.String())
		tokens = append(tokens, metadata.ValueFromIncomingContext(stream.Context(), "authorization")...)
		var reply emptypb.Empty
		reply.ProtoReflect().SetUnknown([]byte(map[string]string{"/InfoService/ServiceInfo": field(4, stock.Commit), "/SandboxService/List": wire}[method]))
		return stream.SendMsg(&reply)
	})

	for _, noToken := range []bool{false, true} {
		got := askTarget(t.Context(), t, grpcPlan, secret.Value(token), addr, Target{WithList: true, NoToken: noToken})
		expectList(t, got, List{Sandboxes: []Sandbox{{ID: "i1", Execution: "e1"}, {ID: "i2", Execution: "e2", Ended: true}}})
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(methods, slices.Repeat([]string{"/InfoService/ServiceInfo", "/SandboxService/List"}, 2)) || peers[0] != peers[1] {
		t.Errorf("called %v from %v", methods, peers)
	}
	if !slices.Equal(tokens, []string{"Bearer " + token, "Bearer " + token}) {
		t.Errorf("%d calls had a token, want the first two, with all of it", len(tokens))
	}
}

func TestAFaultyListHasNoSandboxes(t *testing.T) {
	const malformed, brokeOff = "the reply is malformed", "the reply broke off"
	long := strings.Repeat("a", MaxFieldBytes+1)
	for name, c := range map[string]struct{ body, status, problem string }{
		"a late error":         {message(goodEntry), "13", "gRPC Internal"},
		"only an error":        {"", "7", "gRPC PermissionDenied"},
		"an unreadable status": {message(goodEntry), simfleet.Secret, "the reply has no gRPC status"},
		"no message":           {"", "0", brokeOff},
		"half a message":       {prefix(2*len(goodEntry)) + goodEntry, "0", brokeOff},
		"two messages":         {message(goodEntry) + message(goodEntry), "0", "the reply has more than one message"},
		"compressed":           {"\x01" + message(goodEntry)[1:], "0", "the reply is compressed, which was not asked for"},
		"too large":            {prefix(MaxListBytes+1) + goodEntry, "0", "the reply is larger than 256 MiB"},
		"too many":             {message(strings.Repeat(field(1, field(5, "i")), MaxListEntries+1)), "0", "the reply has more than 1000000 entries"},
		"no ID":                {message(goodEntry + field(1, field(1, field(5, "i2"))+field(7, "e2"))), "0", "an entry has no sandbox ID"},
		"a long ID":            {message(goodEntry + field(1, field(5, long))), "0", "an ID is longer than 256 bytes"},
		"a long execution":     {message(goodEntry + field(1, field(5, "i2")+field(7, long))), "0", "an ID is longer than 256 bytes"},
		"a number as an entry": {message(goodEntry + "\x08\x01"), "0", malformed},
		"a number as an ID":    {message(field(1, field(5, "i2")+"\x38\x01")), "0", malformed},
		"text as a flag":       {message(field(1, field(5, "i2")+field(10, "x"))), "0", malformed},
		"past its entry":       {message(field(1, "\x2a\x05i2") + goodEntry), "0", malformed},
		"a huge size":          {message(goodEntry + "\x0a" + strings.Repeat("\xff", 9) + "\x01"), "0", malformed},
		"field zero":           {message(goodEntry + "\x00\x00"), "0", malformed},
	} {
		t.Run(name, func(t *testing.T) {
			expectList(t, askList(t, grpcPlan, serveList(t, func(w http.ResponseWriter, _ *http.Request) {
				send(w, c.body)
				finish(w, c.status)
			})), List{Problem: c.problem})
		})
	}
}

func TestAListNeedsItsStatus(t *testing.T) {
	for problem, end := range map[string]func(*http.Request){
		"the reply lacks its gRPC headers or status": func(*http.Request) {},
		"it broke off the call":                      func(*http.Request) { panic(http.ErrAbortHandler) },
		"the reply broke off":                        func(r *http.Request) { r.Context().Value(http.ServerContextKey).(*http.Server).Close() },
	} {
		expectList(t, askList(t, grpcPlan, serveList(t, func(w http.ResponseWriter, r *http.Request) {
			send(w, message(goodEntry))
			end(r)
		})), List{Problem: problem})
	}
}

// trickle sends a list with a pause before each entry.
func trickle(entries int, pause time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		send(w, prefix(entries*len(goodEntry)))
		for range entries {
			select {
			case <-r.Context().Done():
				return
			case <-time.After(pause):
				send(w, goodEntry)
			}
		}
		finish(w, "0")
	}
}

func TestAListMayOutlastTheTimeoutWhileItMoves(t *testing.T) {
	t.Parallel()
	plan := grpcPlan
	plan.Timeout = 4 * time.Second
	for name, c := range map[string]struct {
		list http.HandlerFunc
		want List
	}{
		"steady": {trickle(40, plan.Timeout/20), List{Sandboxes: slices.Repeat([]Sandbox{{ID: "i1", Execution: "e1"}}, 40)}},
		"stalled": {func(w http.ResponseWriter, r *http.Request) {
			send(w, message(goodEntry))
			<-r.Context().Done()
		}, List{Problem: "it sent nothing for 4s"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectList(t, askList(t, plan, serveList(t, c.list)), c.want)
		})
	}
}

// oneConn is a listener that has one connection to accept.
type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return &net.TCPAddr{} }

// The connection is in memory, so that the clock can be synctest's.
func TestAnEndlessListIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, served := net.Pipe()
		defer conn.Close()
		go func() { _ = listServer(trickle(1000, 70*time.Millisecond)).Serve(&oneConn{served}) }()
		answer, fetch, err := grpcProtocol{timeout: 500 * time.Millisecond}.ask(t.Context(), conn, Target{Host: "node-1.invalid"})
		if err != nil {
			t.Fatal(err)
		}
		expectList(t, Reply{Outcome: Answered, Answer: answer, List: new(fetch())}, List{Problem: "it did not finish in 10s"})
	})
}

func TestTheRoundsEndLeavesTheAnswer(t *testing.T) {
	round, cancel := context.WithCancel(t.Context())
	defer cancel()
	addr := serveList(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	expectList(t, askTarget(round, t, grpcPlan, "", addr, Target{WithList: true}), List{Problem: "the round ended first"})
}
