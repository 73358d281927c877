package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"insitu/adaptation"
	"insitu/internal/base/site/part"
	"insitu/processor"
	"insitu/processor/adapters/live"
	"insitu/schemas/wire"
	"insitu/topics/client"
	"insitu/topics/kafka/embedded"
)

func (a *app) devCommand() *cobra.Command {
	var query queryFlags
	cmd := &cobra.Command{
		Use:   "dev -c CONFIG [-q QUERY]",
		Short: "Run brokers, every site and the controller in one process",
		Long: `Run a whole deployment in one process until it is stopped: embedded brokers on the
configured loopback addresses, every site, and the controller. The brokers keep
nothing when it ends. Production uses real Kafka.`,
		Example: `  insitu dev -c insitu.yaml -q rules.epl
  insitu dev -c insitu.yaml -q rules.epl --watch
  insitu dev -c insitu.yaml --brokers-only`,
		Args: cobra.NoArgs,
	}
	registerRules(cmd, &query)
	a.registerService(cmd)
	watch := registerWatch(cmd, &query)
	brokersOnly := cmd.Flags().Bool("brokers-only", false, "run only the brokers")
	protons := cmd.Flags().Bool("adapters", false, "also run the Proton file's own producers and consumers, at the control site or else the first")
	return configured(cmd, a.serviceLog(), func(ctx context.Context, d *client.Deployment, _ []string) error {
		adapters, err := a.devAdapters(d, &query, *protons, *brokersOnly)
		if err != nil {
			return err
		}
		d.IsController = true
		controller := adaptation.NewController(d, adaptation.Options{Plugins: a.plugins})
		defer controller.Close()
		rules, err := a.devRules(d, controller, &query)
		if err != nil {
			return err
		}
		stopBrokers, err := startBrokers(d)
		defer stopBrokers()
		if err != nil {
			return err
		}
		if err := prepare(ctx, d, controller, rules); err != nil {
			return err
		}
		if *brokersOnly {
			if !cmd.Flags().Changed("listen") {
				d.Config.Listen = "" // that address is for the controller or a site
			}
			return a.runDev(ctx, d, nil, nil, nil)
		}
		return a.runDev(ctx, d, adapters, controller, watch.chore(d, controller))
	})
}

// devAdapters returns those of every site and part, by its name.
func (a *app) devAdapters(d *client.Deployment, query *queryFlags, protons, brokersOnly bool) (map[string]*live.Set, error) {
	if protons && (query.paths == nil || brokersOnly) {
		return nil, errors.New("--adapters needs a Proton file, given with -q, and cannot go with --brokers-only")
	}
	sets := map[string]*live.Set{}
	for _, site := range d.Config.SiteNames() {
		var files *queryFlags
		if protons && site == part.Site(cmp.Or(d.Config.Control, d.Config.WholeSites()[0])) {
			files = query
		}
		set, err := a.liveAdapters(d, site, files)
		if err != nil {
			return nil, err
		}
		sets[site] = set
	}
	return sets, nil
}

// devRules returns the rules, if any are given, having checked them before anything starts.
func (a *app) devRules(d *client.Deployment, controller *adaptation.Controller, query *queryFlags) (*adaptation.Rules, error) {
	if query.paths == nil {
		return nil, nil
	}
	rules, _, err := a.rules(d, query)
	if err == nil {
		_, err = controller.First(rules)
	}
	return &rules, err
}

// startBrokers runs one cluster for each distinct list of brokers.
func startBrokers(d *client.Deployment) (stop func(), err error) {
	clusters := map[string]*embedded.Cluster{}
	stop = func() {
		for _, cluster := range clusters {
			cluster.Close()
		}
	}
	if d.Config.Secured() {
		return stop, errors.New("the embedded brokers have neither TLS nor SASL: give dev a configuration without them")
	}
	for _, site := range d.Config.SiteNames() {
		brokers := slices.Sorted(slices.Values(d.Config.Sites[site].Brokers))
		if key := strings.Join(brokers, ","); clusters[key] == nil {
			cluster, err := embedded.Start(brokers...)
			if err != nil {
				return stop, fmt.Errorf("site %s: %w", site, err)
			}
			clusters[key] = cluster
		}
	}
	return stop, nil
}

// prepare creates the input topics, and applies the rules unless they are nil.
func prepare(ctx context.Context, d *client.Deployment, controller *adaptation.Controller, rules *adaptation.Rules) (err error) {
	for _, site := range d.Config.SiteNames() {
		if err := errors.Join(d.CreateSite(ctx, site), d.CreateForeignInputs(ctx, site)); err != nil {
			return err
		}
		d.Log.Info("taking events", "site", site, "brokers", d.Config.Sites[site].Brokers, "input", d.Names.Inputs(d.Config, site))
	}
	if rules != nil {
		_, err = controller.Apply(ctx, *rules)
	}
	return err
}

// runDev runs each site that adapters has a set for.
func (a *app) runDev(ctx context.Context, d *client.Deployment, adapters map[string]*live.Set, controller *adaptation.Controller, chore func(context.Context)) (err error) {
	names := slices.Sorted(maps.Keys(adapters))
	sites := make([]*processor.Site, len(names))
	for i, name := range names {
		own := client.Open(d.Config, d.Log.With("site", name), nil)
		defer own.Close()
		if sites[i], err = processor.New(own, name, processor.Options{Plugins: a.plugins, Adapters: adapters[name].Status}); err != nil {
			return err
		}
	}
	stop, err := a.listen(d, controller, func() (statuses []wire.Status) {
		for _, site := range sites {
			statuses = append(statuses, site.Status())
		}
		return statuses
	}, func() (err error) {
		for _, site := range sites {
			err = errors.Join(err, site.Ready())
		}
		return err
	})
	if err != nil {
		return err
	}
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, site := range sites {
		group.Go(func() error { return site.Run(ctx) })
	}
	for _, set := range adapters {
		group.Go(func() error { return set.Run(ctx) })
	}
	if controller != nil {
		group.Go(func() error { return controller.Run(ctx, chore) })
	}
	<-ctx.Done()
	return group.Wait()
}
