package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/rediscall"
	"example.com/routegate/lua"
)

// DefaultPrefix comes before the sandbox ID in a route record's key.
const DefaultPrefix = "sandbox:routing:"

// DefaultTimeout bounds each Redis call of a Store or a Publisher.
const DefaultTimeout = time.Second

var (
	// ErrNotFound means that a sandbox has no record.
	ErrNotFound = errors.New("no route record")
	// ErrIncompleteOwner means that an ID is empty. Redis was not called.
	ErrIncompleteOwner = errors.New("the owner is incomplete: an execution, lifecycle or orchestrator ID is empty")

	errNoSandbox = errors.New("the sandbox ID is empty")
)

// Outcome is what a delete found. It is empty beside an error.
type Outcome string

// Unless the outcome is Deleted, the record and its expiry are untouched.
const (
	Deleted      Outcome = "deleted"      // the caller owned the record, and it is gone
	Absent       Outcome = "absent"       // there is no record
	Superseded   Outcome = "superseded"   // the record has another owner
	Unverifiable Outcome = "unverifiable" // the record does not say who owns it
)

// Store reads and writes route records on a client that the caller owns. It is
// safe for concurrent use.
type Store struct {
	client redis.Cmdable
	prefix string
	limit  rediscall.Limit
}

// StoreOption changes a default of NewStore.
type StoreOption func(*Store)

// WithPrefix replaces DefaultPrefix, unless prefix is empty.
func WithPrefix(prefix string) StoreOption {
	return func(s *Store) { s.prefix = cmp.Or(prefix, s.prefix) }
}

// WithTimeout replaces DefaultTimeout, if timeout is positive.
func WithTimeout(timeout time.Duration) StoreOption {
	return func(s *Store) { s.limit.Timeout = cmp.Or(max(timeout, 0), s.limit.Timeout) }
}

// NewStore does not contact Redis.
func NewStore(client redis.Cmdable, options ...StoreOption) *Store {
	client, limit := rediscall.Bound(client, DefaultTimeout)
	s := &Store{client: client, prefix: DefaultPrefix, limit: limit}
	for _, option := range options {
		option(s)
	}
	return s
}

var (
	ownerDelete  = builtin(lua.OwnerDelete)
	legacyDelete = builtin(lua.LegacyDelete)
	exactDelete  = builtin(lua.ExactDelete)
)

func builtin(contract lua.Contract) rediscall.Script {
	script, _ := lua.Builtin(contract)
	return rediscall.NewScript(script.Source)
}

// Get reads a lifecycle-bearing or legacy record, with the IDs that the delete
// scripts see in it. Any other value is ErrUnverifiable, and none is
// ErrNotFound. Beside ErrUnverifiable, or the error for a malformed field, come
// the fields that could be read, so that a reader can still route traffic.
func (s *Store) Get(ctx context.Context, sandboxID string) (Record, error) {
	value, err := s.get(ctx, sandboxID)
	if err != nil {
		return Record{}, routeError("read", sandboxID, err)
	}
	record, err := decodeRecord(value)
	return record, routeError("read", sandboxID, err)
}

func (s *Store) get(ctx context.Context, sandboxID string) ([]byte, error) {
	key := s.prefix + sandboxID
	value, err := rediscall.Within(ctx, s.limit, func(ctx context.Context) ([]byte, error) {
		return s.client.Get(ctx, key).Bytes()
	})
	switch {
	case errors.Is(err, redis.Nil):
		return nil, ErrNotFound
	case rediscall.WrongType(err):
		return nil, fmt.Errorf("%w: its key is not a string", ErrUnverifiable)
	}
	return value, err
}

// Put stores a record over whatever is there. A ttl of 0 means no expiry.
func (s *Store) Put(ctx context.Context, sandboxID string, record Record, ttl time.Duration) error {
	value, err := prepare(sandboxID, storedRecord{Record: record}, ttl)
	if err == nil {
		err = s.set(ctx, sandboxID, value, ttl)
	}
	return routeError("store", sandboxID, err)
}

// prepare holds every refusal that Put makes without calling Redis.
func prepare(sandboxID string, record storedRecord, ttl time.Duration) ([]byte, error) {
	if sandboxID == "" {
		return nil, errNoSandbox
	}
	if ttl < 0 {
		return nil, fmt.Errorf("the lifetime %s is negative: use 0 for no expiry", ttl)
	}
	return record.encode()
}

func (s *Store) set(ctx context.Context, sandboxID string, value []byte, ttl time.Duration) error {
	key := s.prefix + sandboxID
	_, err := rediscall.Within(ctx, s.limit, func(ctx context.Context) (string, error) {
		return s.client.Set(ctx, key, value, ttl).Result()
	})
	return err
}

// Delete removes a record if all three of its IDs are the owner's. A legacy
// record is Unverifiable.
func (s *Store) Delete(ctx context.Context, sandboxID string, owner Owner) (Outcome, error) {
	if !owner.complete() {
		return "", routeError("delete", sandboxID, ErrIncompleteOwner)
	}
	return s.delete(ctx, ownerDelete, sandboxID, owner.ExecutionID, owner.LifecycleID, owner.OrchestratorID)
}

// DeleteLegacy removes a legacy record of the execution, whichever VM wrote
// it. A lifecycle-bearing record is Superseded.
func (s *Store) DeleteLegacy(ctx context.Context, sandboxID, executionID string) (Outcome, error) {
	if executionID == "" {
		return "", routeError("delete", sandboxID, ErrIncompleteOwner)
	}
	return s.delete(ctx, legacyDelete, sandboxID, executionID)
}

func (s *Store) delete(ctx context.Context, script rediscall.Script, sandboxID string, args ...any) (Outcome, error) {
	if sandboxID == "" {
		return "", routeError("delete", sandboxID, errNoSandbox)
	}
	key := s.prefix + sandboxID
	answer, err := rediscall.Within(ctx, s.limit, func(ctx context.Context) (int64, error) {
		return script.Run(ctx, s.client, []string{key}, args...).Int64()
	})
	if err != nil {
		return "", routeError("delete", sandboxID, err)
	}
	switch lua.Answer(answer) {
	case lua.Deleted:
		return Deleted, nil
	case lua.Absent:
		return Absent, nil
	case lua.Superseded, lua.OwnerRequired:
		return Superseded, nil
	case lua.Unverifiable:
		return Unverifiable, nil
	}
	return "", routeError("delete", sandboxID, fmt.Errorf("the script gave the unknown answer %d", answer))
}

func routeError(action, sandboxID string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s the route of %q: %w", action, sandboxID, err)
}
