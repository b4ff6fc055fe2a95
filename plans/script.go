package plans

import (
	"fmt"
	"strings"

	"example.com/routegate/internal/mistake"
	"example.com/routegate/internal/strictyaml"
	"example.com/routegate/lua"
)

// checkScripts reads each script, and holds it to its pin.
func (doc *document) checkScripts(d *strictyaml.Decoder) {
	lines := map[string]int{}
	allKnown, checksLifecycle := d.Usable(&doc.Scripts), false
	for i := range doc.Scripts {
		p := &doc.Scripts[i]
		if !d.Usable(&p.Contract) {
			allKnown = false
			continue
		}
		if p.Contract == lua.OwnerDelete || p.Contract == lua.LifecycleDelete {
			checksLifecycle = true
		}
		if !p.read(d) {
			continue
		}
		at := d.At(p)
		first, repeated := lines[p.source]
		if repeated {
			d.Reject(at, fmt.Sprintf(" repeats the script of line %d", first), "list each script once")
			continue
		}
		lines[p.source] = at.Line
		p.compare(d)
	}
	if allKnown && !checksLifecycle {
		d.Reject(d.At(&doc.Scripts), " has no script that checks the lifecycle ID", "add an owner-delete or a lifecycle-delete")
	}
}

// read fetches the script's bytes, and says whether it could.
func (p *pin) read(d *strictyaml.Decoder) bool {
	if d.Given(&p.Builtin) && !d.Usable(&p.Builtin) {
		return false
	}
	if !exactlyOne(d, d.At(p), "builtin: true, file or go_source", p.Builtin, d.Given(&p.File), d.Given(&p.GoSource)) {
		return false
	}
	var at *strictyaml.Place
	var err error
	switch {
	case p.Builtin:
		script, ok := lua.Builtin(p.Contract)
		at, p.source = d.At(&p.Builtin), script.Source
		if !ok {
			err = mistake.New(fmt.Sprintf("routegate has no built-in %s script", p.Contract), "name your fleet's with file or go_source")
		}
	case d.Usable(&p.File):
		at = d.At(&p.File)
		p.source, err = readSource(p.File)
	case p.GoSource != nil && d.Usable(&p.GoSource.File) && d.Usable(&p.GoSource.Name):
		at = d.At(&p.GoSource)
		p.source, err = p.GoSource.read()
	default:
		return false
	}
	if err == nil && strings.TrimSpace(p.source) == "" {
		err = mistake.New("the script is empty", "name the one that the publishers run")
	}
	if err != nil {
		d.RejectFor(at, err, "")
	}
	return err == nil
}

func readSource(path string) (string, error) {
	data, err := readNamed(path, "the script")
	return string(data), err
}

// compare holds the script to its pin, and offers the right SHA whenever the pin is not it.
func (p *pin) compare(d *strictyaml.Decoder) {
	at, actual := d.At(&p.SHA1), sha1Of(p.source)
	fix := "if this is the script that you mean to pin, write sha1: " + actual
	switch {
	case !d.Usable(&p.SHA1):
		d.ReplaceFix(at, fix)
	case p.SHA1 != actual:
		complaint := " does not match the script"
		cause := explainMismatch(p.source, p.SHA1)
		if cause != "" {
			complaint += ", which " + cause
			fix = "restore the exact bytes, or, " + fix
		}
		d.Reject(at, complaint, fix)
	}
}

func sha1Of(source string) string { return lua.Script{Source: source}.SHA1() }
