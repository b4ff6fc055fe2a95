package catalog_test

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"example.com/routegate/internal/testbed/redistest"
)

// TestMain gives the examples a server, seeds the property test, and fails the
// run if any goroutine is left.
func TestMain(m *testing.M) {
	run := &wholeRun{}
	os.Setenv("REDIS_ADDR", redistest.Start(run).Addr)
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	run.end()
	// go-redis takes a moment to end its own goroutines, and Find waits half a second.
	leak := goleak.Find()
	for try := 0; leak != nil && try < 20; try++ {
		leak = goleak.Find()
	}
	if leak != nil {
		fmt.Println(leak)
		code = 1
	}
	os.Exit(code)
}

// wholeRun is as much of a test as starting a server takes.
type wholeRun struct {
	testing.TB
	cleanups []func()
}

func (*wholeRun) Helper()                           {}
func (*wholeRun) Fatal(args ...any)                 { log.Fatal(args...) }
func (*wholeRun) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
func (r *wholeRun) Cleanup(f func())                { r.cleanups = append(r.cleanups, f) }

func (r *wholeRun) TempDir() string {
	dir, err := os.MkdirTemp("", "routegate-examples")
	if err != nil {
		log.Fatal(err)
	}
	r.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (r *wholeRun) end() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}
