package audit

import (
	"maps"
	"slices"

	"example.com/routegate/verify"
	"example.com/routegate/verify/probe"
)

// place is one sandbox in one publisher's list.
type place struct {
	*probe.Sandbox
	lister string
	// next is another publisher's entry for the same sandbox, as during a move.
	next *place
	// recorded is set, in the first place of a sandbox, once a record for it has been seen.
	recorded bool
}

// index finds a sandbox in all the usable lists.
type index struct {
	lists  verify.Lists
	places map[string]*place
	// executions is filled when it is first needed.
	executions map[string]bool
}

// newIndex has places for every sandbox, unless only names one.
func newIndex(lists verify.Lists, only string) *index {
	total := 0
	if only == "" {
		for _, list := range lists {
			total += len(list.Sandboxes)
		}
	}
	x := &index{lists: lists, places: make(map[string]*place, total)}
	all := make([]place, 0, total)
	for _, lister := range slices.Sorted(maps.Keys(lists)) {
		sandboxes := lists[lister].Sandboxes
		for i := range sandboxes {
			if id := sandboxes[i].ID; only == "" || id == only {
				all = append(all, place{Sandbox: &sandboxes[i], lister: lister, next: x.places[id]})
				x.places[id] = &all[len(all)-1]
			}
		}
	}
	return x
}

// has reports whether one publisher lists a sandbox with that execution.
func (x *index) has(lister, sandbox, execution string) bool {
	return x.places[sandbox].has(lister, execution)
}

func (p *place) has(lister, execution string) bool {
	for ; p != nil; p = p.next {
		if p.lister == lister && p.Execution == execution {
			return true
		}
	}
	return false
}

// running returns a place at which the sandbox needs a route, or nil.
func (p *place) running() *place {
	for p != nil && p.Ended {
		p = p.next
	}
	return p
}

// mentions reports whether any publisher lists the sandbox, or the execution under whatever
// ID. The latter keeps a wrong prefix, under which no sandbox ID matches, from making every route an orphan.
func (x *index) mentions(sandbox, execution string) bool {
	if x.places[sandbox] != nil {
		return true
	}
	if x.executions == nil {
		x.executions = make(map[string]bool, len(x.places))
		for _, list := range x.lists {
			for _, s := range list.Sandboxes {
				x.executions[s.Execution] = true
			}
		}
	}
	return execution != "" && x.executions[execution]
}
