package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"strings"

	"hbindex/internal/cell"
	"hbindex/internal/doc"
	"hbindex/internal/fault"
	"hbindex/internal/mapping"
	"hbindex/internal/source"
)

// Sample is what one row would become.
type Sample struct {
	Change doc.Change
	// Rejected is the reason why the row has no document.
	Rejected error
}

// Preview maps the first rows, and returns them with notes for the user. It writes nothing.
func Preview(ctx context.Context, in Input, m *mapping.Mapping, rows int) (samples []Sample, notes []string, err error) {
	notes, err = Peek(ctx, in, rows, sampleInto(&samples, m))
	return samples, append(notes, m.Notes()...), err
}

func sampleInto(samples *[]Sample, m *mapping.Mapping) func(*cell.Row) error {
	mapper := m.NewMapper()
	return func(row *cell.Row) error {
		var change doc.Change
		switch err := mapper.Map(row, &change); {
		case fault.IsUsage(err):
			return err
		case err != nil || change.Op != doc.Delete:
			change.ID = m.IDs.ID(row.Key)
			*samples = append(*samples, Sample{Change: change.Clone(), Rejected: err})
		}
		return nil
	}
}

// checkFirstRows finds most faults of a job before it writes. It speaks of a likely misspelling at
// once, while the run can still be stopped.
func (p *Plan) checkFirstRows(ctx context.Context) error {
	const rows = 20
	var samples []Sample
	r, err := peek(ctx, p.Input, p.Splits, rows, sampleInto(&samples, p.Mapping))
	if p.Lenient && fault.IsUsage(err) {
		return nil
	} else if err != nil || len(samples) < rows { // a shorter run is over before the note is read
		return err
	}
	notes, err := r.explainUnseen(ctx, firstRowsLack)
	for _, note := range notes {
		if strings.HasSuffix(note, "?") {
			p.Retry.Notify("note: " + note)
		}
	}
	return err
}

var errEnough = errors.New("enough rows")

// Peek shows visit the first rows of the input, in key order, and returns notes for the user.
func Peek(ctx context.Context, in Input, limit int, visit func(*cell.Row) error) ([]string, error) {
	splits, err := in.plan(ctx)
	if err != nil {
		return nil, err
	}
	r, err := peek(ctx, in, splits, limit, visit)
	if err != nil {
		return nil, err
	}
	return r.explainUnseen(ctx, firstRowsLack)
}

func peek(ctx context.Context, in Input, splits []source.Split, limit int, visit func(*cell.Row) error) (*reading, error) {
	in.Progress, in.Rate, in.Selection.Markers = &source.Progress{}, source.Rate{}, in.Source.Info().Subset
	r, seen := newReading(in, splits, true), 0
	// Workers only find the rows, so that the fields are learnt in key order.
	err := fanOut(ctx, r, func() worker[*cell.Row] {
		return func(rows *pieceRows, emit func(*cell.Row, int) error) error { return emitFirst(rows, emit, limit) }
	}, func(row *cell.Row) error {
		if err := visit(row); err != nil {
			return err
		}
		if seen++; seen == limit {
			return errEnough
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errEnough):
		return nil, err
	case seen == 0:
		return r, r.checkSomethingSelected(ctx)
	}
	return r, nil
}

// checkSomethingSelected is for a reading that has found no row. It refuses a job whose columns
// select nothing at all, which is never what was meant.
func (r *reading) checkSomethingSelected(ctx context.Context) error {
	if s := r.Selection; len(s.Columns) == 0 || !s.Keys.Unbounded() || s.Changed != cell.AllTime || s.Times.Min > 0 {
		return nil
	}
	notes, err := r.explainUnseen(ctx, allRowsLack)
	if present, failure := sampleColumns(ctx, r.Input); err != nil || len(present) == 0 || len(notes) == 0 {
		return cmp.Or(err, failure)
	}
	return fault.Usage("there is nothing to index: %s", strings.Join(notes, "\n"))
}

func emitFirst(rows *pieceRows, emit func(*cell.Row, int) error, limit int) error {
	for range limit {
		row := new(cell.Row)
		if err := rows.Next(row); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := emit(row, math.MaxInt); err != nil { // it fills its lane, so few are read that nobody sees
			return err
		}
	}
	return nil
}
