// Package redistest runs real Redis or Valkey processes on loopback. It starts
// the program named by ROUTEGATE_TEST_SERVER, or else redis-server from PATH.
package redistest

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/certtest"
)

func init() { logging.Disable() }

// Options configures a server. The zero value is a plain server on 127.0.0.1.
type Options struct {
	Host     string
	Password string
	// CA turns on TLS, with a certificate for CertNames (default: Host).
	CA        *certtest.CA
	CertNames []string
	// Config holds further lines of redis.conf.
	Config []string

	sentinel bool
}

// Server is one process, ended with the test.
type Server struct {
	Addr string
	Host string
	Port int
	// Client is an administrator's connection, which never retries.
	Client *redis.Client

	t    testing.TB
	opts Options
	dir  string
	cmd  *exec.Cmd
	done chan struct{}
}

// Start runs a plain server with further lines of redis.conf.
func Start(t testing.TB, config ...string) *Server {
	t.Helper()
	return StartWith(t, Options{Config: config})
}

// StartWith runs a server and waits until it answers.
func StartWith(t testing.TB, opts Options) *Server {
	t.Helper()
	s := &Server{t: t, opts: opts, dir: t.TempDir(), Host: cmp.Or(opts.Host, "127.0.0.1")}
	t.Cleanup(func() {
		s.Kill()
		s.Client.Close()
	})
	// Another test process may take the port first.
	for try := 1; ; try++ {
		s.configure(testbed.FreePort())
		err := s.launch()
		if err == nil {
			return s
		}
		if try == 3 {
			t.Fatal(err)
		}
		s.Client.Close()
	}
}

func (s *Server) configure(port int) {
	s.Port, s.Addr = port, net.JoinHostPort(s.Host, strconv.Itoa(port))
	client := &redis.Options{
		Addr: s.Addr, Password: s.opts.Password, Protocol: 2, MaxRetries: -1, DialerRetries: 1, ReadTimeout: time.Minute,
	}
	lines := []string{"bind " + s.Host, fmt.Sprintf("dir %q", s.dir), "logfile server.log"}
	if !s.opts.sentinel {
		lines = append(lines, `save ""`, "repl-diskless-sync-delay 0")
	}
	if ca := s.opts.CA; ca == nil {
		lines = append(lines, fmt.Sprint("port ", port))
	} else {
		names := s.opts.CertNames
		if names == nil {
			names = []string{s.Host}
		}
		pair := ca.Issue(s.t, names...)
		lines = append(lines, "port 0", fmt.Sprint("tls-port ", port), "tls-auth-clients no", "tls-replication yes", "tls-cluster yes",
			fmt.Sprintf("tls-cert-file %q\ntls-key-file %q\ntls-ca-cert-file %q", pair.CertFile, pair.KeyFile, ca.CertFile))
		client.TLSConfig = &tls.Config{RootCAs: ca.Pool, ServerName: names[0], Certificates: []tls.Certificate{pair.TLS}}
	}
	if s.opts.Password != "" {
		lines = append(lines, fmt.Sprintf("requirepass %q", s.opts.Password))
		if !s.opts.sentinel {
			lines = append(lines, fmt.Sprintf("masterauth %q", s.opts.Password))
		}
	}
	s.Client = redis.NewClient(client)
	lines = append(lines, s.opts.Config...)
	if err := os.WriteFile(filepath.Join(s.dir, "redis.conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) launch(args ...string) error {
	program := cmp.Or(os.Getenv("ROUTEGATE_TEST_SERVER"), "redis-server")
	cmd := exec.Command(program, append([]string{filepath.Join(s.dir, "redis.conf")}, args...)...)
	if s.opts.sentinel {
		cmd.Args = append(cmd.Args, "--sentinel")
	}
	var output strings.Builder
	cmd.Stderr, cmd.SysProcAttr = &output, testbed.DieWithParent()
	cmd.WaitDelay = 100 * time.Millisecond // a forked child may hold stderr open
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w: `make test` fetches a server when there is none", err)
	}
	done := make(chan struct{})
	s.cmd, s.done = cmd, done
	go func() {
		_ = cmd.Wait()
		close(done)
	}()

	// The log, not a reply, shows that this process and no other holds the port.
	logFile := filepath.Join(s.dir, "server.log")
	var err error
	testbed.Eventually(s.t, "the server to start", func() bool {
		log, _ := os.ReadFile(logFile)
		select {
		case <-done:
			err = fmt.Errorf("the server exited:\n%s%s", &output, log)
			return true
		default:
			text := strings.ToLower(string(log))
			return strings.Contains(text, "server initialized") && s.answers() || strings.Contains(text, "+monitor")
		}
	})
	return err
}

func (s *Server) answers() bool {
	conn, err := net.Dial("tcp", s.Addr)
	return err == nil && conn.Close() == nil
}

// Kill ends the process as a crash would.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		<-s.done
		s.cmd = nil
	}
}

