package simfleet

import (
	"io"
	"net"
	"net/http"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestHealthAcrossARestart(t *testing.T) {
	p, err := Start("127.0.9.9:0", Info{Instance: "a", Version: "0.16.1", Commit: "9f3c2ab", Status: Draining})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stop()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	expect := func(code int, want string) {
		t.Helper()
		response, err := client.Get("http://" + p.Addr() + "/health")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != code || string(body) != want+"\n" {
			t.Errorf("%s: %s", response.Status, body)
		}
	}
	expect(http.StatusOK, `{"status":"draining","version":"9f3c2ab"}`)

	p.Stop()
	if conn, err := net.Dial("tcp", p.Addr()); err == nil {
		conn.Close()
		t.Error("a stopped publisher accepts connections")
	}
	p.Update(func(i *Info) { i.Status = Unhealthy })
	if err := p.Restart(); err != nil {
		t.Fatal(err)
	}
	expect(http.StatusServiceUnavailable, `{"status":"unhealthy","version":"9f3c2ab"}`)
}

func TestOnlyLoopback(t *testing.T) {
	for _, addr := range []string{"0.0.0.0:0", ":0", "localhost:0"} {
		if p, err := Start(addr, Info{}); err == nil {
			p.Stop()
			t.Errorf("listened on %s", addr)
		}
	}
}
