package inventory

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/isolated"
	"example.com/routegate/plans"
)

func open(plan plans.Source, env map[string]string) (Source, error) {
	return New(plan, func(name string) string { return env[name] })
}

func list(t *testing.T, plan plans.Source, env map[string]string) ([]Member, error) {
	t.Helper()
	source, err := open(plan, env)
	if err != nil {
		t.Fatal(err)
	}
	return source.List(t.Context(), nil)
}

// expectList wants workload@address for each member, in any order.
func expectList(t *testing.T, plan plans.Source, env map[string]string, want string) {
	t.Helper()
	members, err := list(t, plan, env)
	var got []string
	for _, m := range members {
		got = append(got, m.Workload+"@"+m.Addr.String())
	}
	slices.Sort(got)
	if err != nil || !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func expectError(t *testing.T, plan plans.Source, env map[string]string, want string) {
	t.Helper()
	if members, err := list(t, plan, env); members != nil || err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, %.300v; want an error with %q", members, err, want)
	}
}

func shell(script string) plans.Source {
	return plans.Source{Command: &plans.Command{Argv: []string{"sh", "-c", script}}}
}

func namedPipe(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFile(t *testing.T) {
	file := func(text string) plans.Source { return plans.Source{File: isolated.WriteFile(t, "hosts", text)} }
	expectList(t, file("\ufeff# fleet\r\nLocalhost:5008\r\n\r\n127.0.0.2\r\n"), nil, "@localhost:5008 @127.0.0.2")
	expectError(t, file("127.0.0.2\nnot an address\n"), nil, "line 2")
	expectError(t, file(strings.Repeat("localhost\n", hostlist.MaxAddrs+1)), nil, "more than 50000")
	expectError(t, plans.Source{File: "/dev/zero"}, nil, "larger than")
}

func TestAFileThatNeverEndsTimesOut(t *testing.T) {
	pipe := namedPipe(t)
	writer, err := os.OpenFile(pipe, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	expectError(t, plans.Source{File: pipe, Timeout: time.Millisecond}, nil, "did not finish in 1ms")
}

func TestCommand(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(isolated.WriteFile(t, "list", "#!/bin/sh\necho noise >&2\necho \"$1\"\n"))
	inDir := func(arg string) plans.Source {
		return plans.Source{Command: &plans.Command{Argv: []string{"sh", "./list", arg}, Dir: dir}}
	}
	expectList(t, inDir("127.0.0.2:1"), nil, "@127.0.0.2:1")
	expectError(t, inDir("$(hostname)"), nil, `"$(hostname)" is not a host name`)

	expectError(t, shell("echo 127.0.0.2; echo token expired >&2; exit 7"), nil, "exit status 7: token expired")
	expectError(t, shell("echo 127.0.0.2; kill -9 $$"), nil, "killed")
	expectError(t, shell("echo 127.0.0.2; sleep 60 &"), nil, "may be incomplete")
	expectError(t, shell("yes 127.0.0.2"), nil, "larger than")
	expectError(t, plans.Source{Command: &plans.Command{Argv: []string{"./absent"}, Dir: dir}}, nil, "no such file")

	slow := shell("echo 127.0.0.2; sleep 60")
	slow.Timeout = 50 * time.Millisecond
	expectError(t, slow, nil, "did not finish in 50ms")
}

func TestCancellingEndsACommandsChildren(t *testing.T) {
	pipe := namedPipe(t)
	// A pipe opens without blocking only while it has a reader: here, the child.
	childLives := func() bool {
		f, err := os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return err == nil && f.Close() == nil
	}
	source, err := open(shell(fmt.Sprintf("sleep 600 3<>%q; true", pipe)), nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	listed := make(chan error)
	go func() {
		_, err := source.List(ctx, nil)
		listed <- err
	}()
	testbed.Eventually(t, "the child to start", childLives)
	cancel()
	if err := <-listed; err == nil {
		t.Error("a cancelled listing succeeded")
	}
	testbed.Eventually(t, "the child to end", func() bool { return !childLives() })
}
