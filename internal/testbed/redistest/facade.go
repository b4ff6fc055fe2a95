package redistest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// InfoEdits maps a field of INFO to the value to show in its place. An empty value hides the field.
type InfoEdits map[string]string

// Facade imitates the proxy of a managed service. It rewrites INFO, and can change
// to another server without closing its clients' connections. It passes on one
// command at a time, and supports neither logins nor subscriptions.
type Facade struct {
	Addr string

	edits  InfoEdits
	target atomic.Pointer[string]
	hook   atomic.Pointer[Hook]
}

// NewFacade forwards to target.
func NewFacade(t testing.TB, target string, edits InfoEdits) *Facade {
	t.Helper()
	f := &Facade{edits: edits}
	f.SwitchTo(target)
	f.Addr = listen(t, f.serve)
	return f
}

// SwitchTo sends all further commands to another server.
func (f *Facade) SwitchTo(target string) { f.target.Store(&target) }

// Observe shows a hook each command before it is passed on. The hook's action is ignored.
func (f *Facade) Observe(hook Hook) { f.hook.Store(&hook) }

func (f *Facade) serve(client net.Conn, stop <-chan struct{}) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		f.forward(client)
	}()
	select {
	case <-ended:
	case <-stop:
	}
	client.Close()
	<-ended
}

func (f *Facade) forward(client net.Conn) {
	requests := bufio.NewReader(client)
	servers := backends{}
	defer servers.close()
	for {
		request, err := appendValue(nil, requests)
		if err != nil {
			return
		}
		if hook := f.hook.Load(); hook != nil {
			(*hook)(request)
		}
		reply, err := servers.ask(*f.target.Load(), request)
		if err != nil {
			return
		}
		_, command, _ := bytes.Cut(bytes.ToLower(request), []byte("\r\n"))
		if bytes.HasPrefix(command, []byte("$4\r\ninfo\r\n")) && reply[0] == '$' {
			reply = f.rewrite(string(reply))
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

func (f *Facade) rewrite(reply string) []byte {
	_, body, _ := strings.Cut(strings.TrimSuffix(reply, "\r\n"), "\r\n")
	var text strings.Builder
	for line := range strings.Lines(body) {
		field, _, _ := strings.Cut(line, ":")
		value, edited := f.edits[field]
		switch {
		case !edited:
			text.WriteString(line)
		case value != "":
			text.WriteString(field + ":" + value + "\r\n")
		}
	}
	return fmt.Appendf(nil, "$%d\r\n%s\r\n", text.Len(), text.String())
}

// backends holds one client's connection to each server that it has been sent to.
type backends map[string]backend

type backend struct {
	conn    net.Conn
	replies *bufio.Reader
}

func (b backends) ask(addr string, request []byte) ([]byte, error) {
	if _, ok := b[addr]; !ok {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return nil, err
		}
		b[addr] = backend{conn, bufio.NewReader(conn)}
	}
	if _, err := b[addr].conn.Write(request); err != nil {
		return nil, err
	}
	return appendValue(nil, b[addr].replies)
}

func (b backends) close() {
	for _, server := range b {
		server.conn.Close()
	}
}

// appendValue reads one RESP2 value, and appends its bytes unchanged.
func appendValue(value []byte, from *bufio.Reader) ([]byte, error) {
	header, err := from.ReadString('\n')
	if err != nil {
		return nil, err
	}
	value = append(value, header...)
	size, _ := strconv.Atoi(strings.TrimSpace(header[1:]))
	switch {
	case header[0] == '$' && size >= 0:
		body := make([]byte, size+len("\r\n"))
		_, err = io.ReadFull(from, body)
		value = append(value, body...)
	case header[0] == '*':
		for i := 0; i < size && err == nil; i++ {
			value, err = appendValue(value, from)
		}
	}
	return value, err
}
