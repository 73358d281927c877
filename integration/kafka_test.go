//go:build integration

package integration

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"insitu/internal/kafka"
)

// classpath is that of Kafka's jars.
var classpath string

func fetchKafka(dir string) error {
	jars := filepath.Join(dir, "classpath")
	if err := quietly("mvn", "--batch-mode", "--quiet", "dependency:build-classpath", "-Dmdep.outputFile="+jars); err != nil {
		return err
	}
	text, err := os.ReadFile(jars)
	classpath = string(text)
	return err
}

func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

const properties = `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.replication.factor=1
offsets.topic.num.partitions=2
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=2
log.cleaner.dedupe.buffer.size=8388608
`

// startKafka runs a cluster of one broker, in KRaft mode, with its files in dir.
func startKafka(dir, address, controller string) (stop func(), err error) {
	settings := filepath.Join(dir, "server.properties")
	if err := os.WriteFile(settings, fmt.Appendf(nil, properties, address, controller, filepath.ToSlash(filepath.Join(dir, "data"))), 0o600); err != nil {
		return nil, err
	}
	java := func(args ...string) []string {
		return append([]string{"-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath}, args...)
	}
	if err := quietly("java", java("kafka.tools.StorageTool", "format", "--cluster-id", "aW5zaXR1LWludGVncmF0aQ", "--config", settings)...); err != nil {
		return nil, err
	}
	server, err := start("java", java("kafka.Kafka", settings)...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cluster := connect(address)
	defer cluster.Close()
	if err := cluster.Create(ctx, kafka.Topic{Name: "ready", Partitions: 1}); err != nil {
		server.kill()
		return nil, fmt.Errorf("the broker did not start: %w\n%s", err, server.stderr.String())
	}
	return server.kill, nil
}

// startClusters returns the addresses of separate clusters, which end with the test.
func startClusters(t *testing.T, count int) []string {
	t.Helper()
	addresses, err := freeAddresses(2 * count)
	if err != nil {
		t.Fatal(err)
	}
	var starting errgroup.Group
	for i := range count {
		dir := t.TempDir()
		starting.Go(func() error {
			stop, err := startKafka(dir, addresses[i], addresses[count+i])
			if err == nil {
				t.Cleanup(stop)
			}
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		t.Fatal(err)
	}
	return addresses[:count]
}

func connect(address string) *kafka.Cluster {
	return kafka.NewCluster("test", []string{address}, nil, slog.New(slog.DiscardHandler))
}
