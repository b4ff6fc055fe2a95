package plans

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"example.com/routegate/internal/secret"
)

const (
	redisPort    = 6379
	sentinelPort = 26379
)

// Connection is all that it takes to reach Redis.
type Connection struct {
	// Addr is the host:port of any one node, or of a Sentinel if SentinelMaster is set.
	Addr string
	// MoreSeeds are tried in order when Addr does not answer.
	MoreSeeds []string
	// Source says where the address came from: "--redis", "redis.url" or a variable's name.
	Source   string
	DB       int
	Username string
	Password secret.Value
	// TLS is nil for plaintext. It has a ServerName only if the plan gives one.
	TLS *tls.Config

	SentinelMaster   string
	SentinelUsername string
	SentinelPassword secret.Value

	AddressMap       map[string]string
	ReplicasOptional bool
}

// Resolve combines the --redis flag, the plan and the environment, in that
// order of precedence. The zero Redis stands for no plan. It reads secrets and
// certificates, and contacts nothing.
func (r Redis) Resolve(flagURL string, getenv func(string) string) (Connection, error) {
	e, fromEnv, err := r.endpoint(flagURL, getenv)
	if err != nil {
		return Connection{}, err
	}
	c := Connection{
		DB: e.db, Username: cmp.Or(e.username, r.Username), Password: e.password,
		AddressMap: r.AddressMap, ReplicasOptional: r.ReplicasOptional,
	}
	if c.Password == "" {
		if c.Password, err = r.Password.Read(getenv); err != nil {
			return Connection{}, fmt.Errorf("the Redis password: %w", err)
		}
		c.Password = cmp.Or(c.Password, secret.Value(getenv("REDIS_PASSWORD")))
	}
	if r.Sentinel != nil {
		e.addr.Port = cmp.Or(e.addr.Port, sentinelPort)
		c.SentinelMaster, c.SentinelUsername = r.Sentinel.Master, r.Sentinel.Username
		if c.SentinelPassword, err = r.Sentinel.Password.Read(getenv); err != nil {
			return Connection{}, fmt.Errorf("the Sentinel password: %w", err)
		}
	}
	e.addr.Port = cmp.Or(e.addr.Port, redisPort)
	c.Addr = e.addr.String()

	useTLS := e.scheme == "rediss" || r.TLS != nil
	if enabled := getenv("REDIS_TLS_ENABLED"); !useTLS && enabled != "" && (fromEnv || e.scheme == "") {
		if useTLS, err = parseSwitch(enabled); err != nil {
			return Connection{}, fmt.Errorf("REDIS_TLS_ENABLED: %w", err)
		}
	}
	if useTLS {
		if c.TLS, err = r.tlsConfig(getenv); err != nil {
			return Connection{}, err
		}
	}
	return c, nil
}

func (r Redis) endpoint(flagURL string, getenv func(string) string) (e endpoint, fromEnv bool, err error) {
	if r.URL != "" {
		if e, err = parseEndpoint(r.URL); err != nil {
			return endpoint{}, false, fmt.Errorf("redis.url: %w", err)
		}
	}
	if flagURL != "" {
		flag, err := parseEndpoint(flagURL)
		if err != nil {
			return endpoint{}, false, fmt.Errorf("--redis: %w", err)
		}
		// A bare address replaces only the address. Dropping the plan's rediss://
		// with it would send the password in the clear.
		if flag.scheme == "" {
			e.addr = flag.addr
			return e, false, nil
		}
		return flag, false, nil
	}
	if r.URL != "" {
		return e, false, nil
	}
	for _, name := range []string{"REDIS_CLUSTER_URL", "REDIS_URL"} {
		if text := getenv(name); strings.TrimSpace(text) != "" {
			if e, err = parseEndpoint(text); err != nil {
				return endpoint{}, true, fmt.Errorf("%s: %w", name, err)
			}
			return e, true, nil
		}
	}
	return endpoint{}, false, errors.New("no Redis address; pass --redis HOST:PORT, set redis.url in the plan, or export REDIS_CLUSTER_URL or REDIS_URL")
}

func (r Redis) tlsConfig(getenv func(string) string) (*tls.Config, error) {
	config, err := cmp.Or(r.TLS, &TLS{}).Config()
	if err != nil {
		return nil, fmt.Errorf("redis.tls: %w", err)
	}
	encoded := strings.Join(strings.Fields(getenv("REDIS_TLS_CA_BASE64")), "")
	if config.RootCAs != nil || encoded == "" {
		return config, nil
	}
	bundle, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return nil, errors.New("REDIS_TLS_CA_BASE64 is not base64; set it to the output of base64 < ca.pem")
	}
	if config.RootCAs, err = certPool(bundle); err != nil {
		return nil, fmt.Errorf("REDIS_TLS_CA_BASE64 %w", err)
	}
	return config, nil
}
