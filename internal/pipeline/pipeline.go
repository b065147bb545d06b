// Package pipeline moves rows from a source into a sink. It is the one write path: it owns
// batches, concurrency, retries, rejects and checkpoints, so that sources and sinks need none.
//
// A job is planned with [NewPlan], its splits are run with [Plan.Run], and [Plan.Finish] does what
// needs the whole picture.
package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"hbindex/internal/cell"
	"hbindex/internal/mapping"
	"hbindex/internal/retry"
	"hbindex/internal/sink"
	"hbindex/internal/source"
	"hbindex/internal/task"
	"hbindex/internal/verify"
)

// Job is everything that a run needs.
type Job struct {
	Input
	Mapping *mapping.Mapping
	Sink    sink.Sink
	State   *State
	Retry   *retry.Retrier
	Ownership
	// Definition changes whenever the same rows would give other documents.
	Definition string
	// WholeRows says that a partial source holds whole rows after all.
	WholeRows bool
	// BatchRows and BatchBytes bound a batch, where the sink's defaults are not wanted.
	BatchRows, BatchBytes int
	// MaxRejects is the share of rejected rows, from 0 to 1, past which the run stops.
	MaxRejects float64
	// CheckpointEvery is the least time between checkpoints.
	CheckpointEvery time.Duration
	// Live reads rows again before their documents are deleted. It is nil where they cannot change.
	Live      source.Getter
	MaxDelete sink.DeleteLimit
	// AllowOlder lets a source roll the index back.
	AllowOlder bool
	// Scratch is a folder for sorting.
	Scratch string
	// Audit makes the job a verification.
	Audit *verify.Audit
	// Ignored names the fields that the index adds or changes by itself, which no audit compares.
	Ignored []string
	// Follower says where to find the follower whose job this is.
	Follower string
	// CheckUnfollowed fails if the follower that the index knows of is another, and active.
	CheckUnfollowed func(follower string) error
	// Lenient rejects a row whose columns do not fit the mapping, where that would end the job.
	Lenient bool

	// rebuilds says that the index is verified once it is built, and streams that the job never finishes.
	rebuilds, streams bool
}

// Plan is a job that has been checked against its source and its sink.
type Plan struct {
	Job
	Splits []source.Split

	// holder is nil for a stream, and index also for a holder that can only be read.
	holder sink.Holder
	index  sink.Index
	claim  claim
	// fingerprint identifies the source's state and the job's definition.
	fingerprint string
	ledger      *ledger
	// saved is the last checkpoint, and restarted says that all after it is in doubt.
	saved       checkpoint
	restarted   bool
	resumedRows int64
	notes       []string
	// horizon is the highest timestamp that is not in the future.
	horizon int64
	// unaccounted counts the job's documents that are left over at the end.
	unaccounted int64
	// unmarkedSeen counts the job's documents without a marker that an audit has found rows for.
	unmarkedSeen atomic.Int64
	// refused counts the rejects that the sink has made.
	refused atomic.Int64
	retried atomic.Bool
	// patched knows the size of the documents that patches meet, which their batches hold as well.
	patched sink.Portion

	declaring sync.Mutex
	declared  int // how many of the mapping's fields the sink is ready for
}

// Execute plans, runs and finishes a job in this process.
func Execute(ctx context.Context, job Job) (Summary, error) {
	plan, err := NewPlan(ctx, job)
	if err != nil {
		return Summary{}, err
	}
	defer plan.ledger.close()
	if err := plan.Run(ctx, plan.Splits); err != nil {
		return Summary{}, err
	}
	return plan.Finish(ctx)
}

// NewPlan checks all that can be checked before it changes the sink, and then prepares that.
func NewPlan(ctx context.Context, job Job) (*Plan, error) {
	p := newPlan(job)
	planned := false
	agreed, err := task.Settle(ctx, job.Rounds, p.round(), func() (brief, error) {
		if err := p.check(ctx); err != nil {
			return brief{}, err
		}
		planned = true
		err := p.prepareSink(ctx)
		return p.brief(), err
	})
	if err == nil && !planned {
		err = p.join(ctx, job.Rounds.Plan, agreed)
	}
	if err != nil {
		return nil, err
	}
	return p, p.start()
}

// Check fails for a job that would not start. It changes nothing.
func Check(ctx context.Context, job Job) error { return newPlan(job).check(ctx) }

func newPlan(job Job) *Plan {
	traits := job.Sink.Traits()
	// At a low rate, full batches would keep rows from the sink for minutes.
	if rows, bytes := job.Rate.Within(time.Second / time.Duration(job.Workers)); rows > 0 {
		traits.BatchRows = min(traits.BatchRows, rows)
	} else if bytes > 0 {
		traits.BatchBytes = min(traits.BatchBytes, bytes)
	}
	job.BatchRows, job.BatchBytes = cmp.Or(job.BatchRows, traits.BatchRows), cmp.Or(job.BatchBytes, traits.BatchBytes)
	p := &Plan{Job: job, fingerprint: fmt.Sprintf("%.16x", sha256.Sum256([]byte(job.Source.Info().State+job.Definition)))}
	p.holder, _ = job.Sink.(sink.Holder)
	p.index, _ = job.Sink.(sink.Index)
	p.horizon = sink.Horizon()
	return p
}

