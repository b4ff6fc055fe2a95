package cli

import (
	"os"
	"path/filepath"
	"slices"
)

// mostLinks is how many symbolic links are followed in a row, as on Linux.
const mostLinks = 40

// paths is a set of files, however each is spelled.
type paths []string

// standingInputs are the files that a command can read although no flag or plan names them.
func standingInputs(getenv func(string) string) paths {
	var inputs paths
	inputs.add("-", defaultPlan, getenv("NOMAD_CACERT"), getenv("NOMAD_CLIENT_CERT"), getenv("NOMAD_CLIENT_KEY"), getenv("SSL_CERT_FILE"))
	inputs.add(filepath.SplitList(getenv("KUBECONFIG"))...)
	if getenv("HOME") != "" {
		inputs.add(filepath.Join(getenv("HOME"), ".kube", "config"))
	}
	return inputs
}

func (p *paths) add(more ...string) {
	for _, path := range more {
		if path == "-" {
			path = "/dev/stdin" // the shell may have opened a file there
		}
		if path != "" && !slices.Contains(*p, path) {
			*p = append(*p, path)
		}
	}
}

// overwrittenBy reports whether writing to path would create or replace one of the files.
func (p paths) overwrittenBy(path string) bool {
	target, err := os.Stat(path)
	if err != nil {
		return slices.ContainsFunc(p, func(other string) bool { return destination(other) == destination(path) })
	}
	// A terminal, a pipe or a device holds nothing that could be lost.
	return target.Mode().IsRegular() && slices.ContainsFunc(p, func(other string) bool {
		info, err := os.Stat(other)
		return err == nil && os.SameFile(info, target)
	})
}

// destination is where a file that does not exist yet would be created, with every link followed.
func destination(path string) string {
	if !filepath.IsAbs(path) {
		workingDir, _ := os.Getwd()
		path = workingDir + "/" + path // not cleaned: ".." after a link leaves the link's target
	}
	for range mostLinks {
		dir, name := filepath.Split(path)
		realDir, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return path
		}
		path = filepath.Join(realDir, name)
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		path = target
		if !filepath.IsAbs(target) {
			path = realDir + "/" + target
		}
	}
	return path
}
