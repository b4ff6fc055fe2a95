package inventory

import (
	"context"
	"io"
	"os"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/secret"
)

type static []string

func (s static) list(context.Context, []secret.Value) ([]Member, error) {
	members := make([]Member, len(s))
	for i, text := range s {
		var err error
		if members[i].Addr, err = hostlist.ParseAddr(text); err != nil {
			return nil, err
		}
	}
	return members, nil
}

type file string

func (f file) list(_ context.Context, secrets []secret.Value) ([]Member, error) {
	r, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, hostlist.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return parseList(hostlist.Parse, data, secrets)
}

func parseList(parse func([]byte) ([]hostlist.Addr, error), data []byte, secrets []secret.Value) ([]Member, error) {
	addrs, err := parse(data)
	if err != nil {
		// The error quotes part of a line, and part of a secret can no longer be masked.
		if _, masked := parse([]byte(secret.Scrub(string(data), secrets...))); masked != nil && len(data) <= hostlist.MaxBytes {
			return nil, masked
		}
		return nil, err
	}
	members := make([]Member, len(addrs))
	for i, addr := range addrs {
		members[i].Addr = addr
	}
	return members, nil
}
