package connect

import (
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/plans"
)

func TestTLSVerifiesBothWays(t *testing.T) {
	ca, dir := certtest.NewCA(t), t.TempDir()
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "cache.internal").TLS}, ClientCAs: ca.Pool, ClientAuth: tls.RequireAndVerifyClientCert}
	server.StartTLS()
	defer server.Close()
	get := func(settings plans.TLS) error {
		config, err := TLSConfig(&settings)
		if err != nil {
			t.Fatal(err)
		}
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config}}).Get(server.URL)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}

	client := ca.Issue(t)
	fromWindows := write(t, dir, "ca.pem", "\ufeff"+strings.ReplaceAll(mustRead(t, ca.CertFile), "\n", "\r\n"))
	if err := get(plans.TLS{CAFile: fromWindows, CertFile: client.CertFile, KeyFile: client.KeyFile, ServerName: "cache.internal"}); err != nil {
		t.Error(err)
	}
	wantError(t, get(plans.TLS{CAFile: ca.CertFile, ServerName: "other.internal"}), "not other.internal")
	wantError(t, get(plans.TLS{ServerName: "cache.internal"}), "failed to verify certificate")
}

func TestTLSErrors(t *testing.T) {
	ca, junk := certtest.NewCA(t), write(t, t.TempDir(), "junk", canary)
	if config, err := TLSConfig(nil); config != nil || err != nil {
		t.Errorf("nil settings give %v, %v", config, err)
	}
	for settings, want := range map[plans.TLS]string{
		{CAFile: "testdata/none"}: "cannot read ca_file testdata/none",
		{CAFile: junk}:            "holds no certificate",
		{CertFile: "testdata/none", KeyFile: ca.KeyFile}:      "cannot read cert_file",
		{CertFile: ca.CertFile, KeyFile: canary}:              "key_file: cannot read",
		{CertFile: ca.CertFile, KeyFile: junk}:                "unencrypted key",
		{CertFile: ca.CertFile, KeyFile: ca.Issue(t).KeyFile}: "does not match",
	} {
		_, err := TLSConfig(&settings)
		wantError(t, err, want)
	}
}

func TestAuthorityFromTheEnvironment(t *testing.T) {
	fromEnv, fromPlan := certtest.NewCA(t), certtest.NewCA(t)
	encoded := base64.StdEncoding.EncodeToString([]byte(mustRead(t, fromEnv.CertFile)))
	vars := env{"REDIS_TLS_CA_BASE64": encoded[:76] + " \n" + encoded[76:] + "\n"}
	for settings, want := range map[*plans.TLS]*certtest.CA{nil: fromEnv, {ServerName: "a"}: fromEnv, {CAFile: fromPlan.CertFile}: fromPlan} {
		c, err := Resolve(plans.Redis{TLS: settings}, "rediss://localhost", vars.get)
		if err != nil || !c.TLS.RootCAs.Equal(want.Pool) {
			t.Errorf("%+v trusts the wrong authority: %v", settings, err)
		}
	}
}

func TestEveryAuthorityIsReadHoweverItWasSaved(t *testing.T) {
	first, second := certtest.NewCA(t), certtest.NewCA(t)
	a, b := mustRead(t, first.CertFile), mustRead(t, second.CertFile)
	want := first.Pool.Clone()
	want.AppendCertsFromPEM([]byte(b))
	for name, saved := range map[string]string{
		"joined BOMs": "\ufeff" + a + "\ufeff" + b,
		"CR":          strings.ReplaceAll(a+b, "\n", "\r"),
		"indented":    "  " + strings.ReplaceAll(a+b, "\n", "\n  "),
		"UTF-16":      "\xff\xfe" + strings.Join(strings.Split(a+b, ""), "\x00") + "\x00",
	} {
		vars := env{"REDIS_TLS_CA_BASE64": base64.StdEncoding.EncodeToString([]byte(saved))}
		for _, settings := range []*plans.TLS{nil, {CAFile: write(t, t.TempDir(), "ca", saved)}} {
			conn, err := Resolve(plans.Redis{TLS: settings}, "rediss://localhost", vars.get)
			if err != nil || !conn.TLS.RootCAs.Equal(want) {
				t.Errorf("%s in %+v: %v", name, settings, err)
			}
		}
	}
	_, err := TLSConfig(&plans.TLS{CAFile: write(t, t.TempDir(), "ca", string(first.Issue(t).TLS.Certificate[0]))})
	wantError(t, err, "it is DER")
}
