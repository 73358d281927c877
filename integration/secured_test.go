//go:build integration

package integration

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"insitu/internal/format/eventjson"
	"insitu/internal/testkit/testcert"
	"insitu/topics/client"
	"insitu/topics/doctor"
	"insitu/topics/kafka"
)

// The test sets the broker up on the listener HOME, where it is a super user. insitu has only SECURE.
const securedProperties = `listener.security.protocol.map=HOME:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location=%[1]s
ssl.truststore.type=PEM
ssl.truststore.location=%[1]s
listener.name.secure.ssl.client.auth=required
listener.name.secure.sasl.enabled.mechanisms=SCRAM-SHA-512,OAUTHBEARER
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
`

type securedBroker struct {
	t                    *testing.T
	address, certificate string
	home                 *kafka.Cluster
	client               *kgo.Client
}

func startSecuredBroker(t *testing.T) *securedBroker {
	var listeners []listener
	for _, name := range []string{"HOME", "CONTROLLER", "SECURE"} {
		address, err := freeAddress()
		check(t, err)
		listeners = append(listeners, listener{name, address, address})
	}
	b := &securedBroker{t: t, address: listeners[2].address, certificate: testcert.New(t), home: connect(listeners[0].address)}
	t.Cleanup(b.home.Close)
	server, err := newJVM(fmt.Sprintf(properties, 1, "1@"+listeners[1].address, 1, 1), listeners)
	check(t, err)
	t.Cleanup(server.remove)
	dir := server.(*jvm).dir
	plain, err := os.ReadFile(filepath.Join(dir, "server.properties"))
	check(t, err)
	writeFile(t, dir, "server.properties", string(plain)+fmt.Sprintf(securedProperties, filepath.ToSlash(b.certificate)))
	check(t, server.start())
	check(t, cluster{{server: server, address: listeners[0].address}}.await())
	b.client, err = b.home.NewClient()
	check(t, err)
	t.Cleanup(b.client.Close)
	return b
}

func userOf(role string) string { return strings.Trim(role, "()") }

func passwordOf(user string) string { return "s3cret-of-" + user }

func (b *securedBroker) addUsers(users ...string) {
	var all []kadm.UpsertSCRAM
	for _, user := range users {
		all = append(all, kadm.UpsertSCRAM{User: user, Mechanism: kadm.ScramSha512, Iterations: 4096, Password: passwordOf(user)})
	}
	altered, err := kadm.NewClient(b.client).AlterUserSCRAMs(b.t.Context(), nil, all)
	check(b.t, err)
	check(b.t, altered.Error())
}

