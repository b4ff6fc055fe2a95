// Package e2e_test runs routegate's commands against real servers.
package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/routegate/internal/testbed"
)

// binary is the built command, with the race detector if the tests have it. plainBinary never has it, and is static as in the archives.
var binary, plainBinary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "routegate-e2e-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	build := func(path, cgo string, flags ...string) string {
		command := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"../../.."})...)
		command.Env = append(os.Environ(), cgo)
		if out, err := command.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v\n%s", err, out))
		}
		return path
	}
	plainBinary = build(filepath.Join(dir, "routegate"), "CGO_ENABLED=0")
	binary = plainBinary
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		binary = build(filepath.Join(dir, "race", "routegate"), "CGO_ENABLED=1", "-race")
	}
	m.Run()
}

// report has the fields of the public JSON that tests read. It shares no type with the product, so that a renamed field breaks a test.
type report struct {
	Command  string
	Verdict  string
	Findings []struct{ Level, Code, Subject, Message, Hint string }
	Records  *struct {
		Complete                               bool
		Total, Lifecycle, Legacy, Unverifiable int
		NoExpiry                               int  `json:"legacy_without_expiry"`
		GoneIn                                 *int `json:"legacy_gone_in_seconds"`
		Expiry                                 []struct {
			Count int
		} `json:"legacy_expiry"`
		Reasons []struct {
			Keys []string `json:"sample_keys"`
		} `json:"unverifiable_reasons"`
		Shards []struct {
			Addr   string
			Legacy int
		}
		Owners []struct {
			ID, IP            string
			Lifecycle, Legacy int
		}
	}
	Scripts []struct {
		Contract, SHA1 string
		Nodes          []struct {
			Addr, Role     string
			Loaded, Proven bool
		}
	}
	Publishers []struct {
		Instance, State string
		Sources         []string
	}
	Gate *struct {
		Enabled, Changed bool
		Epoch            int
		Promise          string
		History          []struct {
			Enabled    bool
			By, Reason string
			Digest     string `json:"plan_digest"`
		}
		Acknowledgements []struct {
			Applied bool
		}
	}
	Record *struct {
		Class     string
		ExpiresIn *int `json:"expires_in_seconds"`
		Deletes   []struct{ Contract, Effect string }
	}
}

// outcome is a command that has ended.
type outcome struct {
	report
	t              testing.TB
	code           int
	stdout, stderr string
}

// buffer can be read while a command writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// running is a command that has been started.
type running struct {
	t              testing.TB
	stdout, stderr buffer
	process        *os.Process
	done           chan struct{}
	code           int
}

type variables map[string]string

// start runs the built command.
func start(t testing.TB, env variables, args ...string) *running {
	t.Helper()
	return startCommand(t, env, exec.Command(binary, args...))
}

// startCommand runs any program until the test ends. Of the test's own variables it gets only PATH.
func startCommand(t testing.TB, env variables, cmd *exec.Cmd) *running {
	t.Helper()
	r := &running{t: t, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &r.stdout, &r.stderr, testbed.DieWithParent()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	r.process = cmd.Process
	go func() {
		defer close(r.done)
		_ = cmd.Wait()
		r.code = cmd.ProcessState.ExitCode()
	}()
	t.Cleanup(func() {
		_ = r.process.Kill()
		<-r.done
	})
	return r
}

func (r *running) wait() outcome {
	<-r.done
	o := outcome{t: r.t, code: r.code, stdout: r.stdout.String(), stderr: r.stderr.String()}
	if strings.Contains(o.stderr, "DATA RACE") {
		r.t.Error(o.stderr)
	}
	_ = json.Unmarshal([]byte(o.stdout), &o.report) // other formats leave the report empty
	return o
}

// await waits until the command has printed text, on either stream.
func (r *running) await(text string) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Log(r.stdout.String(), r.stderr.String())
		}
	}()
	testbed.Eventually(r.t, "the output "+text, func() bool { return strings.Contains(r.stdout.String()+r.stderr.String(), text) })
}

// run runs a command with JSON output.
func run(t testing.TB, env variables, args ...string) outcome {
	return start(t, env, append(args, "--format", "json")...).wait()
}

func (o outcome) fail(format string, args ...any) {
	o.t.Helper()
	o.t.Fatalf("%s\nexit %d\n%.6000s%.2000s", fmt.Sprintf(format, args...), o.code, o.stdout, o.stderr)
}

// exits requires an exit code, and a finding for each "level code" given.
func (o outcome) exits(code int, findings ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.fail("want exit %d", code)
	}
	for _, want := range findings {
		if !o.has(want) {
			o.fail("want the finding %q", want)
		}
	}
	return o
}

func (o outcome) has(finding string) bool {
	return slices.ContainsFunc(o.Findings, func(f struct{ Level, Code, Subject, Message, Hint string }) bool {
		return f.Level+" "+f.Code == finding
	})
}

// says requires each text on stdout or stderr.
func (o outcome) says(texts ...string) outcome {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			o.fail("want the text %q", text)
		}
	}
	return o
}

// counts requires a complete scan with exactly these records.
func (o outcome) counts(lifecycle, legacy, unverifiable int) outcome {
	o.t.Helper()
	r := o.Records
	if r == nil || !r.Complete || r.Lifecycle != lifecycle || r.Legacy != legacy || r.Unverifiable != unverifiable ||
		r.Total != lifecycle+legacy+unverifiable {
		o.fail("want a complete scan of %d lifecycle, %d legacy and %d unverifiable records", lifecycle, legacy, unverifiable)
	}
	return o
}

// pinned requires both scripts on exactly this many nodes, and no node without them.
func (o outcome) pinned(nodes int) outcome {
	o.t.Helper()
	if len(o.Scripts) != 2 {
		o.fail("want two scripts")
	}
	for _, script := range o.Scripts {
		for _, n := range script.Nodes {
			if !n.Loaded || len(script.Nodes) != nodes {
				o.fail("want %s on all of %d nodes", script.Contract, nodes)
			}
		}
		if len(script.Nodes) == 0 {
			o.fail("want nodes")
		}
	}
	return o
}

func (o outcome) gate(enabled bool, epoch int) outcome {
	o.t.Helper()
	if o.Gate == nil || o.Gate.Enabled != enabled || o.Gate.Epoch != epoch {
		o.fail("want a gate with enabled %v at epoch %d", enabled, epoch)
	}
	return o
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

// file writes text to a new folder, and returns its path.
func file(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
