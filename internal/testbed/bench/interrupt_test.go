//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/redistest"
)

func launch(b *testing.B, args ...string) *exec.Cmd {
	cmd := exec.Command(routegate, args...)
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd
}

func BenchmarkInterrupt(b *testing.B) {
	s := redistest.Start(b)
	s.Freeze()
	apply := launch(b, "apply", "-f", plan(b, s.Addr, grpc, write(b, "")))
	time.Sleep(time.Second)
	start := time.Now()
	expect.NoError(b, apply.Process.Signal(os.Interrupt))
	_ = apply.Wait()
	took := time.Since(start)
	expect.Equal(b, "the exit code", apply.ProcessState.ExitCode(), 130)
	fmt.Printf("\nCtrl-C while Redis hangs: exit 130 after %v\n", took)
}
