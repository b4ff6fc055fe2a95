package catalog

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
)

// The values of the result attribute, besides each Outcome.
const (
	resultOK         = "ok"
	resultError      = "error"
	resultLifecycle  = "lifecycle"
	resultLegacy     = "legacy"
	resultSuppressed = "suppressed"
)

type metrics struct{ publishes, cleanups, polls counter }

func newMetrics(provider metric.MeterProvider) (metrics, error) {
	if provider == nil {
		provider = noop.NewMeterProvider()
	}
	meter := provider.Meter("example.com/routegate/catalog")
	publishes, publishesErr := newCounter(meter, "routegate.publishes", "Routes published at a VM's start",
		resultLifecycle, resultLegacy, resultSuppressed)
	cleanups, cleanupsErr := newCounter(meter, "routegate.cleanups", "Routes cleaned up at a VM's stop",
		string(Deleted), string(Absent), string(Superseded), string(Unverifiable))
	polls, pollsErr := newCounter(meter, "routegate.gate.polls", "Heartbeats that also read the gate", resultOK)
	return metrics{publishes, cleanups, polls}, errors.Join(publishesErr, cleanupsErr, pollsErr)
}

// counter builds its attributes once, so that counting allocates nothing.
type counter struct {
	instrument metric.Int64Counter
	results    map[string][]metric.AddOption
}

func newCounter(meter metric.Meter, name, description string, results ...string) (counter, error) {
	instrument, err := meter.Int64Counter(name, metric.WithDescription(description))
	c := counter{instrument, map[string][]metric.AddOption{}}
	for _, result := range append(results, resultError) {
		c.results[result] = []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(attribute.String("result", result)))}
	}
	return c, err
}

// count adds one to result, or to "error" if there is one.
func (c counter) count(ctx context.Context, result string, err error) {
	if err != nil {
		result = resultError
	}
	c.instrument.Add(ctx, 1, c.results[result]...)
}
