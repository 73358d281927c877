//go:build integration

// Package integration tests the insitu binary against Apache Kafka. It needs Java 17, Maven and kcat.
package integration

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"insitu/internal/kafka"
)

// What all tests share.
var binary, broker string

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot set up the integration tests:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	for _, tool := range []string{"java", "mvn", "kcat"} {
		if _, err := exec.LookPath(tool); err != nil {
			return 0, err
		}
	}
	dir, err := os.MkdirTemp("", "insitu-integration-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "insitu")
	if err := quietly("go", "build", "-o", binary, "insitu/cmd/insitu"); err != nil {
		return 0, err
	}
	stop, err := startKafka(dir)
	if err != nil {
		return 0, err
	}
	defer stop()
	return m.Run(), nil
}

func quietly(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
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
`

// startKafka runs one broker in KRaft mode on loopback.
func startKafka(dir string) (stop func(), err error) {
	jars, settings := filepath.Join(dir, "classpath"), filepath.Join(dir, "server.properties")
	if err := quietly("mvn", "--batch-mode", "--quiet", "dependency:build-classpath", "-Dmdep.outputFile="+jars); err != nil {
		return nil, err
	}
	classpath, err := os.ReadFile(jars)
	if err != nil {
		return nil, err
	}
	addresses, err := freeAddresses(2)
	if err != nil {
		return nil, err
	}
	broker = addresses[0]
	if err := os.WriteFile(settings, fmt.Appendf(nil, properties, broker, addresses[1], filepath.ToSlash(filepath.Join(dir, "data"))), 0o600); err != nil {
		return nil, err
	}
	java := func(args ...string) []string {
		return append([]string{"-Xmx1g", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", string(classpath)}, args...)
	}
	if err := quietly("java", java("kafka.tools.StorageTool", "format", "--cluster-id", "aW5zaXR1LWludGVncmF0aQ", "--config", settings)...); err != nil {
		return nil, err
	}
	server, err := start("java", java("kafka.Kafka", settings)...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cluster := connect()
	defer cluster.Close()
	if err := cluster.Create(ctx, kafka.Topic{Name: "ready", Partitions: 1}); err != nil {
		server.kill()
		return nil, fmt.Errorf("the broker did not start: %w\n%s", err, server.stderr.String())
	}
	return server.kill, nil
}

func connect() *kafka.Cluster {
	return kafka.NewCluster("test", []string{broker}, nil, slog.New(slog.DiscardHandler))
}
