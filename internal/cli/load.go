package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/secret"
	"example.com/routegate/lua"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/plans/connect"
	"example.com/routegate/verify"
)

const defaultPlan = "routegate.yaml"

// loader reads the plan, and resolves the address, secrets and certificates that it names.
type loader struct {
	// needsFleet is set by a command that checks publishers. The others also run without a plan.
	needsFleet bool
	// amend, if set, applies the command's own flags to the plan.
	amend func(*plans.Plan)
	// wave limits the check of the publishers to these addresses and networks.
	wave []string

	planPath, redisURL string
	timeout            time.Duration
	// streamed is a plan that came from a stream, kept for the next load.
	streamed *plans.Plan
	// partial is set if only the plan's Redis, prefix and environment were loaded.
	partial bool
}

// setup is all that a command needs to start. Nothing has been contacted yet.
type setup struct {
	migrate.Rollout
	conn connect.Redis
}

// flags are those of every command that talks to Redis.
func (l *loader) flags() []flag {
	redis := textFlag(&l.redisURL, "redis", "any one node, as an `ADDR` or URL")
	redis.mayHoldLogin = true
	return []flag{
		planFlag(&l.planPath, "read the plan in `FILE`"),
		redis,
		durationFlag(&l.timeout, "timeout", "give up after `DURATION`, with no pass"),
	}
}

// load reads every file afresh, so a command that runs for long can call it again.
func (l *loader) load(in *invocation) (*setup, error) {
	plan, err := l.plan(in)
	if err != nil {
		return nil, err
	}
	if l.amend != nil {
		l.amend(plan)
	}
	conn, err := connect.Resolve(plan.Redis, l.redisURL, in.Getenv)
	if err != nil {
		return nil, err
	}
	s := &setup{conn: conn, Rollout: migrate.Rollout{
		Plan: plan, By: in.actor(), Flags: l.asFlags(), OnScan: in.progress.step("Scanning", "keys"), OnWait: in.progress.waiting,
	}}
	if !l.needsFleet {
		return s, nil
	}
	s.Verifier, err = l.verifier(in, plan, conn)
	return s, err
}

// asFlags repeats --plan and --redis for a command that a report suggests. A URL may hold a password, and is left to the reader.
func (l *loader) asFlags() string {
	var flags string
	if l.planPath != "" {
		flags += " --plan " + prose.Word(l.planPath)
	}
	switch {
	case strings.ContainsAny(l.redisURL, "@?"):
		flags += " --redis URL"
	case l.redisURL != "":
		flags += " --redis " + prose.Word(l.redisURL)
	}
	return flags
}

func (l *loader) verifier(in *invocation, plan *plans.Plan, conn connect.Redis) (*verify.Verifier, error) {
	return verify.New(plan, verify.Options{
		Only: l.wave, Getenv: in.Getenv, Progress: in.progress.step("Probing", "publishers"),
		Secrets: []secret.Value{conn.Password, conn.SentinelPassword, secret.Clean(in.Getenv("NOMAD_TOKEN"))},
	})
}

// plan returns the plan, or the built-in one if none is given or needed.
func (l *loader) plan(in *invocation) (*plans.Plan, error) {
	if l.streamed != nil {
		return l.streamed, nil
	}
	if !l.hasPlan() {
		if l.needsFleet {
			return nil, noPlan(in.command)
		}
		return &plans.Plan{Records: plans.Records{Prefix: catalog.DefaultPrefix}, Scripts: lua.Builtins()}, nil
	}
	path := cmp.Or(l.planPath, defaultPlan)
	plan, err := l.read(in, path)
	if isStream(path) {
		l.streamed = plan
	}
	if err != nil && !l.needsFleet {
		err = fmt.Errorf("%w\n%s also runs without a plan: give it --redis, in a folder that has no %s", err, in.command, defaultPlan)
	}
	return plan, err
}

// read loads the plan. The commands of an emergency need only its Redis, prefix and environment.
func (l *loader) read(in *invocation, path string) (*plans.Plan, error) {
	emergency := in.command == "rollback" || in.command == "status" || (in.command == "explain" && l.redisURL != "")
	if !emergency {
		return in.readPlan(path)
	}
	plan, err := in.readPlanWith(plans.LoadPartly, path)
	if err != nil || plan.Skipped == nil {
		return plan, err
	}
	l.partial, plan.Scripts = true, lua.Builtins()
	in.complain(plan.Skipped)
	fmt.Fprintf(in.Stderr, "routegate: %s goes on with only the plan's Redis, prefix and environment\n", in.command)
	return plan, nil
}

// readPlan loads one whole plan.
func (in *invocation) readPlan(path string) (*plans.Plan, error) {
	return in.readPlanWith(plans.LoadFrom, path)
}

// readPlanWith loads one plan, and notes its files as inputs.
func (in *invocation) readPlanWith(load func(string, io.Reader) (*plans.Plan, []string, error), path string) (*plans.Plan, error) {
	plan, inputs, err := load(path, in.Stdin)
	in.inputs.add(path)
	in.inputs.add(inputs...)
	return plan, err
}

// isStream reports whether a path can be read only once, as standard input and a pipe can.
func isStream(path string) bool {
	if path == "-" || path == "/dev/stdin" {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}

// hasPlan reports whether a plan was named, or lies in the working folder. One that loaded only in part counts as none.
func (l *loader) hasPlan() bool { return !l.partial && (l.planPath != "" || hasDefaultPlan()) }

func hasDefaultPlan() bool {
	_, err := os.Lstat(defaultPlan)
	return !errors.Is(err, fs.ErrNotExist)
}

func noPlan(command string) error {
	return fmt.Errorf("%s needs a plan, and there is no %s here\nName one with --plan FILE, or write one with `routegate init`", command, defaultPlan)
}

// withTimeout applies --timeout.
func (l *loader) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if l.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, l.timeout)
}

// connect gives the rollout its connections, and returns the function that closes them.
func (s *setup) connect(ctx context.Context) (disconnect func()) {
	pool := shards.Open(ctx, s.conn)
	s.Pool = pool
	return pool.Close
}

// actor is who the gate's history names: the person behind a CI job, or the local user.
func (in *invocation) actor() string {
	host, _ := os.Hostname()
	return cmp.Or(in.Getenv("GITHUB_ACTOR"), in.Getenv("GITLAB_USER_LOGIN"), in.Getenv("USER"), fmt.Sprint("uid", os.Getuid())) + "@" + host
}
