package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
)

// The only methods that a probe calls. SandboxService can also delete sandboxes.
const (
	methodServiceInfo = "/InfoService/ServiceInfo"
	methodList        = "/SandboxService/List"
)

type grpcProtocol struct {
	credentials
	timeout time.Duration
}

func (g grpcProtocol) ask(ctx context.Context, conn net.Conn, target Target) (Answer, lister, error) {
	scheme, named := "http", target
	if g.tls != nil {
		config := g.tlsFor(target)
		config.NextProtos = []string{http2.NextProtoTLS}
		secured := tls.Client(conn, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			return Answer{}, nil, fmt.Errorf("the TLS handshake failed: %w", err)
		}
		conn, scheme, named.Host = secured, "https", config.ServerName
	}
	headers := []hpack.HeaderField{
		{Name: ":scheme", Value: scheme},
		{Name: ":authority", Value: named.authority()},
		{Name: "content-type", Value: "application/grpc"},
		{Name: "te", Value: "trailers"},
		{Name: "user-agent", Value: "routegate"},
	}
	if g.authorization != "" && !target.NoToken {
		headers = append(headers, hpack.HeaderField{Name: "authorization", Value: string(g.authorization), Sensitive: true})
	}
	client, err := openGRPC(conn, headers)
	if err != nil {
		return Answer{}, nil, err
	}
	answer, err := callServiceInfo(client)
	if isUnimplemented(err) {
		err = fmt.Errorf("%w: %w", err, errOtherService)
	}
	return answer, func() List { return fetchList(client, conn, g.timeout) }, err
}

func callServiceInfo(client *grpcConn) (Answer, error) {
	reply, err := client.call(methodServiceInfo)
	if err != nil {
		return Answer{}, err
	}
	size, err := messageSize(reply)
	if err != nil {
		return Answer{}, err
	}
	if size > MaxReplyBytes {
		return Answer{}, errReplyTooLarge
	}
	wire := make([]byte, size)
	if _, err := io.ReadFull(reply, wire); err != nil {
		return Answer{}, noEOF(err)
	}
	if err := expectEnd(reply); err != nil {
		return Answer{}, err
	}
	return readServiceInfo(wire)
}

func isUnimplemented(err error) bool {
	status, ok := errors.AsType[statusError](err)
	return ok && status.code == codes.Unimplemented
}
