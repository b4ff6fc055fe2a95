package probe

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"example.com/routegate/internal/secret"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/plans"
)

var (
	grpcPlan = plans.Probe{Type: plans.ProbeGRPC, Timeout: 30 * time.Second}
	httpPlan = plans.Probe{Type: plans.ProbeHTTP, Timeout: 30 * time.Second, Path: "/health", CommitField: "version"}
	stock    = simfleet.Info{Instance: "a", Version: "0.17.0", Commit: "9f3c2ab", Status: simfleet.Unhealthy}
)

func askTarget(ctx context.Context, t *testing.T, plan plans.Probe, token secret.Value, addr string, target Target) Reply {
	t.Helper()
	prober, err := New(plan, token)
	if err != nil {
		t.Fatal(err)
	}
	target.Host, target.Addr = "node-1.invalid", netip.MustParseAddrPort(addr)
	return prober.Ask(ctx, target)
}

func ask(t *testing.T, plan plans.Probe, token secret.Value, addr string) Reply {
	t.Helper()
	return askTarget(t.Context(), t, plan, token, addr, Target{})
}

func expect(t *testing.T, got Reply, outcome Outcome, problem string) {
	t.Helper()
	if got.Outcome != outcome || !strings.Contains(got.Problem, problem) {
		t.Errorf("got %+v, want outcome %d with %q", got, outcome, problem)
	}
}

func publisher(t *testing.T, info simfleet.Info, config *tls.Config) *simfleet.Publisher {
	p, err := simfleet.StartTLS("127.0.0.1:0", info, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Stop)
	return p
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// serveGRPC leaves every method to one handler.
func serveGRPC(t *testing.T, handler grpc.StreamHandler) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(handler))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func TestAStockPublisherAnswersBothProbesOnOnePort(t *testing.T) {
	addr := publisher(t, stock, nil).Addr()
	if got := ask(t, grpcPlan, "", addr); got != (Reply{Outcome: Answered, Answer: Answer{Instance: "a", Version: "0.17.0", Commit: "9f3c2ab", Status: "unhealthy"}}) {
		t.Errorf("gRPC: %+v", got)
	}
	if got := ask(t, httpPlan, "", addr); got != (Reply{Outcome: Answered, Answer: Answer{Commit: "9f3c2ab", Status: "unhealthy"}}) {
		t.Errorf("HTTP: %+v", got)
	}
}

func TestNoProxyStandsInForAPublisher(t *testing.T) {
	proxy := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the proxy was asked") })
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		t.Setenv(name, "http://"+proxy)
	}
	addr := publisher(t, stock, nil).Addr()
	expect(t, ask(t, grpcPlan, "", addr), Answered, "")
	expect(t, ask(t, httpPlan, "", addr), Answered, "")
}

func TestTLS(t *testing.T) {
	ca := certtest.NewCA(t)
	me := ca.Issue(t, "routegate")
	addr := publisher(t, stock, &tls.Config{
		Certificates: []tls.Certificate{ca.Issue(t, "node-1.invalid", "fleet").TLS}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool,
	}).Addr()
	plaintext := publisher(t, stock, nil).Addr()
	for _, plan := range []plans.Probe{grpcPlan, httpPlan} {
		expect(t, ask(t, plan, "", addr), Garbled, "")
		plan.TLS = &plans.TLS{CAFile: ca.CertFile}
		expect(t, ask(t, plan, "", addr), Garbled, "")
		plan.TLS.CertFile, plan.TLS.KeyFile = me.CertFile, me.KeyFile
		expect(t, ask(t, plan, "", addr), Answered, "")
		expect(t, ask(t, plan, "", plaintext), Garbled, "")
		plan.TLS.ServerName = "fleet"
		expect(t, ask(t, plan, "", addr), Answered, "")
		plan.TLS.ServerName = "other"
		expect(t, ask(t, plan, "", addr), Garbled, "not other")
		plan.TLS.ServerName, plan.TLS.CAFile = "", certtest.NewCA(t).CertFile
		expect(t, ask(t, plan, "", addr), Garbled, "unknown authority")
	}
}

