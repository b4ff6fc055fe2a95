// Package isolated runs servers that might reach out on their own, such as an
// orchestrator's, where they have nothing to reach.
package isolated

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/routegate/internal/testbed"
)

// Process is a running server. The end of the test stops it.
type Process struct {
	t       testing.TB
	log     string
	process *os.Process
	done    chan struct{}
}

// Start runs a program from PATH with none of the caller's other variables. It
// fails the test unless the network namespace has only loopback.
func Start(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("%s runs only where the sole network is loopback, and %s is not: use `make test-all`", program, i.Name)
		}
	}
	p := &Process{t: t, log: filepath.Join(t.TempDir(), "log"), done: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + filepath.Dir(p.log)}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, testbed.DieWithParent()
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v: `make test-all` fetches it", err)
	}
	p.process = cmd.Process
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Await waits until ready reports true. If the server exits first, it fails the test with its log.
func (p *Process) Await(what string, ready func() bool) {
	p.t.Helper()
	testbed.Eventually(p.t, what, func() bool {
		select {
		case <-p.done:
			log, _ := os.ReadFile(p.log)
			p.t.Fatalf("the server exited before %s:\n%s", what, log)
		default:
		}
		return ready()
	})
}

// Kill ends the server without notice.
func (p *Process) Kill() {
	_ = p.process.Kill()
	<-p.done
}

// WriteFile writes a private file in a folder of the test's, and returns its path.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
