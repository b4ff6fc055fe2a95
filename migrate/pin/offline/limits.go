package offline

import (
	"context"

	glua "github.com/yuin/gopher-lua"
)

// The limits of one run. A compare-and-delete holds under 2 KiB of text, and does under a hundredth of maxWork.
const (
	// maxText is the most bytes of text that a function may hold at once.
	maxText = 128 << 10
	// maxWork limits time and memory together. An instruction costs stepCost plus the
	// bytes of the values in its reach, which is roughly the most that it can allocate.
	maxWork  = 64 << 20
	stepCost = 1024
	// valueCost is the memory of a value that is not text.
	valueCost = 64

	maxStackValues = 8192

	tooMuchText = "it builds more than 128 KiB of text, which could exhaust Redis's memory"
	tooMuchWork = "it runs for too long, which could block Redis"
)

func init() {
	// The interpreter fills an array up to the highest index that is assigned, so one
	// assignment could take a gigabyte. Above this index it uses a hash table.
	glua.MaxArrayIndex = 1024
}

// meter charges a run for its work. The interpreter has no hook for that, but
// it calls its context's Done before every instruction.
type meter struct {
	context.Context
	machine *machine
}

func (c *meter) Done() <-chan struct{} {
	m, held := c.machine, 0
	for i := range m.state.GetTop() {
		text, _ := m.state.Get(i + 1).(glua.LString)
		held += len(text)
	}
	if held > maxText {
		m.forbid(tooMuchText)
	}
	m.charge(stepCost + held + valueCost*m.state.GetTop())
	return c.Context.Done()
}

func (m *machine) charge(work int) {
	m.work += work
	if m.work > maxWork {
		m.forbid(tooMuchWork)
	}
}
