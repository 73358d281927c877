// Insitu detects patterns in events across regions, on Kafka.
package main

import "insitu/cmd/insitu/cli"

func main() { cli.Main() }
