// Package connect turns what a plan refers to into what a connection needs:
// an address, secrets and certificates. It contacts nothing.
package connect

import (
	"crypto/tls"

	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
)

// Redis is all that it takes to reach Redis.
type Redis = plans.Connection

// Resolve combines the --redis flag, the plan and the environment, in that order of precedence.
func Resolve(plan plans.Redis, flagURL string, getenv func(string) string) (Redis, error) {
	return plan.Resolve(flagURL, getenv)
}

// ReadSecret returns the secret, or "" if the plan names none.
func ReadSecret(s plans.Secret, getenv func(string) string) (secret.Value, error) {
	return s.Read(getenv)
}

// TLSConfig reads the certificates. It returns nil for nil settings, which mean plaintext.
func TLSConfig(settings *plans.TLS) (*tls.Config, error) { return settings.Config() }