func (p *Plan) check(ctx context.Context) (err error) {
	if err := checkRejectsPath(p.State.rejectsPath); err != nil {
		return err
	}
	if p.Splits, err = p.plan(ctx); err != nil {
		return err
	}
	if err := p.stakeClaim(ctx); err != nil {
		return err
	}
	return p.checkFirstRows(ctx)
}

// writes reports whether the job may change its sink.
func (p *Plan) writes() bool { return p.Audit == nil || p.Audit.Repair }

// seesAllRows reports whether a row in the key range that is not read does not exist.
func (p *Plan) seesAllRows() bool {
	return !p.Source.Info().Subset && p.Selection.Changed == cell.AllTime
}

// coversTable reports whether the job reads every row that the table has.
func (p *Plan) coversTable() bool {
	return p.seesAllRows() && p.Selection.Keys.Unbounded() && (p.Audit == nil || p.Audit.Sample == 0)
}

// MaxLiveCheckpointAge bounds how old the rows of a live table can be that a run takes for done.
const MaxLiveCheckpointAge = 24 * time.Hour

// start resumes from a checkpoint, if the index still holds what that counts on.
func (p *Plan) start() error {
	p.Selection.Markers = p.claim.Deletes && p.Source.Info().Subset
	saved, err := p.State.load()
	if err != nil {
		return err
	}
	outdated := p.Source.Info().Live && time.Since(saved.At) > MaxLiveCheckpointAge
	if p.index == nil || p.Audit != nil || p.Rounds != nil || outdated || saved.Fingerprint != p.fingerprint || p.ownDocuments(p.claim.Census) < saved.Counts.documents() {
		saved = checkpoint{Fingerprint: p.fingerprint}
	}
	if p.ledger, err = openLedger(p.State, saved); err == nil {
		p.saved, p.resumedRows = p.ledger.snapshot(), p.ledger.Counts.rows()
	}
	return err
}

// Finish deletes what the splits have listed, commits the sink, checks that it holds what was sent, and clears the checkpoint.
func (p *Plan) Finish(ctx context.Context) (Summary, error) {
	if err := cmp.Or(p.prune(ctx), p.ledger.sync()); err != nil {
		return Summary{}, err
	}
	if err := p.Retry.Do(ctx, p.Sink.Commit); err != nil {
		return Summary{}, fmt.Errorf("committing: %w", err)
	}
	var census sink.Census
	if p.index != nil {
		// A follower that finds its note gone refreshes the index. That mends what the two wrote side by side.
		record := &p.claim.Record
		record.Follower = p.Follower
		var err error
		if census, err = p.checkCount(ctx); errors.Is(err, errLost) { // it may be that follower that has deleted them
			return Summary{}, errors.Join(err, p.saveRecord(ctx))
		} else if err != nil {
			return Summary{}, err
		}
		if p.coversTable() {
			p.unaccounted = max(census.Own-p.ledger.Counts.documents(), 0)
		}
		record.Filling, record.Vintage = "", record.After(p.Source.Info(), p.coversTable(), p.ledger.Seen.Newest)
		if p.seesAllRows() {
			record.Before = 0
		}
		if err := p.saveRecord(ctx); err != nil {
			return Summary{}, err
		}
	}
	return p.summarize(census), p.State.Clear()
}

var errLost = errors.New("something drops or deletes them, and a rerun starts over")

// StartsOver reports whether nothing that was done before an error may count in the next run.
func StartsOver(err error) bool {
	return errors.Is(err, errLost) || errors.Is(err, errMostlyRejects) || errors.As(err, new(*sink.TooManyDeletions))
}

// checkCount catches a server that has lost or dropped documents after acknowledging them.
func (p *Plan) checkCount(ctx context.Context) (census sink.Census, err error) {
	const patience = 20 * time.Second // for replicas that follow their leader by polling
	sent := p.ledger.Counts.documents()
	for deadline := time.Now().Add(min(patience, p.Retry.Patience)); ; {
		if census, err = p.takeCensus(ctx); err != nil || p.ownDocuments(census) >= sent {
			return census, err
		}
		if time.Now().After(deadline) {
			return census, errors.Join(p.State.Clear(), fmt.Errorf(
				"the index took %d documents, but shows only %d of this job; %w", sent, p.ownDocuments(census), errLost))
		}
		retry.Sleep(ctx, time.Second)
	}
}
