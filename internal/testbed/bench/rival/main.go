//go:build bench

// Rival counts legacy records in the ways that one would without routegate, as
// a process of its own. It also measures another process's peak memory.
//
//	rival loop|lua|list ADDR...
//	rival measure PROGRAM ARG...
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const pattern = "sandbox:routing:*"

func main() {
	if os.Args[1] == "measure" {
		measure(exec.Command(os.Args[2], os.Args[3:]...))
		return
	}
	page := map[string]func(context.Context, *redis.Client, uint64) (int64, uint64, error){"loop": loop, "lua": lua, "list": list}[os.Args[1]]
	var legacy atomic.Int64
	var shards errgroup.Group
	for _, addr := range os.Args[2:] {
		shards.Go(func() error {
			client := redis.NewClient(&redis.Options{Addr: addr})
			for cursor := uint64(0); ; {
				found, next, err := page(context.Background(), client, cursor)
				legacy.Add(found)
				if cursor = next; err != nil || cursor == 0 {
					return err
				}
			}
		})
	}
	if err := shards.Wait(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(legacy.Load())
}

// loop is SCAN, pipelined GET and PTTL, and encoding/json.
func loop(ctx context.Context, client *redis.Client, cursor uint64) (legacy int64, next uint64, err error) {
	keys, next, err := client.Scan(ctx, cursor, pattern, 1000).Result()
	if err != nil {
		return 0, 0, err
	}
	pipe := client.Pipeline()
	var values []*redis.StringCmd
	for _, key := range keys {
		values = append(values, pipe.Get(ctx, key))
		pipe.PTTL(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return 0, 0, err
	}
	for _, value := range values {
		var record struct {
			LifecycleID string `json:"lifecycle_id"`
		}
		if json.Unmarshal([]byte(value.Val()), &record) == nil && record.LifecycleID == "" {
			legacy++
		}
	}
	return legacy, next, nil
}

// list only lists the keys, in fixed pages of 2,500: no scan with such pages can be faster. It counts them all.
func list(ctx context.Context, client *redis.Client, cursor uint64) (found int64, next uint64, err error) {
	keys, next, err := client.Scan(ctx, cursor, pattern, 2500).Result()
	return int64(len(keys)), next, err
}

var countPage = redis.NewScript(`
local page = redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 1000)
local legacy = 0
for _, key in ipairs(page[2]) do
  if cjson.decode(redis.call('GET', key)).lifecycle_id == nil then legacy = legacy + 1 end
end
return {legacy, page[1]}`)

// lua counts inside Redis, a page per call.
func lua(ctx context.Context, client *redis.Client, cursor uint64) (legacy int64, next uint64, err error) {
	reply, err := countPage.Run(ctx, client, nil, cursor, pattern).Uint64Slice()
	if err != nil {
		return 0, 0, err
	}
	return int64(reply[0]), reply[1], nil
}

// measure prints a child's peak memory in KiB. On Linux that figure starts at
// the parent's own, so the parent must be small, as a test process is not.
func measure(child *exec.Cmd) {
	if err := child.Run(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(child.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
}