// Restart kills the process if it runs, and starts it again on the same port with further arguments.
// Only what was saved with SAVE survives. The server may still be loading it.
func (s *Server) Restart(args ...string) {
	s.t.Helper()
	s.Kill()
	_ = os.Remove(filepath.Join(s.dir, "server.log"))
	if err := s.launch(args...); err != nil {
		s.t.Fatal(err)
	}
}

// Freeze stops the process: it accepts connections and never answers, until Thaw.
func (s *Server) Freeze() { _ = s.cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Server) Thaw() { _ = s.cmd.Process.Signal(syscall.SIGCONT) }

// Do runs a command that must succeed, and returns its reply as text.
func (s *Server) Do(args ...string) string {
	s.t.Helper()
	reply, err := s.Try(args...)
	if err != nil {
		s.t.Fatalf("%s: %q: %v", s.Addr, args, err)
	}
	return reply
}

// Try runs a command and returns its reply as text.
func (s *Server) Try(args ...string) (string, error) {
	boxed := make([]any, len(args))
	for i, arg := range args {
		boxed[i] = arg
	}
	reply, err := s.Client.Do(context.Background(), boxed...).Result()
	return fmt.Sprint(reply), err
}

// Info returns one field of INFO, or "" when the server does not answer.
func (s *Server) Info(field string) string {
	text, _ := s.Try("INFO", "all")
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// CPUTime is the processor time that the server has used since it started.
func (s *Server) CPUTime() time.Duration {
	s.t.Helper()
	var seconds float64
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		used, err := strconv.ParseFloat(s.Info(field), 64)
		if err != nil {
			s.t.Fatalf("%s: %s: %v", s.Addr, field, err)
		}
		seconds += used
	}
	return time.Duration(seconds * float64(time.Second))
}

// AwaitSync waits until a replica follows its primary.
func (s *Server) AwaitSync() {
	s.t.Helper()
	testbed.Eventually(s.t, s.Addr+" to sync", func() bool { return s.Info("master_link_status") == "up" })
}

// AddReplica starts a replica of a standalone server, with the same options.
func (s *Server) AddReplica() *Server {
	s.t.Helper()
	replica := StartWith(s.t, s.opts)
	replica.Do("REPLICAOF", s.Host, strconv.Itoa(s.Port))
	replica.AwaitSync()
	return replica
}

// AddSentinel starts a Sentinel, with its own password, that alone watches s under a name.
func (s *Server) AddSentinel(name, password string) *Server {
	s.t.Helper()
	config := []string{
		fmt.Sprintf("sentinel monitor %s %s %d 1", name, s.Host, s.Port),
		fmt.Sprintf("sentinel down-after-milliseconds %s 3000", name),
		fmt.Sprintf("sentinel failover-timeout %s 5000", name),
	}
	if s.opts.Password != "" {
		config = append(config, fmt.Sprintf("sentinel auth-pass %s %q", name, s.opts.Password))
	}
	return StartWith(s.t, Options{Host: s.Host, Password: password, CA: s.opts.CA, Config: config, sentinel: true})
}
