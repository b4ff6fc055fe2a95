package pin

import (
	"regexp"
	"strings"

	"example.com/routegate/migrate/pin/offline"
)

// maxSourceBytes bounds the work of compiling. A real delete script has under 1 KiB.
const maxSourceBytes = 64 << 10

// luaToken finds comments, strings and words, so that none is taken for another.
var luaToken = regexp.MustCompile(`(?s)(?:--)?\[=*\[.*?\]=*\]|--[^\n]*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\w+`)

// sourceHazard says why a script's text must not be tried on a live server, or
// returns "". The proof runs beside real routes, where a sweep could remove them
// and an endless loop would stop the node. A compare-and-delete needs neither.
// This catches mistakes; only an ACL stops a script that is meant to do harm.
func sourceHazard(source string) string {
	if len(source) > maxSourceBytes {
		return "it is longer than 64 KiB"
	}
	tokens := luaToken.FindAllString(source, -1)
	for i, token := range tokens {
		if token == "while" || token == "repeat" {
			return "it has a " + token + " loop, which could block Redis"
		}
		if strings.HasSuffix(token, "call") && i+1 < len(tokens) {
			hazard := offline.CommandHazard(stringIn(tokens[i+1]))
			if hazard != "" {
				return hazard
			}
		}
	}
	return fixedKeyHazard(source)
}

// stringIn returns the text of a quoted token, and "" for any other.
func stringIn(token string) string {
	text := strings.Trim(token, `'"`)
	if text == token {
		return ""
	}
	return text
}

// callWithFixedKey matches a call like redis.call('DEL', 'name') or redis.call('SET', KEYS[1] .. ':name'), and captures the command and the name.
var callWithFixedKey = regexp.MustCompile(`redis\.p?call\s*\(\s*['"](\w+)['"]\s*,\s*(?:[\w\[\]]+\s*\.\.\s*)?['"]([^'"]+)`)

// fixedKeyHazard finds a write to a key that the text names, even where the offline run does not get to it.
func fixedKeyHazard(source string) string {
	for _, call := range callWithFixedKey.FindAllStringSubmatch(withoutComments(source), -1) {
		hazard := offline.OtherKeyHazard(call[1], call[2])
		if hazard != "" {
			return hazard
		}
	}
	return ""
}

// unmeteredWork matches what may take any time or memory. The offline run meters that, but only as far as it gets.
var unmeteredWork = regexp.MustCompile(`\bfor\s+\w+\s*=|[.:]\s*rep\b`)

func withoutComments(source string) string {
	return luaToken.ReplaceAllStringFunc(source, func(token string) string {
		if strings.HasPrefix(token, "--") {
			return " "
		}
		return token
	})
}

// hasFlagsLine reports whether a script starts with a line like "#!lua flags=allow-oom", which is Redis's and not Lua.
func hasFlagsLine(source string) bool { return strings.HasPrefix(source, "#!") }

// compile compiles a script as Redis's Lua 5.1 would.
func compile(source string) (offline.Program, error) {
	if hasFlagsLine(source) {
		source = "-- " + source
	}
	// The interpreter has a goto statement, and Lua 5.1 takes that word for a name.
	source = luaToken.ReplaceAllStringFunc(source, func(token string) string {
		if token == "goto" {
			return "goto_"
		}
		return token
	})
	return offline.Compile(source)
}
