package simfleet

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// The values of service_roles.
const (
	roleTemplateBuilder = 0
	roleOrchestrator    = 1
)

func (p *Publisher) handler() http.Handler {
	rpc := grpc.NewServer()
	rpc.RegisterService(&grpc.ServiceDesc{
		ServiceName: "InfoService",
		Methods:     []grpc.MethodDesc{{MethodName: "ServiceInfo", Handler: p.serviceInfo}},
	}, nil)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.ProtoMajor == 2 && r.Method == http.MethodPost:
			rpc.ServeHTTP(w, r)
		case r.URL.Path == "/health":
			p.health(w, r)
		default:
			http.NotFound(w, r)
		}
	})
}

// afterDelay returns the publisher's facts once its delay has passed or the caller has left.
func (p *Publisher) afterDelay(ctx context.Context) Info {
	info := p.Info()
	select {
	case <-time.After(info.Delay):
	case <-ctx.Done():
	}
	return info
}

func (p *Publisher) serviceInfo(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	if err := decode(new(emptypb.Empty)); err != nil {
		return nil, err
	}
	info := p.afterDelay(ctx)
	var wire []byte
	for i, text := range []string{"node-" + p.IP(), info.Instance, info.Version, info.Commit} {
		if text != "" {
			wire = protowire.AppendString(protowire.AppendTag(wire, protowire.Number(i+1), protowire.BytesType), text)
		}
	}
	if info.Status != Healthy {
		wire = protowire.AppendVarint(protowire.AppendTag(wire, 51, protowire.VarintType), uint64(info.Status))
	}
	role := byte(roleOrchestrator)
	if info.BuildsOnly {
		role = roleTemplateBuilder
	}
	wire = protowire.AppendBytes(protowire.AppendTag(wire, 52, protowire.BytesType), []byte{role})
	if !info.Started.IsZero() {
		started, err := proto.Marshal(timestamppb.New(info.Started))
		if err != nil {
			return nil, err
		}
		wire = protowire.AppendBytes(protowire.AppendTag(wire, 53, protowire.BytesType), started)
	}
	reply := new(emptypb.Empty)
	reply.ProtoReflect().SetUnknown(wire)
	return reply, nil
}

// health answers as a stock publisher does: "version" holds the commit, and
// there is no instance ID.
func (p *Publisher) health(w http.ResponseWriter, r *http.Request) {
	info := p.afterDelay(r.Context())
	status, code := "unhealthy", http.StatusServiceUnavailable
	switch info.Status {
	case Healthy:
		status, code = "healthy", http.StatusOK
	case Draining:
		status, code = "draining", http.StatusOK
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(map[string]string{"status": status, "version": info.Commit})
}
