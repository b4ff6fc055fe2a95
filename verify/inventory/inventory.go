// Package inventory lists the publishers that are meant to exist. A source
// gives its whole list or an error, and leaves out only what has provably ended.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"time"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
)

// Member is one publisher that a source lists.
type Member struct {
	// Addr has no host when the source knows of the publisher but not where it is.
	Addr hostlist.Addr
	// Workload names the pod or allocation, if the source lists such. Two
	// workloads are two processes even when they share an address.
	Workload string
	// OtherIPs are a pod's addresses beside Addr, such as that of the other family.
	// They are never dialled, but its connections may come from them.
	OtherIPs []netip.Addr
}

// lister is one kind of source. Its errors may hold foreign text, which is uncut
// or has had the secrets masked.
type lister interface {
	list(ctx context.Context, secrets []secret.Value) ([]Member, error)
}

// Source is one inventory entry of a plan.
type Source struct {
	// Name says which entry it is: "file hosts.txt".
	Name string
	// Secrets are the credentials that its server might repeat in an error.
	Secrets []secret.Value

	lister  lister
	timeout time.Duration
}

// New reads the credentials of a source. It contacts nothing and runs nothing.
func New(plan plans.Source, getenv func(string) string) (Source, error) {
	var source Source
	var err error
	switch {
	case plan.Kubernetes != nil:
		source, err = newKubernetes(*plan.Kubernetes, getenv)
	case plan.Nomad != nil:
		source, err = newNomad(*plan.Nomad, getenv)
	case plan.Command != nil:
		// The arguments stay out of the name: they may hold a credential.
		source = Source{Name: "command " + filepath.Base(plan.Command.Argv[0]), lister: command(*plan.Command)}
	case plan.File != "":
		source = Source{Name: "file " + filepath.Base(plan.File), lister: file(plan.File)}
	case plan.Static != nil:
		source = Source{Name: "static", lister: static(plan.Static)}
	default:
		err = errors.New("an entry names no source: give it static, file, command, kubernetes or nomad")
	}
	source.timeout = plan.Timeout
	return source, err
}

var (
	errTooMany     = fmt.Errorf("it lists more than %d publishers", hostlist.MaxAddrs)
	errPagesRepeat = errors.New("the server's pages repeat, so its list may be incomplete")
)

// List asks the source afresh, and returns promptly when ctx ends. The secrets
// are kept out of errors that quote part of a line.
func (s Source) List(ctx context.Context, secrets []secret.Value) ([]Member, error) {
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("it did not finish in %s", s.timeout))
		defer cancel()
	}
	type listing struct {
		members []Member
		err     error
	}
	done := make(chan listing, 1)
	go func() {
		members, err := s.lister.list(ctx, secrets)
		done <- listing{members, err}
	}()

	select {
	case l := <-done:
		if l.err == nil || ctx.Err() == nil {
			return l.members, l.err
		}
	case <-ctx.Done():
		// A command needs a moment to be killed. A stuck file or credential plugin heeds no context.
		select {
		case <-done:
		case <-time.After(250 * time.Millisecond):
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, ctx.Err()) {
		return nil, err
	}
	return nil, errors.New("the round ended first")
}

// workloadAt keeps a workload whose host is missing or unreadable, as a member with no address.
func workloadAt(name, host string) Member {
	addr, err := hostlist.ParseAddr(host)
	if err != nil {
		return Member{Workload: name}
	}
	return Member{Addr: addr, Workload: name}
}
