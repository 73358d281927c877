package cli

import (
	"context"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"insitu/processor"
	"insitu/schemas/wire"
	"insitu/topics/client"
)

func (a *app) siteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "site -c CONFIG --site NAME",
		Short: "Run a site's processor; start more of them to scale",
		Long: `Run a site's processor until it is stopped. It orders the site's input, and runs
the site's part of the plan once rules have been applied. Processes that are
given the same site share its tasks, and take over from one that dies.`,
		Example: `  insitu site -c insitu.yaml --site north --listen 127.0.0.1:9100`,
		Args:    cobra.NoArgs,
	}
	name := cmd.Flags().String("site", "", "`NAME` of the site")
	var proton queryFlags
	cmd.Flags().StringArrayVar(&proton.paths, "adapters", nil, "also run the producers and consumers of this Proton `FILE`; give it at one site only")
	newPseudonyms := cmd.Flags().Bool("new-pseudonyms", false, "run though the configuration has other pseudonyms than the live version, in order to change them")
	a.registerService(cmd)
	return configured(cmd, a.serviceLog(), func(ctx context.Context, d *client.Deployment, _ []string) error {
		if err := checkSiteFlag(d, *name); err != nil {
			return err
		}
		adapters, err := a.liveAdapters(d, *name, &proton)
		if err != nil {
			return err
		}
		options := processor.Options{Plugins: a.plugins, Adapters: adapters.Status, NewPseudonyms: *newPseudonyms, Consumes: proton.paths != nil}
		site, err := processor.New(d, *name, options)
		if err != nil {
			return err
		}
		stop, err := a.listen(d, nil, func() []wire.Status { return []wire.Status{site.Status()} }, site.Ready)
		if err != nil {
			return err
		}
		defer stop()
		d.Log.Info("starting", "site", *name, "input", d.Names.Inputs(d.Config, *name), "clock", d.Config.Clock)
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return site.Run(ctx) })
		group.Go(func() error { return adapters.Run(ctx) })
		return group.Wait()
	})
}
