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
	"github.com/urfave/cli/v2"

	"example.com/routegate/internal/report"
	"example.com/routegate/migrate"
)

func (in *invocation) watch() *cli.Command {
	return &cli.Command{
		Name:  "watch",
		Usage: "repeat the preflight, and report what changes",
		Description: `Runs until it is stopped, through Redis outages, and never changes the gate.

Example:
  routegate watch --interval 30s --repin --listen 127.0.0.1:9464`,
		Flags: withCommon(
			textFlag("interval", "pause for `DURATION` between rounds (default: 1m)"),
			switchFlag("repin", "load the scripts again in every round"),
			textFlag("listen", "serve /metrics on `ADDR`"),
			rateFlag(),
		),
		Action: in.runWatch,
	}
}

func (in *invocation) runWatch(c *cli.Context) error {
	interval, err := duration(c, "interval")
	if err != nil {
		return err
	}
	if c.IsSet("interval") && interval == 0 {
		return errors.New("--interval must be more than 0, such as 30s")
	}
	s, err := in.prepare(c, planAndFleet)
	if err != nil {
		return err
	}
	var latest atomic.Pointer[[]byte]
	if c.IsSet("listen") {
		stop, err := serveMetrics(c.String("listen"), &latest)
		if err != nil {
			return err
		}
		defer stop()
	}

	ctx, done := s.start(c.Context)
	defer done()
	in.exit = exitUnknown
	s.Watch(ctx, cmp.Or(interval, time.Minute), c.Bool("repin"), func(r migrate.Result) {
		s.progress.clear()
		// Only --timeout ends watch with this code, and the round that it cuts short may be the one that matters.
		in.exit = cmp.Or(exitCode(r.Verdict), exitUnknown)
		latest.Store(new(report.Render(r, report.Prometheus, report.Style{})))
		err := s.output.save(r)
		if r.Changes != nil {
			_, printErr := in.Stdout.Write(report.RenderChange(r, s.output.format, s.output.style))
			err = errors.Join(err, printErr)
		}
		if err != nil {
			in.complain(err)
		}
	})
	s.progress.clear()
	if errors.Is(context.Cause(c.Context), ErrTerminated) {
		in.exit = exitPass
	} else if c.Err() != nil {
		in.exit = ExitInterrupted
	}
	return nil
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
