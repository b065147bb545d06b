package mapping

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/cpu"

	"hbindex/internal/cell"
	"hbindex/internal/doc"
	"hbindex/internal/entry"
)

// MaxEntries limits the entries of one row in one index. Lists in a composite multiply.
const MaxEntries = 100_000

// Entries is what one row has in an index table. It is valid until the row or its indexer is used again.
type Entries struct {
	// Keys are the entries' keys up to the row key, in order.
	Keys [][]byte
	// Included are the cells that each entry carries.
	Included []*cell.Cell
	// Failures say why some entries are missing.
	Failures []error
	// Withheld counts the protected cells that were left out.
	Withheld int64
}

// Indexer applies an indexing, for one goroutine.
type Indexer struct {
	*Indexing
	// changed leaves out entries whose cells all lie outside it.
	changed   cell.TimeRange
	evaluator *evaluator
	indexes   []indexState

	entries  Entries
	key, all []byte
	ordered  []byte
	chosen   []*picked
	skipped  []*partState
	room     int // for more entries of this index
	tooLong  bool
	_        cpu.CacheLinePad // workers write to theirs for every row, so no two may share a cache line
}

type indexState struct {
	name   string
	prefix []byte
	parts  []partState
}

type partState struct {
	typ      *Type
	picker   *picker
	computed *variable
	values   []picked
}

// NewIndexer returns an indexer. changed is the time that a run is limited to.
func (x *Indexing) NewIndexer(changed cell.TimeRange) *Indexer {
	if len(x.Include) > 0 || x.Filter != "" { // a change to any of their columns bears on all entries
		changed = cell.AllTime
	}
	indexer := &Indexer{Indexing: x, changed: changed, evaluator: x.script.newEvaluator(x.IncludeProtected, doc.EscapedIDs)}
	indexer.evaluator.memory.tracks = true
	for _, index := range x.Indexes {
		state := indexState{name: index.Name(), prefix: index.Prefix()}
		for _, part := range index {
			state.parts = append(state.parts, partState{typ: x.TypeOf(part), picker: newPicker(part, x.IncludeProtected, &indexer.evaluator.memory), computed: x.computedBy(part)})
		}
		indexer.indexes = append(indexer.indexes, state)
	}
	return indexer
}

// Entries returns a row's entries. A bad value costs only those that it would be in.
func (x *Indexer) Entries(row *cell.Row) *Entries {
	e := &x.entries
	e.Keys, e.Included, e.Failures, e.Withheld, x.all = e.Keys[:0], e.Included[:0], e.Failures[:0], 0, x.all[:0]
	if row.TooLarge() {
		e.Failures = append(e.Failures, cell.ErrRowTooLarge)
		return e
	}
	if !x.collectIncluded(row) {
		return e
	}
	if passes, err := x.evaluator.admits(row); err != nil {
		e.Failures = append(e.Failures, err)
	} else if passes {
		for i := range x.indexes {
			x.addEntries(&x.indexes[i], row)
		}
	}
	return e
}

// collectIncluded also reports whether the row has any cell that may be shown.
func (x *Indexer) collectIncluded(row *cell.Row) bool {
	e := &x.entries
	for i := range row.Cells {
		c := &row.Cells[i]
		switch {
		case c.Protected && !x.IncludeProtected:
			e.Withheld++
		case len(x.Include) == 0 || i > 0 && c.SameColumn(&row.Cells[i-1]):
		case slices.ContainsFunc(x.Include, func(column cell.Column) bool { return column.Has(c) }):
			e.Included = append(e.Included, c)
		}
	}
	return int(e.Withheld) < len(row.Cells)
}

func (x *Indexer) addEntries(index *indexState, row *cell.Row) {
	e := &x.entries
	fail := func(err error) { e.Failures = append(e.Failures, fmt.Errorf("index %s: %w", index.name, err)) }
	for i := range index.parts {
		if err := x.pick(&index.parts[i], row); err != nil {
			fail(err)
		}
		if len(index.parts[0].values) == 0 {
			return
		}
	}
	first := len(e.Keys)
	x.key, x.room, x.tooLong = append(x.key[:0], index.prefix...), MaxEntries, false
	x.combine(index.parts, len(row.Key), false)
	if x.tooLong {
		fail(fmt.Errorf("an entry's key would pass the limit of %s bytes; index a part of the value, as with /bytes:0:1000", humanize.Comma(entry.MaxKeyBytes)))
	}
	if x.room < 0 {
		e.Keys = e.Keys[:first]
		fail(fmt.Errorf("the row would pass the limit of %s entries", humanize.Comma(MaxEntries)))
	}
	if own := e.Keys[first:]; len(own) > 1 {
		slices.SortFunc(own, bytes.Compare)
		e.Keys = e.Keys[:first+len(slices.CompactFunc(own, bytes.Equal))]
	}
}

func (x *Indexer) pick(part *partState, row *cell.Row) (err error) {
	if part.computed == nil {
		part.values, err = part.picker.pick(row, true)
		return err
	}
	found, err := x.evaluator.data(part.computed)
	part.values = part.values[:0]
	for _, data := range found {
		part.values = append(part.values, picked{piece{data: data}, cell.AllTime})
	}
	return err
}

// combine goes on from x.key with each value of the next part that belongs with those chosen so
// far: it stood in the row at the same time, and in the same element of a list. Where none belongs
// with all the others, the part is missing, so that a query on those still finds the row.
func (x *Indexer) combine(parts []partState, rowKeyBytes int, changed bool) {
	start := len(x.key)
	if len(parts) == 0 {
		x.addEntry(rowKeyBytes, changed)
		return
	}
	part, needed := &parts[0], false
	for i := 0; i < len(part.values) && x.room >= 0; i++ {
		value := &part.values[i]
		if !x.belongs(value) {
			continue
		}
		needed = needed || len(x.chosen) == 0 || fitsAll(value, parts[1:])
		x.ordered = part.typ.appendOrdered(x.ordered[:0], value.data)
		x.key, x.chosen = entry.AppendPart(x.key[:start], x.ordered), append(x.chosen, value)
		x.combine(parts[1:], rowKeyBytes, changed || value.times == cell.AllTime || x.changed.Contains(value.times.Min))
		x.chosen = x.chosen[:len(x.chosen)-1]
	}
	if !needed && x.room >= 0 {
		x.key, x.skipped = append(x.key[:start], entry.Missing...), append(x.skipped, part)
		x.combine(parts[1:], rowKeyBytes, changed)
		x.skipped = x.skipped[:len(x.skipped)-1]
	}
}

// addEntry adds x.key, unless a part that it takes for missing has a value that would do.
func (x *Indexer) addEntry(rowKeyBytes int, changed bool) {
	for _, part := range x.skipped {
		for i := range part.values {
			if x.belongs(&part.values[i]) {
				return
			}
		}
	}
	if x.room--; len(x.key)+rowKeyBytes > entry.MaxKeyBytes {
		x.tooLong = true
	} else if changed {
		x.all = append(x.all, x.key...)
		x.entries.Keys = append(x.entries.Keys, x.all[len(x.all)-len(x.key):])
	}
}

func (x *Indexer) belongs(value *picked) bool {
	for _, chosen := range x.chosen {
		if !fit(chosen, value) {
			return false
		}
	}
	return true
}

func fitsAll(value *picked, parts []partState) bool {
	for p := range parts {
		for i := range parts[p].values {
			if !fit(value, &parts[p].values[i]) {
				return false
			}
		}
	}
	return true
}

func fit(a, b *picked) bool { return a.times.Overlaps(b.times) && together(a.trail, b.trail) }
