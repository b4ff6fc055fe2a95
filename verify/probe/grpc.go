package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	grpccreds "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// The fields of the ServiceInfo reply that a probe reads.
const (
	fieldServiceID protowire.Number = 2
	fieldVersion   protowire.Number = 3
	fieldCommit    protowire.Number = 4
	fieldStatus    protowire.Number = 51
)

type grpcProtocol struct{ credentials }

func (g grpcProtocol) ask(ctx context.Context, conn net.Conn, target Target) (Answer, error) {
	transport := insecure.NewCredentials()
	if g.tls != nil {
		transport = grpccreds.NewTLS(g.tlsFor(target))
	}
	// With passthrough and a dialer of our own, gRPC looks up no name, proxy or service config.
	var used atomic.Bool
	client, err := grpc.NewClient("passthrough:///"+strings.ReplaceAll(target.authority(), "%", "%25"),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, errors.New("the connection was closed")
			}
			return conn, nil
		}),
		grpc.WithTransportCredentials(transport),
		grpc.WithStaticStreamWindowSize(MaxReplyBytes/4),
		grpc.WithReadBufferSize(1024),
		grpc.WithWriteBufferSize(1024),
		grpc.WithMaxHeaderListSize(MaxReplyBytes),
		grpc.WithUserAgent("routegate"),
	)
	if err != nil {
		return Answer{}, err
	}
	defer client.Close()

	if g.authorization != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", string(g.authorization))
	}
	// Empty has no fields, so it keeps the whole reply as unknown ones.
	var reply emptypb.Empty
	err = client.Invoke(ctx, "/InfoService/ServiceInfo", new(emptypb.Empty), &reply, grpc.MaxCallRecvMsgSize(MaxReplyBytes))
	if err != nil {
		s := status.Convert(err)
		return Answer{}, fmt.Errorf("gRPC %s: %s", s.Code(), s.Message())
	}
	return readServiceInfo(reply.ProtoReflect().GetUnknown())
}

func readServiceInfo(wire []byte) (Answer, error) {
	answer := Answer{Status: statusName(0)}
	texts := map[protowire.Number]*string{fieldServiceID: &answer.Instance, fieldVersion: &answer.Version, fieldCommit: &answer.Commit}
	for len(wire) > 0 {
		number, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			return Answer{}, protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(wire)
		switch value := wire[tagSize:size]; {
		case texts[number] != nil && kind == protowire.BytesType:
			*texts[number], _ = protowire.ConsumeString(value)
		case number == fieldStatus && kind == protowire.VarintType:
			code, _ := protowire.ConsumeVarint(value)
			answer.Status = statusName(code)
		}
		wire = wire[size:]
	}
	return answer, nil
}

func statusName(code uint64) string {
	names := [...]string{"healthy", "draining", "unhealthy", "standby", "shutting down", "not ready"}
	if code < uint64(len(names)) {
		return names[code]
	}
	return fmt.Sprintf("status %d", code)
}
