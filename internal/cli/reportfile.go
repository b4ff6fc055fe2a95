package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"example.com/routegate/internal/cli/report"
)

// reportFile is one value of --report.
type reportFile struct {
	format report.Format
	path   string
}

func parseReportFile(value string) (reportFile, error) {
	name, path, _ := strings.Cut(value, "=")
	if path == "" {
		return reportFile{}, fmt.Errorf("%s names no file: write FORMAT=FILE, such as junit=routegate.xml", shown(value))
	}
	format, err := report.ParseFormat(name)
	return reportFile{format, path}, err
}

// holdsReport reports whether the file exists, and an earlier run wrote it.
func (f reportFile) holdsReport() bool {
	info, err := os.Stat(f.path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(f.path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, report.OpeningBytes))
	return err == nil && report.Recognise(start)
}

// special reports whether the path is a link, a pipe or a device, which must be written to and not replaced.
func (f reportFile) special() bool {
	info, err := os.Lstat(f.path)
	return err == nil && !info.Mode().IsRegular()
}

// is reports whether the path leads to the file that other describes.
func (f reportFile) is(other fs.FileInfo) bool {
	info, err := os.Stat(f.path)
	return err == nil && os.SameFile(info, other)
}

// stream returns the standard stream that is open on the file, or nil.
func (f reportFile) stream(env Env) io.Writer {
	for _, stream := range []io.Writer{env.Stdout, env.Stderr} {
		file, isFile := stream.(*os.File)
		if !isFile {
			continue
		}
		info, err := file.Stat()
		if err == nil && f.is(info) {
			return stream
		}
	}
	return nil
}

// isStepSummary reports whether the file is the one that all commands in a step of GitHub Actions add to.
func (f reportFile) isStepSummary(env Env) bool {
	info, err := os.Stat(env.Getenv("GITHUB_STEP_SUMMARY"))
	return err == nil && f.is(info)
}

// checkReplaceable refuses a folder, and a file that holds anything but a report.
func (f reportFile) checkReplaceable() error {
	info, err := os.Stat(f.path)
	if err == nil && info.IsDir() {
		return f.failed(errors.New("it is a folder"))
	}
	holdsData := err == nil && info.Mode().IsRegular() && info.Size() > 0
	if holdsData && !f.holdsReport() {
		return fmt.Errorf("--report: %s holds something other than a routegate report: name another file, or delete that one", f.path)
	}
	return nil
}

// check finds out, before any work is done, whether the report can be written.
func (f reportFile) check(env Env) error {
	if f.stream(env) != nil || f.isStepSummary(env) {
		return nil
	}
	if err := f.checkReplaceable(); err != nil {
		return err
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

// write adds the report to a file that others write to as well, and replaces any other.
func (f reportFile) write(env Env, data []byte) error {
	stream := f.stream(env)
	switch {
	case stream != nil:
		_, err := stream.Write(data)
		return f.failed(err)
	case f.isStepSummary(env):
		return f.failed(f.appendParagraph(data))
	}
	return f.replace(data)
}

func (f reportFile) appendParagraph(data []byte) error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Size() > 0 {
		data = append([]byte("\n"), data...)
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// replace is atomic, so that a collector never reads half of the file.
func (f reportFile) replace(data []byte) error {
	// The file may have appeared while the command ran.
	if err := f.checkReplaceable(); err != nil {
		return err
	}
	if f.special() {
		return f.failed(os.WriteFile(f.path, data, 0o644))
	}
	return f.failed(renameio.WriteFile(f.path, data, 0o644, renameio.WithTempDir(filepath.Dir(f.path))))
}

func (f reportFile) failed(err error) error {
	if err == nil {
		return nil
	}
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if ok {
		err = pathErr.Err // its path is a temporary file's
	}
	return fmt.Errorf("--report: cannot write %s: %w\nName a file in a folder that exists and has room", f.path, err)
}
