package offline

import (
	"context"
	"regexp"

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
	// valueCost is the memory of a value that is not text, or of one pattern match.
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
	m.limitText(float64(held))
	m.charge(stepCost + held + valueCost*m.state.GetTop())
	return c.Context.Done()
}

func (m *machine) charge(work int) {
	m.work += work
	if m.work > maxWork {
		m.forbid(tooMuchWork)
	}
}

// limitText takes a float, so that a product of sizes cannot overflow.
func (m *machine) limitText(bytes float64) {
	if bytes > maxText {
		m.forbid(tooMuchText)
	}
}

// checked returns a library function that runs check first. Each function that
// can build a result much larger than its arguments has a check below.
func (m *machine) checked(function glua.LValue, check func()) glua.LValue {
	wrapper := *function.(*glua.LFunction)
	body := wrapper.GFunction
	wrapper.GFunction = func(state *glua.LState) int {
		check()
		return body(state)
	}
	return &wrapper
}

func (m *machine) checkRep() {
	m.limitText(float64(len(m.state.CheckString(1))) * float64(m.state.CheckNumber(2)))
}

func (m *machine) checkGsub() {
	replacement, isText := m.state.Get(3).(glua.LString)
	if !isText {
		m.lack("string.gsub with a replacement that is not a string")
	}
	mostMatches := len(m.state.CheckString(1)) + 1
	m.limitText(float64(mostMatches) * float64(len(replacement)))
}

// checkGmatch charges for every match, because the interpreter finds them all at once.
func (m *machine) checkGmatch() { m.charge(valueCost * len(m.state.CheckString(1))) }

func (m *machine) checkConcat() {
	separator, size := m.state.OptString(2, ""), 0
	m.state.CheckTable(1).ForEach(func(_, item glua.LValue) {
		size += len(glua.LVAsString(item)) + len(separator)
	})
	m.limitText(float64(size))
}

// plainFormat matches the formats that mean the same in C and in Go, which the interpreter hands them to.
var plainFormat = regexp.MustCompile(`^([^%]|%[sd])*$`)

func (m *machine) checkFormat() {
	format := m.state.CheckString(1)
	if !plainFormat.MatchString(format) {
		m.lack("string.format with %.40q", format)
	}
}
