package wiretap

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAClientStaysOnItsRoute(t *testing.T) {
	const topic = "insitu.shop.south.status"
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	tap := New(netip.MustParseAddrPort(cluster.ListenAddrs()[0]))
	defer tap.Close()
	proxy, err := tap.Listen(route)
	if err != nil {
		t.Fatal(err)
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != proxy {
			t.Errorf("the client goes to %s, past the proxy at %s", address, proxy)
		}
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(proxy), kgo.Dialer(dial), kgo.ConsumeTopics(topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("well")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	if err := client.PollFetches(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}

	bill, err := Itemise(tap.Frames(), time.Time{}, time.Now().Add(time.Hour), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := bill.Sum().Bytes[Statuses]; got != 2*len("well") {
		t.Errorf("got %d bytes of statuses, want the record once each way", got)
	}
}
