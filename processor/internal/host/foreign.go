package host

import (
	"context"
	"errors"
	"fmt"

	"insitu/internal/config"
	"insitu/internal/intake"
	"insitu/internal/kafka"
	"insitu/internal/registry"
	"insitu/processor/internal/task"
)

// Convert implements task.Host.
func (k *Kafka) Convert(ctx context.Context, input *config.Input, record *kafka.Record) ([]byte, error) {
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

// Register implements task.Host.
func (k *Kafka) Register(ctx context.Context, subject, schema string) (int, error) {
	return k.registry.Register(ctx, subject, schema)
}

// OpenOutput implements task.Host.
func (k *Kafka) OpenOutput(ctx context.Context, topic string) (task.OutputTopic, error) {
	spans, err := k.Spans(ctx, topic)
	if errors.Is(err, kafka.ErrNoTopic) {
		if err = k.deployment.CreateOutput(ctx, k.Site, topic); err == nil {
			spans, err = k.Spans(ctx, topic)
		}
	}
	if err != nil {
		return task.OutputTopic{}, err
	}
	limit := k.BatchLimit(ctx, topic)
	k.batchLimits.Store(topic, int32(limit))
	return task.OutputTopic{Partitions: len(spans), MaxRecordBytes: limit - kafka.BatchOverhead - len(topic)}, nil
}

// batchLimit keeps a batch within what its topic takes, which for someone else's may be little.
func (k *Kafka) batchLimit(topic string) int32 {
	if limit, foreign := k.batchLimits.Load(topic); foreign {
		return limit.(int32)
	}
	return kafka.MaxBatchBytes
}
