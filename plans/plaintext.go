package plans

import (
	"cmp"

	"example.com/routegate/internal/redisurl"
	"example.com/routegate/internal/strictyaml"
)

// A plan can turn off the TLS of its base. The secrets that it inherits were meant
// for TLS, and must not follow it into plain text.

// markSecretsForTLS sets NeedsTLS on each password that a file inherits while it turns TLS off.
func (r *Redis) markSecretsForTLS(d *strictyaml.Decoder) {
	bySwitch, byScheme := switchedOffIn(d.At(&r.TLS)), schemeDroppedIn(d.At(&r.URL))
	mark := func(s *Secret) { s.NeedsTLS = s.predates(d, bySwitch) || s.predates(d, byScheme) }
	mark(&r.Password)
	if r.Sentinel != nil {
		mark(&r.Sentinel.Password)
	}
}

// predates reports whether neither the file nor one that extends it names the secret. It is false for a nil file.
func (s *Secret) predates(d *strictyaml.Decoder, file *strictyaml.File) bool {
	if file == nil {
		return false
	}
	at := cmp.Or(d.At(&s.Env), d.At(&s.File))
	return at == nil || d.Overrides(file, at.File)
}

// switchedOffIn returns the file whose tls: false overrules a base's TLS, or nil.
func switchedOffIn(tls *strictyaml.Place) *strictyaml.File {
	if tls == nil {
		return nil
	}
	var offIn *strictyaml.File
	for _, written := range tls.Written {
		on, err := strictyaml.ParseSwitch(written.Text)
		isMapping := err != nil
		if on || isMapping {
			return offIn
		}
		offIn = written.File
	}
	return nil
}

// schemeDroppedIn returns the file whose redis:// overrules a base's rediss://, or nil.
func schemeDroppedIn(url *strictyaml.Place) *strictyaml.File {
	if url == nil {
		return nil
	}
	var offIn *strictyaml.File
	for _, written := range url.Written {
		switch redisurl.Scheme(written.Text) {
		case "rediss":
			return offIn
		case "redis":
			offIn = written.File
		}
	}
	return nil
}

// firstScheme returns the scheme of the nearest file that gives the URL one.
func firstScheme(url *strictyaml.Place) string {
	for _, written := range url.Written {
		scheme := redisurl.Scheme(written.Text)
		if scheme != "" {
			return scheme
		}
	}
	return ""
}
