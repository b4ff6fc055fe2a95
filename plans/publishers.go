package plans

import (
	"cmp"
	"fmt"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/strictyaml"
)

func (p *Probe) check(d *strictyaml.Decoder) {
	p.Token.check(d)
	if p.Token.predates(d, switchedOffIn(d.At(&p.TLS))) {
		p.Token = Secret{}
	}
	if p.Type == ProbeHeartbeat {
		doesNotApply(d, p, &p.Timeout)
		doesNotApply(d, p, &p.TLS)
		doesNotApply(d, p, &p.Token.Env, &p.Token.File)
	}
	if p.Type == ProbeHTTP {
		p.checkHTTP(d)
	} else {
		doesNotApply(d, p, &p.Path, &p.VersionField, &p.CommitField, &p.InstanceField)
	}
}

// doesNotApply refuses keys that the probe's type has no use for. Those that a base
// gave for its own type of probe are dropped instead.
func doesNotApply[T any](d *strictyaml.Decoder, probe *Probe, keys ...*T) {
	for _, key := range keys {
		if !d.Usable(key) || !d.Usable(&probe.Type) {
			continue
		}
		if d.Overrides(d.At(&probe.Type).File, d.At(key).File) {
			var zero T
			*key = zero
			continue
		}
		d.Reject(d.At(key), fmt.Sprintf(" does not apply to a %s probe", probe.Type), "remove it, or change the probe's type")
	}
}

func (p *Probe) checkHTTP(d *strictyaml.Decoder) {
	p.Path = cmp.Or(p.Path, "/health")
	if p.VersionField == "" && p.CommitField != "version" {
		p.VersionField = "version"
	}
	if d.Usable(&p.CommitField) && p.CommitField == p.VersionField {
		d.Reject(d.At(&p.CommitField), " names the same field as version_field", "keep the key that says what the field holds")
	}
	sharedByProcesses := p.InstanceField == p.VersionField || p.InstanceField == p.CommitField
	if d.Usable(&p.InstanceField) && sharedByProcesses {
		d.Reject(d.At(&p.InstanceField), " names the field of the version or commit", "name a field that differs for every process")
	}
}

func (p *Publishers) check(d *strictyaml.Decoder) {
	p.fillInByProbe(d)
	p.checkRequirement(d)
	if p.FindByConnection && p.Probe.Type == ProbeHeartbeat {
		doesNotApply(d, &p.Probe, &p.FindByConnection)
	}
	dials := p.Probe.Type == ProbeGRPC || p.Probe.Type == ProbeHTTP
	portless := p.firstWithoutPort(d)
	if dials && portless != nil && !d.Given(&p.Probe.Port) {
		d.Reject(portless, " gives no port, and publishers.probe has none", "add port to the probe")
	}
}

// fillInByProbe sets the defaults that depend on the probe's type. Only the gRPC
// probe's answer shows that a host is a publisher, and that it is E2B's, whose fix
// writes lifecycle IDs from the start.
func (p *Publishers) fillInByProbe(d *strictyaml.Decoder) {
	grpc := p.Probe.Type == ProbeGRPC
	if !d.Given(&p.FindByConnection) {
		p.FindByConnection = grpc
	}
	if !d.Given(&p.LifecycleWrites) {
		p.LifecycleWrites = AfterGate
		if grpc {
			p.LifecycleWrites = OnUpgrade
		}
	}
}

// checkRequirement makes sure that the plan says which builds are current, in a way that the probe can read.
func (p *Publishers) checkRequirement(d *strictyaml.Decoder) {
	byVersion, byCommit := d.Given(&p.MinVersion), d.Given(&p.Commits)
	http := p.Probe.Type == ProbeHTTP
	switch {
	case !byVersion && !byCommit:
		d.Reject(d.At(p), " does not say which builds are current", "add min_version, commits or both")
	case http && !byCommit && p.Probe.VersionField == "":
		d.Report(d.At(&p.MinVersion), "publishers.min_version cannot be checked: the probe reads the field version as a commit",
			"list commits in its place, set probe.version_field, or use a grpc probe")
	case http && !byVersion && !d.Given(&p.Probe.CommitField):
		d.Report(d.At(&p.Commits), "publishers.commits cannot be checked: the probe reads no commit",
			"set probe.commit_field to the JSON field that holds it")
	}
}

// firstWithoutPort finds an inventory entry that is known to need the probe's port.
func (p *Publishers) firstWithoutPort(d *strictyaml.Decoder) *strictyaml.Place {
	for i := range p.Inventory {
		source := &p.Inventory[i]
		if source.Kubernetes != nil || source.Nomad != nil {
			return d.At(source)
		}
		for j, text := range source.Static {
			addr, err := hostlist.ParseAddr(text)
			if err == nil && addr.Port == 0 {
				return d.At(&source.Static[j])
			}
		}
	}
	return nil
}
