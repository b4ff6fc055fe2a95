package probe

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
)

// requireSpiffeID checks a server's URI SAN in place of its name. crypto/tls can
// only skip the name together with the chain, so the chain is verified here.
func requireSpiffeID(config *tls.Config, id string) {
	roots := config.RootCAs
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf, intermediates := state.PeerCertificates[0], x509.NewCertPool()
		for _, cert := range state.PeerCertificates[1:] {
			intermediates.AddCert(cert)
		}
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
			return err
		}
		if !slices.ContainsFunc(leaf.URIs, func(uri *url.URL) bool { return uri.String() == id }) {
			return fmt.Errorf("the certificate has the URIs %v, and not the spiffe_id %s", leaf.URIs, id)
		}
		return nil
	}
}
