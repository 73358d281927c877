package cli

import "github.com/spf13/cobra"

// deploymentCommands are the commands that use Kafka.
func (a *app) deploymentCommands() []*cobra.Command { return nil }
