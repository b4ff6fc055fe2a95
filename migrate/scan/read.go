package scan

import (
	"context"
	"slices"
	"time"

	"example.com/routegate/migrate/shards"
)

// ReadKeys reads keys from the node that owns them, within the same limits as a scan. It gives visit
// one Record for each key, in batches that are valid during the call. A key that does not exist is Gone.
// It returns visit's first error, or an error for node.Fault to explain.
func ReadKeys(ctx context.Context, node shards.Node, keys []string, visit func([]Record) error) error {
	r := newReader(newGauge(node, time.Time{}), true)
	for batch := range slices.Chunk(keys, nearPage) {
		wants := make([]want, len(batch))
		for i, key := range batch {
			wants[i] = wantKey(key, node.Clustered())
		}
		if err := r.read(ctx, wants, visit); err != nil {
			return err
		}
	}
	return nil
}

// Read reads one key. Its record is Gone if there is none.
func Read(ctx context.Context, node shards.Node, key string) (Record, error) {
	var record Record
	err := ReadKeys(ctx, node, []string{key}, func(records []Record) error {
		record = records[0].Clone()
		return nil
	})
	return record, err
}
