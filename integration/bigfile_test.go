//go:build integration && soak

package integration

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestRunMemoryDoesNotGrowWithTheFile(t *testing.T) {
	const gigabyte, cards, burstEvery = 1 << 30, 100_000, 1_000_000
	dir := t.TempDir()
	// At an event a millisecond, a card's turn comes once in 100 s, so only the bursts reach three in a minute.
	rules := writeFile(t, dir, "rules.epl", `create schema Payment (card string, amount double);
		@name('Burst') select card, sum(amount) as total from Payment#time(1 min) group by card having count(*) = 3;`)
	file, err := os.Create(filepath.Join(dir, "events.jsonl"))
	check(t, err)
	defer file.Close()
	out, size, now, bursts := bufio.NewWriterSize(file, 1<<20), 0, 0, 0
	pay := func(kind string, card int) {
		n, err := fmt.Fprintf(out, `{"@type":"Payment","@time":%d,"card":"%s-%d","amount":12.5,"merchant":"m-01234","terminal":"t-0001","country":"GR"}`+"\n", now, kind, card)
		check(t, err)
		size += n
	}
	var peaks []int64
	for _, target := range []int{gigabyte, 10 * gigabyte} {
		for ; size < target || now%burstEvery != 0; now++ {
			if pay("card", now%cards); now%burstEvery == 0 {
				bursts++
				pay("burst", bursts)
				pay("burst", bursts)
				pay("burst", bursts)
			}
		}
		check(t, out.Flush())
		p := spawn(t, binary, "run", "-q", rules, file.Name())
		<-p.exited // it takes longer than patience on a small machine
		if rows := strings.Count(p.finish(t, 0), `"total":37.5`); rows != bursts {
			t.Errorf("%d bursts gave %d rows", bursts, rows)
		}
		peaks = append(peaks, p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss/1024)
	}
	if t.Logf("%d MiB for 1 GB, and %d MiB for 10 GB", peaks[0], peaks[1]); 2*peaks[1] > 3*peaks[0] {
		t.Error("memory has grown by more than half")
	}
}
