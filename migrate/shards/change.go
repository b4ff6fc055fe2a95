package shards

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Fingerprint differs between two readings of a node if it restarted or failed over,
// or if keys moved, even when all was put back afterwards.
func (n Node) Fingerprint() string {
	text := fmt.Sprintln(n.Addr, n.Role, n.Err == nil, n.info.process())
	if n.Role == Primary {
		text += fmt.Sprintln(n.info["master_replid"], n.info.calls("swapdb"))
		if n.Clustered() {
			text += fmt.Sprintln(n.member.slots, n.member.epoch, n.info.calls("migrate"), n.info.calls("restore-asking"))
		}
	}
	return text
}

// ChangeSince returns nothing if t shows the same processes, with the same slots,
// as an earlier topology of the same scope. Otherwise it returns faults that block.
func (t Topology) ChangeSince(before Topology) Faults {
	if t.Faults.Block() {
		return t.Faults
	}
	const moved = "restarted, failed over, moved slots, joined or left while it was being checked"
	earlier, later := before.byFingerprint(), t.byFingerprint()
	for _, n := range t.Nodes {
		was, ok := earlier[n.Fingerprint()]
		if !ok {
			return n.changed(moved)
		}
		if field := discontinuity(was, n); field != "" {
			return n.changed("may have failed over while it was being checked: " + field + " in INFO jumped")
		}
	}
	for _, n := range before.Nodes {
		if _, ok := later[n.Fingerprint()]; !ok {
			return n.changed(moved)
		}
	}
	return nil
}

func (t Topology) byFingerprint() map[string]Node {
	nodes := map[string]Node{}
	for _, n := range t.Nodes {
		nodes[n.Fingerprint()] = n
	}
	return nodes
}

// changed blocks even for an optional replica, which may have been a primary meanwhile.
func (n Node) changed(what string) Faults {
	f := n.Fault(unsettled(what))
	f.Optional = false
	return Faults{f}
}

// RanScriptAndEvictedNothing compares two readings of a primary. It is false if the node hides its counts of commands.
func (n Node) RanScriptAndEvictedNothing(before Node) bool {
	succeeded := func(i info) int64 {
		calls, _ := strconv.ParseInt(i.calls("evalsha"), 10, 64) // 0 if it never ran one
		failed, _ := strconv.ParseInt(subfield(i["cmdstat_evalsha"], "failed_calls"), 10, 64)
		return calls - failed
	}
	return succeeded(n.info) > succeeded(before.info) && n.info["evicted_keys"] == before.info["evicted_keys"]
}

// counters are fields of INFO that never fall while one process stays a primary, short of CONFIG RESETSTAT.
var counters = []string{
	"uptime_in_seconds", "total_commands_processed", "total_connections_received", "total_net_input_bytes", "total_net_output_bytes",
	"keyspace_hits", "keyspace_misses", "expired_keys", "evicted_keys", "master_repl_offset",
}

// discontinuity names a field of INFO that shows that two readings of a primary
// came from different processes, or returns "". Behind a proxy, nothing else may show it.
func discontinuity(before, after Node) string {
	if before.Role != Primary || before.Err != nil {
		return ""
	}
	for _, field := range counters {
		if growth, ok := growthOf(before.info[field], after.info[field]); ok && growth < 0 {
			return field
		}
	}
	if uptimeJumped(before, after) {
		return "uptime_in_seconds"
	}
	var fallen []string
	for field := range before.info {
		command, isCallCount := strings.CutPrefix(field, "cmdstat_")
		if isCallCount && callsFell(before.info, after.info, command) {
			fallen = append(fallen, field)
		}
	}
	if len(fallen) > 0 {
		return slices.Min(fallen)
	}
	return ""
}

// callsFell also holds when the later process has never run the command, so that INFO leaves it out.
func callsFell(before, after info, command string) bool {
	growth, listed := growthOf(before.calls(command), after.calls(command))
	hasCallCounts := after.calls("info") != ""
	return growth < 0 || (!listed && hasCallCounts)
}

// uptimeSlack allows for whole seconds, and for a server that is slow to update its clock.
const uptimeSlack = 3 * time.Second

// uptimeJumped compares the growth of the uptime with the time that passed here.
// An uptime that stands still is a proxy's constant, and shows nothing.
func uptimeJumped(before, after Node) bool {
	seconds, _ := growthOf(before.info["uptime_in_seconds"], after.info["uptime_in_seconds"])
	growth := time.Duration(seconds) * time.Second
	least, most := after.asked.Sub(before.answered), after.answered.Sub(before.asked)
	plausible := least-uptimeSlack <= growth && growth <= most+uptimeSlack
	return growth != 0 && !plausible
}

// growthOf subtracts two figures. ok is false if either is missing.
func growthOf(before, after string) (growth int64, ok bool) {
	from, errBefore := strconv.ParseInt(before, 10, 64)
	to, errAfter := strconv.ParseInt(after, 10, 64)
	if errBefore != nil || errAfter != nil {
		return 0, false
	}
	return to - from, true
}
