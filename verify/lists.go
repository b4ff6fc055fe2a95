package verify

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"example.com/routegate/verify/probe"
)

// Lists says what each publisher that reports is running, by instance.
type Lists map[string]List

// List is one publisher's answer to the question of what it runs.
type List struct {
	// Addr is where it answers.
	Addr string
	probe.List
}

// Usable reports whether the list names every sandbox of its publisher.
func (l List) Usable() bool { return l.Addr != "" && !l.Unsupported && l.Problem == "" }

// add takes in the list of one answer. An instance that answers at several addresses has a list only if each gave one.
func (l *List) add(more probe.List, m mask) {
	if l.Sandboxes == nil {
		l.Sandboxes = more.Sandboxes
	} else {
		l.Sandboxes = slices.Concat(l.Sandboxes, more.Sandboxes)
	}
	l.Unsupported = l.Unsupported || more.Unsupported
	l.Problem = cmp.Or(l.Problem, m.clean(more.Problem, maxMessage))
}

func (j *judging) lists() (Lists, map[string][]probe.Target) {
	lists, targets := Lists{}, map[string][]probe.Target{}
	for _, i := range j.instances {
		for _, at := range i.addresses {
			targets[i.key()] = append(targets[i.key()], at.targets...)
		}
		if !j.WithLists || !i.live() || i.answer.BuildsOnly {
			continue
		}
		list := List{Addr: j.mask.name(cmp.Or(i.addrInRedis, i.id))}
		if len(i.addresses) > 0 {
			list.Addr = j.mask.name(label(j.lookups, i.addresses[0]))
		}
		for _, one := range i.lists {
			list.add(*one, j.mask)
		}
		switch {
		case !i.probed:
			list.Unsupported = true
		case len(i.lists) == 0:
			list.Problem = "it shares its address with another instance"
		}
		lists[i.key()] = list
	}
	return lists, targets
}

// Probed gives the address of each instance that has answered the probe as a publisher of routes.
func (r Roster) Probed() map[string]string {
	addrs := map[string]string{}
	for _, p := range r.Publishers {
		if p.probed && p.Instance != "" {
			addrs[p.Instance] = p.Addr
		}
	}
	return addrs
}

// Relist asks some instances of a roster what they run now. The result has those of them that answer.
func (v *Verifier) Relist(ctx context.Context, r Roster, instances []string) Lists {
	var targets []probe.Target
	var expected []string
	for _, key := range instances {
		for _, target := range r.targets[key] {
			target.WithList = true
			targets, expected = append(targets, target), append(expected, key)
		}
	}
	lists := Lists{}
	missed := map[string]bool{}
	for n, reply := range (&asker{prober: v.prober}).probe(ctx, targets) {
		key := expected[n]
		anonymous := reply.Answer.Instance == "" && strings.HasPrefix(key, "@")
		if reply.Outcome != probe.Answered || (reply.Answer.Instance != key && !anonymous) {
			missed[key] = true
			continue
		}
		list := lists[key]
		list.Addr = cmp.Or(r.Lists[key].Addr, targets[n].Addr.String())
		list.add(*cmp.Or(reply.List, &probe.List{Unsupported: true}), v.rules.mask)
		lists[key] = list
	}
	for key, list := range lists {
		if missed[key] {
			list.Problem = cmp.Or(list.Problem, "it did not answer at every address")
			lists[key] = list
		}
	}
	return lists
}
