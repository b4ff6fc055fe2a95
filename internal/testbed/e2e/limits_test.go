package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// capped runs the built command with at most 512 MiB of data.
func capped(t *testing.T, args ...string) outcome {
	cmd := exec.Command("sh", append([]string{"-c", `ulimit -d 524288 && exec "$@"`, "sh", plainBinary}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	out, _ := cmd.CombinedOutput()
	o := outcome{t: t, code: cmd.ProcessState.ExitCode(), stdout: string(out)}
	if strings.Contains(o.stdout, "goroutine ") {
		o.fail("the command crashed")
	}
	return o
}

func TestEndlessInputIsRefused(t *testing.T) {
	t.Parallel()
	const publishers = "publishers: {min_version: 0.17.0, probe: {type: grpc, port: 5008}}\n"
	capped(t, "validate", "-f", "/dev/zero").exits(2).says("MiB")
	huge := file(t, "huge.lua", "")
	check(t, os.Truncate(huge, 4<<30))
	script := "version: 1\n" + publishers + "scripts: [{contract: owner-delete, file: " + huge + ", sha1: " + strings.Repeat("a", 40) + "}]"
	capped(t, "validate", "-f", file(t, "plan.yaml", script)).exits(2).says("iB")

	bomb := "version: 1\n" + pins() + "publishers:\n  min_version: 0.17.0\n  probe: {type: grpc, port: 5008}\n  inventory:\n    - &a0 {static: [127.0.0.1]}\n"
	for i := range 30 {
		bomb += fmt.Sprintf("    - &a%d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	capped(t, "validate", "-f", file(t, "plan.yaml", bomb)).exits(2).says("alias")
}

func TestEndlessRepliesAreRefused(t *testing.T) {
	t.Parallel()
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for range 1 << 20 {
			if _, err := fmt.Fprint(w, strings.Repeat(" ", 4096)); err != nil {
				return
			}
		}
	}))
	defer endless.Close()
	w := standalone(t)
	for source, want := range map[string]string{
		`static: ["` + endless.Listener.Addr().String() + `"]`: "KiB",
		"command: [yes, 127.0.0.1]":                            "MiB",
		"file: /dev/zero":                                      "MiB",
		"file: " + file(t, "hosts", manyHosts(50_001)):         "50",
	} {
		w.publisherKeys = []string{"probe: {type: http, port: 1}", "inventory: [" + source + "]"}
		capped(t, "verify", "-f", w.plan()).exits(3).says(want)
	}
}

func manyHosts(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "127.1.%d.%d\n", i/256, i%256)
	}
	return text.String()
}
