package fence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/rediscall"
	"example.com/routegate/migrate/shards"
)

// NodeState is what one node has.
type NodeState struct {
	Addr string
	Role shards.Role

	// accounts has the users that are named, and those that carry a fence.
	accounts map[string]account
	// loaded says of each script that was asked about whether the node has it.
	loaded map[string]bool
	// denied is the node's refusal to show a user.
	denied error
}

type account struct {
	user
	// err says why there is no user that could be fenced.
	err error
	// otherDatabase is set if its fence belongs, or may belong, to the gate of another database.
	otherDatabase bool
	// database is the number of that one.
	database int
}

var errOtherDatabase = errors.New("the gate of another database has fenced it, and an ACL covers every database")

// inspect reads a node's users, and its scripts if it has or should have a fence.
func inspect(ctx context.Context, node shards.Node, want Want) (NodeState, error) {
	state := NodeState{Addr: node.Addr, Role: node.Role, accounts: map[string]account{}, loaded: map[string]bool{}}
	// Where ACL LIST is denied, the default user is the likeliest to have a fence that nothing records.
	names := union(want.named(), []string{"default"})

	pipe := node.Client.Pipeline()
	listing := pipe.ACLList(ctx)
	replies := queueUsers(ctx, pipe, names)
	if _, err := pipe.Exec(ctx); err != nil && !rediscall.Refused(err) {
		return state, err
	}
	maps.Copy(replies, queueUsers(ctx, pipe, without(markedIn(listing.Val()), names...)))
	if _, err := pipe.Exec(ctx); err != nil && !rediscall.Refused(err) {
		return state, err
	}

	for name, reply := range replies {
		u, err := userIn(reply)
		named := slices.Contains(want.named(), name)
		lacking := errors.Is(err, errNoUser) || errors.Is(err, errNoSelectors) || errors.Is(err, errNoACL)
		switch {
		case err != nil && !lacking && named:
			state.denied = err
		case named || u.marked():
			u.ordered = !strings.HasPrefix(node.Info("redis_version"), "7.0.")
			state.accounts[name] = account{user: u, err: err}
		}
	}
	state.noteOtherDatabases(ctx, node, want)
	if want.Rule == nil && !slices.ContainsFunc(slices.Collect(maps.Values(state.accounts)), account.marked) {
		return state, nil
	}

	shas := union(want.Rule.shas(), slices.Collect(maps.Keys(want.sources)))
	exists, err := node.Client.ScriptExists(ctx, shas...).Result()
	for i, loaded := range exists {
		state.loaded[shas[i]] = loaded
	}
	needsAnswer := want.Rule != nil && state.denied == nil
	if needsAnswer || !rediscall.Refused(err) {
		return state, err
	}
	return state, nil
}

func queueUsers(ctx context.Context, pipe redis.Pipeliner, names []string) map[string]*redis.Cmd {
	replies := map[string]*redis.Cmd{}
	for _, name := range names {
		replies[name] = acl(ctx, pipe, "getuser", name)
	}
	return replies
}

// markedIn finds the fenced users in the reply of ACL LIST.
func markedIn(lines []string) []string {
	var users []string
	for _, line := range lines {
		if words := strings.Fields(line); len(words) > 1 && strings.Contains(line, marker) {
			users = append(users, words[1])
		}
	}
	return users
}

// mostDatabases is how many of a server's databases are searched for a record. Redis has 16 by default.
const mostDatabases = 1024

// noteOtherDatabases looks up the users that this gate has not fenced. Each database has its own gate, but an ACL covers the whole server.
func (s NodeState) noteOtherDatabases(ctx context.Context, node shards.Node, want Want) {
	unrecorded := without(slices.Collect(maps.Keys(s.accounts)), want.record.everyUser()...)
	for db := 0; db < mostDatabases && len(unrecorded) > 0; db++ {
		if db == node.DB() || node.Info(fmt.Sprint("db", db)) == "" {
			continue
		}
		fenced, readable := recordedUsers(ctx, node, db)
		for _, name := range unrecorded {
			a := s.accounts[name]
			mayBe := !readable && !slices.Contains(want.named(), name)
			if mayBe || slices.Contains(fenced, name) {
				a.otherDatabase, a.database = true, db
				s.accounts[name] = a
			}
		}
	}
}

// recordedUsers reads the record of another database, and leaves the connection in its own.
func recordedUsers(ctx context.Context, node shards.Node, db int) (users []string, readable bool) {
	pipe := node.Client.Pipeline()
	selected := pipe.Select(ctx, db)
	stored := pipe.Get(ctx, RecordKey)
	pipe.Select(ctx, node.DB())
	_, _ = pipe.Exec(ctx) // each command's own error is read
	if selected.Err() == nil && errors.Is(stored.Err(), redis.Nil) {
		return nil, true
	}
	var record Record
	if selected.Err() != nil || json.Unmarshal([]byte(stored.Val()), &record) != nil {
		return nil, false
	}
	return record.everyUser(), true
}

// saveCommand is the command that stores a node's ACL where a restart would read it, or "" if there is no such place.
func saveCommand(ctx context.Context, node shards.Node) string {
	switch {
	case node.Client.ConfigGet(ctx, "aclfile").Val()["aclfile"] != "":
		return "ACL SAVE"
	case node.Info("config_file") != "":
		return "CONFIG REWRITE"
	}
	return ""
}
