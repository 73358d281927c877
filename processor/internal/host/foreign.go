package host

import (
	"context"
	"fmt"

	"insitu/internal/config"
	"insitu/topics/foreign/intake"
	"insitu/topics/kafka"
	"insitu/topics/registry"
)

// Convert implements task.Host.
func (k *Kafka) Convert(ctx context.Context, input *config.Input, record *kafka.Record) ([]intake.Event, error) {
	converter, loaded := k.converters.Load(input)
	if !loaded {
		fresh, err := intake.New(input.Records, k.deployment.Config.Zone(), k.registry)
		if err != nil { // a file's fault, and not the record's
			return nil, fmt.Errorf("%w: %w", registry.ErrUnavailable, err)
		}
		converter, _ = k.converters.LoadOrStore(input, fresh)
	}
	return converter.(*intake.Converter).Convert(ctx, record)
}
