package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"golang.org/x/term"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

// output is where a command's reports go.
type output struct {
	format report.Format
	all    bool
	files  []reportFile
}

func (o *output) flags() []flag {
	o.format = report.Text
	format := valueFlag(&o.format, "format", "`FORMAT` is text, json, junit, markdown or prometheus", report.ParseFormat)
	for _, choice := range report.Formats() {
		format.choices = append(format.choices, string(choice))
	}
	files := flag{name: "report", usage: "also write `FORMAT=FILE`; repeatable", repeatable: true, set: func(value string) error {
		file, err := parseReportFile(value)
		if err == nil {
			o.files = append(o.files, file)
		}
		return err
	}}
	return []flag{format, files, switchFlag(&o.all, "all", "show every row and every finding")}
}

// check finds out, before any work is done, whether every report can be written, and without loss.
func (o *output) check(in *invocation) error {
	var reports paths
	for _, file := range o.files {
		if in.inputs.overwrittenBy(file.path) {
			return fmt.Errorf("--report: %s is an input, such as the plan or a file that it names: name another file", file.path)
		}
		if reports.overwrittenBy(file.path) {
			return fmt.Errorf("--report: another report goes to %s already: name another file", file.path)
		}
		if err := file.check(in.Env); err != nil {
			return err
		}
		reports = append(reports, file.path)
	}
	return nil
}

// style suits the report to standard output.
func (o *output) style(env Env) report.Style {
	width := terminalWidth(env.Stdout, env)
	return report.Style{Width: width, Colour: width > 0 && env.Getenv("NO_COLOR") == "", All: o.all}
}

// finish prints and saves a command's one report, and sets the exit code.
func (o *output) finish(in *invocation, r report.Report) {
	in.progress.clear()
	in.exit = exitCode(r.Verdict)
	_, printErr := in.Stdout.Write(r.Render(o.format, o.style(in.Env)))
	if err := errors.Join(printErr, o.save(in.Env, r)); err != nil {
		in.complain(err)
		in.exit = cmp.Or(in.exit, exitUnknown)
	}
}

func (o *output) save(env Env, r report.Report) error {
	var errs []error
	for _, file := range o.files {
		errs = append(errs, file.write(env, r.Render(file.format, report.Style{All: o.all})))
	}
	return errors.Join(errs...)
}

// supersede gives the verdict unknown to the reports that an earlier run left, so that CI cannot
// pick up a stale pass. It touches no other file.
func (o *output) supersede(in *invocation, cause error) error {
	var stale output
	for _, file := range o.files {
		if file.holdsReport() && !in.inputs.overwrittenBy(file.path) {
			stale.files = append(stale.files, file)
		}
	}
	return stale.save(in.Env, report.Report{Result: migrate.Refused(in.command, cause)})
}

// terminalWidth is 0 unless w is a terminal that can take escape sequences.
func terminalWidth(w io.Writer, env Env) int {
	file, ok := w.(interface{ Fd() uintptr })
	if !ok || env.Getenv("TERM") == "dumb" || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	if width > 0 {
		return width
	}
	return 80
}
