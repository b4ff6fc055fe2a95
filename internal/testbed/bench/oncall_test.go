//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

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

// firstNumber reads the number that follows a label, or 0.
func firstNumber(label, text string) float64 {
	match := regexp.MustCompile(label + `\D*(\d+)`).FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	n, _ := strconv.ParseFloat(match[1], 64)
	return n
}

func BenchmarkWatch(b *testing.B) {
	s := redistest.Start(b)
	watch := launch(b, "watch", "--interval", "1ms", "--repin", "-f", plan(b, s.Addr, grpc, fleet(b, 20, 50, s)))
	// Each round reads the history once.
	memoryAt := func(round float64) float64 {
		for deadline := time.Now().Add(5 * time.Minute); firstNumber("calls", s.Info("cmdstat_lrange")) < round; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatal("watch has stalled")
			}
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", watch.Process.Pid))
		return firstNumber("VmHWM", string(status))
	}
	early, late := memoryAt(100), memoryAt(1100)
	fmt.Printf("\nwatch peaks at %.0f MiB by round 100, and at %.2fx that by round 1,100\n", early/1024, late/early)
}

func BenchmarkInterrupt(b *testing.B) {
	s := redistest.Start(b)
	s.Freeze()
	apply := launch(b, "apply", "-f", plan(b, s.Addr, grpc, write(b, "")))
	time.Sleep(time.Second)
	start := time.Now()
	_ = apply.Process.Signal(os.Interrupt)
	_ = apply.Wait()
	fmt.Printf("\nCtrl-C while Redis hangs: exit %d after %v\n", apply.ProcessState.ExitCode(), time.Since(start))
}
