package pipeline

import (
	"errors"
	"io"
	"sync"

	"golang.org/x/sys/cpu"

	"hbindex/internal/cell"
	"hbindex/internal/doc"
	"hbindex/internal/sink"
)

// filler maps rows into batches, on one worker.
type filler struct {
	plan    *Plan
	batches *sync.Pool
	mapper  *rowMapper
	row     cell.Row
	_       cpu.CacheLinePad // workers write to theirs for every row, so no two may share a cache line
}

func (p *Plan) newFiller(batches *sync.Pool) func() worker[*batch] {
	return func() worker[*batch] {
		return (&filler{plan: p, batches: batches, mapper: p.newRowMapper()}).readPiece
	}
}

// readPiece emits batches whose key ranges hold all of the piece, so that finished ranges join up.
func (f *filler) readPiece(rows *pieceRows, emit func(*batch, int) error) error {
	for keys := rows.Keys; ; {
		b := f.batches.Get().(*batch)
		b.reset(keys)
		err := f.fill(b, rows)
		b.counts.Withheld, f.mapper.Withheld = f.mapper.Withheld, 0
		if errors.Is(err, io.EOF) {
			return emit(b, b.size())
		} else if err != nil {
			return err
		}
		b.full, b.keys.Stop = true, cell.Successor(f.row.Key)
		keys.Start = b.keys.Stop
		if err := emit(b, b.size()); err != nil {
			return err
		}
	}
}

func (f *filler) fill(b *batch, rows *pieceRows) error {
	p, change := f.plan, &f.mapper.change
	most := p.BatchRows
	if p.claim.Mode == Patch {
		most = min(most, p.patched.Within(p.BatchBytes))
	}
	for n := 0; n < most && b.size() < p.BatchBytes; n++ {
		if err := rows.Next(&f.row); err != nil {
			return err
		}
		rejected, err := f.mapper.apply(&f.row)
		if rejected != nil {
			b.reject(f.row.Key, rejected)
		}
		if p.index != nil {
			b.seen.Newest = max(b.seen.Newest, sink.NewestIn(&f.row, p.horizon))
		}
		switch {
		case err != nil:
		case change.Op == doc.Delete && !p.claim.Lists && p.Audit == nil:
			if p.removes() {
				err = p.ledger.docket.add(emptyRow, f.row.Key)
			}
		case p.holds():
			f.mapper.holdApplied(b, &f.row, rejected)
		default:
			p.add(b, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
