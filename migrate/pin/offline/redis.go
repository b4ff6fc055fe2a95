package offline

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	glua "github.com/yuin/gopher-lua"
)

// keyName is KEYS[1].
const keyName = "routegate:proof:{0}:offline"

// Key is the one key that a script is given. Time stands still during a run.
type Key struct {
	Type KeyType
	// Value is read only from a string.
	Value string
	// TTL is 0 if the key does not expire.
	TTL time.Duration
}

// KeyType is a key's type, by the name that TYPE gives it.
type KeyType string

const (
	StringKey KeyType = "string"
	HashKey   KeyType = "hash"
	NoKey     KeyType = "none"
)

var errWrongType = errors.New("WRONGTYPE Operation against a key holding the wrong kind of value")

func (m *machine) redis() members {
	function := func(body func() glua.LValue) glua.LValue {
		return m.state.NewFunction(func(*glua.LState) int { return m.answer(body()) })
	}
	firstArg := func() glua.LString { return glua.LString(m.state.CheckString(1)) }
	return members{
		"call":         function(m.call),
		"pcall":        function(m.pcall),
		"error_reply":  function(func() glua.LValue { return m.tableOf("err", firstArg()) }),
		"status_reply": function(func() glua.LValue { return m.tableOf("ok", firstArg()) }),
		"sha1hex": function(func() glua.LValue {
			sum := sha1.Sum([]byte(firstArg()))
			return glua.LString(hex.EncodeToString(sum[:]))
		}),
		"replicate_commands": function(func() glua.LValue { return glua.LTrue }),
		"log":                function(m.log),
		"LOG_DEBUG":          glua.LNumber(0),
		"LOG_VERBOSE":        glua.LNumber(1),
		"LOG_NOTICE":         glua.LNumber(2),
		"LOG_WARNING":        glua.LNumber(3),
	}
}

// log checks that it has a level and a message, and prints nothing.
func (m *machine) log() glua.LValue {
	m.state.CheckNumber(1)
	m.state.CheckAny(2)
	return glua.LNil
}

func (m *machine) call() glua.LValue {
	value, err := m.command()
	if err != nil {
		m.state.RaiseError("%s", err)
	}
	return value
}

func (m *machine) pcall() glua.LValue {
	value, err := m.command()
	if err != nil {
		return m.tableOf("err", glua.LString(err.Error()))
	}
	return value
}

// command runs the Redis command that is on the Lua stack.
func (m *machine) command() (glua.LValue, error) {
	var words []string
	for i := range m.state.GetTop() {
		word := m.state.Get(i + 1)
		if !glua.LVCanConvToString(word) {
			return nil, errors.New("ERR command arguments must be strings or integers")
		}
		words = append(words, word.String())
	}
	if len(words) == 0 {
		return nil, errors.New("ERR no command given")
	}
	name := strings.ToUpper(words[0])
	hazard := callHazard(name, words[1:])
	if hazard != "" {
		m.forbid(hazard)
	}
	onTheKey := len(words) > 1 && words[1] == keyName
	switch {
	case name == "TIME" && len(words) == 1:
		now := time.Now()
		return m.list([]string{strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond() / 1000)}), nil
	case name == "PUBLISH" && len(words) == 3:
		return glua.LNumber(0), nil // nobody listens
	case !onTheKey:
		m.lack("the command %.40s without KEYS[1]", name)
	}
	if len(words) == 2 {
		return m.plainCommand(name)
	}
	return m.commandWithArgs(name, words[2:]), nil
}

// plainCommand runs a command that takes the key alone.
func (m *machine) plainCommand(name string) (glua.LValue, error) {
	before := m.key
	readsString := slices.Contains([]string{"GET", "GETDEL", "STRLEN"}, name)
	if readsString && before.Type == HashKey {
		return nil, errWrongType
	}
	switch name {
	case "GET":
		return before.text(), nil
	case "GETDEL":
		m.key = Key{Type: NoKey}
		return before.text(), nil
	case "DEL", "UNLINK":
		m.key = Key{Type: NoKey}
		return count(before.exists()), nil
	case "EXISTS":
		return count(before.exists()), nil
	case "STRLEN":
		return glua.LNumber(len(before.Value)), nil
	case "TYPE":
		return m.tableOf("ok", glua.LString(before.Type)), nil
	case "TTL":
		return before.ttlIn(time.Second), nil
	case "PTTL":
		return before.ttlIn(time.Millisecond), nil
	case "PERSIST":
		m.key.TTL = 0
		return count(before.TTL > 0), nil
	}
	m.lack("the command %.40s", name)
	return nil, nil
}

var expiryUnits = map[string]time.Duration{"EXPIRE": time.Second, "PEXPIRE": time.Millisecond}

// commandWithArgs runs a command that takes more than the key.
func (m *machine) commandWithArgs(name string, args []string) glua.LValue {
	unit, setsExpiry := expiryUnits[name]
	amount, err := strconv.ParseInt(args[0], 10, 32)
	keepsTTL := len(args) == 2 && strings.EqualFold(args[1], "KEEPTTL")
	switch {
	case name == "SET" && len(args) == 1:
		m.key = Key{Type: StringKey, Value: args[0]}
	case name == "SET" && keepsTTL:
		m.key = Key{Type: StringKey, Value: args[0], TTL: m.key.TTL}
	case setsExpiry && len(args) == 1 && err == nil:
		return m.expire(time.Duration(amount) * unit)
	default:
		m.lack("the command %.40s with these arguments", name)
	}
	return m.tableOf("ok", glua.LString("OK"))
}

func (m *machine) expire(ttl time.Duration) glua.LValue {
	existed := m.key.exists()
	m.key.TTL = ttl
	if !existed || ttl <= 0 {
		m.key = Key{Type: NoKey}
	}
	return count(existed)
}

func (k Key) exists() bool { return k.Type != NoKey }

// text is GET's reply. Lua gets false for Redis's nil.
func (k Key) text() glua.LValue {
	if !k.exists() {
		return glua.LFalse
	}
	return glua.LString(k.Value)
}

func (k Key) ttlIn(unit time.Duration) glua.LNumber {
	switch {
	case !k.exists():
		return -2
	case k.TTL == 0:
		return -1
	}
	return glua.LNumber(k.TTL.Round(unit) / unit)
}

func count(yes bool) glua.LNumber {
	if yes {
		return 1
	}
	return 0
}
