package shards

import (
	"strconv"
	"strings"
)

// info holds the fields of INFO.
type info map[string]string

func parseInfo(replies ...string) info {
	fields := info{}
	for _, reply := range replies {
		for line := range strings.Lines(reply) {
			if field, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
				fields[field] = value
			}
		}
	}
	return fields
}

// subfield reads one name from an INFO value such as "keys=3,expires=1".
func subfield(value, name string) string {
	for pair := range strings.SplitSeq(value, ",") {
		if rest, ok := strings.CutPrefix(pair, name+"="); ok {
			return rest
		}
	}
	return ""
}

// calls is how often the server has run a command, or "" if never.
func (i info) calls(command string) string { return subfield(i["cmdstat_"+command], "calls") }

// process tells one server process in one role from any other. The run ID alone
// would do, but some servers have none and some proxies report a fixed one.
type process struct{ runID, pid, port, role string }

func (i info) process() process {
	return process{runID: i["run_id"], pid: i["process_id"], port: i["tcp_port"], role: i["role"]}
}

func (i info) isPrimary() bool { return i["role"] == "master" }

func (i info) isClustered() bool { return i["cluster_enabled"] == "1" }

func (i info) isSentinel() bool {
	return i["redis_mode"] == "sentinel" || i["server_mode"] == "sentinel"
}

// followerRows returns the row of everything that receives the server's replication stream.
func (i info) followerRows() []string {
	var rows []string
	for {
		row := i["slave"+strconv.Itoa(len(rows))]
		if row == "" {
			return rows
		}
		rows = append(rows, row)
	}
}

// replicaRows returns the row of each connected replica. It leaves out port 0,
// which is a client that only copies the data, such as a backup, or a service's placeholder.
func (i info) replicaRows() []string {
	var rows []string
	for _, row := range i.followerRows() {
		if subfield(row, "port") != "0" {
			rows = append(rows, row)
		}
	}
	return rows
}

func (i info) replicaAddrs() []string {
	var addrs []string
	for _, row := range i.replicaRows() {
		addrs = append(addrs, joinAddr(subfield(row, "ip"), subfield(row, "port")))
	}
	return addrs
}
