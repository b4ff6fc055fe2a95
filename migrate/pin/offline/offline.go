// Package offline runs a delete script without a server: on a Lua interpreter,
// against one key in memory. A script can reach nothing else.
//
// When a script uses something that only a server has, the run stops and says what it was.
// It has what a plain compare-and-delete needs, and cannot see a hazard beyond that point.
package offline

import (
	"context"
	"errors"
	"fmt"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// Program is a compiled script.
type Program struct {
	code *glua.FunctionProto
}

// Compile compiles Lua source. The caller limits its size, because the compiler recurses.
func Compile(source string) (Program, error) {
	const name = "script"
	statements, err := parse.Parse(strings.NewReader(source), name)
	if err != nil {
		return Program{}, err
	}
	splitAssignments(statements)
	code, err := glua.Compile(statements, name)
	return Program{code}, err
}

// Result is what one run did.
type Result struct {
	// Key is the key as the script left it.
	Key Key
	// Reply is an int64, a string or nil, as a Redis client would get it.
	Reply any
	// Err is the error that the script raised or returned.
	Err error

	// Unsupported names something that the script used and the interpreter lacks.
	// The run stopped there, so it has no reply.
	Unsupported string
	// Hazard says why the script could harm a server. The run stopped there too.
	Hazard string
}

// Run runs the program on a fresh interpreter, with key as KEYS[1]. Its steps
// and memory are limited. Cancelling ctx stops it between two instructions.
func (p Program) Run(ctx context.Context, key Key, args []string) Result {
	state := glua.NewState(glua.Options{SkipOpenLibs: true, RegistrySize: 256, RegistryMaxSize: maxStackValues})
	defer state.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	m := &machine{state: state, stop: stop, key: key, inputs: append([]string{key.Value}, args...)}

	script := state.NewFunctionFromProto(p.code)
	script.Env = m.globals(args)
	state.SetContext(&meter{Context: ctx, machine: m})
	state.Push(script)
	err := state.PCall(0, 1, nil)

	result := Result{Key: m.key, Unsupported: m.unsupported, Hazard: m.hazard}
	failure, failed := errors.AsType[*glua.ApiError](err)
	switch {
	case m.stopped():
	case !failed:
		result.Reply, result.Err = reply(state.Get(-1))
	case failure.Type == glua.ApiErrorPanic:
		result.Unsupported = "Lua that the interpreter cannot run"
	default:
		result.Err = errors.New(failure.Object.String())
	}
	return result
}

// reply converts a script's return value as Redis does.
func reply(value glua.LValue) (any, error) {
	switch value := value.(type) {
	case glua.LNumber:
		return int64(value), nil
	case glua.LString:
		return string(value), nil
	case glua.LBool:
		if value {
			return int64(1), nil
		}
	case *glua.LTable:
		message, isError := value.RawGetString("err").(glua.LString)
		if isError {
			return nil, errors.New(string(message))
		}
		return "a table", nil
	}
	return nil, nil
}

// machine is the state of one run.
type machine struct {
	state *glua.LState
	stop  context.CancelFunc
	key   Key
	// inputs are the key's first value and the arguments.
	inputs []string
	// null is cjson.null.
	null glua.LValue
	// work is how much of maxWork the run has used.
	work int

	unsupported, hazard string
}

func (m *machine) stopped() bool { return m.unsupported != "" || m.hazard != "" }

// lack ends the run at something that only a server can do, and does not return.
// A pcall in the script cannot resume the run, because its context is cancelled.
func (m *machine) lack(format string, args ...any) {
	if !m.stopped() {
		m.unsupported = fmt.Sprintf(format, args...)
	}
	m.abort()
}

// forbid ends the run at something that could harm a server, and does not return.
func (m *machine) forbid(hazard string) {
	if !m.stopped() {
		m.hazard = hazard
	}
	m.abort()
}

func (m *machine) abort() {
	m.stop()
	m.state.RaiseError("stopped")
}
