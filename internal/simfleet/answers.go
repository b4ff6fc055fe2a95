package simfleet

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
)

// The values of service_roles.
const (
	roleTemplateBuilder = 0
	roleOrchestrator    = 1
)

func (p *Publisher) grpcServer() *grpc.Server {
	server := grpc.NewServer(grpc.ForceServerCodecV2(wireCodec{}))
	register := func(service, method string, answer func(context.Context) (mem.BufferSlice, error)) {
		handler := func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			if err := decode(nil); err != nil {
				return nil, err
			}
			return answer(ctx)
		}
		server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Methods: []grpc.MethodDesc{{MethodName: method, Handler: handler}}}, nil)
	}
	register("InfoService", "ServiceInfo", p.serviceInfo)
	register("SandboxService", "List", p.list)
	return server
}

func (p *Publisher) httpHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/health", p.health)
	return mux
}

// node names the machine, and not the process.
func (p *Publisher) node() string { return "node-" + p.IP() }

// afterDelay returns the publisher's facts once its delay has passed or the caller has left.
func (p *Publisher) afterDelay(ctx context.Context) Info {
	info := p.Info()
	select {
	case <-time.After(info.Delay):
	case <-ctx.Done():
	}
	return info
}

func (p *Publisher) serviceInfo(ctx context.Context) (mem.BufferSlice, error) {
	info := p.afterDelay(ctx)
	role := byte(roleOrchestrator)
	if info.BuildsOnly {
		role = roleTemplateBuilder
	}
	wire := appendText(nil, 1, p.node())
	wire = appendText(wire, 2, info.Instance)
	wire = appendText(wire, 3, info.Version)
	wire = appendText(wire, 4, info.Commit)
	wire = appendNumber(wire, 51, uint64(info.Status))
	wire = appendMessage(wire, 52, []byte{role})
	wire = appendTime(wire, 53, info.Started)
	wire = appendNumber(wire, 104, uint64(p.sandboxCount()))
	return mem.BufferSlice{mem.SliceBuffer(wire)}, nil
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
