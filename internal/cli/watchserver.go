package cli

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/internal/prose"
)

// longestRound is more than a round takes between two signs of work, with every default timeout spent.
const longestRound = 10 * time.Minute

// watchState is what watch serves over HTTP. It is safe for concurrent use.
type watchState struct {
	// stuckAfter is how long a working watcher can go without a sign of work.
	stuckAfter time.Duration

	mu       sync.Mutex
	lastWork time.Time
	// pages is nil until the first round has ended.
	pages map[report.Format][]byte
}

func newWatchState(interval time.Duration) *watchState {
	return &watchState{stuckAfter: interval + longestRound, lastWork: time.Now()}
}

// atWork notes progress within a round.
func (s *watchState) atWork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastWork = time.Now()
}

func (s *watchState) roundEnded(r report.Report) {
	pages := map[report.Format][]byte{report.Text: r.Render(report.Text, report.Style{}), report.Prometheus: r.Render(report.Prometheus, report.Style{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastWork, s.pages = time.Now(), pages
}

func (s *watchState) serve(addr string) (stop func(), err error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w\nName a free address, such as 127.0.0.1:9464", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.page(report.Text, "text/plain; charset=utf-8"))
	mux.HandleFunc("GET /metrics", s.page(report.Prometheus, string(expfmt.NewFormat(expfmt.TypeTextPlain))))
	mux.HandleFunc("GET /healthz", s.serveHealth)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

// page serves the last round's report in one format.
func (s *watchState) page(format report.Format, contentType string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		page := s.pages[format]
		s.mu.Unlock()
		if page == nil {
			http.Error(w, "the first round has not ended", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Content-Type-Options", "nosniff") // the report holds foreign text
		_, _ = w.Write(page)
	}
}

// serveHealth ignores the verdict: restarting the watcher mends neither Redis nor the fleet.
func (s *watchState) serveHealth(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	idle := time.Since(s.lastWork)
	s.mu.Unlock()
	if idle > s.stuckAfter {
		http.Error(w, "no progress for "+prose.Span(idle), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
