package cli

import (
	"context"
	"crypto/sha256"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"example.com/routegate/plans"
)

const (
	filePollInterval = 2 * time.Second
	// mostHashed is more than a plan, a script or a secret may have.
	mostHashed = 4 << 20
)

type fileDigest [sha256.Size]byte

// fileWatch notices when a file that the command was set up from changes. It
// compares contents: a swapped ConfigMap or Secret keeps neither inode nor time.
type fileWatch struct {
	in      *invocation
	digests map[string]fileDigest
	hangups chan os.Signal
}

func newFileWatch(in *invocation) *fileWatch {
	w := &fileWatch{in: in, hangups: make(chan os.Signal, 1)}
	signal.Notify(w.hangups, syscall.SIGHUP)
	return w
}

func (w *fileWatch) stop() { signal.Stop(w.hangups) }

// remember notes what every input holds now.
func (w *fileWatch) remember(plan *plans.Plan) {
	w.digests = map[string]fileDigest{}
	w.rememberNew(plan)
}

// rememberNew notes the inputs that are not noted yet. It leaves out the
// inventory's files, which every round reads anyway.
func (w *fileWatch) rememberNew(plan *plans.Plan) {
	for _, path := range w.in.inputs {
		_, noted := w.digests[path]
		listsPublishers := slices.ContainsFunc(plan.Publishers.Inventory, func(s plans.Source) bool { return s.File == path })
		if !noted && !listsPublishers {
			w.digests[path] = digestOf(path)
		}
	}
}

// awaitChange returns when a file has changed, on SIGHUP, or when ctx ends.
func (w *fileWatch) awaitChange(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.hangups:
			return
		case <-time.After(filePollInterval):
		}
		for path, digest := range w.digests {
			if digestOf(path) != digest {
				return
			}
		}
	}
}

// digestOf is zero for a stream, and for a file that cannot be read.
func digestOf(path string) fileDigest {
	if isStream(path) {
		return fileDigest{}
	}
	file, err := os.Open(path)
	if err != nil {
		return fileDigest{}
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, mostHashed))
	if err != nil {
		return fileDigest{}
	}
	return sha256.Sum256(data)
}
