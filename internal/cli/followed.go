package cli

import (
	"context"
	"errors"
	"fmt"
	"path"

	"hbindex/internal/cell"
	"hbindex/internal/follow"
	"hbindex/internal/hbase/client"
	"hbindex/internal/job"
	"hbindex/internal/pipeline"
	"hbindex/internal/sink"
	"hbindex/internal/sink/indextable"
	"hbindex/internal/source"
	"hbindex/internal/verify"
)

// followed is the [follow.Index] of a job. Each call has a session of its own, so that a failure
// leaves nothing behind for the next.
type followed struct {
	*app
	job  *job.Job
	peer *follow.Peer
}

// with runs do on a copy of the job, which reads the table as the backfill does or else directly.
func (f *followed) with(ctx context.Context, backfills bool, seen func(*cell.Row), do func(*session) error) error {
	j := *f.job
	j.Rebuild, j.ViaSnapshot = false, backfills && (j.Backfill == job.FromSnapshot || j.Backfill == "" && j.ViaSnapshot)
	if !backfills {
		j.On = ""
	}
	return f.withSession(ctx, &j, func(s *session) error {
		s.follower, s.seen = f.peer.Reference(), seen
		return do(s)
	})
}

func (f *followed) Check(ctx context.Context) error {
	if f.job.On != "" {
		if _, err := f.findEngine(f.job); err != nil {
			return err
		}
	}
	return f.with(ctx, false, nil, func(s *session) error {
		state, err := s.streamState(ctx)
		if err != nil {
			return err
		}
		if s.Sink.Kind == job.IndexTable {
			_, err := f.openBuild(ctx, s, state)
			return err
		}
		j, err := f.openDocuments(ctx, s, state)
		if err != nil {
			return err
		}
		return pipeline.Check(ctx, j)
	})
}

func (f *followed) Backfill(ctx context.Context, token string, seen func(*cell.Row)) (doubtful bool, err error) {
	err = f.with(ctx, true, seen, func(s *session) error {
		s.Token = token
		result, err := f.runSession(ctx, s)
		if summary := result.Summary; err == nil {
			f.peer.Log(fmt.Sprintf("%s: backfilled: %d written, %d unchanged, %d deleted, %d rejected", s.Sink, summary.Written, summary.Unchanged, summary.Deleted, summary.Rejected))
		}
		doubtful = result.Summary.Retried
		return err
	})
	return doubtful, err
}

func (f *followed) Compare(ctx context.Context, keys cell.Range, findings *verify.List, seen func(*cell.Row)) (verdict verify.Verdict, err error) {
	err = f.with(ctx, false, seen, func(s *session) error {
		s.Keys, s.RejectsFile, s.MaxRejects, s.audit = s.Keys.Intersect(keys), "", 1, &verify.Audit{Findings: findings, Quick: true}
		if s.Keys.Empty() {
			return nil
		}
		result, err := f.runSession(ctx, s)
		verdict = result.Verdict
		return err
	})
	return verdict, err
}

func (f *followed) Stream(ctx context.Context, fence func() error, seen func(*cell.Row), use func(sink.Stream) error) error {
	return f.with(ctx, false, seen, func(s *session) error {
		s.Rate.Rows, s.Rate.Bytes = 0, 0 // the rate is for scans
		state, err := s.streamState(ctx)
		if err != nil {
			return err
		}
		if s.Sink.Kind == job.IndexTable {
			return f.streamEntries(ctx, s, state, fence, use)
		}
		j, err := f.openDocuments(ctx, s, state)
		if err != nil {
			return err
		}
		j.Lenient = true
		stream, err := pipeline.OpenStream(ctx, j, fence)
		if err != nil {
			return err
		}
		defer stream.Close()
		return use(stream)
	})
}

func (f *followed) streamEntries(ctx context.Context, s *session, state *pipeline.State, fence func() error, use func(sink.Stream) error) error {
	build, err := f.openBuild(ctx, s, state)
	if err != nil {
		return err
	}
	reject, closeRejects, err := pipeline.OpenRejects(state)
	if err != nil {
		return err
	}
	defer closeRejects()
	stream, err := indextable.OpenStream(ctx, build, fence, reject)
	if err != nil {
		return err
	}
	return use(stream)
}

func (f *followed) openBuild(ctx context.Context, s *session, state *pipeline.State) (*indextable.Build, error) {
	options, err := s.tableOptions(ctx)
	if err != nil {
		return nil, err
	}
	layout, _, err := s.openTableJob(ctx, options, func() (source.Source, error) { return f.openIndexSource(ctx, s, state) })
	if err != nil {
		return nil, err
	}
	build, err := indextable.Open(ctx, options, layout)
	if err == nil {
		s.onClose(build.Close)
	}
	return build, err
}

func (f *followed) Noted(ctx context.Context) (noted bool, err error) {
	err = f.with(ctx, false, nil, func(s *session) error {
		if s.Sink.Kind != job.IndexTable {
			_, record, err := f.openRecord(ctx, s)
			noted = record.Follower != ""
			return err
		}
		table, err := s.findIndexTable(ctx)
		if table != nil {
			noted, err = indextable.HasFollower(ctx, table)
		}
		return err
	})
	return noted, err
}

func (f *followed) Release(ctx context.Context) error {
	return f.with(ctx, false, nil, func(s *session) error {
		state, err := s.lockState(ctx)
		if err == nil {
			err = state.Clear()
		}
		return errors.Join(err, f.forget(ctx, s))
	})
}

func (f *followed) forget(ctx context.Context, s *session) error {
	if s.Sink.Kind == job.IndexTable {
		table, err := s.findIndexTable(ctx)
		if table == nil {
			return err
		}
		return indextable.ForgetFollower(ctx, table)
	}
	index, record, err := f.openRecord(ctx, s)
	if err != nil || record.Follower == "" {
		return err
	}
	record.Follower = ""
	return index.SetRecord(ctx, s.Name, record)
}

func (f *followed) openRecord(ctx context.Context, s *session) (index sink.Index, record sink.Record, err error) {
	opened, err := f.openSink(ctx, s)
	if err == nil {
		index = opened.(sink.Index)
		record, err = index.Record(ctx, s.Name)
	}
	return index, record, err
}

func (s *session) findIndexTable(ctx context.Context) (*client.Table, error) {
	cluster, name, err := s.connect(ctx, s.Sink.Path)
	if err != nil {
		return nil, err
	}
	return cluster.FindTable(ctx, name)
}

// streamState names files of the stream's own, so that it leaves the backfill's rejects alone.
func (s *session) streamState(ctx context.Context) (*pipeline.State, error) {
	folder, err := s.stateFolder()
	identity, failure := s.sinkIdentity(ctx)
	rejects := s.RejectsFile
	if rejects != "" && path.Dir(rejects) != "/dev" {
		rejects += ".stream"
	}
	return pipeline.NewState(folder, identity+" stream", rejects), errors.Join(err, failure)
}
