package demo

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"insitu/internal/format/eventfile"
)

// OfficeRules are a security team's, over the events of WriteOffices.
//
//go:embed office.epl
var OfficeRules string

const (
	second     = int64(1000)
	minute     = 60 * second
	officeSpan = 6 * hour
)

// There is one of each of these for so many ordinary events.
const (
	eventsPerUser   = 30
	eventsPerThreat = 1000
	eventsPerAttack = 50_000
)

var (
	countries = []string{"DE", "GB", "BR", "SG", "US"} // by site
	apps      = []string{"mail", "chat", "drive", "wiki", "payroll", "crm", "vpn", "code"}
	agents    = []string{"edge/131 windows", "safari/18 macos", "chrome/131 android", "firefox/133 linux"}
	ports     = []int{443, 443, 443, 443, 80, 53, 22, 445}
)

// An employee has one laptop, which is also a host.
type employee struct {
	name, device, host string
	office             int
}

type record struct {
	time         int64
	site         int
	kind, fields string
}

type offices struct {
	*rand.Rand
	staff   []employee
	records []record
}

// WriteOffices writes SITE.jsonl for each site into dir, and returns those files. They span six hours.
// Besides so many ordinary events there are changes to the list of threats, and attacks that meet every rule.
func WriteOffices(dir string, ordinary int, seed uint64) ([]eventfile.Input, error) {
	o := &offices{Rand: rand.New(rand.NewPCG(seed, 0))}
	for i := range max(ordinary/eventsPerUser, 20) {
		o.staff = append(o.staff, employee{
			name: fmt.Sprintf("u%06x", o.IntN(1<<24)), device: fmt.Sprintf("%012x", o.Int64N(1<<48)),
			host: fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255), office: siteOf(o.IntN(allShares)),
		})
	}
	for range ordinary {
		o.work()
	}
	for range ordinary / eventsPerThreat {
		o.listThreat(o.Int64N(officeSpan), o.address())
	}
	for range max(ordinary/eventsPerAttack, 1) {
		for _, attack := range []func(int64, employee){o.takeOver, o.spray, o.misuseRole, o.infect, o.breakApp} {
			attack(2*hour+o.Int64N(3*hour), o.anybody())
		}
	}
	return o.write(dir)
}

func (o *offices) write(dir string) (inputs []eventfile.Input, _ error) {
	slices.SortStableFunc(o.records, func(a, b record) int { return cmp.Compare(a.time, b.time) })
	texts := make([]bytes.Buffer, len(sites))
	for _, r := range o.records {
		fmt.Fprintf(&texts[r.site], `{"@type":%q,"@time":%d,%s}`+"\n", r.kind, start+r.time, r.fields)
	}
	for i, site := range sites {
		inputs = append(inputs, eventfile.Input{Site: site.name, Path: filepath.Join(dir, site.name+".jsonl")})
		if err := os.WriteFile(inputs[i].Path, texts[i].Bytes(), 0o600); err != nil {
			return nil, fmt.Errorf("cannot write the offices' events: %w", err)
		}
	}
	return inputs, nil
}

func (o *offices) add(time int64, site int, kind, format string, values ...any) {
	o.records = append(o.records, record{time, site, kind, fmt.Sprintf(format, values...)})
}

func (o *offices) anybody() employee { return o.staff[o.IntN(len(o.staff))] }

func (o *offices) address() string {
	return fmt.Sprintf("100.%d.%d.%d", 64+o.IntN(64), o.IntN(256), o.IntN(256))
}

func (o *offices) size(usual float64) int64 { return 1 + int64(usual*math.Exp(1.3*o.NormFloat64())) }

// gateway is an employee's own office, but one time in ten any.
func (o *offices) gateway(e employee) int {
	if o.IntN(10) == 0 {
		return siteOf(o.IntN(allShares))
	}
	return e.office
}

func (o *offices) work() {
	e := o.anybody()
	time := o.Int64N(officeSpan)
	switch roll := o.IntN(10); {
	case roll < 2:
		o.signIn(time, e, attempt{app: apps[o.IntN(len(apps))], fails: o.IntN(20) == 0})
	case roll < 4:
		o.download(time, e, o.size(300_000))
	default:
		o.flow(time, e, o.address(), ports[o.IntN(len(ports))], o.size(5000))
	}
}

// An attempt is from the employee's own laptop and country, unless it says otherwise.
type attempt struct {
	app, ip, country, device string
	fails                    bool
}

func (o *offices) signIn(time int64, e employee, a attempt) {
	o.add(time, o.gateway(e), "SignIn", `"session":"%016x","user":%q,"ip":%q,"country":%q,"device":%q,"app":%q,"ok":%t,"agent":%q`,
		o.Uint64(), e.name, cmp.Or(a.ip, e.host), cmp.Or(a.country, countries[e.office]), cmp.Or(a.device, e.device),
		cmp.Or(a.app, "mail"), !a.fails, agents[int(e.device[0])%len(agents)])
}

func (o *offices) download(time int64, e employee, size int64) {
	o.add(time, o.gateway(e), "Download", `"session":"%016x","user":%q,"file":"doc-%06d.pdf","bytes":%d`, o.Uint64(), e.name, o.IntN(1_000_000), size)
}

func (o *offices) flow(time int64, e employee, destination string, port int, size int64) {
	o.add(time, o.gateway(e), "Flow", `"host":%q,"destination":%q,"port":%d,"bytes":%d,"packets":%d,"millis":%d`,
		e.host, destination, port, size, 1+size/1200, o.size(200))
}

// listThreat has the first site list an address. One in five is cleared within the hour.
func (o *offices) listThreat(time int64, address string) {
	o.add(time, 0, "ThreatListed", `"address":%q,"feed":"feed-%d"`, address, o.IntN(3))
	if o.IntN(5) == 0 {
		o.add(time+30*minute+o.Int64N(30*minute), 0, "ThreatCleared", `"address":%q`, address)
	}
}

// takeOver guesses a password from abroad, and then downloads much.
func (o *offices) takeOver(time int64, victim employee) {
	o.signIn(time-hour, victim, attempt{})
	o.signIn(time-hour/2, victim, attempt{})
	intruder := attempt{ip: o.address(), country: "KP", device: "unknown", fails: true}
	for i := range int64(9) {
		o.signIn(time+i*10*second, victim, intruder)
	}
	intruder.fails = false
	o.signIn(time+2*minute, victim, intruder)
	for i := range int64(30) {
		o.download(time+3*minute+i*20*second, victim, 90_000_000)
	}
}

func (o *offices) spray(time int64, _ employee) {
	intruder := attempt{ip: o.address(), device: "unknown", fails: true}
	for i := range int64(25) {
		o.signIn(time+i*15*second, o.anybody(), intruder)
	}
}

func (o *offices) misuseRole(time int64, e employee) {
	o.add(time, 0, "RoleGranted", `"user":%q,"role":"finance","grantor":%q`, e.name, o.anybody().name)
	o.download(time+10*minute, e, 400_000_000)
}

// infect has a laptop scan its neighbours, and call a listed address every two minutes.
func (o *offices) infect(time int64, e employee) {
	for port := range 40 {
		o.flow(time+int64(port)*second, e, o.anybody().host, 1000+port, 60)
	}
	master := o.address()
	o.listThreat(time+10*minute, master)
	for i := range int64(10) {
		o.flow(time+i*2*minute, e, master, 443, 731)
	}
}

func (o *offices) breakApp(time int64, _ employee) {
	for i := range int64(300) {
		o.signIn(time+i*second, o.anybody(), attempt{app: "payroll", fails: true})
	}
}
