package task

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"insitu/internal/deployment"
	"insitu/internal/kafka"
	"insitu/internal/wire"
)

// Group is this process's membership of a consumer group, whose state topic's partition i stands for task i.
// The group only spreads the tasks. That each has one writer is up to its transactional id.
type Group struct {
	*deployment.Deployment
	Site    string
	Version int // 0 is the sequencer
	// TaskName names a task, and Work runs it from its last commit until ctx ends or it fails.
	TaskName func(index int) string
	Work     func(context.Context, *Task) error
	// Changed is called when a task's state or committed mark has changed. It is urgent if a cutover may wait for that.
	Changed func(urgent bool)
	// Measured gets a task's statistics, once an epoch. Neither may block.
	Measured func(wire.Epoch)

	mu     sync.Mutex
	tasks  map[int32]*Task
	joined bool
}

func (g *Group) home() *kafka.Cluster { return g.Cluster(g.Site) }

// heartbeat is how soon a member learns that it has lost a task.
func (g *Group) heartbeat() time.Duration { return g.Config.SessionTimeout / 10 }

// withGrace returns a context that outlives ctx for long enough to stop cleanly.
func (g *Group) withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		kafka.Sleep(grace, g.Config.SessionTimeout/2)
		cancel()
	})
	return grace, func() {
		stop()
		cancel()
	}
}

// Run takes part in the group until ctx ends, then stops its tasks and leaves.
func (g *Group) Run(ctx context.Context) error {
	life, cancel := g.withGrace(ctx)
	defer cancel()
	topic, balancer := g.Names.State(g.Site, g.Version), &watchedBalancer{GroupBalancer: kgo.CooperativeStickyBalancer()}
	client, err := g.home().NewClient(kgo.WithContext(life),
		kgo.ConsumerGroup(g.Names.Group(g.Site, g.Version)), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.Balancers(balancer), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
		kgo.SessionTimeout(g.Config.SessionTimeout), kgo.HeartbeatInterval(g.heartbeat()), kgo.RebalanceTimeout(2*g.Config.SessionTimeout),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) {
			whole := balancer.assigned(topic)
			g.releaseAllBut(whole, true)
			g.assign(ctx, whole)
		}),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, taken map[string][]int32) { g.release(taken[topic], true) }),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { g.releaseAllBut(nil, false) }))
	if err != nil {
		return err
	}
	client.PauseFetchTopics(topic) // a task reads its partition itself, after fencing
	for ctx.Err() == nil {
		g.listen(ctx, client)
		g.commitOffsets(ctx, client)
	}
	g.releaseAllBut(nil, false)
	g.commitOffsets(life, client)
	client.Close()
	return nil
}

// listen waits for a while, and logs why the group cannot be joined.
func (g *Group) listen(ctx context.Context, client *kgo.Client) {
	ctx, cancel := context.WithTimeout(ctx, 2*g.heartbeat())
	defer cancel()
	if err := client.PollFetches(ctx).Err(); err != nil && ctx.Err() == nil && g.home().Outage() == nil {
		g.Log.Warn("not a member of the group; retrying", "group", g.Names.Group(g.Site, g.Version), "cause", err)
	}
	<-ctx.Done()
}

func (g *Group) assign(ctx context.Context, partitions []int32) {
	defer g.Changed(false)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.joined = true; g.tasks == nil {
		g.tasks = map[int32]*Task{}
	}
	for _, partition := range partitions {
		if old := g.tasks[partition]; ctx.Err() == nil && (old == nil || old.Status().State == wire.Released) {
			g.tasks[partition] = g.start(ctx, int(partition))
		}
	}
}

func (g *Group) releaseAllBut(kept []int32, stillJoined bool) {
	g.mu.Lock()
	owned := slices.Collect(maps.Keys(g.tasks))
	g.mu.Unlock()
	g.release(slices.DeleteFunc(owned, func(partition int32) bool { return slices.Contains(kept, partition) }), stillJoined)
}

func (g *Group) release(partitions []int32, stillJoined bool) {
	var stopping []*Task
	g.mu.Lock()
	g.joined = g.joined && stillJoined
	for _, partition := range partitions {
		if t := g.tasks[partition]; t != nil {
			t.cancel()
			stopping = append(stopping, t)
		}
	}
	g.mu.Unlock()
	for _, t := range stopping {
		<-t.done
	}
}

// Status returns the tasks that this process has or had, and whether it has joined the group.
func (g *Group) Status() (tasks []wire.TaskStatus, joined bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, partition := range slices.Sorted(maps.Keys(g.tasks)) {
		tasks = append(tasks, g.tasks[partition].Status())
	}
	return tasks, g.joined
}

// commitOffsets tells lag tools how far the tasks have read at their own site. Recovery never reads this.
func (g *Group) commitOffsets(ctx context.Context, client *kgo.Client) {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = g.Names.Group(g.Site, g.Version)
	request.MemberID, request.Generation = client.GroupMetadata()
	g.mu.Lock()
	for _, t := range g.tasks {
		for _, at := range t.takeOffsets() {
			i := slices.IndexFunc(request.Topics, func(topic kmsg.OffsetCommitRequestTopic) bool { return topic.Topic == at.Topic })
			if i < 0 {
				i, request.Topics = len(request.Topics), append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: at.Topic, TopicID: [16]byte(at.TopicID)})
			}
			request.Topics[i].Partitions = append(request.Topics[i].Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: at.Partition, Offset: at.Offset, LeaderEpoch: -1})
		}
	}
	g.mu.Unlock()
	if request.Topics == nil {
		return
	}
	if _, err := request.RequestWith(ctx, client); err != nil {
		g.Log.Debug("cannot commit offsets", "group", request.Group, "cause", err)
	}
}
