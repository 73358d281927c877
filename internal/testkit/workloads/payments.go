package workloads

import (
	"cmp"
	_ "embed" // for the rules
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"insitu/internal/base/event"
)

// PaymentRules are fourteen rules over the events of Payments.
//
//go:embed payments.epl
var PaymentRules string

// Event is an input event. Its fields are in the order in which its type declares them.
type Event struct {
	Time       int64
	Site, Type string
	Fields     []event.Value
}

const (
	hour          = 60 * minute
	paymentsBegin = 1_420_070_400_000
	paymentsSpan  = 4 * hour
)

// There is one of each of these for so many honest payments.
const (
	paymentsPerCard     = 4
	paymentsPerMerchant = 60
	paymentsPerLoss     = 500
	paymentsPerAttack   = 40_000
)

// Payments returns four hours of card traffic at five sites, in time order.
// Refunds, changes to the block list and attacks come on top of the honest payments.
func Payments(honest int, seed uint64) []Event {
	w := newWorld(honest, seed)
	for range honest {
		w.pay()
	}
	for range max(honest/paymentsPerLoss, 1) {
		w.loseCard()
	}
	for _, attack := range attacks {
		for range max(honest/paymentsPerAttack, 1) {
			attack(w, w.between(hour, paymentsSpan-hour))
		}
	}
	slices.SortStableFunc(w.events, func(a, b Event) int { return cmp.Compare(a.Time, b.Time) })
	return w.events
}

type city struct {
	site, country string
	lat, lon      float64
}

// Each site of the ferari network has three cities.
var cities = []city{
	{"cent1", "DE", 50.11, 8.68},
	{"cent1", "FR", 48.86, 2.35},
	{"cent1", "ES", 40.42, -3.70},
	{"site1", "GB", 51.51, -0.13},
	{"site1", "GB", 53.48, -2.24},
	{"site1", "NO", 59.91, 10.75},
	{"site2", "BR", -23.55, -46.63},
	{"site2", "AR", -34.60, -58.38},
	{"site2", "BR", -22.91, -43.17},
	{"site3", "SG", 1.35, 103.82},
	{"site3", "JP", 35.68, 139.69},
	{"site3", "AU", -33.87, 151.21},
	{"site4", "US", 40.71, -74.01},
	{"site4", "US", 34.05, -118.24},
	{"site4", "CA", 43.65, -79.38},
}

var merchantCategories = []int64{4111, 4899, 5311, 5411, 5541, 5651, 5732, 5812, 5814, 5912}

type merchant struct {
	name     string
	category int64
	city     city
}

type card struct {
	number, device string
	home           city
	location       city    // where its holder is today
	usual          float64 // its median payment, in cents
}

// weights holds running totals, so that a draw is a binary search.
type weights []float64

func weigh(count int, weight func(i int) float64) weights {
	totals := make(weights, count)
	total := 0.0
	for i := range totals {
		total += weight(i)
		totals[i] = total
	}
	return totals
}

func (totals weights) draw(random *rand.Rand) int {
	i, _ := slices.BinarySearch(totals, random.Float64()*totals[len(totals)-1])
	return i
}

// world is the cards and merchants of one run, and the traffic between them.
type world struct {
	*rand.Rand
	cards      []card
	merchants  map[city][]merchant
	population weights // of the cities
	popularity weights // of a city's merchants
	activity   weights // of the cards
	events     []Event
}

func newWorld(honest int, seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), merchants: map[city][]merchant{}}
	w.population = weigh(len(cities), func(i int) float64 { return float64(ferari[i/3].weight) })

	perCity := max(honest/paymentsPerMerchant/len(cities), 10)
	w.popularity = weigh(perCity, func(i int) float64 { return 1 / float64(i+1) })
	for c, place := range cities {
		for m := range perCity {
			name := fmt.Sprintf("m-%02d-%05d", c, m)
			w.merchants[place] = append(w.merchants[place], merchant{name, oneOf(w, merchantCategories), place})
		}
	}

	for range max(honest/paymentsPerCard, 1) {
		w.cards = append(w.cards, w.newCard())
	}
	w.activity = weigh(len(w.cards), func(int) float64 { return min(w.logNormal(0, 0.8), 5) })
	return w
}

func oneOf[T any](w *world, choices []T) T { return choices[w.IntN(len(choices))] }

func (w *world) chance(p float64) bool { return w.Float64() < p }

// between includes both bounds.
func (w *world) between(least, most int64) int64 { return least + w.Int64N(most-least+1) }

