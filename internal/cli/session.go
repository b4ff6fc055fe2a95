package cli

import (
	"context"
	"slices"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

// session is what the commands that give a verdict have in common: they load a plan, and write a report.
type session struct {
	loader
	view   report.View
	output output
}

// flags returns a command's own flags, followed by the common ones.
func (s *session) flags(own ...flag) []flag {
	return slices.Concat(own, s.loader.flags(), s.output.flags())
}

// prepare checks all that can be checked without contacting anything. It can be called again.
func (s *session) prepare(in *invocation) (*setup, error) {
	loaded, err := s.load(in)
	if err != nil {
		return nil, err
	}
	return loaded, s.output.check(in)
}

// judge prepares, connects, makes one call and reports its result.
func (s *session) judge(ctx context.Context, in *invocation, call func(context.Context, *migrate.Rollout) migrate.Result) error {
	loaded, err := s.prepare(in)
	if err != nil {
		return err
	}
	limited, cancel := s.withTimeout(ctx)
	defer cancel()
	disconnect := loaded.connect(limited)
	result := call(limited, &loaded.Rollout)
	disconnect()

	s.output.finish(in, report.Report{Result: result, View: s.view})
	if ctx.Err() != nil {
		in.exit = ExitInterrupted
	}
	return nil
}
