package plans

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/routegate/internal/hostlist"
)

// The rules that span several keys. Each runs once its mapping is decoded, and
// keeps quiet about a key that already has a problem.

func (r *Redis) check(d *decoder)    { r.Password.check(d) }
func (s *Sentinel) check(d *decoder) { s.Password.check(d) }
func (n *Nomad) check(d *decoder)    { n.Token.check(d) }

func (s *Secret) check(d *decoder) {
	if d.given(&s.Env) && d.given(&s.File) {
		at := d.places[&s.File]
		d.report(at, fmt.Sprintf("%s and %s are both set", d.places[&s.Env], at), "keep one of them")
	}
}

func (t *TLS) check(d *decoder) {
	if d.given(&t.CertFile) != d.given(&t.KeyFile) {
		d.reject(d.places[t], " has half of a client certificate", "give both cert_file and key_file, which may name the same file")
	}
}

func (s *Source) check(d *decoder) {
	d.exactlyOne(d.places[s], "static, file, command, kubernetes or nomad",
		d.given(&s.Static), d.given(&s.File), d.given(&s.Command), d.given(&s.Kubernetes), d.given(&s.Nomad))
	if len(s.Static) > hostlist.MaxAddrs {
		d.reject(d.places[&s.Static], fmt.Sprintf(" has more than %d addresses", hostlist.MaxAddrs), "list only the publishers that share one Redis")
	}
}

// exactlyOne says whether a list entry has just one of its possible sources.
func (d *decoder) exactlyOne(at *place, sources string, present ...bool) bool {
	first := slices.Index(present, true)
	switch {
	case first < 0:
		d.reject(at, " has no source", "give it one of "+sources)
	case slices.Contains(present[first+1:], true):
		d.reject(at, " has several sources", "an entry starts with a dash, and takes one of "+sources)
	default:
		return true
	}
	return false
}

func (p *Probe) check(d *decoder) {
	p.Token.check(d)
	refuse := func(places ...*place) {
		for _, at := range places {
			if at != nil && at.problem == 0 {
				d.reject(at, fmt.Sprintf(" does not apply to a %s probe", p.Type), "remove it, or change the probe's type")
			}
		}
	}
	switch p.Type {
	case ProbeHeartbeat:
		refuse(d.places[&p.Timeout], d.places[&p.TLS], d.places[&p.Token.Env], d.places[&p.Token.File])
		fallthrough
	case ProbeGRPC:
		refuse(d.places[&p.Path], d.places[&p.VersionField], d.places[&p.CommitField], d.places[&p.InstanceField])
	case ProbeHTTP:
		p.Path = cmp.Or(p.Path, "/health")
		if p.VersionField == "" && p.CommitField != "version" {
			p.VersionField = "version"
		}
		if d.usable(&p.CommitField) && p.CommitField == p.VersionField {
			d.reject(d.places[&p.CommitField], " names the same field as version_field", "keep the key that says what the field holds")
		}
		if d.usable(&p.InstanceField) && (p.InstanceField == p.VersionField || p.InstanceField == p.CommitField) {
			d.reject(d.places[&p.InstanceField], " names the field of the version or commit", "name a field that differs for every process")
		}
	}
}

func (p *Publishers) check(d *decoder) {
	// Only the gRPC probe's answer shows that a host is a publisher, and that it is E2B's, whose fix has no switch.
	if !d.given(&p.FindByConnection) {
		p.FindByConnection = p.Probe.Type == ProbeGRPC
	}
	if !d.given(&p.LifecycleWrites) {
		p.LifecycleWrites = AfterGate
		if p.Probe.Type == ProbeGRPC {
			p.LifecycleWrites = OnUpgrade
		}
	}
	byVersion, byCommit := d.given(&p.MinVersion), d.given(&p.Commits)
	switch http := p.Probe.Type == ProbeHTTP; {
	case !byVersion && !byCommit:
		d.reject(d.places[p], " does not say which builds are current", "add min_version, commits or both")
	case http && !byCommit && p.Probe.VersionField == "":
		d.report(d.places[&p.MinVersion], "publishers.min_version cannot be checked: the probe reads the field version as a commit",
			"list commits in its place, set probe.version_field, or use a grpc probe")
	case http && !byVersion && !d.given(&p.Probe.CommitField):
		d.report(d.places[&p.Commits], "publishers.commits cannot be checked: the probe reads no commit",
			"set probe.commit_field to the JSON field that holds it")
	}
	if (p.Probe.Type == ProbeGRPC || p.Probe.Type == ProbeHTTP) && !d.given(&p.Probe.Port) {
		if at := p.firstWithoutPort(d); at != nil {
			d.reject(at, " gives no port, and publishers.probe has none", "add port to the probe")
		}
	}
}

// firstWithoutPort finds an inventory entry that is known to need the probe's port.
func (p *Publishers) firstWithoutPort(d *decoder) *place {
	for i := range p.Inventory {
		source := &p.Inventory[i]
		if source.Kubernetes != nil || source.Nomad != nil {
			return d.places[source]
		}
		for j, text := range source.Static {
			if addr, err := hostlist.ParseAddr(text); err == nil && addr.Port == 0 {
				return d.places[&source.Static[j]]
			}
		}
	}
	return nil
}
