package verify

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
)

// describe gives a process's public form, but for its state.
func describe(m mask, l lookups, p *process, r report) Publisher {
	public := Publisher{
		Version: m.name(r.build.Version), Commit: m.name(r.build.Commit), Status: m.clean(r.status, maxNote),
		Sources: m.names(p.sources), Workloads: m.names(p.workloads), Records: p.owned().Records,
		Heartbeat: p.heartbeat != nil, IPs: p.ips(),
	}
	for _, records := range p.records {
		if !records.uncertain {
			public.Owners = append(public.Owners, records.index)
		}
	}
	instances := slices.DeleteFunc(m.names(p.instances), func(id string) bool { return id == "" })
	if len(instances) == 1 {
		public.Instance = instances[0]
	} else {
		public.Instances = instances
	}
	addr := p.addr
	var spellings []string
	for i, at := range p.endpoints {
		if i == 0 {
			addr = label(l, at)
		}
		for _, spelling := range at.spellings() {
			if text := spelling.String(); text != addr {
				spellings = append(spellings, text)
			}
		}
	}
	public.Addr, public.Aliases = m.name(addr), m.names(spellings)
	return public
}

// label prefers the name in the inventory, unless other endpoints have it too.
func label(l lookups, at *endpoint) string {
	for _, name := range at.names {
		if at.listed && at.ip != netip.IPv6Loopback() && len(l[name.Host].ips) == 1 {
			return name.String()
		}
	}
	return at.addr.String()
}

// findingAbout words a cause for one publisher.
func findingAbout(m mask, public Publisher, p *process, level finding.Level, why *cause) finding.Finding {
	subject := cmp.Or(public.Addr, public.Instance)
	if subject == "" && len(public.Workloads) > 0 {
		subject = public.Workloads[0]
	}
	message := subject
	var notes []string
	// Where no answer came from the instance itself, a waiver may need its ID.
	if !p.probed && public.Instance != "" && public.Instance != subject {
		message += " (instance " + public.Instance + ")"
	}
	if p.live && public.Status != "" && public.Status != "healthy" {
		message += " (" + public.Status + ")"
		notes = append(notes, public.Status)
	}
	message += " " + why.one
	if why.detail != "" {
		message += " (" + m.clean(why.detail, maxMessage) + ")"
		if p.successor == nil {
			notes = append(notes, m.clean(why.detail, maxNote))
		}
	}
	if public.Records > 0 && !p.live {
		records := prose.Count(public.Records, "record")
		message += ", and owns " + records
		notes = append(notes, records)
	}
	return finding.Finding{
		Level: level, Code: why.code, Subject: subject, Message: message, Hint: why.hint,
		Group: "publishers " + why.many, Note: strings.Join(notes, ", "),
	}
}
