package follow

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"hbindex/internal/cell"
)

// queue is a job's spool, and how far its edits have come. It is safe for concurrent use.
type queue struct {
	*spool
	job    string
	shared *shared
	limit  int64
	log    func(format string, args ...any)

	mu sync.Mutex
	// committed is the offset up to which the sink has the edits durably, and shows them.
	committed int64
	// vouched is the offset up to which HBase was acknowledged on the word of the spool alone.
	vouched int64
	// flowing says that the edits are being written at the moment.
	flowing bool
	repeats []repeat
	// changed is closed and replaced whenever any of this changes, or the spool grows or shrinks.
	changed chan struct{}
}

// repeat is edits that must be done again later: those given, or else all between two offsets.
type repeat struct {
	from, to int64
	edits    []edit
	due      time.Time
	// unwritten says that the edits have not been done at all.
	unwritten bool
}

// edit changes the queue, and wakes all who wait on it.
func (q *queue) edit(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	close(q.changed)
	q.changed = make(chan struct{})
}

// await returns once done, which is called under the lock, is true.
func (q *queue) await(ctx context.Context, done func() bool) error {
	for {
		q.mu.Lock()
		finished, changed := done(), q.changed
		if q.mu.Unlock(); finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// safe returns the offset before which the spool is no longer needed. It needs the lock.
func (q *queue) safe() int64 {
	safe := q.committed
	for _, r := range q.repeats {
		safe = min(safe, r.from)
	}
	return safe
}

// add appends records, and returns the offset after them. A spool that is full, or cannot be written,
// gives way to a refresh.
func (q *queue) add(records []byte) (end int64, err error) {
	defer q.edit(func() {})
	if err := q.shared.seat.Check(); err != nil { // a standby on this host may have the spool by now
		return 0, err
	}
	if end, err = q.append(records); err == nil {
		if start, _ := q.bounds(); end-start <= q.limit {
			return end, nil
		}
		err = errors.New("the spool has reached its limit")
	}
	return q.abandon(err)
}

// abandon trades all that is spooled for a refresh.
func (q *queue) abandon(cause error) (end int64, err error) {
	_, end = q.bounds()
	if err := q.shared.updateJob(q.job, func(j *jobState) { j.owe(cell.Range{}) }); err != nil {
		return end, err
	}
	q.log("%v, so a refresh will take the place of its edits", cause)
	q.edit(func() { q.committed = max(q.committed, end) })
	return end, q.free(end)
}

// free releases the spool before an offset, and then wakes those who wait for room.
func (q *queue) free(offset int64) error {
	defer q.edit(func() {})
	return q.release(offset)
}

// holdFor is how long HBase waits for the sink, before the spool answers for the edits.
const holdFor = time.Second

// settle returns once HBase may forget the edits before an offset. While the sink keeps up, that is
// when it has them, so that a follower on another host can take over without reading the table.
func (q *queue) settle(ctx context.Context, offset int64) error {
	waiting, cancel := context.WithTimeout(ctx, holdFor)
	defer cancel()
	_ = q.await(waiting, func() bool { return q.committed >= offset || !q.flowing || q.vouched > q.committed })

	q.mu.Lock()
	inSink := q.safe() >= offset
	if !inSink {
		q.vouched = max(q.vouched, offset)
	}
	if q.mu.Unlock(); inSink {
		return nil
	}
	return q.vouch()
}

// vouch makes the spool answer for its edits, or else a refresh.
func (q *queue) vouch() error {
	if err := q.sync(); err != nil {
		_, err = q.abandon(err)
		return err
	}
	return q.declare()
}

// declare tells other followers whether they would miss edits without this spool.
func (q *queue) declare() error {
	return q.shared.updateJob(q.job, func(j *jobState) {
		q.mu.Lock()
		defer q.mu.Unlock()
		if j.Spool = ""; q.vouched > q.safe() {
			j.Spool = q.id
		}
	})
}

// commit notes that the sink has the edits before an offset.
func (q *queue) commit(offset int64) error {
	var safe int64
	q.edit(func() {
		q.committed = max(q.committed, offset)
		safe = q.safe()
	})
	return errors.Join(q.free(safe), q.declare())
}

// requeue appends the repeats that are due, and returns when the next one is.
func (q *queue) requeue() (next time.Time, err error) {
	for {
		q.mu.Lock()
		slices.SortStableFunc(q.repeats, func(a, b repeat) int { return a.due.Compare(b.due) })
		var r repeat
		if len(q.repeats) > 0 {
			r = q.repeats[0]
		}
		if q.mu.Unlock(); r.due.IsZero() || r.due.After(time.Now()) {
			return r.due, nil
		}
		if err := q.appendAgain(r); err != nil {
			return next, err
		}
		q.edit(func() { q.repeats = q.repeats[1:] })
	}
}

func (q *queue) appendAgain(r repeat) (err error) {
	if start, _ := q.bounds(); r.edits == nil && r.from < start {
		return q.shared.updateJob(q.job, func(j *jobState) { j.owe(cell.Range{}) })
	}
	end := int64(0)
	for edits, from := r.edits, r.from; err == nil && (len(edits) > 0 || r.edits == nil && from < r.to); edits = nil {
		if edits == nil {
			if edits, from, err = q.read(from, r.to, windowBytes); err != nil {
				_, err = q.abandon(err)
				return err
			}
		}
		var records []byte
		for _, e := range edits {
			e.received = 0 // its lag has been counted
			records = e.append(records)
		}
		end, err = q.add(records)
	}
	// The originals are about to be released, and HBase may have forgotten them.
	q.edit(func() { q.vouched = max(q.vouched, end) })
	return errors.Join(err, q.vouch())
}

// drain returns once all that the spool holds now is in the sink. An edit that came too early goes
// round once more.
func (q *queue) drain(ctx context.Context) error {
	_, end := q.bounds()
	err := q.await(ctx, func() bool {
		return q.committed >= end && !slices.ContainsFunc(q.repeats, func(r repeat) bool { return r.unwritten && r.from < end })
	})
	_, end = q.bounds()
	return cmp.Or(err, q.await(ctx, func() bool { return q.committed >= end }))
}

// mark adds rows that no edit has named, at the pace at which they are written.
func (q *queue) mark(ctx context.Context, edits []edit) error {
	var records []byte
	for i := range edits {
		records = edits[i].append(records)
	}
	err := q.await(ctx, func() bool {
		start, end := q.bounds()
		return end == start || end-start+int64(len(records)) < min(q.limit/2, 2*windowBytes)
	})
	if err == nil {
		_, err = q.add(records)
	}
	return err
}

const wholeSpool = math.MaxInt64