func (w *world) logNormal(mu, sigma float64) float64 { return math.Exp(mu + sigma*w.NormFloat64()) }

// times returns some different times of a period, in order.
func (w *world) times(begin, length, count int64) []int64 {
	var times []int64
	for int64(len(times)) < count {
		time := begin + w.Int64N(length)
		if !slices.Contains(times, time) {
			times = append(times, time)
		}
	}
	slices.Sort(times)
	return times
}

func (w *world) anyCity() city { return cities[w.population.draw(w.Rand)] }

// abroad returns a city of another site.
func (w *world) abroad(home city) city {
	for {
		place := oneOf(w, cities)
		if place.site != home.site {
			return place
		}
	}
}

func (w *world) merchantIn(place city) merchant { return w.merchants[place][w.popularity.draw(w.Rand)] }

func (w *world) anyMerchant() merchant { return w.merchantIn(w.anyCity()) }

func (w *world) newDevice() string { return fmt.Sprintf("%012x", w.Int64N(1<<48)) }

func (w *world) newCard() card {
	home := w.anyCity()
	c := card{
		number:   fmt.Sprintf("4%015d", w.Int64N(1e15)),
		device:   w.newDevice(),
		home:     home,
		location: home,
		usual:    w.logNormal(7.8, 0.6),
	}
	if w.chance(0.03) {
		c.location = w.abroad(home)
	}
	return c
}

func (w *world) usualAmount(c card) int64 {
	return max(int64(math.Round(c.usual*w.logNormal(0, 0.8))), 50)
}

// attempt is a payment, which is online and approved unless it says otherwise.
type attempt struct {
	time               int64
	card               card
	merchant           merchant
	amount             int64
	inPerson, declined bool
}

func (w *world) add(time int64, site, kind string, fields ...event.Value) {
	w.events = append(w.events, Event{paymentsBegin + time, site, kind, fields})
}

func (w *world) newID(prefix string) event.Value {
	return event.String(fmt.Sprintf("%s%09d", prefix, len(w.events)+1))
}

func (w *world) authorize(a attempt) {
	device := event.String(a.card.device)
	if a.inPerson {
		device = event.Null
	}
	place := a.merchant.city
	w.add(a.time, place.site, "Authorization",
		w.newID("a"), event.Long(paymentsBegin+a.time), event.String(a.card.number),
		event.String(a.merchant.name), event.Long(a.merchant.category), event.Long(a.amount),
		event.String(place.country), event.Double(place.lat), event.Double(place.lon),
		event.Bool(a.inPerson), device, event.Bool(!a.declined))
}

// shop is an approved payment in person, of a usual amount.
func (w *world) shop(time int64, c card, place city) {
	w.authorize(attempt{time: time, card: c, merchant: w.merchantIn(place), amount: w.usualAmount(c), inPerson: true})
}

func (w *world) refund(time int64, c card, m merchant, amount int64) {
	w.add(time, m.city.site, "Refund", w.newID("r"), event.String(c.number), event.String(m.name), event.Long(amount))
}

// fraudDesk is the site that keeps the block list.
const fraudDesk = "cent1"

func (w *world) block(time int64, c card) {
	reason := oneOf(w, []string{"lost", "stolen", "breach"})
	w.add(time, fraudDesk, "CardBlocked", event.String(c.number), event.String(reason))
}

// pay is an honest payment, and its refund if it has one.
func (w *world) pay() {
	c := w.cards[w.activity.draw(w.Rand)]
	a := attempt{time: w.Int64N(paymentsSpan), card: c, amount: w.usualAmount(c), inPerson: w.chance(0.6), declined: w.chance(0.05)}
	switch {
	case a.inPerson:
		a.merchant = w.merchantIn(c.location)
	case w.chance(0.1):
		a.merchant = w.merchantIn(w.abroad(c.home))
	default:
		a.merchant = w.merchantIn(c.home)
	}
	w.authorize(a)
	if !a.declined && w.chance(0.01) {
		w.refund(w.between(a.time+1, paymentsSpan), c, a.merchant, a.amount)
	}
}

// loseCard blocks a card that then lies unused. One in ten is found, unblocked and used again.
func (w *world) loseCard() {
	c := w.newCard()
	times := w.times(0, paymentsSpan, 3)
	w.block(times[0], c)
	if w.chance(0.1) {
		w.add(times[1], fraudDesk, "CardUnblocked", event.String(c.number))
		w.shop(times[2], c, c.location)
	}
}
