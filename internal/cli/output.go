package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"example.com/routegate/internal/report"
	"example.com/routegate/migrate"
)

// output is where a command's results go.
type output struct {
	stdout io.Writer
	format report.Format
	style  report.Style
	files  []reportFile
}

type reportFile struct {
	format report.Format
	path   string
}

// terminalWidth is 0 unless w is a terminal that can take escape sequences.
func terminalWidth(w io.Writer, env Env) int {
	file, ok := w.(interface{ Fd() uintptr })
	if !ok || env.Getenv("TERM") == "dumb" || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if width, _, _ := term.GetSize(int(file.Fd())); width > 0 {
		return width
	}
	return 80
}

func newOutput(c *cli.Context, env Env) (*output, error) {
	width := terminalWidth(env.Stdout, env)
	o := &output{stdout: env.Stdout, format: report.Text, style: report.Style{Width: width, Colour: width > 0 && env.Getenv("NO_COLOR") == ""}}
	var err error
	if c.IsSet("format") {
		if o.format, err = report.ParseFormat(c.String("format")); err != nil {
			return nil, fmt.Errorf("--format: %w", err)
		}
	}
	// No report may replace the plan or another report.
	taken := map[string]bool{}
	claim := func(path string) bool {
		absolute, _ := filepath.Abs(path)
		free := !taken[absolute]
		taken[absolute] = true
		return free
	}
	claim(defaultPlan)
	claim(c.String("plan"))
	for _, value := range c.StringSlice("report") {
		name, path, _ := strings.Cut(value, "=")
		if path == "" {
			return nil, fmt.Errorf("--report: %s names no file: write FORMAT=FILE, such as junit=routegate.xml", shown(value))
		}
		file := reportFile{path: path}
		if file.format, err = report.ParseFormat(name); err != nil {
			return nil, fmt.Errorf("--report: %w", err)
		}
		if !claim(path) {
			return nil, fmt.Errorf("--report: %s is the plan or another report: name another file", path)
		}
		if err := file.check(); err != nil {
			return nil, err
		}
		o.files = append(o.files, file)
	}
	return o, nil
}

func (o *output) print(r migrate.Result) error {
	_, err := o.stdout.Write(report.Render(r, o.format, o.style))
	return err
}

func (o *output) save(r migrate.Result) error {
	var errs []error
	for _, file := range o.files {
		errs = append(errs, file.write(report.Render(r, file.format, report.Style{})))
	}
	return errors.Join(errs...)
}

// supersede replaces the reports that an earlier run left, which could be taken for this one's.
func (o *output) supersede(r migrate.Result) error {
	o.files = slices.DeleteFunc(o.files, func(f reportFile) bool {
		info, err := os.Stat(f.path)
		return err != nil || !info.Mode().IsRegular()
	})
	return o.save(r)
}

// special reports whether the path is a link, a pipe or a device, which must be written to and not replaced.
func (f reportFile) special() bool {
	info, err := os.Lstat(f.path)
	return err == nil && !info.Mode().IsRegular()
}

// check finds out, before any work is done, whether the report can be written.
func (f reportFile) check() error {
	if info, err := os.Stat(f.path); err == nil && info.IsDir() {
		return f.failed(errors.New("it is a folder"))
	}
	if f.special() {
		return nil
	}
	pending, err := renameio.NewPendingFile(f.path, renameio.WithTempDir(filepath.Dir(f.path)))
	if err != nil {
		return f.failed(err)
	}
	return f.failed(pending.Cleanup())
}

// write replaces the file atomically, so that a collector never reads half of it.
func (f reportFile) write(data []byte) error {
	if f.special() {
		return f.failed(os.WriteFile(f.path, data, 0o644))
	}
	return f.failed(renameio.WriteFile(f.path, data, 0o644, renameio.WithTempDir(filepath.Dir(f.path))))
}

func (f reportFile) failed(err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // its path is a temporary file's
	}
	return fmt.Errorf("--report: cannot write %s: %w\nName a file in a folder that exists and has room", f.path, err)
}
