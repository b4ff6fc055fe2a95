package plans

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"example.com/routegate/internal/mistake"
	"example.com/routegate/internal/smallfile"
)

// planFile is the plan that the user named, or one of its bases.
type planFile struct {
	// name is what problems call it.
	name string
	// path is empty for a stream.
	path string
	// dir is the absolute folder in which its relative paths start.
	dir  string
	data []byte
}

// descriptor matches the name of an open file, which has no folder of its own.
var descriptor = regexp.MustCompile(`^/(dev|proc/[^/]+)/fd/\d+$`)

// readTop reads the plan that the user named. A link is not followed to find the
// folder: Kubernetes mounts each file of a ConfigMap as a link, beside the others.
func readTop(path string, stdin io.Reader) (planFile, error) {
	top := planFile{name: path, dir: "."}
	var err error
	if path == "-" || path == "/dev/stdin" {
		top.name = "(standard input)"
		// With < plan.yaml, the name of the stream leads to that file.
		redirected, isFile := stdin.(*os.File)
		if isFile && isRegular(redirected.Name()) {
			top.path = redirected.Name()
		}
		top.data, err = smallfile.ReadAll(stdin)
	} else {
		top.path = path
		if isRegular(path) && !descriptor.MatchString(path) {
			top.dir = filepath.Dir(path)
		}
		top.data, err = smallfile.Read(path)
	}
	if errors.Is(err, smallfile.ErrTooLarge) {
		return top, Problems{{File: top.name, Message: "the plan is " + err.Error(), Fix: format.FixLarge}}
	}
	if err != nil {
		return top, fmt.Errorf("cannot read the plan %s: %w", top.name, err)
	}
	top.dir, err = filepath.Abs(top.dir)
	if err != nil {
		return top, fmt.Errorf("cannot find the folder of the plan %s: %w", top.name, err)
	}
	return top, nil
}

// readNamed reads a file that a plan names, which holds the given thing. It reads
// only regular files, since a pipe or a device could block for good.
func readNamed(path, thing string) ([]byte, error) {
	fix := "name the file that holds " + thing
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, mistake.New(path+" is not a regular file", fix)
	}
	data, err := smallfile.Read(path)
	if err != nil {
		return nil, mistake.New(fmt.Sprintf("cannot read %s: %v", path, err), fix+", relative to this file's folder")
	}
	return data, nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
