package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
)

const maxStderrBytes = 64 << 10

type command plans.Command

func (c command) list(ctx context.Context, secrets []secret.Value) ([]Member, error) {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	stdout := &head{limit: hostlist.MaxBytes + 1, full: kill}
	stderr := &head{limit: maxStderrBytes, full: func() {}}

	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, stdout, stderr
	// A group of its own lets a timeout end the command's children too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second

	switch err := cmd.Run(); {
	case err == nil || len(stdout.data) > hostlist.MaxBytes:
		return parseList(hostlist.ParseWords, stdout.data, secrets)
	case errors.Is(err, exec.ErrWaitDelay):
		_ = cmd.Cancel()
		return nil, errors.New("it left a child process that holds its output open, so the list may be incomplete")
	case len(bytes.TrimSpace(stderr.data)) > 0:
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.data))
	default:
		return nil, err
	}
}

// head keeps the first bytes written to it, and calls full when it has them all.
type head struct {
	data  []byte
	limit int
	full  func()
}

func (h *head) Write(b []byte) (int, error) {
	h.data = append(h.data, b[:min(len(b), h.limit-len(h.data))]...)
	if len(h.data) == h.limit {
		h.full()
	}
	return len(b), nil
}
