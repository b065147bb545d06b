package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"hbindex/internal/cell"
	"hbindex/internal/hbase/schema"
	"hbindex/internal/job"
	"hbindex/internal/mapping"
	"hbindex/internal/pipeline"
	"hbindex/internal/sink"
	"hbindex/internal/sink/indextable"
	"hbindex/internal/source"
	"hbindex/internal/text"
)

// sink takes the source if that can be read.
func (d *doctor) sink(ctx context.Context, src source.Source) {
	if d.Sink.Kind == job.IndexTable {
		if src != nil {
			d.judge("index table", d.checkIndexTable(ctx, src), "it can be written")
		}
		return
	}
	hosts, reached := d.Sink.Hosts, true
	for _, host := range hosts {
		d.Sink.Hosts = []string{host}
		opened, err := d.openSink(ctx, d.session)
		version := ""
		if err == nil {
			version = opened.(sink.Examiner).Version(ctx)
		}
		reached = d.judge(host, err, "%s", version) && reached
	}
	// Closing a sink would put back the settings of a build that is under way.
	if d.Sink.Hosts, d.paused = hosts, true; src == nil || !d.mapping(ctx, src) || !reached || !d.Sink.IsServer() {
		return
	}
	var exists bool
	j, err := d.documentJob(ctx, d.session, src)
	if err == nil && !d.Rebuild {
		j.State, j.CheckUnfollowed = pipeline.NewState("", "", d.RejectsFile), nil
		exists, err = pipeline.Examine(ctx, j, j.Sink.(sink.Examiner))
	}
	d.judge("index", err, "%s", map[bool]string{true: "it takes the job's fields and writes", false: "the job will make a new one"}[exists])
}

func (d *doctor) mapping(ctx context.Context, src source.Source) bool {
	const rows = 100
	m, err := mapping.New(d.MappingOptions(nil))
	var samples []pipeline.Sample
	var notes []string
	if err == nil {
		samples, notes, err = pipeline.Preview(ctx, d.newIndexInput(src, m), m, rows)
	}
	for _, note := range notes {
		d.record("mapping", warned, note)
	}
	if i := slices.IndexFunc(samples, func(s pipeline.Sample) bool { return s.Rejected != nil }); i >= 0 {
		err = cmp.Or(err, fmt.Errorf("row %s would be rejected: %w; mend the row, or the job as hbindex init proposes", text.Escape(samples[i].Change.Key), samples[i].Rejected))
	}
	return d.judge("mapping", err, "the first %d rows give documents", len(samples))
}

func (d *doctor) checkIndexTable(ctx context.Context, src source.Source) error {
	options, err := d.tableOptions(ctx)
	if err != nil {
		return err
	}
	cluster := options.Cluster
	if table, err := cluster.FindTable(ctx, options.Name); err == nil && table == nil {
		if err := cluster.CheckGrant(ctx, "C", schema.TableName{Namespace: options.Name.Namespace}); err != nil {
			return err
		}
	} else if err := cmp.Or(cluster.CheckGrant(ctx, "RWC", options.Name), err); err != nil {
		return err
	}
	layout, in, err := d.openTableJob(ctx, options, func() (source.Source, error) { return src, nil })
	if err != nil {
		return err
	} else if _, err := pipeline.Peek(ctx, in, 1, func(*cell.Row) error { return nil }); err != nil {
		return err
	}
	layout.CheckUnfollowed = nil
	build, err := indextable.Open(ctx, options, layout)
	if err != nil {
		return err
	}
	return build.Close(ctx)
}
