package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
	"example.com/routegate/plans"
)

// watcher holds watch's flags.
type watcher struct {
	session
	interval    time.Duration
	repin, heal bool
	listen      string
	rate        int
}

func watchCommand() command {
	w := &watcher{session: session{view: report.Preflight, loader: loader{needsFleet: true}}, interval: time.Minute}
	return command{
		name:    "watch",
		summary: "repeat the preflight, and report what changes",
		help: `Runs until it is stopped, through Redis outages, and never changes the gate.
It follows writes as they happen, and takes up an edited plan or secret.

Example:
  routegate watch --heal --repin --listen 127.0.0.1:9464`,
		flags: w.flags(
			valueFlag(&w.interval, "interval", "pause for at most `DURATION` (default: 1m)", parseInterval),
			switchFlag(&w.repin, "repin", "restore lost scripts, and the fence"),
			switchFlag(&w.heal, "heal", "put back the lost routes of running sandboxes"),
			textFlag(&w.listen, "listen", "serve the report, /metrics and /healthz on `ADDR`"),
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
	if w.heal {
		in.collectGarbage(forLists)
	}
	files := newFileWatch(in)
	defer files.stop()
	loaded, err := w.prepareRounds(in)
	if err != nil {
		return err
	}
	files.remember(loaded.Plan)
	state := newWatchState(w.interval)
	if w.listen != "" {
		stop, err := state.serve(w.listen)
		if err != nil {
			return err
		}
		defer stop()
	}

	limited, cancel := w.withTimeout(ctx)
	defer cancel()
	in.exit = exitUnknown
	rounds := &migrate.Watcher{Interval: w.interval, Repin: w.repin, Heal: w.heal, Report: func(result migrate.Result) {
		r := report.Report{Result: result, View: w.view}
		// This is the exit code if --timeout ends watch. It is never a pass: the round that was cut short might have failed.
		in.exit = cmp.Or(exitCode(r.Verdict), exitUnknown)
		state.roundEnded(r)
		w.publish(in, r)
	}}
	for {
		w.watchUntilChange(limited, rounds, *loaded, files, state)
		if limited.Err() != nil {
			break
		}
		// The files are noted first, so that a change during the reload leads to another.
		files.remember(loaded.Plan)
		reloaded, err := w.prepareRounds(in)
		rounds.Reloaded(reloadEvent(loaded, reloaded), err)
		if err == nil {
			loaded = reloaded
		}
		files.rememberNew(loaded.Plan)
	}

	in.progress.clear()
	if ctx.Err() != nil {
		in.exit = exitPass // a signal is the usual way to stop watch
	}
	return nil
}

func (w *watcher) prepareRounds(in *invocation) (*setup, error) {
	loaded, err := w.prepare(in)
	if err == nil && w.heal && loaded.Plan.Publishers.Probe.Type != plans.ProbeGRPC {
		return nil, fmt.Errorf("--heal asks each host what it runs, which takes the grpc probe, and the plan has the %s probe\n"+
			"Set publishers.probe.type to grpc, or leave --heal out", loaded.Plan.Publishers.Probe.Type)
	}
	return loaded, err
}

// watchUntilChange makes rounds with one setup, until one of its files changes or ctx ends.
func (w *watcher) watchUntilChange(ctx context.Context, rounds *migrate.Watcher, loaded setup, files *fileWatch, state *watchState) {
	ctx, cancel := context.WithCancel(ctx)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		defer cancel()
		files.awaitChange(ctx)
	})
	defer waiting.Wait()
	defer cancel()

	showProgress := loaded.OnScan
	loaded.Rate = w.rate
	loaded.OnScan = func(done, total int) {
		state.atWork()
		if showProgress != nil {
			showProgress(done, total)
		}
	}
	disconnect := loaded.connect(ctx)
	defer disconnect()
	rounds.Watch(ctx, &loaded.Rollout)
}

func reloadEvent(before, after *setup) string {
	if after != nil && after.Plan.Digest != before.Plan.Digest {
		return fmt.Sprintf("the plan has changed, and the new one is in force (digest %.12s)", after.Plan.Digest)
	}
	return "the plan, secrets and certificates were read again"
}

// publish saves a round's report, and prints it if anything changed.
func (w *watcher) publish(in *invocation, r report.Report) {
	in.progress.clear()
	err := w.output.save(in.Env, r)
	if r.Changes != nil {
		_, printErr := in.Stdout.Write(r.RenderChange(w.output.format, w.output.style(in.Env)))
		err = errors.Join(err, printErr)
	}
	if err != nil {
		in.complain(err)
	}
}
