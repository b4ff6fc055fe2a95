package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/connect"
	"example.com/routegate/internal/secret"
	"example.com/routegate/lua"
	"example.com/routegate/migrate"
	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

// needs is how much a command must be given.
type needs int

const (
	redisOnly needs = iota
	planOnly
	planAndFleet
)

// session is a command whose flags and plan have been accepted.
type session struct {
	migrate.Rollout
	conn     connect.Redis
	timeout  time.Duration
	output   *output
	progress *progress
}

// verdict returns the action of a command that runs one call and reports its result.
func (in *invocation) verdict(n needs, call func(context.Context, *cli.Context, *migrate.Rollout) migrate.Result) cli.ActionFunc {
	return func(c *cli.Context) error {
		s, err := in.prepare(c, n)
		if err != nil {
			return err
		}
		ctx, done := s.start(c.Context)
		result := call(ctx, c, &s.Rollout)
		done()
		s.progress.clear()

		in.exit = exitCode(result.Verdict)
		if err := errors.Join(s.output.print(result), s.output.save(result)); err != nil {
			in.complain(err)
			in.exit = cmp.Or(in.exit, exitUnknown)
		}
		if c.Err() != nil {
			in.exit = ExitInterrupted
		}
		return nil
	}
}

func (s *session) start(ctx context.Context) (context.Context, func()) {
	cancel := func() {}
	if s.timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
	}
	s.Pool = shards.Open(ctx, s.conn)
	return ctx, func() {
		s.Pool.Close()
		cancel()
	}
}

// prepare checks all that can be checked without contacting anything.
func (in *invocation) prepare(c *cli.Context, n needs) (*session, error) {
	out, err := newOutput(c, in.Env)
	if err != nil {
		return nil, err
	}
	s, err := in.configure(c, n)
	if err != nil {
		return nil, errors.Join(err, out.supersede(migrate.Refused(c.Command.Name, err)))
	}
	s.output = out
	return s, nil
}

func (in *invocation) configure(c *cli.Context, n needs) (*session, error) {
	s := &session{progress: newProgress(in.Env)}
	s.OnScan, s.OnWait = s.progress.step("Scanning", "keys"), s.progress.waiting
	s.By, s.Reason = in.actor(), c.String("reason")

	var waitErr, timeoutErr error
	s.Wait, waitErr = duration(c, "wait")
	s.timeout, timeoutErr = duration(c, "timeout")
	rate, rateErr := number(c, "rate")
	if err := errors.Join(waitErr, timeoutErr, rateErr); err != nil {
		return nil, err
	}
	if rate != nil {
		s.Rate = *rate
	}

	var err error
	if s.Plan, err = loadPlan(c, n); err != nil || n == planOnly {
		return s, err
	}
	if s.conn, err = connect.Resolve(s.Plan.Redis, c.String("redis"), in.Getenv); err != nil || n == redisOnly {
		return s, err
	}
	var only []string
	for _, list := range c.StringSlice("only") {
		only = append(only, strings.Split(list, ",")...)
	}
	s.Verifier, err = verify.New(s.Plan, verify.Options{
		Only: only, Getenv: in.Getenv, Progress: s.progress.step("Probing", "publishers"),
		Secrets: []secret.Value{s.conn.Password, s.conn.SentinelPassword, secret.Value(in.Getenv("NOMAD_TOKEN"))},
	})
	return s, err
}

// loadPlan returns the plan as the flags amend it, or the built-in one if none is given or needed.
func loadPlan(c *cli.Context, n needs) (*plans.Plan, error) {
	plan := &plans.Plan{Records: plans.Records{Prefix: catalog.DefaultPrefix}, Scripts: lua.Builtins()}
	_, err := os.Lstat(defaultPlan)
	switch {
	case c.IsSet("plan") || !errors.Is(err, fs.ErrNotExist):
		if plan, err = plans.Load(cmp.Or(c.String("plan"), defaultPlan)); err != nil {
			if n == redisOnly {
				err = fmt.Errorf("%w\n%s also runs without a plan: give it --redis, in a folder that has no %s", err, c.Command.Name, defaultPlan)
			}
			return nil, err
		}
	case n != redisOnly:
		return nil, fmt.Errorf("%s needs a plan, and there is no %s here\nName one with --plan FILE, or write one with `routegate init`",
			c.Command.Name, defaultPlan)
	}

	if c.IsSet("prefix") {
		plan.Records.Prefix = c.String("prefix")
		if err := plans.CheckPrefix(plan.Records.Prefix); err != nil {
			return nil, fmt.Errorf("--prefix: %w", err)
		}
	}
	limit, err := number(c, "max-legacy")
	plan.Records.MaxLegacy = cmp.Or(limit, plan.Records.MaxLegacy)
	return plan, err
}

// actor is who the gate's history names: the person behind a CI job, or the local user.
func (in *invocation) actor() string {
	host, _ := os.Hostname()
	return cmp.Or(in.Getenv("GITHUB_ACTOR"), in.Getenv("GITLAB_USER_LOGIN"), in.Getenv("USER"), fmt.Sprint("uid", os.Getuid())) + "@" + host
}
