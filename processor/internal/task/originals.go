package task

import (
	"context"
	"errors"
	"maps"
	"slices"

	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// restoreOriginals gives a source's dead letters the bytes that the input has, in place of the
// JSON that the log has. A record that has left its topic keeps the JSON, and so does one event of a document.
func (s *sharding) restoreOriginals(ctx context.Context, letters [][]byte) error {
	if s.Config.Sites[s.Site].Settings == nil {
		return nil
	}
	var inputs []wire.Input
	places := map[wire.Input]map[int64]int{} // in letters, by offset
	for i, text := range letters {
		letter, err := wire.DecodeLetter(text)
		if err != nil {
			return err
		}
		from := letter.Origin.Input
		input := s.settings(from.Topic)
		if input == nil || !input.Converts() || letter.Origin.Item > 0 {
			continue
		}
		if places[from] == nil {
			inputs = append(inputs, from)
			places[from] = map[int64]int{}
		}
		places[from][letter.Origin.Offset] = i
	}
	for _, from := range inputs {
		err := s.readOriginals(ctx, from, places[from], letters)
		gone := errors.Is(err, kafka.ErrGone) || errors.Is(err, kafka.ErrNoTopic)
		if err != nil && !gone {
			return err
		}
	}
	return nil
}

func (s *sharding) readOriginals(ctx context.Context, from wire.Input, places map[int64]int, letters [][]byte) error {
	spans, err := s.Spans(ctx, from.Topic)
	if err != nil || int(from.Partition) >= len(spans) {
		return err
	}
	offsets := slices.Sorted(maps.Keys(places))
	span := spans[from.Partition]
	span.Offset = max(span.Offset, offsets[0])
	span.End = min(span.End, offsets[len(offsets)-1]+1)
	return s.Read(ctx, span, func(record *kafka.Record) error {
		i, rejected := places[record.Offset]
		if !rejected {
			return nil
		}
		letter, err := wire.DecodeLetter(letters[i])
		if err == nil {
			letters[i] = wire.EncodeLetter(letter.Site, letter.Origin, record.Value, errors.New(letter.Reason))
		}
		return err
	})
}
