package scan

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"

	"hbindex/internal/cell"
	"hbindex/internal/hbase/hfile"
	"hbindex/internal/storage"
)

// Input is a store file as its region sees it.
type Input struct {
	File *hfile.Reader
	// Name is its name in the region, which for a link or a reference is not the HFile's.
	Name string
	// Keys are the rows that count. A reference has only half of them.
	Keys cell.Range
	// Top says that it refers to the upper half of a file.
	Top bool
}

// cursor is a position in one input.
type cursor struct {
	*hfile.Scanner
	input Input
	// fileSeq is the file's place in write order. In a bulk-loaded file it stands for every cell's.
	fileSeq     int64
	usesFileSeq bool
	// rank settles ties between cells that are equal in all else. The lowest wins.
	rank int
	// halved is set where the input ends before the scan does.
	halved bool
}

var seqInName = regexp.MustCompile(`_SeqId_(\d+)_`)

func newCursor(input Input, scanned cell.Range, readAhead int) *cursor {
	info := &input.File.Info
	c := &cursor{Scanner: input.File.NewScanner(readAhead), input: input, fileSeq: info.MaxSeq}
	c.halved = len(input.Keys.Stop) > 0 && !scanned.EndsBy(input.Keys.Stop)
	bulkLoaded := info.BulkLoadTime != nil
	if named := seqInName.FindAllStringSubmatch(path.Base(input.Name), -1); named != nil {
		bulkLoaded = true
		c.fileSeq, _ = strconv.ParseInt(named[len(named)-1][1], 10, 64)
	}
	if input.Top && c.fileSeq >= 0 {
		c.fileSeq++
	}
	if bulkLoaded && info.KeepsSeq {
		c.fileSeq++
	}
	c.usesFileSeq = bulkLoaded && !info.KeepsSeq
	return c
}

// newerFirst orders files as HBase does: by sequence id, then the smaller, the later loaded, and
// the greater name.
func newerFirst(a, b *cursor) int {
	loaded := func(c *cursor) int64 { return *cmp.Or(c.input.File.Info.BulkLoadTime, new(int64(math.MaxInt64))) }
	return cmp.Or(
		cmp.Compare(b.fileSeq, a.fileSeq),
		cmp.Compare(a.input.File.Info.Size, b.input.File.Info.Size),
		cmp.Compare(loaded(b), loaded(a)),
		cmp.Compare(b.input.Name, a.input.Name))
}

// settle finishes a move of the scanner, and reports whether the cursor is on a cell.
func (c *cursor) settle(moved bool) bool {
	if c.usesFileSeq {
		c.KV.Seq = c.fileSeq
	}
	return moved && (!c.halved || !c.input.Keys.EndsBy(c.KV.Row))
}

func (c *cursor) before(other *cursor) bool {
	if order := c.KV.Compare(&other.KV.Key); order != 0 {
		return order < 0
	}
	if c.KV.Seq != other.KV.Seq {
		return c.KV.Seq > other.KV.Seq
	}
	return c.rank < other.rank
}

// merge yields the cells of many files in one order. Its moves return the cursor that is on the
// least cell, or nil at the end or on an error.
type merge struct {
	all       []*cursor
	heap      []*cursor
	rival     *cursor // on the least row below the top, if there is one
	contested bool    // the rival had the current row when that began
	err       error
}

func newMerge(inputs []Input, keys cell.Range) *merge {
	// Reads of 256 KiB stay in the processor's cache. Many files share a budget instead.
	readAhead := min(256<<10, (4<<20)/max(len(inputs), 1))
	m := &merge{}
	for _, input := range inputs {
		m.all = append(m.all, newCursor(input, keys, readAhead))
	}
	slices.SortStableFunc(m.all, newerFirst)
	for rank, c := range m.all {
		c.rank = rank
	}
	m.heap = slices.Clone(m.all)
	// Each first seek waits for its storage several times, so they do that together.
	// None may be left out, which would pass for an empty file. The cursors keep their errors.
	found := make([]bool, len(m.all))
	_ = storage.InParallel(context.Background(), len(m.all), func(_ context.Context, rank int) error {
		c := m.all[rank]
		first := cell.FirstKey(keys.Intersect(c.input.Keys).Start, nil, nil)
		found[rank] = c.Seek(&first)
		return nil
	})
	m.moveAll(func(c *cursor) bool { return found[c.rank] })
	return m
}

func (m *merge) top() *cursor {
	if len(m.heap) == 0 || m.err != nil {
		return nil
	}
	return m.heap[0]
}

// startRow prepares for calls to next within the row that the top cursor is on.
func (m *merge) startRow() {
	m.contested = m.rival != nil && bytes.Equal(m.rival.KV.Row, m.heap[0].KV.Row)
}

// next moves past a cell of the given row, and reports whether the next cell is in that row too.
func (m *merge) next(row []byte) (_ *cursor, sameRow bool) {
	c := m.heap[0]
	if c.settle(c.Next()) {
		// A file mostly has a row to itself, and then mostly the next row too.
		sameRow = bytes.Equal(c.KV.Row, row)
		if m.rival == nil || sameRow && !m.contested || !sameRow && bytes.Compare(c.KV.Row, m.rival.KV.Row) < 0 {
			return c, sameRow
		}
	} else {
		last := len(m.heap) - 1
		m.heap[0], m.heap, m.err = m.heap[last], m.heap[:last], c.Err()
	}
	m.sink(0)
	m.findRival()
	return m.topIn(row)
}

func (m *merge) topIn(row []byte) (_ *cursor, sameRow bool) {
	c := m.top()
	return c, c != nil && bytes.Equal(c.KV.Row, row)
}

// seek is next for a jump to key.
func (m *merge) seek(key *cell.Key, row []byte) (_ *cursor, sameRow bool) {
	m.moveAll(func(c *cursor) bool { return c.Seek(key) })
	return m.topIn(row)
}

func (m *merge) moveAll(move func(*cursor) bool) {
	m.heap = slices.DeleteFunc(m.heap, func(c *cursor) bool {
		ended := !c.settle(move(c))
		m.err = cmp.Or(m.err, c.Err())
		return ended
	})
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	m.findRival()
}

func (m *merge) findRival() {
	switch heap := m.heap; {
	case len(heap) < 2:
		m.rival = nil
	case len(heap) > 2 && bytes.Compare(heap[2].KV.Row, heap[1].KV.Row) < 0:
		m.rival = heap[2]
	default:
		m.rival = heap[1]
	}
}

// sink restores the heap below i. container/heap would put an interface call in each comparison.
func (m *merge) sink(i int) {
	for heap := m.heap; ; {
		child := 2*i + 1
		if child >= len(heap) {
			return
		}
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[i]) {
			return
		}
		heap[i], heap[child], i = heap[child], heap[i], child
	}
}
