package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/migrate"
)

const (
	// barDelay keeps quick work from flashing a bar.
	barDelay = 200 * time.Millisecond
	// While nothing changes, a pipe gets a line at doubling intervals that start with this one.
	firstLineGap = 10 * time.Second
)

// progress shows on stderr that a command is at work. A terminal gets a bar or a picture
// that is redrawn; a pipe gets plain lines, and only while waiting.
type progress struct {
	out   io.Writer
	width int

	mu      sync.Mutex
	label   string
	started time.Time
	bar     *progressbar.ProgressBar
	done    int
	// drawn counts the lines that are on the terminal.
	drawn int
	// waits is set once the command starts to wait. From then on no bar is drawn.
	waits bool
	// state is what the last line to a pipe was about.
	state    string
	nextLine time.Time
	lineGap  time.Duration
}

func newProgress(env Env) *progress {
	return &progress{out: env.Stderr, width: terminalWidth(env.Stderr, env), lineGap: firstLineGap}
}

// step returns the callback of one kind of work, or nil if nothing would be shown.
func (p *progress) step(label, unit string) func(done, total int) {
	if p.width == 0 {
		return nil
	}
	return func(done, total int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.waits || total == 0 {
			return
		}
		newWork := label != p.label || done < p.done || total != p.bar.GetMax()
		if newWork {
			p.erase()
			p.label, p.started = label, time.Now()
			p.bar = progressbar.NewOptions(total,
				progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(label), progressbar.OptionSetWidth(20),
				progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit), progressbar.OptionSetPredictTime(true),
				progressbar.OptionThrottle(100*time.Millisecond))
			p.bar.StartWithoutRender()
		}
		p.done = done
		if time.Since(p.started) < barDelay {
			return
		}
		p.drawn = 1
		_ = p.bar.Set(done)
	}
}

func (p *progress) waiting(r migrate.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waits = true
	now := time.Now()
	if p.width > 0 {
		p.erase()
		lines := report.Picture(r, max(p.width-1, 20), now)
		p.drawn = len(lines)
		fmt.Fprint(p.out, strings.Join(lines, "\n"))
		return
	}
	line, state := report.Progress(r, now)
	if state == p.state && now.Before(p.nextLine) {
		return
	}
	fmt.Fprintln(p.out, line)
	if state != p.state {
		p.lineGap = firstLineGap
	}
	p.state, p.nextLine, p.lineGap = state, now.Add(p.lineGap), 2*p.lineGap
}

// clear makes way for the result.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	p.label = ""
}

func (p *progress) erase() {
	const clearLine, lineUp = "\r\x1b[K", "\x1b[A"
	if p.drawn > 0 {
		fmt.Fprint(p.out, clearLine+strings.Repeat(lineUp+clearLine, p.drawn-1))
	}
	p.drawn = 0
}
