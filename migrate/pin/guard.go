package pin

import (
	"regexp"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/lua"
)

var (
	// luaToken finds comments, strings and words, so that none is taken for another.
	luaToken = regexp.MustCompile(`(?s)--\[=*\[.*?\]=*\]|--[^\n]*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\w+`)
	// sweeping commands reach keys that the script was not given.
	sweeping = regexp.MustCompile(`(?i)^['"](flushall|flushdb|swapdb|keys|scan|randomkey|rename|renamenx|copy|move)['"]$`)
)

// Screen finds, offline, the scripts that must not be tried on a live server. The proof
// runs beside real routes, where a sweep could remove them and an endless loop
// would stop the node. A compare-and-delete needs neither. This catches
// mistakes; only an ACL stops a script that is meant to do harm.
func Screen(scripts []lua.Script) []finding.Finding {
	var findings []finding.Finding
	for _, script := range scripts {
		if why := hazard(script.Source); why != "" {
			findings = append(findings, rejected(script, finding.ScriptUnsafe, "is not safe to try: "+why))
		}
	}
	return findings
}

func hazard(source string) string {
	tokens := luaToken.FindAllString(source, -1)
	for i, token := range tokens {
		switch {
		case token == "while" || token == "repeat":
			return "it has a " + token + " loop, which could block Redis"
		case i > 0 && strings.HasSuffix(tokens[i-1], "call") && sweeping.MatchString(token):
			return "it calls " + strings.ToUpper(token[1:len(token)-1]) + ", which reaches other keys"
		}
	}
	return ""
}
