package fence

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/rediscall"
	"example.com/routegate/migrate/shards"
)

// aclError is a node's refusal of an ACL subcommand.
type aclError struct {
	subcommand string
	err        error
}

func (e aclError) Error() string { return e.err.Error() }
func (e aclError) Unwrap() error { return e.err }

// doer is a client or a pipeline.
type doer interface {
	Do(ctx context.Context, args ...any) *redis.Cmd
}

func acl(ctx context.Context, client doer, subcommand string, args ...string) *redis.Cmd {
	boxed := []any{"acl", subcommand}
	for _, arg := range args {
		boxed = append(boxed, arg)
	}
	return client.Do(ctx, boxed...)
}

// failure returns the error of an ACL command, marked if the node does not let routegate run that command.
func failure(cmd redis.Cmder) error {
	err := cmd.Err()
	switch {
	case !rediscall.Refused(err):
		return err
	case strings.Contains(strings.ToLower(err.Error()), "unknown command"):
		return errNoACL
	case redis.HasErrorPrefix(err, "NOPERM"), strings.Contains(strings.ToLower(err.Error()), "unknown"):
		return aclError{fmt.Sprint(cmd.Args()[1]), err}
	}
	return err
}

// fault explains an error that a node gave.
func fault(node shards.Node, err error) shards.Fault {
	f := node.Fault(err)
	if denied, isDenied := errors.AsType[aclError](err); isDenied {
		f.Cause, f.What = shards.Denied, "does not let routegate run ACL "+strings.ToUpper(denied.subcommand)+", which the fence needs"
		f.Hint = "Grant +acl|" + denied.subcommand + " on that node; docs/redis.md lists the permissions, and docs/fence.md the way for managed services."
	}
	return f
}

// impossibleError says why a user cannot be given, or rid of, a fence exactly.
type impossibleError struct{ error }

func (e impossibleError) Unwrap() error { return e.error }

// userIn reads the reply of ACL GETUSER.
func userIn(cmd *redis.Cmd) (user, error) {
	reply, err := cmd.Slice()
	switch {
	case errors.Is(err, redis.Nil):
		return user{}, errNoUser
	case cmd.Err() != nil:
		return user{}, failure(cmd)
	case err != nil:
		return user{}, errors.New("ACL GETUSER did not answer with a list")
	}
	return parseUser(reply)
}

// dryRun is a script call, and the reply of ACL DRYRUN to it.
type dryRun struct {
	call  []string
	reply *redis.Cmd
}

func (d dryRun) allowed() bool { return d.reply.Val() == "OK" }

func queueDryRuns(ctx context.Context, pipe doer, name string, calls [][]string) []dryRun {
	var runs []dryRun
	for _, call := range calls {
		runs = append(runs, dryRun{call, acl(ctx, pipe, "dryrun", append([]string{name}, call...)...)})
	}
	return runs
}

// unpinnedCalls are the two ways to run a script that is not pinned, on the given keys.
func unpinnedCalls(keys ...string) [][]string {
	arguments := append([]string{fmt.Sprint(len(keys))}, keys...)
	return [][]string{
		append([]string{evalSHA, strings.Repeat("0", 40)}, arguments...),
		append([]string{eval, "return"}, arguments...),
	}
}

// routeCalls are the calls that confirm a user's fence: each pinned script and an unpinned one, on a route key.
func routeCalls(u user, rule Rule) [][]string {
	key, _ := u.pinnedRoute(rule)
	calls := unpinnedCalls(key)
	for _, sha := range rule.SHAs {
		calls = append(calls, []string{evalSHA, sha, "1", key})
	}
	return calls
}

// judgeRouteCalls returns an error unless exactly the pinned calls were allowed.
func judgeRouteCalls(runs []dryRun, rule Rule) error {
	for _, run := range runs {
		pinned := slices.Contains(rule.SHAs, run.call[1])
		if run.allowed() != pinned {
			return impossibleError{fmt.Errorf("behind the fence, ACL DRYRUN answers %q to %s", run.reply.Val(), strings.Join(run.call, " "))}
		}
	}
	return nil
}

// execute sends a pipeline of ACL commands, and returns the error that says most.
func execute(ctx context.Context, pipe redis.Pipeliner) error {
	commands, err := pipe.Exec(ctx)
	for _, cmd := range commands {
		if cmd.Err() != nil && !redis.HasErrorPrefix(cmd.Err(), "EXECABORT") {
			return failure(cmd)
		}
	}
	return err
}

// confirm has the node itself say that the user is fenced.
func confirm(ctx context.Context, node shards.Node, name string, u user, rule Rule) error {
	pipe := node.Client.Pipeline()
	runs := queueDryRuns(ctx, pipe, name, routeCalls(u, rule))
	err := execute(ctx, pipe)
	if err != nil {
		return err
	}
	return judgeRouteCalls(runs, rule)
}

// rehearse makes the change on a disabled copy of the user. The copy lives only
// inside one transaction, so not even a kill leaves it behind.
func rehearse(ctx context.Context, node shards.Node, current, target user, rule Rule) error {
	scratch := "routegate-scratch-" + rand.Text()
	tx := node.Client.TxPipeline()
	acl(ctx, tx, "setuser", slices.Concat([]string{scratch, "off"}, current.rules())...)
	otherCalls := slices.Concat(unpinnedCalls(), unpinnedCalls("routegate:sample"))
	before := queueDryRuns(ctx, tx, scratch, otherCalls)
	acl(ctx, tx, "setuser", append([]string{scratch}, current.rulesToBecome(target)...)...)
	after := queueDryRuns(ctx, tx, scratch, otherCalls)
	onRoutes := queueDryRuns(ctx, tx, scratch, routeCalls(target, rule))
	acl(ctx, tx, "deluser", scratch)

	err := execute(ctx, tx)
	if redis.HasErrorPrefix(err, "Error in ACL SETUSER") {
		return impossibleError{fmt.Errorf("the server rejects the rule: %w", err)}
	}
	if err != nil {
		return err
	}
	for i := range otherCalls {
		if before[i].allowed() && !after[i].allowed() {
			return impossibleError{fmt.Errorf("the fence would stop %s, which touches no route", strings.Join(otherCalls[i], " "))}
		}
	}
	return judgeRouteCalls(onRoutes, rule)
}
