package cell

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"hbindex/internal/text"
)

// MaxRowBytes limits the selected cells of one row, which must fit in memory together.
const MaxRowBytes = 256 << 20

// ErrRowTooLarge says why a row that is [Row.TooLarge] is rejected.
var ErrRowTooLarge = fmt.Errorf("its selected cells pass the limit of %d MiB for a row", MaxRowBytes>>20)

// Cell is one value or delete marker of a [Row].
type Cell struct {
	Family, Qualifier, Value []byte
	Timestamp                int64
	Type                     Type
	Protected                bool // it carries a visibility label or an ACL
}

// SameColumn reports whether two cells are versions of one column.
func (c *Cell) SameColumn(other *Cell) bool {
	return bytes.Equal(c.Qualifier, other.Qualifier) && bytes.Equal(c.Family, other.Family)
}

// Row holds what a read returns for one row key. It is a reusable buffer: all its slices are
// valid until the next [Row.Reset].
type Row struct {
	Key []byte
	// Cells are the visible values, in HBase's order.
	Cells []Cell
	// Markers are the row's delete markers, if [Selection.Markers] asked for them.
	Markers []Cell
	// Expires is when the first of its cells that have a TTL of their own runs out, or 0.
	Expires int64

	arena []byte
	spilt int // bytes held in earlier, full arenas
}

// Reset empties the row and gives it a copy of key.
func (r *Row) Reset(key []byte) {
	r.Cells, r.Markers, r.arena, r.spilt = r.Cells[:0], r.Markers[:0], r.arena[:0], 0
	r.Key, r.Expires = r.Hold(key), 0
}

// Earlier returns the earlier of two times, of which 0 stands for never.
func Earlier(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// Hold returns a copy of b that lives as long as the row.
func (r *Row) Hold(b []byte) []byte {
	if cap(r.arena)-len(r.arena) < len(b) {
		r.grow(len(b))
	}
	start := len(r.arena)
	r.arena = append(r.arena, b...)
	return r.arena[start:]
}

// Add appends a value, whose slices must live as long as the row.
func (r *Row) Add(family, qualifier, value []byte, timestamp int64) *Cell {
	if len(r.Cells) == cap(r.Cells) { // append would grow a wide row by many small steps
		r.Cells = slices.Grow(r.Cells, len(r.Cells)+1)
	}
	// Filling the cell in place spares a copy of it.
	r.Cells = r.Cells[:len(r.Cells)+1]
	c := &r.Cells[len(r.Cells)-1]
	c.Family, c.Qualifier, c.Value, c.Timestamp, c.Type, c.Protected = family, qualifier, value, timestamp, Put, false
	return c
}

// grow starts a larger arena. Slices into the old one stay valid, so nothing is copied.
func (r *Row) grow(need int) {
	r.spilt += len(r.arena)
	r.arena = make([]byte, 0, max(need, min(2*cap(r.arena), MaxRowBytes/4), 256))
}

// Size returns the bytes of the row's key, qualifiers and values.
func (r *Row) Size() int { return r.spilt + len(r.arena) }

// MarkTooLarge is for a row that was too large to be read at all.
func (r *Row) MarkTooLarge() { r.spilt = MaxRowBytes + 1 }

// TooLarge reports whether the row passed [MaxRowBytes]. Readers then stop adding to it, so it
// must not be used as if it were whole.
func (r *Row) TooLarge() bool {
	const perCell = 96
	return r.Size()+perCell*(len(r.Cells)+len(r.Markers)) > MaxRowBytes
}

// AppendJSON appends the row as the rows command prints it, without the line end.
func (r *Row) AppendJSON(dst []byte) []byte {
	dst = text.AppendEscapedJSON(append(dst, `{"row":`...), r.Key)
	dst = append(dst, `,"cells":[`...)
	var stampStart, stampEnd int
	for i := range r.Cells {
		c := &r.Cells[i]
		if i > 0 {
			dst = append(dst, ',')
		}
		// Two strings become one: the quotes between them give way to the colon.
		dst = text.AppendEscapedJSON(append(dst, `{"column":`...), c.Family)
		colon := len(dst) - 1
		dst = text.AppendEscapedJSON(dst[:colon], c.Qualifier)
		dst[colon] = ':'

		dst = append(dst, `,"ts":`...)
		if i > 0 && c.Timestamp == r.Cells[i-1].Timestamp {
			dst = append(dst, dst[stampStart:stampEnd]...)
		} else {
			stampStart, dst = len(dst), strconv.AppendInt(dst, c.Timestamp, 10)
			stampEnd = len(dst)
		}
		dst = append(text.AppendEscapedJSON(append(dst, `,"value":`...), c.Value), '}')
	}
	return append(dst, "]}"...)
}
