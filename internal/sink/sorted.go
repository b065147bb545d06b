package sink

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/encoding/protowire"

	"hbindex/internal/cell"
	"hbindex/internal/doc"
	"hbindex/internal/extsort"
)

// SortedCopy lists the documents of a local sink, which has no order by row key of its own. It
// copies them when it is first asked, and is safe for concurrent use.
type SortedCopy struct {
	once   sync.Once
	sorter *extsort.Sorter
	err    error
}

// List implements [Holder.List]. each shows its visitor all of the job's documents, with their ids.
func (c *SortedCopy) List(listing Listing, each func(visit func(id, marker string, object []byte) error) error, visit func(*doc.Listed) error) error {
	c.once.Do(func() {
		const memory = 32 << 20
		c.sorter = extsort.New(listing.Scratch)
		buffer := c.sorter.NewBuffer(memory)
		var record []byte
		c.err = each(func(id, marker string, object []byte) error {
			if !listing.WithFields {
				object = nil
			}
			record = append(protowire.AppendString(record[:0], id), object...)
			return buffer.Add([]byte(marker), record)
		})
		c.err = cmp.Or(c.err, buffer.Flush())
	})
	if c.err != nil {
		return c.err
	}
	from, to := doc.MarkerRange(listing.Name, listing.Keys)
	records := c.sorter.Open(cell.Range{Start: []byte(from), Stop: []byte(to)})
	for listed := (doc.Listed{Object: doc.Object{}}); records.Next(); {
		if listed.Marker = records.Key(); listing.WithFields {
			id, size := protowire.ConsumeString(records.Value())
			if listed.ID = id; size < 0 {
				return protowire.ParseError(size)
			} else if err := listed.Object.Decode(jx.DecodeBytes(records.Value()[size:])); err != nil {
				return fmt.Errorf("the document %s: %w", id, err)
			}
			delete(listed.Object, doc.IDField)
		}
		if err := visit(&listed); err != nil {
			return err
		}
	}
	return records.Err()
}

// Forget frees the copy, so that the next listing makes a new one. None may be under way.
func (c *SortedCopy) Forget() error {
	sorter := c.sorter
	if *c = (SortedCopy{}); sorter == nil {
		return nil
	}
	return sorter.Close()
}
