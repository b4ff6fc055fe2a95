package plans

import (
	"bytes"
	_ "embed"
	"text/template"

	"example.com/routegate/lua"
)

//go:embed starter.yaml.tmpl
var starterTemplate string

// GoPin pins a script in a Go file. File is written into the plan as it is, so
// it is absolute, or relative to the folder in which the plan will be saved.
type GoPin struct {
	Contract         lua.Contract
	File, Name, SHA1 string
}

// Starter returns a short plan with the given pins, or with the built-in scripts
// if there are none. It does not load until its user has filled in the version
// and the inventory.
func Starter(pins ...GoPin) []byte {
	content := struct {
		Builtin bool
		Pins    []GoPin
	}{Builtin: len(pins) == 0, Pins: pins}
	if content.Builtin {
		for _, script := range lua.Builtins() {
			content.Pins = append(content.Pins, GoPin{Contract: script.Contract, SHA1: script.SHA1()})
		}
	}
	var plan bytes.Buffer
	if err := template.Must(template.New("starter").Parse(starterTemplate)).Execute(&plan, content); err != nil {
		panic(err) // The template is fixed, and a buffer takes every write.
	}
	return plan.Bytes()
}
