package catalog_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/catalog"
)

// A publisher that follows the gate, from its start to its shutdown.
func Example() {
	ctx := context.Background()
	client := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")})
	defer client.Close()

	publisher, err := catalog.NewPublisher(ctx, client, catalog.Config{
		Instance: rand.Text(), Addr: "127.0.0.1:5008", Version: "0.17.0", FollowGate: true,
	})
	if err != nil {
		log.Panic(err)
	}
	defer publisher.Close()

	vm := catalog.Sandbox{ID: "sandbox-1", ExecutionID: "run-1", LifecycleID: rand.Text(), MaxLength: time.Hour}
	if err := publisher.Start(ctx, vm); err != nil {
		log.Print(err) // Stop must still follow: the write may have landed.
	}
	fmt.Println(publisher.Stop(ctx, vm.ID, vm.LifecycleID))
	// Output: deleted <nil>
}

// A late delete from a replaced VM leaves its successor's route alone.
func ExampleStore_Delete() {
	ctx := context.Background()
	client := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")})
	defer client.Close()
	store := catalog.NewStore(client)

	first := catalog.Record{OrchestratorID: "node-a", ExecutionID: "run-1", LifecycleID: "vm-1"}
	second := catalog.Record{OrchestratorID: "node-a", ExecutionID: "run-1", LifecycleID: "vm-2"}
	for _, record := range []catalog.Record{first, second} {
		if err := store.Put(ctx, "sandbox-2", record, time.Hour); err != nil {
			log.Panic(err)
		}
	}
	fmt.Println(store.Delete(ctx, "sandbox-2", first.Owner()))
	fmt.Println(store.Delete(ctx, "sandbox-2", second.Owner()))
	// Output:
	// superseded <nil>
	// deleted <nil>
}
