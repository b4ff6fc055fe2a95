package offline

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	glua "github.com/yuin/gopher-lua"
)

// maxNesting is cjson's limit.
const maxNesting = 1000

var surrogateEscape = regexp.MustCompile(`(?i)\\ud[89a-f]`)

func (m *machine) cjson() members {
	m.null = m.state.NewUserData()
	return members{"decode": m.state.NewFunction(m.decode), "null": m.null}
}

// decode is cjson.decode. Decoding into a map, Go agrees with cjson that names
// are case-sensitive and that the last duplicate wins. The two differ on invalid
// UTF-8, surrogates and deep nesting, and cjson accepts some text that is not JSON,
// such as NaN. A run's inputs hold none of these, but a script could make its own.
func (m *machine) decode(state *glua.LState) int {
	if state.GetTop() != 1 {
		state.ArgError(1, "expected 1 argument")
	}
	text := state.CheckString(1)
	var value any
	err := json.Unmarshal([]byte(text), &value)

	mayBeTooDeep := strings.Count(text, "[")+strings.Count(text, "{") > maxNesting
	mayBeAccepted := err != nil && !slices.Contains(m.inputs, text)
	if mayBeTooDeep || mayBeAccepted || !utf8.ValidString(text) || surrogateEscape.MatchString(text) {
		m.lack("cjson.decode on %.40q", text)
	}
	if err != nil {
		state.RaiseError("%s", err)
	}
	return m.answer(m.fromJSON(value))
}

func (m *machine) fromJSON(value any) glua.LValue {
	switch value := value.(type) {
	case bool:
		return glua.LBool(value)
	case float64:
		return glua.LNumber(value)
	case string:
		return glua.LString(value)
	case []any:
		array := m.newTable(len(value), 0)
		for _, item := range value {
			array.Append(m.fromJSON(item))
		}
		return array
	case map[string]any:
		object := m.newTable(0, len(value))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			object.RawSetString(name, m.fromJSON(value[name]))
		}
		return object
	}
	// JSON null is a value in Redis, and not nil.
	return m.null
}

// newTable charges for a table, which takes far more memory than its JSON.
func (m *machine) newTable(items, fields int) *glua.LTable {
	m.charge(stepCost * (1 + items + fields))
	return m.state.CreateTable(items, fields)
}