func TestSpiffeID(t *testing.T) {
	const id = "spiffe://fleet.invalid/orchestrator"
	ca := certtest.NewCA(t)
	addr := publisher(t, stock, &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, id).TLS}}).Addr()
	for _, plan := range []plans.Probe{grpcPlan, httpPlan} {
		plan.TLS = &plans.TLS{CAFile: ca.CertFile, SpiffeID: id}
		expect(t, ask(t, plan, "", addr), Answered, "")
		plan.TLS.SpiffeID = id + "-2"
		expect(t, ask(t, plan, "", addr), Garbled, "not the spiffe_id")
		plan.TLS = &plans.TLS{CAFile: certtest.NewCA(t).CertFile, SpiffeID: id}
		expect(t, ask(t, plan, "", addr), Garbled, "unknown authority")
	}
}

func TestOnlyTotalSilenceIsSilent(t *testing.T) {
	t.Parallel()
	stopped := publisher(t, stock, nil)
	stopped.Stop()
	for _, plan := range []plans.Probe{grpcPlan, httpPlan} {
		expect(t, ask(t, plan, "", stopped.Addr()), Silent, "refused")
		expect(t, ask(t, plan, "", listen(t, func(int32, net.Conn) {})), Garbled, "")

		plan.Timeout = time.Second
		expect(t, ask(t, plan, "", listen(t, func(_ int32, conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })), Silent, "")
		// One byte in the first try outweighs the silence of the second.
		expect(t, ask(t, plan, "", listen(t, func(try int32, conn net.Conn) {
			if try == 1 {
				fmt.Fprint(conn, "H")
			}
			_, _ = io.Copy(io.Discard, conn)
		})), Garbled, "did not finish in 1s")
	}
}

// listen hands each connection, with its number, to handle, and then closes it.
func listen(t *testing.T, handle func(int32, net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for n := int32(1); ; n++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			handle(n, conn)
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestAProbeIsTriedTwice(t *testing.T) {
	for failures, want := range map[int32]Outcome{1: Answered, 2: Garbled} {
		var tries atomic.Int32
		expect(t, ask(t, httpPlan, "", serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if tries.Add(1) <= failures {
				w.WriteHeader(http.StatusBadGateway)
			}
			fmt.Fprint(w, "{}")
		})), want, "")
		if tries.Load() != 2 {
			t.Errorf("%d tries", tries.Load())
		}
	}
}

func TestAPublisherThatStopsWhileItIsAsked(t *testing.T) {
	for lastWords, want := range map[string]Outcome{"": Silent, "not an answer\r\n\r\n": Garbled} {
		for _, plan := range []plans.Probe{grpcPlan, httpPlan} {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			go func() {
				conn, err := listener.Accept()
				listener.Close()
				if err != nil {
					return
				}
				defer conn.Close()
				_, _ = conn.Read(make([]byte, 4096))
				fmt.Fprint(conn, lastWords)
			}()
			expect(t, ask(t, plan, "", listener.Addr().String()), want, "")
		}
	}
}

func TestLimits(t *testing.T) {
	for size, problem := range map[int]string{MaxFieldBytes + 1: "longer than 256 bytes", MaxReplyBytes: "larger than"} {
		addr := publisher(t, simfleet.Info{Commit: strings.Repeat("a", size)}, nil).Addr()
		expect(t, ask(t, grpcPlan, "", addr), Garbled, problem)
		expect(t, ask(t, httpPlan, "", addr), Garbled, problem)
	}
	for _, start := range []string{"HTTP/1.1 200 OK\r\nX: ", "HTTP/1.1 200 OK\r\n\r\n{}"} {
		expect(t, ask(t, httpPlan, "", listen(t, func(_ int32, conn net.Conn) {
			for _, err := fmt.Fprint(conn, start); err == nil; {
				_, err = fmt.Fprintf(conn, "%4096s", "")
			}
		})), Garbled, "larger than 256 KiB")
	}
}
