package plans

import (
	_ "embed"
	"strings"

	"example.com/routegate/lua"
)

var (
	//go:embed starter.yaml
	starter string
	//go:embed plan.schema.json
	schema string
)

// Starter returns a short plan that pins the built-in scripts. It does not load
// until its user has filled in the version and the inventory.
func Starter() []byte {
	plan := starter
	for _, script := range lua.Builtins() {
		plan = strings.ReplaceAll(plan, "<"+string(script.Contract)+">", script.SHA1())
	}
	return []byte(plan)
}

// Schema returns the plan's JSON Schema, for editors. It describes the usual
// spelling of each value; only Load says whether a plan is valid.
func Schema() []byte { return []byte(schema) }
