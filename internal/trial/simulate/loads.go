package simulate

import (
	"context"
	"slices"
	"unique"

	"insitu/internal/run/load"
)

// produceLoads writes each load at a site from which the first plan takes it.
func (s *simulation) produceLoads(ctx context.Context) error {
	for record := range load.FirstRows(s.Loads) {
		loaders := s.first.Loaders(record.Type)
		site := s.sites[slices.IndexFunc(s.sites, func(site *site) bool { return site.name == loaders[0] })]
		err := site.producer.Write(ctx, record.Data)
		if err != nil {
			return err
		}
		site.places = append(site.places, place{file: unique.Make(record.File)})
	}
	return nil
}
