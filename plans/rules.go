package plans

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/redisurl"
	"example.com/routegate/internal/strictyaml"
)

// The rules that span several keys. Each runs once its mapping is decoded, and
// keeps quiet about a key that already has a problem.

func (f *Fence) check(d *strictyaml.Decoder) {
	seen := map[string]bool{}
	for i, user := range f.Users {
		if seen[user] && d.Usable(&f.Users[i]) {
			d.Reject(d.At(&f.Users[i]), " repeats an earlier user", "list each user once")
		}
		seen[user] = true
	}
}

func (r *Redis) check(d *strictyaml.Decoder) {
	r.Password.check(d)
	r.markSecretsForTLS(d)
	if d.Usable(&r.URL) && redisurl.Scheme(r.URL) == "" {
		r.InheritsTLS = firstScheme(d.At(&r.URL)) == "rediss"
	}
	if r.TLS != nil && d.Usable(&r.TLS.SpiffeID) {
		d.Reject(d.At(&r.TLS.SpiffeID), " does not apply to Redis", "move it to publishers.probe.tls, or name Redis with server_name")
	}
}

func (s *Sentinel) check(d *strictyaml.Decoder) { s.Password.check(d) }
func (n *Nomad) check(d *strictyaml.Decoder)    { n.Token.check(d) }

// plainPath matches paths like /run/secrets/REDIS_2, secrets/redis, redis.txt and redis-password.
var plainPath = regexp.MustCompile(`^([a-z0-9._/-]{3,}/([a-z0-9._-]+|[A-Z0-9_]+)|[a-z_.-]+\.(txt|key)|[a-z]+[_.-](password|pass|pw|token|secret))$`)

func (s *Secret) check(d *strictyaml.Decoder) {
	notBoth(d, d.At(&s.Env), d.At(&s.File))
	if d.Usable(&s.File) {
		s.PlainlyPath = plainPath.MatchString(strings.TrimPrefix(s.File, d.At(&s.File).File.Dir+"/"))
	}
}

func (t *TLS) check(d *strictyaml.Decoder) {
	notBoth(d, d.At(&t.ServerName), d.At(&t.SpiffeID))
	if d.Given(&t.CertFile) != d.Given(&t.KeyFile) {
		d.Reject(d.At(t), " has half of a client certificate", "give both cert_file and key_file, which may name the same file")
	}
}

func notBoth(d *strictyaml.Decoder, first, second *strictyaml.Place) {
	if first != nil && second != nil {
		d.Report(second, fmt.Sprintf("%s and %s are both set", first, second), "keep one of them")
	}
}

func (s *Source) check(d *strictyaml.Decoder) {
	exactlyOne(d, d.At(s), "static, file, command, kubernetes or nomad",
		d.Given(&s.Static), d.Given(&s.File), d.Given(&s.Command), d.Given(&s.Kubernetes), d.Given(&s.Nomad))
	if len(s.Static) > hostlist.MaxAddrs {
		d.Reject(d.At(&s.Static), fmt.Sprintf(" has more than %d addresses", hostlist.MaxAddrs), "list only the publishers that share one Redis")
	}
}

// exactlyOne says whether a list entry has just one of its possible sources.
func exactlyOne(d *strictyaml.Decoder, at *strictyaml.Place, sources string, present ...bool) bool {
	first := slices.Index(present, true)
	switch {
	case first < 0:
		d.Reject(at, " has no source", "give it one of "+sources)
	case slices.Contains(present[first+1:], true):
		d.Reject(at, " has several sources", "an entry starts with a dash, and takes one of "+sources)
	default:
		return true
	}
	return false
}

// check also resolves a program that is given by its path.
func (c *Command) check(d *strictyaml.Decoder) {
	at, program := d.At(c), c.Argv[0]
	c.Dir = at.File.Dir
	switch {
	case !d.Usable(&c.Argv[0]):
	case at.Single && len(strings.Fields(program)) > 1:
		d.Reject(at, " is one string with spaces, and no shell will split it", "write a list, such as [./list-nodes, --all]")
	case strings.TrimSpace(program) == "":
		d.Reject(at, " names no program", "give a program, with its arguments, that prints one address a line")
	case strings.Contains(program, "/"):
		path, err := strictyaml.ResolvePath(c.Dir, program)
		if err != nil {
			d.RejectFor(at, err, "give the program's path")
		}
		c.Argv[0] = path
	}
}
