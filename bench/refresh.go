package main

import (
	"errors"
	"strconv"
	"time"
)

// refresh times a second run after 1% of the rows have changed, beside a rerun of the Java job, which
// can only write all again. It also times verify beside the first build.
func (b *bench) refresh() error {
	rows := b.rows / 5
	if err := b.load("changing", rows, "FAST_DIFF", "SNAPPY"); err != nil {
		return err
	}
	return b.onBothServers(b.refreshOn)
}

func (b *bench) refreshOn(r serverIndex) (err error) {
	rows, url := b.rows/5, r.url()
	job := []string{b.address("changing"), r.address(), "--column", fourColumns}
	rerun, build, refresh, verify := unmeasured, unmeasured, unmeasured, unmeasured
	step := func(best *cost, run func() (cost, error)) {
		if err == nil {
			time.Sleep(2 * time.Second) // for the merges of the step before
			var took cost
			if took, err = run(); best != nil {
				*best = best.better(took)
			}
		}
	}
	java := func() (cost, error) { return b.baseline(rows, 1, nil, r.javaJob, "changing", url) }
	untimed := func(do func() error) { step(nil, func() (cost, error) { return cost{}, do() }) }
	change := func() (cost, error) { return b.baseline(rows/100, 1, nil, "change", "changing", strconv.Itoa(rows)) }

	untimed(r.create)
	step(nil, java)
	for range max(b.rounds/2, 1) {
		step(&rerun, java)
	}
	for range 2 {
		untimed(func() error { return errors.Join(r.drop(), r.create()) })
		step(&build, func() (cost, error) { return b.index(rows, job...) })
	}
	for range b.rounds + 1 {
		step(nil, change)
		step(&refresh, func() (cost, error) {
			return b.command("index", counts{Written: rows / 100, Unchanged: rows - rows/100}, job...)
		})
		step(&verify, func() (cost, error) { return b.command("verify", counts{Equal: rows}, job...) })
	}
	if untimed(r.drop); err != nil {
		return err
	}
	rerun.print("Java `"+r.javaJob+"`, again", "")
	refresh.print("`index` to "+r.name+", 1% changed", "%.1fx (target 10x)", rerun.seconds/refresh.seconds)
	build.print("`index` to "+r.name+", first build", "")
	verify.print("`verify` on "+r.name, "%.1fx the first build (target 1x)", build.seconds/verify.seconds)
	return nil
}
