package probe

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// Limits on a publisher's list of sandboxes.
const (
	MaxListBytes   = 256 << 20
	MaxListEntries = 1_000_000
	// MaxListTimeouts is how many of the plan's probe timeouts a whole list may
	// take. It may stand still for one of them.
	MaxListTimeouts = 20
)

// Sandbox is one entry of a publisher's list.
type Sandbox struct {
	ID, Execution string
	// Ended is set for a sandbox that needs no route. It still has one if its disk is kept.
	Ended bool
}

// List is what a publisher says it runs. It is whole if Unsupported is false
// and Problem is empty. Otherwise it has no sandboxes, and says nothing of them.
type List struct {
	Sandboxes []Sandbox
	// Unsupported is set if there is no list to ask for: the publisher lacks
	// the call, it only builds templates, or the probe is HTTP.
	Unsupported bool
	// Problem is why the list could not be had. It quotes nothing that the publisher sent.
	Problem string
}

// lister fetches the list over the connection that has just given an answer.
type lister func() List

func noList() List { return List{Unsupported: true} }

func fetchList(client *grpcConn, conn net.Conn, timeout time.Duration) List {
	end := time.Now().Add(MaxListTimeouts * timeout)
	extend := func() {
		_ = conn.SetDeadline(time.Now().Add(min(timeout, time.Until(end)))) // a closed connection fails its next read
	}
	extend()
	sandboxes, err := callList(client, extend)

	switch {
	case err == nil:
		return List{Sandboxes: sandboxes}
	case isUnimplemented(err):
		return noList()
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return List{Problem: withoutForeignText(err)}
	case time.Now().Before(end):
		return List{Problem: fmt.Sprintf("it sent nothing for %s", timeout)}
	}
	return List{Problem: fmt.Sprintf("it did not finish in %s", MaxListTimeouts*timeout)}
}

func callList(client *grpcConn, onData func()) ([]Sandbox, error) {
	reply, err := client.call(methodList)
	if err != nil {
		return nil, err
	}
	reply.onData = onData
	body := bufio.NewReader(reply)
	size, err := messageSize(body)
	if err != nil {
		return nil, err
	}
	if size > MaxListBytes {
		return nil, replyError(fmt.Sprintf("the reply is larger than %d MiB", MaxListBytes>>20))
	}
	sandboxes, err := readSandboxes(&wireMessage{in: body, left: int(size)})
	if err != nil {
		return nil, err
	}
	return sandboxes, expectEnd(body)
}

// withoutForeignText words an error of the list call, where anything that the publisher sent may be a secret.
func withoutForeignText(err error) string {
	if status, ok := errors.AsType[statusError](err); ok {
		return "gRPC " + status.code.String()
	}
	if fault, ok := errors.AsType[replyError](err); ok {
		return fault.Error()
	}
	return "the reply broke off"
}
