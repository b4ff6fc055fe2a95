package offline

import (
	"errors"
	"strings"

	glua "github.com/yuin/gopher-lua"
)

// keyName is KEYS[1].
const keyName = "routegate:proof:{0}:offline"

// Key is the one key that a script is given. A script can only read it or delete it.
type Key struct {
	Type KeyType
	// Value is read only from a string.
	Value string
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
	return members{"call": function(m.call), "pcall": function(m.pcall)}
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
	if len(words) != 2 || words[1] != keyName {
		m.lack("the command %.40s with other arguments than KEYS[1]", name)
	}
	before := m.key
	switch {
	case name == "GET" && before.Type == HashKey:
		return nil, errWrongType
	case name == "GET" && before.Type == NoKey:
		return glua.LFalse, nil // Lua gets false for Redis's nil
	case name == "GET":
		return glua.LString(before.Value), nil
	case name == "DEL" && before.Type == NoKey:
		return glua.LNumber(0), nil
	case name == "DEL":
		m.key = Key{Type: NoKey}
		return glua.LNumber(1), nil
	}
	m.lack("the command %.40s", name)
	return nil, nil
}
