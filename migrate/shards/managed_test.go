package shards

import (
	"testing"
	"time"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/plans/connect"
)

func TestDiscontinuity(t *testing.T) {
	reading := func(second int, text string) Node {
		at := time.Unix(int64(second), 0)
		return Node{Role: Primary, info: parseInfo(text), asked: at, answered: at}
	}
	for _, c := range []struct{ name, before, after, want string }{
		{"no counters", "", "", ""},
		{"counters grow", "uptime_in_seconds:10\nkeyspace_hits:5", "uptime_in_seconds:71\nkeyspace_hits:5", ""},
		{"a constant uptime", "uptime_in_seconds:10", "uptime_in_seconds:10", ""},
		{"a counter falls", "total_commands_processed:9", "total_commands_processed:8", "total_commands_processed"},
		{"the offset falls", "master_repl_offset:9", "master_repl_offset:0", "master_repl_offset"},
		{"an older process", "uptime_in_seconds:10", "uptime_in_seconds:500", "uptime_in_seconds"},
		{"a restart soon after the last", "uptime_in_seconds:10", "uptime_in_seconds:40", "uptime_in_seconds"},
		{"a command's count falls", "cmdstat_get:calls=7", "cmdstat_get:calls=2", "cmdstat_get"},
		{"a command was never run", "cmdstat_get:calls=7", "cmdstat_info:calls=2", "cmdstat_get"},
	} {
		if got := discontinuity(reading(0, c.before), reading(60, c.after)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestReplicasAtInternalAddresses(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica, internal := primary.AddReplica(), nowhere()
	service := redistest.NewFacade(t, primary.Addr, redistest.InfoEdits{"slave0": "ip=127.0.0.1,port=" + portOf(internal) + ",state=online"})
	conn := connect.Redis{Addr: service.Addr}
	only(t, open(t, conn).Discover(t.Context(), AllNodes).Faults, finding.Unknown, "ElastiCache with cluster mode off")
	conn.AddressMap = map[string]string{internal: replica.Addr}
	sound(t, open(t, conn), 2)
}

func TestAReadEndpointListedAsAReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	primary.AddReplica()
	service := redistest.NewFacade(t, primary.Addr, redistest.InfoEdits{"slave0": "ip=127.0.0.1,port=6380,state=online"})
	for _, readPort := range []string{service.Addr, nowhere()} {
		conn := connect.Redis{Addr: service.Addr, AddressMap: map[string]string{"127.0.0.1:6380": readPort}}
		only(t, open(t, conn).Discover(t.Context(), AllNodes).Faults, finding.Unknown, "ElastiCache Serverless")
		conn.ReplicasOptional = true
		only(t, open(t, conn).Discover(t.Context(), AllNodes).Faults, finding.Warn, "6380")
	}
}

func TestABackupIsNotAHiddenReplica(t *testing.T) {
	for row, want := range map[string]bool{"ip=0.0.0.0,port=0": true, "ip=127.0.0.1,port=0": false, "ip=127.0.0.1,port=1": false, "": true} {
		topology := Topology{Nodes: []Node{{info: info{"connected_slaves": "1", "slave0": row}}}}
		if got := topology.ReplicasHidden(); got != want {
			t.Errorf("%q: got %v", row, got)
		}
	}
}
