//go:build bench

// Auditrival does one pass of an audit as one would without routegate, with
// generated gRPC code. It reads the routes while it asks the publishers.
//
//	auditrival SHARD[,SHARD...] PUBLISHER...
//
// Each is an ip:port. It prints "routes N running N missing N orphans N".
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"example.com/routegate/internal/testbed/bench/auditrival/pb"
)

const (
	prefix        = "sandbox:routing:"
	pageSize      = 1000
	callsInFlight = 64
	maxReplyBytes = 256 << 20
)

// placement is where a route or a list says that a sandbox runs.
type placement struct {
	Owner     string `json:"orchestrator_id"`
	Execution string `json:"execution_id"`
}

type listed struct {
	placement
	ended bool
}

// audit holds both sides, by sandbox ID.
type audit struct {
	routesMu sync.Mutex
	routes   map[string]placement

	runningMu sync.Mutex
	running   map[string]listed
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: auditrival SHARD[,SHARD...] PUBLISHER...")
	}
	ctx := context.Background()
	a := audit{routes: map[string]placement{}, running: map[string]listed{}}
	var shards, publishers errgroup.Group
	for addr := range strings.SplitSeq(os.Args[1], ",") {
		shards.Go(func() error { return a.scan(ctx, addr) })
	}
	publishers.SetLimit(callsInFlight)
	for _, addr := range os.Args[2:] {
		publishers.Go(func() error { return a.ask(ctx, addr) })
	}
	for _, err := range []error{shards.Wait(), publishers.Wait()} {
		if err != nil {
			log.Fatal(err)
		}
	}
	missing, orphans := a.compare()
	fmt.Println("routes", len(a.routes), "running", len(a.running), "missing", missing, "orphans", orphans)
}

// scan reads each page's values in one pipeline with the SCAN for the next page.
func (a *audit) scan(ctx context.Context, addr string) error {
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	clustered := strings.Contains(client.Info(ctx, "cluster").Val(), "cluster_enabled:1")
	var keys []string
	var cursor uint64
	for more := true; more || len(keys) > 0; {
		pipe := client.Pipeline()
		var values []*redis.SliceCmd
		for batch := range slices.Chunk(keys, batchSize(clustered)) {
			values = append(values, pipe.MGet(ctx, batch...))
		}
		var page *redis.ScanCmd
		if more {
			page = pipe.Scan(ctx, cursor, prefix+"*", pageSize)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		for _, batch := range values {
			a.addRoutes(keys, batch.Val())
			keys = keys[len(batch.Val()):]
		}
		if more {
			keys, cursor = page.Val()
			more = cursor != 0
		}
	}
	return nil
}

// batchSize is how many keys one MGET reads. A cluster refuses an MGET across slots.
func batchSize(clustered bool) int {
	if clustered {
		return 1
	}
	return pageSize
}

func (a *audit) addRoutes(keys []string, values []any) {
	for i, value := range values {
		var route placement
		if text, ok := value.(string); ok && json.Unmarshal([]byte(text), &route) == nil {
			a.routesMu.Lock()
			a.routes[strings.TrimPrefix(keys[i], prefix)] = route
			a.routesMu.Unlock()
		}
	}
}

func (a *audit) ask(ctx context.Context, addr string) error {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	info, err := pb.NewInfoServiceClient(conn).ServiceInfo(ctx, new(emptypb.Empty))
	if err != nil {
		return err
	}
	list, err := pb.NewSandboxServiceClient(conn).List(ctx, new(emptypb.Empty), grpc.MaxCallRecvMsgSize(maxReplyBytes))
	if err != nil {
		return err
	}
	a.runningMu.Lock()
	defer a.runningMu.Unlock()
	for _, sandbox := range list.GetSandboxes() {
		a.running[sandbox.GetSandboxId()] = listed{placement{info.GetServiceId(), sandbox.GetExecutionId()}, sandbox.GetEnded()}
	}
	return nil
}

func (a *audit) compare() (missing, orphans int) {
	for id, sandbox := range a.running {
		if !sandbox.ended && a.routes[id] != sandbox.placement {
			missing++
		}
	}
	for id := range a.routes {
		if _, ok := a.running[id]; !ok {
			orphans++
		}
	}
	return missing, orphans
}
