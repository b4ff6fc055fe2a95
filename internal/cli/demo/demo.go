// Package demo acts out a rollout on an embedded Redis. It runs the real
// commands and the real library, and prints what they do.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
	"example.com/routegate/lua"
)

// Command runs a routegate command, and returns its exit code.
type Command func(ctx context.Context, args ...string) int

type stage struct {
	out     io.Writer
	command Command
	plan    string
	client  *redis.Client
	// nodes[0] is the last to be upgraded, and runs draining until then.
	nodes    []*node
	draining []catalog.Sandbox
	// survivor is the sandbox of the last late delete.
	survivor string
}

// Run plays the demo. With keep it then leaves all running until ctx ends.
func Run(ctx context.Context, out io.Writer, command Command, keep bool) error {
	embedded, err := startRedis()
	if err != nil {
		return err
	}
	defer embedded.Close()
	dir, err := os.MkdirTemp("", "routegate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &stage{out: out, command: command, plan: filepath.Join(dir, "plan.yaml"), client: redis.NewClient(&redis.Options{Addr: embedded.Addr()})}
	defer s.client.Close()
	for range 3 {
		n, err := startNode(s.client)
		if err != nil {
			return err
		}
		defer n.close()
		s.nodes = append(s.nodes, n)
	}

	for i, scene := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"Three publishers, one of them old", s.setUp},
		{"A late delete from the old publisher", func(ctx context.Context) error { return s.lateDelete(ctx, false) }},
		{"Which routes are lost?", func(ctx context.Context) error { return s.run(ctx, 1, "audit") }},
		{"Is the fleet ready?", func(ctx context.Context) error { return s.run(ctx, 1, "preflight") }},
		{"Upgrade the old publisher, and open the gate", s.upgrade},
		{"The same late delete", func(ctx context.Context) error { return s.lateDelete(ctx, true) }},
	} {
		fmt.Fprintf(out, "\n== %d. %s\n\n", i+1, scene.title)
		if err := scene.play(ctx); err != nil {
			return fmt.Errorf("the demo stopped: %w", err)
		}
	}
	if keep {
		fmt.Fprint(out, "\nStill running; Ctrl-C ends it. In another terminal, try:\n\n")
		for _, args := range []string{"status", "scan", "verify", "explain " + s.survivor, "rollback --reason practice", "apply --after-rollback"} {
			fmt.Fprintf(out, "  %s %s -f %s\n", os.Args[0], args, s.plan)
		}
		<-ctx.Done()
	}
	return nil
}

func (s *stage) setUp(ctx context.Context) error {
	var addrs []string
	for i, n := range s.nodes {
		if i > 0 {
			if err := n.upgrade(ctx); err != nil {
				return err
			}
		}
		vms, err := n.fill(ctx, 4+i)
		if err != nil {
			return err
		}
		if i == 0 {
			s.draining = vms
		}
		addrs = append(addrs, n.endpoint.Addr())
		fmt.Fprintf(s.out, "%s runs %s, with %d sandboxes\n", n.endpoint.Addr(), n.endpoint.Info().Version, len(vms))
	}
	plan := fmt.Sprintf("version: 1\nname: demo\nredis: {url: %q}\nscripts:\n", s.client.Options().Addr)
	for _, script := range lua.Builtins() {
		plan += fmt.Sprintf("  - {contract: %s, builtin: true, sha1: %s}\n", script.Contract, script.SHA1())
	}
	// The embedded Redis has no CLIENT LIST, which find_by_connection needs.
	plan += fmt.Sprintf("publishers:\n  min_version: %s\n  probe: {type: grpc}\n  find_by_connection: false\n  inventory:\n    - static: [\"%s\"]\n",
		newVersion, strings.Join(addrs, `", "`))
	return os.WriteFile(s.plan, []byte(plan), 0o600)
}

// lateDelete replaces a VM with one on another node, and only then stops the first.
func (s *stage) lateDelete(ctx context.Context, wantKept bool) error {
	from, to := s.nodes[0], s.nodes[1]
	first := newVM(time.Hour)
	second := first
	second.LifecycleID = newID()
	if err := errors.Join(from.start(ctx, first), to.start(ctx, second)); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "Sandbox %s moves from %s to %s.\n", first.ID, from.endpoint.Addr(), to.endpoint.Addr())
	outcome, err := from.stop(ctx, first)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, "Its first VM stops late, and the delete answers: %s.\n", outcome)

	record, err := catalog.NewStore(s.client).Get(ctx, first.ID)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		fmt.Fprintln(s.out, "The second VM is healthy, and its route is gone.")
	case err != nil:
		return err
	default:
		fmt.Fprintf(s.out, "The second VM keeps its route, with lifecycle %s.\n", record.LifecycleID)
	}
	kept := err == nil
	if kept != wantKept {
		return errors.New("the late delete did not do what the demo expects")
	}
	s.survivor = first.ID
	return nil
}

func (s *stage) upgrade(ctx context.Context) error {
	old := s.nodes[0]
	for _, vm := range s.draining {
		if _, err := old.stop(ctx, vm); err != nil {
			return err
		}
	}
	if err := old.upgrade(ctx); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "%s has drained, and now runs %s\n\n", old.endpoint.Addr(), old.endpoint.Info().Version)
	if err := s.run(ctx, 0, "apply"); err != nil {
		return err
	}
	for _, n := range s.nodes {
		if err := n.awaitOpenGate(ctx); err != nil {
			return err
		}
	}
	fmt.Fprintln(s.out, "\nAll three publishers have seen the open gate, and now write lifecycle IDs.")
	return nil
}

func (s *stage) run(ctx context.Context, want int, args ...string) error {
	fmt.Fprintf(s.out, "$ routegate %s\n", strings.Join(args, " "))
	code := s.command(ctx, append(args, "--plan", s.plan)...)
	fmt.Fprintf(s.out, "(exit %d)\n", code)
	if code != want {
		return fmt.Errorf("%s exited %d, not %d", args[0], code, want)
	}
	return nil
}