func (b *securedBroker) grant(acl client.ACL) {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, name := range acl.Operations {
		creation := kmsg.CreateACLsRequestCreation{
			ResourceName: acl.Name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + userOf(acl.Role), Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		if acl.Prefixed {
			creation.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
		}
		check(b.t, creation.ResourceType.UnmarshalText([]byte(acl.Resource)))
		check(b.t, creation.Operation.UnmarshalText([]byte(name)))
		request.Creations = append(request.Creations, creation)
	}
	response, err := request.RequestWith(b.t.Context(), b.client)
	check(b.t, err)
	for _, result := range response.Results {
		if result.ErrorCode != 0 {
			b.t.Fatalf("%+v is refused with the code %d", acl, result.ErrorCode)
		}
	}
}

const securedConfig = `name: bank
topic_prefix: acme.cep
replication: 1
control: north
clock: event
correct_within: 2m
lateness: 0s
session_timeout: 2s
adapt: manual
start_timeout: 5m
outputs:
  - {topic: alarms, statements: [Spree], key: card, format: avro}
sites:
  north:
    brokers: &brokers ["%s"]
    tls: &tls {ca: '%[2]s', cert: '%[2]s', key: '%[2]s'}
    sasl: &sasl %[3]s
    registry: &registry {url: "%[4]s"}
    inputs: [{topic: north-payments, format: avro, time_field: at, reader_schema: payment.avsc}]
  south:
    brokers: *brokers
    tls: *tls
    sasl: *sasl
    registry: *registry
    inputs: [{topic: south-*, format: avro, time_field: at, reader_schema: payment.avsc}]
    consumers: [{name: archive, kind: file, path: archive.jsonl}]
`

// The second version renames a field, widens one, drops one, and adds a nested record in a union, and a field with a default.
const (
	firstPayment = `{"type":"record","name":"Payment","namespace":"bank","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"pan","type":"string"},{"name":"amount","type":"int"},{"name":"memo","type":"string"}]}`
	secondPayment = `{"type":"record","name":"Payment","namespace":"bank","fields":[{"name":"card","aliases":["pan"],"type":"string"},
		{"name":"shop","type":["null",{"type":"record","name":"Shop","fields":[{"name":"city","type":"string"}]}],"default":null},
		{"name":"currency","type":"string","default":"EUR"},{"name":"amount","type":"long"},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}}]}`
)

const spreeRules = `create schema Shop (city string);
create schema Payment (card string, amount long, currency string, shop Shop);
@name('Spree') %s
select a.card as card, a.amount + b.amount as total, a.currency as currency, b.shop.city as city
from pattern [every a=Payment(amount >= 100) -> b=Payment(card = a.card, amount >= 100) where timer:within(1 min)];
`

// A payer writes payments with hamba/avro, which shares nothing with insitu's reader.
type payer struct {
	*securedBroker
	registry *srfake.Registry
}

const paymentsStart = 1_700_000_000_000

func (p payer) pay(topic, schema string, second int, fields map[string]any) {
	id, _, err := p.registry.RegisterSchema(topic+"-value", sr.Schema{Schema: schema})
	check(p.t, err)
	parsed, err := avro.ParseWithCache(schema, "", &avro.SchemaCache{})
	check(p.t, err)
	fields["at"] = time.UnixMilli(paymentsStart).Add(time.Duration(second) * time.Second)
	datum, err := avro.Marshal(parsed, fields)
	check(p.t, err)
	check(p.t, p.home.Append(p.t.Context(), topic, append([]byte{0, 0, 0, 0, byte(id)}, datum...)))
}

func (p payer) old(topic string, second int, card string, amount int) {
	p.pay(topic, firstPayment, second, map[string]any{"pan": card, "amount": amount, "memo": "m"})
}

func (p payer) new(topic string, second int, card string, amount int64, city string) {
	p.pay(topic, secondPayment, second, map[string]any{"card": card, "amount": amount, "currency": "GBP", "shop": map[string]any{"bank.Shop": map[string]any{"city": city}}})
}

// reach moves both sites to a time, which takes two records in a row.
func (p payer) reach(second int) {
	for _, topic := range []string{"north-payments", "south-payments", "north-payments", "south-payments"} {
		p.old(topic, second, "tick", 1)
	}
}

func (p *process) succeeds() bool {
	<-p.exited
	return p.cmd.ProcessState.Success()
}

func TestAvroOnASecuredBrokerWithOnlyTheACLsOfDoctor(t *testing.T) {
	t.Parallel()
	b, registry, dir := startSecuredBroker(t), srfake.New(), t.TempDir()
	defer registry.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	writeFile(t, dir, "payment.avsc", secondPayment)
	configure := func(name, sasl string) {
		writeFile(t, dir, name+".yaml", fmt.Sprintf(securedConfig, b.address, b.certificate, sasl, registry.URL()))
	}
	for _, user := range []string{"north", "south", "operator", "destroy"} {
		b.addUsers(user)
		writeFile(t, dir, user+".password", passwordOf(user)+"\n")
		configure(user, fmt.Sprintf("{mechanism: SCRAM-SHA-512, username: %[1]s, password: {file: %[1]s.password}}", user))
	}
	var all []*process
	as := func(user, command string, args ...string) *process {
		all = append(all, spawn(t, binary, append([]string{command, "-c", filepath.Join(dir, user+".yaml")}, args...)...))
		return all[len(all)-1]
	}
	check(t, b.home.Create(ctx, kafka.Topic{Name: "north-payments", Partitions: 1}, kafka.Topic{Name: "south-payments", Partitions: 1}))

	refused := as("south", "doctor", "--site", "south").finish(t, 1)
	for _, want := range []string{"south lacks Read on topic acme.cep.bank.north.to.south.*", "south lacks Write on transactional-id acme.cep.bank.south.*", "on group acme.cep.bank.south.*"} {
		if !strings.Contains(refused, want) {
			t.Errorf("with no ACLs, doctor does not say %q:\n%s", want, refused)
		}
	}
	var needs doctor.Report
	check(t, json.Unmarshal([]byte(as("operator", "doctor", "--offline", "--json").finish(t, 0)), &needs))
	for _, site := range needs.Sites {
		for _, acl := range site.ACLs {
			b.grant(acl)
		}
	}
	part := base64.RawURLEncoding.EncodeToString
	writeFile(t, dir, "token", part([]byte(`{"alg":"none"}`))+"."+part(fmt.Appendf(nil, `{"sub":"operator","exp":%d}`, time.Now().Add(time.Hour).Unix()))+".")
	configure("bearer", "{mechanism: OAUTHBEARER, extensions: {logicalCluster: lkc-1}, token: {file: token}}")
	eventually(t, "the broker to have the ACLs", func() bool { return as("bearer", "doctor").succeeds() })
	as("south", "doctor", "--site", "south").finish(t, 0)
	as("north", "doctor", "--site", "north").finish(t, 0)
	if text := as("south", "doctor", "--site", "north").finish(t, 1); !strings.Contains(text, "lacks Create, Read, Write, Delete, DescribeConfigs on topic acme.cep.bank.north.*") {
		t.Errorf("south should have nothing of north's own topics:\n%s", text)
	}

	services := []*process{as("north", "site", "--site", "north"), as("south", "site", "--site", "south"), as("operator", "control")}
	as("operator", "apply", "--wait", "-q", writeFile(t, dir, "1.epl", fmt.Sprintf(spreeRules, "@coordinator('south')"))).finish(t, 0)
	p := payer{b, registry}
	p.old("north-payments", 1, "A", 100)
	p.new("south-payments", 2, "A", 250, "Chania")
	p.old("south-payments", 3, "B", 99) // too little
	p.new("north-payments", 4, "B", 500, "Leeds")
	p.new("north-payments", 100, "C", 300, "York") // B has timed out
	p.old("south-payments", 101, "B", 700)
	p.reach(110)
	as("operator", "tail", "--from-start", "--until", fmt.Sprint(paymentsStart+110_000)).finish(t, 0)
	// The open match of C moves to the other site, through a handover topic.
	as("operator", "apply", "--wait", "--shards", "2", "-q", writeFile(t, dir, "2.epl", fmt.Sprintf(spreeRules, "@coordinator('north')"))).finish(t, 0)
	p.old("south-payments", 120, "C", 100)
	p.reach(121)
	as("operator", "tail", "--from-start", "--until", fmt.Sprint(paymentsStart+121_000)).finish(t, 0)
	p.old("south-payments", 105, "D", 100) // is late, and changes what the first version has handed over
	p.reach(300)

	want := []string{"A 350 EUR Chania 2", "C 400 GBP <nil> 120"}
	describe := func(row map[string]any, millis int64) string {
		return fmt.Sprint(row["card"], " ", row["total"], " ", row["currency"], " ", row["city"], " ", (millis-paymentsStart)/1000)
	}
	detections := sortedLines(as("operator", "tail", "--from-start", "--until", fmt.Sprint(paymentsStart+300_000)).finish(t, 0))
	var got, written []string
	for _, line := range detections {
		var row map[string]any
		check(t, json.Unmarshal([]byte(line), &row))
		got = append(got, describe(row, int64(row["@time"].(float64))))
	}
	alarms, err := b.home.Span(ctx, "alarms", 0)
	check(t, err)
	schema, _ := registry.GetSchema("alarms-value", 1)
	check(t, b.home.Read(ctx, alarms, func(record *kafka.Record) error {
		var row map[string]any
		check(t, avro.Unmarshal(avro.MustParse(schema.Schema.Schema), record.Value[5:], &row))
		written = append(written, describe(row, row["_time"].(time.Time).UnixMilli()))
		return nil
	}))
	if !slices.Equal(got, want) || !slices.Equal(written, want) {
		t.Errorf("the detections are %q, and the output has %q; want %q", got, written, want)
	}
	eventually(t, "the consumer at the other site", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "archive.jsonl")) // it may not be there yet
		return slices.Equal(sortedLines(string(text)), detections)
	})
	eventually(t, "the first version's topics and groups to be deleted", func() bool {
		topics, err := b.home.Topics(ctx)
		check(t, err)
		groups, err := b.home.Groups(ctx)
		check(t, err)
		return !strings.Contains(fmt.Sprint(topics, groups), ".v1")
	})
	as("operator", "status").finish(t, 0)
	if text := as("operator", "why", "--id", eventjson.IDOf([]byte(detections[0]))).finish(t, 0); !strings.Contains(text, "taken by") {
		t.Errorf("why says:\n%s", text)
	}
	as("operator", "replay", "--from", fmt.Sprint(paymentsStart), "--to", fmt.Sprint(paymentsStart+5000)).finish(t, 0)
	for _, service := range services {
		check(t, service.cmd.Process.Signal(os.Interrupt))
	}
	for _, service := range services {
		if service.finish(t, 0); strings.Contains(service.stderr.String(), "AUTHORIZATION") {
			t.Errorf("%v was refused something", service.cmd.Args)
		}
	}
	for _, p := range all {
		if strings.Contains(p.stdout.String()+p.stderr.String(), passwordOf("")) {
			t.Errorf("%v shows a password", p.cmd.Args)
		}
	}
	eventually(t, "destroy, which waits for the groups to be empty", func() bool { return as("destroy", "destroy", "--yes").succeeds() })
	if topics, err := b.home.Topics(ctx); err != nil || strings.Contains(fmt.Sprint(topics), "acme") || topics["alarms"] == 0 {
		t.Errorf("destroy leaves %v, %v", topics, err)
	}
}
