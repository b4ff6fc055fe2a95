package connect

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"example.com/routegate/internal/redisurl"
	"example.com/routegate/internal/strictyaml"
	"example.com/routegate/plans"
)

func usesTLS(a address, inPlan *plans.TLS, getenv func(string) string) (bool, error) {
	if a.Scheme == "rediss" || inPlan != nil {
		return true, nil
	}
	if a.fromEnv {
		return tlsVariablesOn(getenv)
	}
	// The variables describe the Redis in the environment. A redis:// in the flag or the plan overrules them.
	if a.Scheme == "redis" {
		return false, nil
	}
	return environmentUsesTLS(getenv)
}

// environmentUsesTLS reports whether any variable asks for TLS, an address included.
func environmentUsesTLS(getenv func(string) string) (bool, error) {
	for _, name := range addressVariables {
		if redisurl.AsksForTLS(getenv(name)) {
			return true, nil
		}
	}
	return tlsVariablesOn(getenv)
}

func tlsVariablesOn(getenv func(string) string) (bool, error) {
	hasAuthority := encodedAuthority(getenv) != ""
	setting := strings.TrimSpace(getenv("REDIS_TLS_ENABLED"))
	if setting == "" {
		return hasAuthority, nil
	}
	enabled, err := strictyaml.ParseSwitch(setting)
	if err != nil {
		return false, fmt.Errorf("REDIS_TLS_ENABLED: %w", err)
	}
	if hasAuthority && !enabled {
		return false, errors.New("REDIS_TLS_CA_BASE64 is set, but REDIS_TLS_ENABLED is false; set it to true, or unset REDIS_TLS_CA_BASE64 to connect without TLS")
	}
	return enabled, nil
}

// redisTLS returns nil for plaintext.
func redisTLS(a address, inPlan *plans.TLS, getenv func(string) string) (*tls.Config, error) {
	on, err := usesTLS(a, inPlan, getenv)
	if err != nil || !on {
		return nil, err
	}
	config, err := TLSConfig(cmp.Or(inPlan, &plans.TLS{}))
	if err != nil {
		return nil, fmt.Errorf("redis.tls: %w", err)
	}
	encoded := encodedAuthority(getenv)
	if config.RootCAs != nil || encoded == "" {
		return config, nil
	}
	bundle, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil, errors.New("REDIS_TLS_CA_BASE64 is not base64; set it to the output of base64 < ca.pem")
	}
	bundle, err = decodePEM(bundle)
	if err != nil {
		return nil, fmt.Errorf("REDIS_TLS_CA_BASE64: %w", err)
	}
	config.RootCAs, err = certPool(bundle)
	if err != nil {
		return nil, fmt.Errorf("REDIS_TLS_CA_BASE64 %w", err)
	}
	return config, nil
}

func encodedAuthority(getenv func(string) string) string {
	return strings.Join(strings.Fields(getenv("REDIS_TLS_CA_BASE64")), "")
}
