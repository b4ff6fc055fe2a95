package fence

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate/shards"
)

// mostDatabases is how many of a server's databases are searched for a record. Redis has 16 by default.
const mostDatabases = 1024

// Marked lists the users on a node that carry a fence of routegate's, recorded or not.
// It lists none if the node does not allow ACL LIST.
func Marked(ctx context.Context, node shards.Node) []string {
	if node.Err != nil {
		return nil
	}
	var users []string
	for _, line := range node.Client.ACLList(ctx).Val() {
		if words := strings.Fields(line); len(words) > 1 && strings.Contains(line, marker) {
			users = append(users, words[1])
		}
	}
	return users
}

// HeldElsewhere refuses the users that the gate of another database has fenced.
// Each database has its own gate, but an ACL covers the whole server.
func HeldElsewhere(ctx context.Context, gateNode shards.Node, ownDB int, users []string) []finding.Finding {
	for db := range mostDatabases {
		if db == ownDB || gateNode.Info(fmt.Sprint("db", db)) == "" {
			continue
		}
		for _, name := range recordedUsers(ctx, gateNode, db, ownDB) {
			if slices.Contains(users, name) {
				return []finding.Finding{{
					Level: finding.Fail, Code: finding.FenceImpossible, Subject: gateNode.Addr,
					Message: fmt.Sprintf("the gate in database %d of %s has fenced the user %s, and an ACL covers every database", db, gateNode.Addr, name),
					Hint:    "Give this environment's publishers a Redis user of their own.",
				}}
			}
		}
	}
	return nil
}

// recordedUsers reads the record of another database, and leaves the connection in its own.
func recordedUsers(ctx context.Context, node shards.Node, db, ownDB int) []string {
	pipe := node.Client.Pipeline()
	selected := pipe.Select(ctx, db)
	stored := pipe.Get(ctx, RecordKey)
	pipe.Select(ctx, ownDB)
	_, _ = pipe.Exec(ctx) // a database that cannot be read holds no record that could be respected
	var record Record
	if selected.Err() != nil || json.Unmarshal([]byte(stored.Val()), &record) != nil {
		return nil
	}
	return record.Users
}
