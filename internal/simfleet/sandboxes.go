package simfleet

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
)

// Secret is in the config of every listed sandbox, and must appear in no output.
const Secret = "fake-customer-secret"

// Sandbox is one entry of a publisher's map.
type Sandbox struct {
	ID, Execution string
	// Lifecycle tells one VM of a sandbox from the next. It is not listed.
	Lifecycle       string
	Started         time.Time
	Ended, DiskKept bool
}

// Enter puts a sandbox in the map, in place of any other with its ID.
func (p *Publisher) Enter(sandbox Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sandboxes[sandbox.ID] = sandbox
}

// Leave takes a sandbox out of the map, unless another of its VMs has taken its place.
func (p *Publisher) Leave(sandbox Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.sandboxes[sandbox.ID]; held.Execution == sandbox.Execution && held.Lifecycle == sandbox.Lifecycle {
		delete(p.sandboxes, sandbox.ID)
	}
}

// Sandbox looks an ID up in the map.
func (p *Publisher) Sandbox(id string) (Sandbox, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sandbox, ok := p.sandboxes[id]
	return sandbox, ok
}

// Sandboxes is a copy of the map, in no order.
func (p *Publisher) Sandboxes() []Sandbox {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.AppendSeq(make([]Sandbox, 0, len(p.sandboxes)), maps.Values(p.sandboxes))
}

func (p *Publisher) sandboxCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.sandboxes)
}

// ListCalls is how often it has been asked for its list, whether or not it has the call.
func (p *Publisher) ListCalls() int { return int(p.listCalls.Load()) }

func (p *Publisher) list(ctx context.Context) (mem.BufferSlice, error) {
	p.listCalls.Add(1)
	info := p.afterDelay(ctx)
	if info.NoList {
		return nil, status.Error(codes.Unimplemented, "unknown service SandboxService")
	}
	// All entries share one config, so that a long reply is cheap to make.
	config, node := mem.SliceBuffer(appendMessage(nil, 1, fakeConfig(info.ConfigBytes))), p.node()
	var reply mem.BufferSlice
	for _, sandbox := range p.Sandboxes() {
		rest := appendText(make([]byte, 0, 128), 2, node)
		rest = appendTime(rest, 3, sandbox.Started)
		rest = appendText(rest, 5, sandbox.ID)
		rest = appendText(rest, 7, sandbox.Execution)
		rest = appendNumber(rest, 10, protowire.EncodeBool(sandbox.Ended))
		rest = appendNumber(rest, 11, protowire.EncodeBool(sandbox.Ended)) // an enum whose values are not known
		rest = appendNumber(rest, 12, protowire.EncodeBool(sandbox.DiskKept))
		start := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.BytesType), uint64(len(config)+len(rest)))
		reply = append(reply, mem.SliceBuffer(start), config, mem.SliceBuffer(rest))
	}
	return reply, nil
}

// fakeConfig is an access token, and environment variables of about 100 bytes
// each up to the size. The field numbers are made up.
func fakeConfig(size int) []byte {
	config := appendText(make([]byte, 0, size+128), 5, Secret)
	value := strings.Repeat(Secret, 4)
	for i := 0; len(config) < size; i++ {
		config = appendMessage(config, 7, appendText(appendText(make([]byte, 0, 128), 1, "VARIABLE_"+strconv.Itoa(i)), 2, value))
	}
	return config
}
