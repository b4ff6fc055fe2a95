package connect

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"example.com/routegate/internal/smallfile"
	"example.com/routegate/plans"
)

// TLSConfig reads the certificates. It returns nil for a nil t, which means plaintext.
// Checking a SpiffeID is left to the probe.
func TLSConfig(t *plans.TLS) (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.CAFile != "" {
		bundle, err := readPEM("ca_file", t.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs, err = certPool(bundle)
		if err != nil {
			return nil, fmt.Errorf("ca_file %s %w", t.CAFile, err)
		}
	}
	if t.CertFile != "" || t.KeyFile != "" {
		cert, err := readPEM("cert_file", t.CertFile)
		if err != nil {
			return nil, err
		}
		secretText, err := readSecretFile(plans.Secret{File: t.KeyFile})
		if err != nil {
			return nil, fmt.Errorf("key_file: %w", err)
		}
		key, err := decodePEM([]byte(secretText))
		if err != nil {
			return nil, fmt.Errorf("key_file %s: %w", t.KeyFile, err)
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("cannot use cert_file %s with key_file %s: %w; give a PEM certificate and its unencrypted key", t.CertFile, t.KeyFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readPEM(key, path string) ([]byte, error) {
	data, err := ReadPEM(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s %s: %w; paths are relative to the plan file that holds them", key, path, err)
	}
	return data, nil
}

// ReadPEM reads a file of certificates or keys. Its errors leave out the path.
func ReadPEM(path string) ([]byte, error) {
	data, err := smallfile.Read(path)
	if err != nil {
		return nil, err
	}
	return decodePEM(data)
}

// decodePEM takes PEM as editors save it. Go would skip, without a word, a block that is indented or follows a byte order mark.
func decodePEM(data []byte) ([]byte, error) {
	// A certificate, a key and a PKCS #12 bundle all start as a long ASN.1 sequence.
	if bytes.HasPrefix(data, []byte{0x30, 0x82}) || bytes.HasPrefix(data, []byte{0x30, 0x81}) {
		return nil, errors.New("it is DER or PKCS #12, and has to be converted to PEM with openssl")
	}
	text, err := smallfile.Lines(data)
	var pem []byte
	for line := range strings.Lines(text) {
		pem = append(pem, strings.TrimSpace(line)+"\n"...)
	}
	return pem, err
}

func certPool(bundle []byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(bundle) {
		return nil, errors.New("holds no certificate; give one in PEM form, which starts with -----BEGIN CERTIFICATE-----")
	}
	return pool, nil
}
