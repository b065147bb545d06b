package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"hbindex/testenv"
)

// follow times a backlog beside a first build, and the lag under a steady load. Only on HDFS can HBase
// ship from a WAL that is still open, so it has a cluster of its own.
func (b *bench) follow() error {
	own, err := b.onCluster()
	if err != nil {
		return err
	}
	return own.onBothServers(own.followInto)
}

// onCluster returns the benchmark with HBase on HDFS in the place of the one on local files.
func (b *bench) onCluster() (_ *bench, err error) {
	if err = errors.Join(b.startHDFS(), b.startOpenSearch()); err == nil && b.distributed == nil {
		b.distributed, err = b.env.StartDistributedHBase(b.hdfs)
	}
	own := *b
	own.hbase, own.loaded = b.distributed, nil
	return &own, err
}

func (b *bench) followInto(r serverIndex) error {
	rows, table := b.rows/5, "followed"+r.name
	job := []string{b.address(table), r.address(), "--column", fourColumns}
	if err := b.drain(r, r.name, rows, job, "load", table, strconv.Itoa(rows), "FAST_DIFF", "SNAPPY"); err != nil {
		return err
	}
	time.Sleep(10 * time.Second) // for the merges
	_, err := b.following(job, func(metrics string) error { return b.steadyLoad(r, table, rows, metrics) })
	return errors.Join(err, b.peerCommand("unfollow", job).Run(), r.drop())
}

// shapesFollowed drains a tenth of each shape of row into OpenSearch.
func (b *bench) shapesFollowed() error {
	own, err := b.onCluster()
	_, openSearch, searchErr := b.searchIndexes()
	if err := errors.Join(err, searchErr); err != nil {
		return err
	}
	for _, s := range b.chosen(rowShapes[:shapesOfRows]) {
		rows, table := b.rowsOf(s)/10, "followed_"+s.name
		job := append([]string{own.address(table), openSearch.address()}, s.indexedBy()...)
		if err := own.drain(openSearch, s.title, rows, job, s.loading(table, rows)...); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if err := errors.Join(own.peerCommand("unfollow", job).Run(), openSearch.drop()); err != nil {
			return err
		}
	}
	return nil
}

// drain times a first build of the table that a Java command loads, and then a backlog of the same rows.
func (b *bench) drain(r serverIndex, title string, rows int, job []string, loading ...string) (err error) {
	load := func(flags ...string) error {
		_, err := b.baseline(rows, 1, flags, loading...)
		return err
	}
	err = load("-Dscope=1")
	build := unmeasured
	for round := 0; round < 2 && err == nil; round++ {
		var took cost
		if err = r.create(); err == nil {
			took, err = b.index(rows, job...)
		}
		build, err = build.better(took), errors.Join(err, r.drop())
	}
	current := func(string) error { return b.peerCommand("status", job, "--wait").Run() }
	if err = errors.Join(err, r.create()); err == nil {
		_, err = b.following(job, current)
	}
	var held int
	if err := errors.Join(err, load("-Dagain=true"), awaitCount(r, 0, 0, func(count int) { held = count })); err != nil {
		return err
	} else if held > 0 {
		return fmt.Errorf("%s has %d documents before the backlog", r.name, held)
	}
	drain, err := b.following(job, func(string) error { return awaitCount(r, rows, time.Second/10, func(int) {}) })
	if err == nil {
		_, err = b.following(job, current)
	}
	if err != nil {
		return err
	}
	build.print("`index`, "+title+", first build", "")
	drain.print("`follow`, "+title+", a backlog of as many rows", "%.2f of its rate (target 0.5)", build.seconds/drain.seconds)
	return nil
}

func (b *bench) peerCommand(name string, job []string, flags ...string) *exec.Cmd {
	return b.hbindex(slices.Concat([]string{name}, job, flags)...)
}

// following runs a follower for as long as meanwhile takes, and times that from the follower's start.
func (b *bench) following(job []string, meanwhile func(metricsURL string) error) (cost, error) {
	host := testenv.Loopback(testenv.FreePort())
	cmd := b.peerCommand("follow", job, "--create-peer", "--backfill", "none", "--metrics", host)
	var seconds float64
	took, _, err := measureDuring(cmd, func() error {
		defer func() { _ = cmd.Process.Signal(syscall.SIGTERM) }()
		start := time.Now()
		for b.peerCommand("status", job).Run() != nil && time.Since(start) < time.Minute {
			time.Sleep(time.Second / 10)
		}
		err := meanwhile("http://" + host + "/metrics")
		seconds = time.Since(start).Seconds()
		return err
	})
	took.seconds = seconds
	return took, err
}

// awaitCount shows seen how many documents a search finds, until that is enough.
func awaitCount(r serverIndex, enough int, every time.Duration, seen func(count int)) error {
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(every) {
		var reply struct {
			Count    int
			Response struct{ NumFound int }
		}
		if err := r.server.Call(http.MethodGet, r.path+r.countEndpoint, nil, &reply); err != nil {
			return err
		}
		count := reply.Count + reply.Response.NumFound
		if seen(count); count >= enough {
			return nil
		}
	}
	return fmt.Errorf("%s has not come to %d documents", r.name, enough)
}

// steadyLoad has Java put new rows at fixed times, and searches for them.
func (b *bench) steadyLoad(r serverIndex, table string, held int, metricsURL string) error {
	const rows, apart = 10_000, 2 * time.Millisecond
	start := time.Now().Add(6 * time.Second)
	writer := b.hbase.Client(nil, "Baselines", "steady", table, strconv.Itoa(rows), fmt.Sprint(start.UnixMilli()), fmt.Sprint(apart.Milliseconds()))
	var lags []float64
	_, _, err := measureDuring(writer, func() error {
		return awaitCount(r, held+rows, 20*time.Millisecond, func(count int) {
			for len(lags) < count-held {
				lags = append(lags, (time.Since(start) - time.Duration(len(lags))*apart).Seconds())
			}
		})
	})
	if err != nil {
		return err
	}
	response, err := http.Get(metricsURL) //nolint:gosec // It is the benchmark's own follower.
	if err != nil {
		return err
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	slices.Sort(lags)
	for _, quantile := range []float64{0.5, 0.99} {
		millis := func(name string) float64 {
			found := regexp.MustCompile(fmt.Sprintf(`hbindex_follow_%s_seconds\{.*quantile="%v"\} (\S+)`, name, quantile)).FindSubmatch(metrics)
			seconds, failure := strconv.ParseFloat(string(found[1]), 64)
			err = errors.Join(err, failure)
			return 1000 * seconds
		}
		roundTrip := millis("write") + millis("commit")
		fmt.Printf("| Lag to %s at 500 puts a second, p%.0f | %.2f | | | HBase %.0f ms, ours %.0f ms (target %.0f: a batch's %.0f and 100) |\n",
			r.name, 100*quantile, lags[int(quantile*rows)], millis("shipping"), millis("visible"), roundTrip+100, roundTrip)
	}
	return err
}
