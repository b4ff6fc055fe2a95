//go:build bench

package bench_test

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/routetest"
	"example.com/routegate/internal/testbed/stockfleet"
)

// BenchmarkVerifyWithConnections has 1,000 publishers and 250 other hosts keep four connections each.
func BenchmarkVerifyWithConnections(b *testing.B) {
	const publishers, others, connectionsEach = 1000, 250, 4
	s := redistest.Start(b)
	stock := stockfleet.New(b, s)
	var hosts []string
	for i := range publishers + others {
		ip := fmt.Sprintf("127.1.%d.%d", i/250, 1+i%250)
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
		for range connectionsEach {
			conn, err := dialer.Dial("tcp", s.Addr)
			expect.NoError(b, err)
			b.Cleanup(func() { conn.Close() })
		}
		if i >= publishers {
			continue
		}
		info := simfleet.Info{Instance: stockfleet.NewID(), Version: "0.17.0", Commit: "9f3c2ab", Delay: 50 * time.Millisecond}
		p, err := simfleet.Start(stock.Addr(ip), info)
		expect.NoError(b, err)
		b.Cleanup(p.Stop)
		routetest.Set{Name: info.Instance, Owner: info.Instance, IP: ip, Lifecycle: 2}.Write(b, s.Client)
		hosts = append(hosts, p.Addr())
	}

	verify := func(name string, listed []string) entrant {
		return command(name, "verify", "--format", "json", "-f", plan(b, s.Addr, grpc, write(b, strings.Join(listed, "\n"))))
	}
	allListed, oneListed := verify("all listed", hosts), verify("one listed, the rest found by connection", hosts[:1])
	race(b, "verify, 1,000 publishers at 50 ms, 5,000 connections", 5, uncounted, only(s), allListed, oneListed)

	var report struct {
		Publishers   []struct{}
		OtherClients int `json:"other_clients"`
	}
	expect.NoError(b, json.Unmarshal(oneListed.run(b).output, &report))
	expect.Equal(b, "publishers", len(report.Publishers), publishers)
	expect.Equal(b, "other clients, this benchmark among them", report.OtherClients, others+1)
}
