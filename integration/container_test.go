//go:build integration

package integration

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"
	"github.com/testcontainers/testcontainers-go"
)

// image has sh, java, and Kafka's jars in /opt/kafka/libs.
var image = cmp.Or(os.Getenv("KAFKA_IMAGE"), "apache/kafka:4.1.1")

// pingDocker says why no Docker engine can be used.
func pingDocker() (err error) {
	defer func() { // testcontainers panics if it finds no socket
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return err
	}
	return provider.Health(ctx)
}

// A boxed is a broker in a container. Its ports are fixed, so that it keeps its address over a restart.
type boxed struct {
	*testcontainers.DockerContainer
}

func newContainer(settings string, listeners []listener) (server, error) {
	const file = "/tmp/insitu.properties"
	settings += listenerProperties(listeners, "0.0.0.0") + "log.dirs=/tmp/insitu-data\n"
	java := "java -cp '/opt/kafka/libs/*' " + strings.Join(javaFlags, " ")
	script := fmt.Sprintf("test -d /tmp/insitu-data || %[1]s kafka.tools.StorageTool format --cluster-id %[2]s --config %[3]s; exec %[1]s kafka.Kafka %[3]s", java, clusterID, file)
	var exposed []string
	bindings := nat.PortMap{}
	for _, l := range listeners {
		host, port, _ := strings.Cut(l.address, ":")
		exposed, bindings[nat.Port(port+"/tcp")] = append(exposed, port+"/tcp"), []nat.PortBinding{{HostIP: host, HostPort: port}}
	}
	c, err := testcontainers.Run(context.Background(), image,
		testcontainers.WithNoStart(), testcontainers.WithEntrypoint("sh", "-c", script), testcontainers.WithExposedPorts(exposed...),
		testcontainers.WithFiles(testcontainers.ContainerFile{Reader: strings.NewReader(settings), ContainerFilePath: file, FileMode: 0o644}),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) { host.PortBindings = bindings }))
	if err != nil {
		_ = testcontainers.TerminateContainer(c) // the failure to create it is the one to report
		return nil, fmt.Errorf("cannot run the image %s; KAFKA_IMAGE names another: %w", image, err)
	}
	return boxed{c}, nil
}

func (b boxed) start() error { return b.Start(context.Background()) }

func (b boxed) kill() error {
	client, err := testcontainers.NewDockerClientWithOpts(context.Background())
	if err != nil {
		return err
	}
	defer client.Close()
	ended, failed := client.ContainerWait(context.Background(), b.ID, container.WaitConditionNotRunning)
	if err := client.ContainerKill(context.Background(), b.ID, "KILL"); err != nil {
		return err
	}
	select {
	case <-ended:
		return nil
	case err := <-failed:
		return err
	}
}

func (b boxed) remove() {
	if err := b.Terminate(context.Background(), testcontainers.StopTimeout(0)); err != nil {
		fmt.Fprintln(os.Stderr, "cannot remove a container:", err)
	}
}

func (b boxed) output() string {
	logs, err := b.Logs(context.Background())
	if err != nil {
		return err.Error()
	}
	defer logs.Close()
	text, _ := io.ReadAll(logs) // what came is all that there is to show
	return string(text)
}
