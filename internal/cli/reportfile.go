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

	"example.com/routegate/internal/report"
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

// check finds out, before any work is done, whether the report can be written.
func (f reportFile) check() error {
	info, err := os.Stat(f.path)
	if err == nil && info.IsDir() {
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
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if ok {
		err = pathErr.Err // its path is a temporary file's
	}
	return fmt.Errorf("--report: cannot write %s: %w\nName a file in a folder that exists and has room", f.path, err)
}
