package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpccreds "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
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

	if g.authorization != "" && !target.NoToken {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", string(g.authorization))
	}
	// Empty has no fields, so it keeps the whole reply as unknown ones.
	var reply emptypb.Empty
	err = client.Invoke(ctx, "/InfoService/ServiceInfo", new(emptypb.Empty), &reply, grpc.MaxCallRecvMsgSize(MaxReplyBytes))
	if err != nil {
		s := status.Convert(err)
		if s.Code() == codes.Unimplemented {
			return Answer{}, fmt.Errorf("gRPC %s: %s: %w", s.Code(), s.Message(), errOtherService)
		}
		return Answer{}, fmt.Errorf("gRPC %s: %s", s.Code(), s.Message())
	}
	return readServiceInfo(reply.ProtoReflect().GetUnknown())
}
