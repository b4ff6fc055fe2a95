package offline

import (
	"slices"

	glua "github.com/yuin/gopher-lua"
)

// members maps the names in a library to their values.
type members map[string]glua.LValue

// Some version of Redis has each of these, and the sandbox has none.
var (
	lackedLibraries = []string{"bit", "cmsgpack", "coroutine", "math", "os", "string", "struct", "table"}
	lackedGlobals   = []string{
		"_G", "_VERSION", "__redis__err__handler", "collectgarbage", "gcinfo", "getfenv", "getmetatable", "load",
		"loadstring", "newproxy", "print", "rawequal", "rawget", "rawset", "select", "server", "setfenv", "setmetatable",
		"tonumber", "unpack", "xpcall",
	}
)

// globals builds all that a script can name. Nothing is there unless it is listed here.
func (m *machine) globals(args []string) *glua.LTable {
	base := m.open(glua.OpenBase, "assert", "error", "ipairs", "next", "pairs", "tostring", "type")
	base["pcall"] = m.state.NewFunction(m.protectedCall)
	base["cjson"] = m.library("cjson", m.cjson())
	base["redis"] = m.library("redis", m.redis())
	base["KEYS"] = m.list([]string{keyName})
	base["ARGV"] = m.list(args)
	for _, name := range lackedLibraries {
		base[name] = m.library(name, nil)
	}
	// A string's methods, as in value:lower(), come from its library.
	m.state.SetMetatable(glua.LString(""), m.tableOf("__index", base["string"]))

	return m.readOnly(base,
		func(name string) {
			if slices.Contains(lackedGlobals, name) {
				m.lack("%s", name)
			}
			m.state.RaiseError("Script attempted to access nonexistent global variable '%s'", name)
		},
		func(name string) { m.state.RaiseError("Script attempted to set global variable '%s'", name) })
}

// open takes some members from one of the interpreter's own libraries.
func (m *machine) open(opener glua.LGFunction, names ...string) members {
	m.state.Push(m.state.NewFunction(opener))
	m.state.Call(0, 1)
	all := m.state.CheckTable(-1)
	m.state.Pop(1)
	taken := members{}
	for _, name := range names {
		taken[name] = all.RawGetString(name)
	}
	return taken
}

// library returns a table of members. Any other member may exist on a server, so reading one stops the run.
func (m *machine) library(library string, known members) *glua.LTable {
	return m.readOnly(known,
		func(name string) { m.lack("%s.%.40s", library, name) },
		func(name string) { m.lack("an assignment to %s.%.40s", library, name) })
}

// readOnly returns a table that shows known. It calls onMissing when another
// name is read, and onWrite when any is assigned; both must raise an error.
func (m *machine) readOnly(known members, onMissing, onWrite func(name string)) *glua.LTable {
	meta := m.state.CreateTable(0, 2)
	meta.RawSetString("__index", m.state.NewFunction(func(state *glua.LState) int {
		name := state.Get(2).String()
		value, exists := known[name]
		if !exists {
			onMissing(name)
		}
		return m.answer(value)
	}))
	meta.RawSetString("__newindex", m.state.NewFunction(func(state *glua.LState) int {
		onWrite(state.Get(2).String())
		return 0
	}))
	table := m.state.CreateTable(0, 0)
	m.state.SetMetatable(table, meta)
	return table
}

// answer returns one value from a Go function to Lua.
func (m *machine) answer(value glua.LValue) int {
	m.state.Push(value)
	return 1
}

func (m *machine) list(items []string) *glua.LTable {
	table := m.state.CreateTable(len(items), 0)
	for _, item := range items {
		table.Append(glua.LString(item))
	}
	return table
}

// tableOf returns a table with one field.
func (m *machine) tableOf(field string, value glua.LValue) *glua.LTable {
	table := m.state.CreateTable(0, 1)
	table.RawSetString(field, value)
	return table
}
