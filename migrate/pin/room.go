package pin

import (
	"example.com/routegate/migrate/shards"
)

// Redis counts scripts and queued commands towards maxmemory. These estimates are in bytes, and err on the high side.
const (
	// rowOverhead is for one row's queued commands and their replies, besides the texts in them.
	rowOverhead = 4 << 10
	// reserve is left free for the connection's buffers, and for the writes that follow a proof.
	reserve = 192 << 10
	// leastBatch is enough for a few rows.
	leastBatch = 32 << 10
)

var proofCommands = []string{"script|exists", "script|load", "multi", "exec", "evalsha", "set", "get", "del", "hset", "hget", "pexpire", "pttl"}

// loadCost allows for each script and its trial copy, both as sent and as stored.
func (r run) loadCost() int64 {
	var cost int64
	for _, script := range r.scripts {
		cost += 4 * int64(len(script.Source))
	}
	return cost
}

// proofCost is what loading and proving take from a node, besides the rows.
func (r run) proofCost(node shards.Node) int64 {
	return r.loadCost() + node.FirstUseCost(proofCommands...) + reserve
}

// rowBudget is how much the rows of one transaction may take. Half of what is left stays with other clients.
func (r run) rowBudget(node shards.Node) int64 { return (node.Spare() - r.proofCost(node)) / 2 }

// checkProofRoom fails if this run would prove scripts on a node that has no room for it.
func (r run) checkProofRoom(node shards.Node) error {
	need := r.proofCost(node) + 2*leastBatch
	if r.depth == Prove && node.Serves() && node.Spare() < need {
		return node.NoRoom("prove the scripts", need)
	}
	return nil
}

// checkLoadRoom fails if this run would load scripts on a node that has no room for them.
func (r run) checkLoadRoom(node shards.Node) error {
	need := r.loadCost() + node.FirstUseCost("script|exists", "script|load")
	if r.depth >= Load && node.Spare() < need {
		return node.NoRoom("load the scripts", need)
	}
	return nil
}

// checkAskingRoom fails if merely asking a node for its scripts would make it evict keys.
func checkAskingRoom(node shards.Node) error {
	need := node.FirstUseCost("script|exists")
	if need > 0 && node.Spare() < need && node.Evicts() {
		return node.NoRoom("be asked for its scripts without evicting keys", need)
	}
	return nil
}

func (r row) cost() int64 {
	text := len(r.value)
	for _, arg := range r.args {
		text += len(arg)
	}
	return rowOverhead + 4*int64(text)
}

// rowsWithin returns as many of the first rows as fit in a budget, and at least one.
func rowsWithin(rows []row, budget int64) []row {
	for i, r := range rows {
		budget -= r.cost()
		if budget < 0 {
			return rows[:max(i, 1)]
		}
	}
	return rows
}
