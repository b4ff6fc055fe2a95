package clients

import (
	"bufio"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans/connect"
)

func discover(t *testing.T, conn connect.Redis) shards.Topology {
	t.Helper()
	pool := shards.Open(t.Context(), conn)
	t.Cleanup(pool.Close)
	topology := pool.Discover(t.Context(), shards.AllNodes)
	if len(topology.Faults) > 0 {
		t.Fatal(topology.Faults)
	}
	return topology
}

func connectTo(t *testing.T, server *redistest.Server, connections int) {
	t.Helper()
	for range connections {
		conn, err := net.Dial("tcp", server.Addr)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, "PING\r\n")
		if _, err := bufio.NewReader(conn).ReadString('\n'); err != nil {
			t.Fatal(err)
		}
	}
}

func TestListLeavesOutRoutegateAndReplicas(t *testing.T) {
	server := redistest.Start(t, "user reader on >pw +info +client")
	server.AddReplica()
	connectTo(t, server, 3)
	server.Do("ACL", "SETUSER", "bare", "on", ">pw", "+info")
	other := shards.Open(t.Context(), connect.Redis{Addr: server.Addr, Username: "bare", Password: "pw"})
	defer other.Close()
	if faults := other.Discover(t.Context(), shards.Primaries).Faults; len(faults) > 0 {
		t.Fatal(faults)
	}

	l := List(t.Context(), discover(t, connect.Redis{Addr: server.Addr, Username: "reader", Password: "pw"}))
	// The fourth connection is the test's administrator.
	if !l.Seen || len(l.Faults)+len(l.Warnings()) > 0 || len(l.Hosts) != 1 || l.Hosts[0].Connections != 4 || l.Hosts[0].IP.String() != "127.0.0.1" {
		t.Errorf("got %+v", l)
	}
}

func TestAWithheldListIsOneWarning(t *testing.T) {
	for name, c := range map[string]struct{ config, want string }{
		"by ACL":           {"user default on nopass ~* +@all -client", "denied"},
		"by the service":   {`rename-command CLIENT ""`, "denied"},
		"for lack of room": {"maxmemory 1", "maxmemory"},
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.Start(t, c.config)
			connectTo(t, server, fewClients)
			topology := discover(t, connect.Redis{Addr: server.Addr})
			l := List(t.Context(), shards.Topology{Nodes: slices.Repeat(topology.Nodes, 2)})
			findings := l.Warnings()
			if l.Seen || len(l.Faults) > 0 || len(findings) != 1 || findings[0].Level != finding.Warn || !strings.Contains(findings[0].Message, c.want) {
				t.Errorf("got %+v", l)
			}
		})
	}
}

func TestANodeThatDiesIsUnknown(t *testing.T) {
	server := redistest.Start(t)
	topology := discover(t, connect.Redis{Addr: server.Addr})
	server.Kill()
	if l := List(t.Context(), topology); l.Seen || finding.Judge(l.Faults.Findings()) != finding.Undecided {
		t.Errorf("got %+v", l)
	}
}

func bulk(rows string) []byte { return fmt.Appendf(nil, "$%d\r\n%s\r\n", len(rows), rows) }

func TestRowsAreFoldedHoweverTheyArrive(t *testing.T) {
	reply := bulk(`id=1 addr=127.0.0.2:1 laddr=127.0.0.1:6379 name= age=50 idle=3 flags=N user=default
id=2 addr=[::ffff:127.0.0.2]:2 name=idle=0 age=20 idle=9 flags=N user=api
id=3 addr=[::1]:3 name=` + strings.Repeat("x", 2*maxRow) + ` age=7 idle=7 flags=N
id=4 addr=redis.sock:0 name= age=1 idle=1 flags=U
id=5 addr=127.0.0.3:5 name=routegate age=1 idle=1 flags=N
`)
	four, six := netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("::1")
	want := hostSet{four: {four, 3 * time.Second, 20 * time.Second, 2, []string{"default", "api"}}, six: {six, 0, 0, 1, nil}}
	for _, size := range []int{1, 7, len(reply)} {
		parser := replyParser{hosts: hostSet{}}
		for chunk := range slices.Chunk(reply, size) {
			_, _ = parser.Write(chunk)
		}
		if parser.err != nil || fmt.Sprint(parser.hosts) != fmt.Sprint(want) {
			t.Errorf("in chunks of %d: got %v, %v", size, parser.hosts, parser.err)
		}
	}
	for _, unreadable := range [][]byte{[]byte("+OK\r\n"), bulk("id=1 name=\n")} {
		parser := replyParser{hosts: hostSet{}}
		if _, _ = parser.Write(unreadable); parser.err == nil {
			t.Errorf("%q was accepted", unreadable)
		}
	}
}

func BenchmarkFold5000Connections(b *testing.B) {
	var rows strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&rows, "id=%d addr=127.0.%d.%d:4000 laddr=127.0.0.1:6379 fd=9 name= age=60 idle=2 flags=N %s\n",
			i, i%4, i%250, strings.Repeat("qbuf=0 ", 40))
	}
	reply := bulk(rows.String())
	for b.Loop() {
		parser := replyParser{hosts: hostSet{}}
		_, _ = parser.Write(reply)
	}
}
