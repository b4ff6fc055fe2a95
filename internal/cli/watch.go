package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/expfmt"

	"example.com/routegate/internal/report"
	"example.com/routegate/migrate"
	"example.com/routegate/plans"
)

// watcher holds watch's flags.
type watcher struct {
	session
	interval time.Duration
	repin    bool
	listen   string
	rate     int
}

func watchCommand() command {
	w := &watcher{session: session{view: report.Preflight, loader: loader{needsFleet: true}}, interval: time.Minute}
	return command{
		name:    "watch",
		summary: "repeat the preflight, and report what changes",
		help: `Runs until it is stopped, through Redis outages, and never changes the gate.

Example:
  routegate watch --interval 30s --repin --listen 127.0.0.1:9464`,
		flags: w.flags(
			valueFlag(&w.interval, "interval", "pause for `DURATION` between rounds (default: 1m)", parseInterval),
			switchFlag(&w.repin, "repin", "load the scripts again in every round"),
			textFlag(&w.listen, "listen", "serve /metrics on `ADDR`"),
			rateFlag(&w.rate),
		),
		output: &w.output,
		run:    w.run,
	}
}

func parseInterval(text string) (time.Duration, error) {
	interval, err := plans.ParseDuration(text)
	if err == nil && interval == 0 {
		return 0, errors.New("it must be more than 0, such as 30s")
	}
	return interval, err
}

func (w *watcher) run(ctx context.Context, in *invocation) error {
	loaded, err := w.prepare(in)
	if err != nil {
		return err
	}
	loaded.Rate = w.rate
	var latest atomic.Pointer[[]byte]
	if w.listen != "" {
		stop, err := serveMetrics(w.listen, &latest)
		if err != nil {
			return err
		}
		defer stop()
	}

	limited, cancel := w.withTimeout(ctx)
	defer cancel()
	disconnect := loaded.connect(limited)
	defer disconnect()
	in.exit = exitUnknown
	loaded.Watch(limited, w.interval, w.repin, func(result migrate.Result) {
		r := report.Report{Result: result, View: w.view}
		// This is the exit code if --timeout ends watch. It is never a pass: the round that was cut short might have failed.
		in.exit = cmp.Or(exitCode(r.Verdict), exitUnknown)
		latest.Store(new(r.Render(report.Prometheus, report.Style{})))
		w.publish(in, r)
	})
	in.progress.clear()
	if errors.Is(context.Cause(ctx), ErrTerminated) {
		in.exit = exitPass
	} else if ctx.Err() != nil {
		in.exit = ExitInterrupted
	}
	return nil
}

// publish saves a round's report, and prints it if anything changed.
func (w *watcher) publish(in *invocation, r report.Report) {
	in.progress.clear()
	err := w.output.save(r)
	if r.Changes != nil {
		_, printErr := in.Stdout.Write(r.RenderChange(w.output.format, w.output.style(in.Env)))
		err = errors.Join(err, printErr)
	}
	if err != nil {
		in.complain(err)
	}
}

func serveMetrics(addr string, latest *atomic.Pointer[[]byte]) (stop func(), err error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w\nName a free address, such as 127.0.0.1:9464", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		metrics := latest.Load()
		if metrics == nil {
			http.Error(w, "the first round has not ended", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
		_, _ = w.Write(*metrics)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}
