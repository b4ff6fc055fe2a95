package cli

// How far the heap may grow between two collections, in percent.
const (
	// forScans keeps the process near the size of a scan's key set. That holds no pointers, so collecting often costs little.
	forScans = 20
	// forLists suits a heap full of the hosts' sandboxes. At 20, collecting takes half of a busy healer's time, and stalls it.
	forLists = 100
)

// collectGarbage leaves an operator's own GOGC alone.
func (in *invocation) collectGarbage(percent int) {
	if in.SetGCPercent != nil && in.Getenv("GOGC") == "" {
		in.SetGCPercent(percent)
	}
}
