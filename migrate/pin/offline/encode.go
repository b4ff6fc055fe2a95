package offline

import (
	"fmt"
	"math"
	"strings"

	glua "github.com/yuin/gopher-lua"
)

// encode is cjson.encode. An object's fields may come in another order than on a server, where it is arbitrary.
func (m *machine) encode(state *glua.LState) int {
	if state.GetTop() != 1 {
		state.ArgError(1, "expected 1 argument")
	}
	return m.answer(glua.LString(m.toJSON(state.Get(1), 0)))
}

func (m *machine) toJSON(value glua.LValue, depth int) string {
	m.charge(stepCost)
	if value == m.null || value == glua.LNil {
		return "null"
	}
	switch value := value.(type) {
	case glua.LBool:
		return value.String()
	case glua.LString:
		return jsonString(string(value))
	case glua.LNumber:
		number := float64(value)
		if !math.IsNaN(number) && !math.IsInf(number, 0) {
			return fmt.Sprintf("%.14g", number)
		}
	case *glua.LTable:
		if depth < maxNesting {
			return m.tableToJSON(value, depth+1)
		}
	}
	m.lack("cjson.encode on this %s", value.Type())
	return ""
}

// tableToJSON takes a table whose keys are all names, or else all the numbers from 1 up.
func (m *machine) tableToJSON(table *glua.LTable, depth int) string {
	var items, fields []string
	size := 0
	for key, value := table.Next(glua.LNil); key != glua.LNil; key, value = table.Next(key) {
		text := m.toJSON(value, depth)
		name, named := key.(glua.LString)
		switch {
		case named && len(items) == 0:
			fields = append(fields, jsonString(string(name))+":"+text)
		case key == glua.LNumber(len(items)+1) && len(fields) == 0:
			items = append(items, text)
		default:
			m.lack("cjson.encode on a sparse or mixed table")
		}
		size += len(name) + len(text)
		m.limitText(float64(size))
		m.charge(len(name) + len(text))
	}
	if len(items) > 0 {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(fields, ",") + "}"
}

// jsonEscaper escapes what cjson does. The first pair that matches wins.
var jsonEscaper = func() *strings.Replacer {
	pairs := []string{`"`, `\"`, `\`, `\\`, "/", `\/`, "\b", `\b`, "\t", `\t`, "\n", `\n`, "\f", `\f`, "\r", `\r`, "\x7f", `\u007f`}
	for control := range ' ' {
		pairs = append(pairs, string(control), fmt.Sprintf(`\u%04x`, control))
	}
	return strings.NewReplacer(pairs...)
}()

func jsonString(text string) string { return `"` + jsonEscaper.Replace(text) + `"` }
