package workloads

// attacks are the kinds of fraud in Payments. Each is over within an hour of the time that it is given.
var attacks = []func(w *world, begin int64){
	(*world).drain,
	(*world).clone,
	(*world).testCard,
	(*world).guessCode,
	(*world).farmDevice,
	(*world).buyBig,
	(*world).useAfterBlock,
	(*world).enumerate,
	(*world).refundFalsely,
	(*world).probeLimit,
}

// steal returns someone's card, on a thief's device.
func (w *world) steal() card {
	c := oneOf(w, w.cards)
	c.device = w.newDevice()
	return c
}

// drain empties a card online, all over the world.
func (w *world) drain(begin int64) {
	c := w.steal()
	for _, time := range w.times(begin, 8*minute, w.between(10, 14)) {
		w.authorize(attempt{time: time, card: c, merchant: w.anyMerchant(), amount: w.between(20_000, 90_000)})
	}
}

// clone uses a card in person, and then its copy far away.
func (w *world) clone(begin int64) {
	c := w.steal()
	times := w.times(begin, 30*minute, 2)
	w.shop(times[0], c, c.location)
	w.shop(times[1], c, w.abroad(c.location))
}

// testCard pays a few tiny amounts, and then a large one.
func (w *world) testCard(begin int64) {
	c, m := w.steal(), w.anyMerchant()
	times := w.times(begin, 8*minute, w.between(4, 6))
	last := len(times) - 1
	for _, time := range times[:last] {
		w.authorize(attempt{time: time, card: c, merchant: m, amount: w.between(50, 199)})
	}
	w.authorize(attempt{time: times[last], card: c, merchant: w.anyMerchant(), amount: w.between(50_000, 200_000)})
}

// guessCode repeats a payment until it is approved.
func (w *world) guessCode(begin int64) {
	a := attempt{card: w.steal(), merchant: w.anyMerchant(), amount: w.between(5_000, 40_000)}
	times := w.times(begin, 6*minute, w.between(5, 12))
	for i, time := range times {
		a.time = time
		a.declined = i < len(times)-1
		w.authorize(a)
	}
}

// farmDevice uses many cards on one device.
func (w *world) farmDevice(begin int64) {
	device := w.newDevice()
	for _, time := range w.times(begin, 45*minute, w.between(6, 10)) {
		c := w.steal()
		c.device = device
		w.authorize(attempt{time: time, card: c, merchant: w.anyMerchant(), amount: w.usualAmount(c)})
	}
}

// buyBig follows six usual payments with a huge one.
func (w *world) buyBig(begin int64) {
	c := w.steal()
	for _, time := range w.times(0, begin, 6) {
		w.shop(time, c, c.location)
	}
	usual := int64(c.usual)
	w.authorize(attempt{time: begin, card: c, merchant: w.anyMerchant(), amount: w.between(50*usual, 90*usual)})
}

func (w *world) useAfterBlock(begin int64) {
	c := w.newCard()
	w.block(begin, c)
	for _, time := range w.times(begin+second, 50*minute, w.between(1, 3)) {
		w.authorize(attempt{time: time, card: c, merchant: w.anyMerchant(), amount: w.usualAmount(c), declined: true})
	}
}

// enumerate tries guessed numbers at one small merchant.
func (w *world) enumerate(begin int64) {
	m := oneOf(w, w.merchants[w.anyCity()][5:])
	for _, time := range w.times(begin, 5*minute, w.between(30, 60)) {
		w.authorize(attempt{time: time, card: w.newCard(), merchant: m, amount: 100, declined: w.chance(0.95)})
	}
}

func (w *world) refundFalsely(begin int64) {
	w.refund(begin, w.newCard(), w.anyMerchant(), w.between(10_000, 150_000))
}

// probeLimit pays five amounts, each 2.1 to 3 times the one before.
func (w *world) probeLimit(begin int64) {
	a := attempt{card: w.steal(), merchant: w.anyMerchant(), amount: w.between(500, 1_500)}
	for _, time := range w.times(begin, 10*minute, 5) {
		a.time = time
		w.authorize(a)
		a.amount = w.between(a.amount*21/10, a.amount*3)
	}
}
