package verify

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
)

// describe gives an entry's public form, but for its state.
func (j *judgement) describe(e *entry, r report) Publisher {
	p := Publisher{
		Version: j.mask.name(r.Version), Commit: j.mask.name(r.Commit), Status: j.mask.clean(r.status, maxNote),
		Sources: j.mask.names(e.sources), Workloads: j.mask.names(e.workloads), Records: e.records,
	}
	if instances := slices.DeleteFunc(j.mask.names(e.instances), func(id string) bool { return id == "" }); len(instances) == 1 {
		p.Instance = instances[0]
	} else {
		p.Instances = instances
	}
	addr := e.addr
	var spellings []string
	for i, at := range e.sites {
		if i == 0 {
			addr = j.label(at)
		}
		for _, spelling := range at.spellings() {
			if text := spelling.String(); text != addr {
				spellings = append(spellings, text)
			}
		}
	}
	p.Addr, p.Aliases = j.mask.name(addr), j.mask.names(spellings)
	return p
}

// label prefers the name in the inventory, unless other sites have it too.
func (j *judgement) label(at *site) string {
	for _, name := range at.names {
		if at.listed && at.ip != netip.IPv6Loopback() && len(j.lookups[name.Host].hosts) == 1 {
			return name.String()
		}
	}
	return at.addr.String()
}

// find adds a finding about one publisher.
func (j *judgement) find(p Publisher, e *entry, level finding.Level, why *gap) {
	subject := cmp.Or(p.Addr, p.Instance)
	if subject == "" && len(p.Workloads) > 0 {
		subject = p.Workloads[0]
	}
	message := subject
	var notes []string
	// Where no answer came from the instance itself, a waiver may need its ID.
	if !e.probed && p.Instance != "" && p.Instance != subject {
		message += " (instance " + p.Instance + ")"
	}
	if e.live && p.Status != "" && p.Status != "healthy" {
		message += " (" + p.Status + ")"
		notes = append(notes, p.Status)
	}
	message += " " + why.one
	if why.detail != "" {
		message += " (" + j.mask.clean(why.detail, maxMessage) + ")"
		if e.successor == nil {
			notes = append(notes, j.mask.clean(why.detail, maxNote))
		}
	}
	if p.Records > 0 && !e.live {
		records := prose.Count(p.Records, "record")
		message += ", and owns " + records
		notes = append(notes, records)
	}
	j.Findings = append(j.Findings, finding.Finding{
		Level: level, Code: why.code, Subject: subject, Message: message, Hint: why.hint,
		Group: "publishers " + why.many, Note: strings.Join(notes, ", "),
	})
}
