package connect

import (
	"example.com/routegate/internal/redisurl"
	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
)

const passwordVariable = "REDIS_PASSWORD"

// WithheldHint is the hint for a refused login when Redis.PasswordWithheld is set.
const WithheldHint = "No password was sent: TLS is off, and the password belongs to a plan or environment that asks for TLS. " +
	"Write rediss://. For a Redis without TLS, put its password in the --redis URL, or name its own in the plan that turns TLS off."

const noColonHint = "No password was sent: the word before the @ in the URL was taken for a user. " +
	"A password needs a colon before it, as in redis://:PASSWORD@host. For a user, give its password in REDIS_PASSWORD."

// LoginHint says why no password was sent, for a login that was refused. It is empty if there is nothing to explain.
func (conn *Redis) LoginHint() string {
	switch {
	case conn.PasswordWithheld:
		return WithheldHint
	case conn.UserWithoutPassword:
		return noColonHint
	}
	return ""
}

// loginReader finds the passwords for one connection.
type loginReader struct {
	getenv func(string) string
	// plaintext is set when the connection has no TLS.
	plaintext bool
	// These are set when the connection has no TLS, and the plan or the environment asks for it.
	planNeedsTLS, environmentNeedsTLS bool
	// withheld is set once a password has been left out for that reason.
	withheld bool
}

// keepOutOfPlaintext withholds the passwords of each source whose TLS a redis:// has overruled.
// TLS variables that cannot be read count as asking for it.
func (r *loginReader) keepOutOfPlaintext(plan plans.Redis) {
	r.plaintext = true
	on, err := environmentUsesTLS(r.getenv)
	r.environmentNeedsTLS = on || err != nil

	scheme := redisurl.Scheme(plan.URL)
	followsEnvironment := scheme == "" && r.environmentNeedsTLS
	r.planNeedsTLS = scheme == "rediss" || plan.InheritsTLS || followsEnvironment
}

// redisPassword is password, with REDIS_PASSWORD for a plan that names none.
func (r *loginReader) redisPassword(inURL redisurl.Login, inPlan plans.Secret) (secret.Value, error) {
	// REDIS_PASSWORD is another user's if the URL says that its own has none.
	variableApplies := !inURL.NoPassword && secret.Clean(r.getenv(passwordVariable)) != ""
	if !inPlan.Named() && variableApplies {
		inPlan.Env = passwordVariable
	}
	return r.password(inURL, inPlan)
}

// password returns the URL's password, or else the named one.
func (r *loginReader) password(inURL redisurl.Login, named plans.Secret) (secret.Value, error) {
	if inURL.Password != "" || !named.Named() {
		return inURL.Password, nil
	}
	environmentForbids := r.environmentNeedsTLS && named.Env == passwordVariable
	baseForbids := r.plaintext && named.NeedsTLS
	if r.planNeedsTLS || environmentForbids || baseForbids {
		r.withheld = true
		return "", nil
	}
	return ReadSecret(named, r.getenv)
}
