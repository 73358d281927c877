package task

import (
	"context"

	"insitu/internal/base/site/part"
	"insitu/schemas/wire"
	"insitu/topics/kafka"
)

// restoreIDs gives the sequencer the pages that its checkpoint needs.
func (s *sequencing) restoreIDs(ctx context.Context, state *wire.SequencerState) error {
	needsSome := state.IDsFrom < state.IDsUntil
	if state.Parts == 0 || !needsSome && !s.Config.Sites[s.Site].DropsRepeats() {
		return nil
	}
	span, err := s.spanOf(ctx, kafka.Position{Topic: s.Names.IDs(s.Site)})
	if err != nil {
		return err
	}
	if span.End >= state.IDsUntil {
		span.Offset = max(span.Offset, state.IDsFrom)
	} else if loss := recreated(span.Topic); needsSome && !s.forgives(loss) {
		return loss
	}
	s.core.PagesEndAt(span.End)
	return s.Read(ctx, span, func(record *kafka.Record) error {
		page, err := wire.IDPageFormat.Decode(record.Value)
		if err != nil {
			return unreadable(record, err)
		}
		if page.IsFor(part.Index(s.Site)) {
			s.core.RestorePage(record.Offset, page)
		}
		return nil
	})
}

func (s *sequencing) idRecords(pages []wire.IDPage) (records []*kafka.Record) {
	for _, page := range pages {
		page.Part = part.Index(s.Site)
		page.Parts = s.parts
		records = append(records, &kafka.Record{Topic: s.Names.IDs(s.Site), Value: wire.IDPageFormat.Append(nil, &page)})
	}
	return records
}
