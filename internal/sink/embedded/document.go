package embedded

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/document"
	index "github.com/blevesearch/bleve_index_api"
	"github.com/go-faster/jx"

	"hbindex/internal/doc"
	"hbindex/internal/sink"
)

// The Bleve fields of a document. The user's fields go under prefixes, so no name is taken.
const (
	sourceField = "source" // the document as JSON, and the only one that is stored
	ownerField  = "owner"  // the job's name from the marker
	fieldPrefix = "f:"
	// digitsPrefix holds large longs a second time, since their doubles would find neighbours.
	digitsPrefix = "d:"
)

type batch struct {
	index *Index
	// Bleve's batch is made in Send, where the fields that were found last are in the catalog.
	changes []entry
	size    int
}

type entry struct {
	id     string
	source []byte // nil deletes
}

// NewBatch implements [sink.Sink].
func (x *Index) NewBatch() sink.Batch { return &batch{index: x} }

func (b *batch) Add(change *doc.Change) error {
	added := entry{id: string(change.AppendID(nil, doc.EscapedIDs))}
	switch change.Op {
	case doc.Replace:
		added.source = change.AppendObject(nil, nil)
	case doc.Patch:
		added.source = change.AppendObject(nil, change.Base.Stored.(doc.Object))
	case doc.Delete:
	}
	b.changes, b.size = append(b.changes, added), b.size+len(added.id)+len(added.source)
	return nil
}

func (b *batch) Size() int { return b.size }

func (b *batch) Reset() {
	clear(b.changes)
	b.changes, b.size = b.changes[:0], 0
}

func (b *batch) Send(context.Context) ([]sink.Refusal, error) {
	kinds := b.index.current().Kinds
	out := b.index.bleve.NewBatch()
	for _, change := range b.changes {
		if change.source == nil {
			out.Delete(change.id)
			continue
		}
		d, err := newDocument(change, kinds)
		if err == nil {
			err = out.IndexAdvanced(d)
		}
		if err != nil {
			return nil, fmt.Errorf("the document %s: %w", change.id, err)
		}
	}
	if err := b.index.apply(out); err != nil {
		return nil, fmt.Errorf("writing %s: %w", b.index.path, err)
	}
	return nil, nil
}

func (x *Index) apply(changes *bleve.Batch) (err error) {
	defer func() { // Bleve closes a segment that it has failed to write, though the other batches still use it
		if cause := recover(); cause != nil {
			err = fmt.Errorf("another write to it has failed, most likely as its disk is full (%v)", cause)
		}
	}()
	return x.bleve.Batch(changes)
}

func newDocument(e entry, kinds map[string]doc.Kind) (*document.Document, error) {
	d := document.NewDocument(e.id)
	d.AddField(document.NewTextFieldCustom(sourceField, nil, e.source, index.StoreField, exact))
	return d, eachValue(e.source, func(name string, position []uint64, value []byte) error {
		if name == doc.MarkerField.Name {
			d.AddField(document.NewTextFieldCustom(ownerField, nil, []byte(doc.MarkerOwner(string(value))), index.IndexField, exact))
			return nil
		}
		return addField(d, name, kinds[name], position, value)
	})
}

func addField(d *document.Document, name string, kind doc.Kind, position []uint64, value []byte) error {
	const searchable = index.IndexField | index.IncludeTermVectors
	switch kind {
	case doc.Text:
		d.AddField(document.NewTextFieldCustom(fieldPrefix+name, position, value, searchable, words))
	case doc.Keyword, doc.Bool:
		d.AddField(document.NewTextFieldCustom(fieldPrefix+name, position, value, searchable, exact))
	case doc.Date:
		date, err := time.Parse(time.RFC3339, string(value))
		d.AddField(newNumberField(fieldPrefix+name, position, float64(date.UnixMilli())))
		return err
	case doc.Int, doc.Long, doc.Float, doc.Double:
		number, err := strconv.ParseFloat(string(value), 64)
		if kind == doc.Long && math.Abs(number) >= exactBelow {
			d.AddField(document.NewTextFieldCustom(digitsPrefix+name, position, value, index.IndexField, exact))
		}
		d.AddField(newNumberField(fieldPrefix+name, position, number))
		return err
	case doc.Binary:
	}
	return nil
}

// eachValue visits the values of a stored document, in memory that visit may keep. A value in a
// list comes with its position.
func eachValue(source []byte, visit func(name string, position []uint64, value []byte) error) error {
	scalar := func(d *jx.Decoder, name string, position []uint64) (err error) {
		var value []byte
		if d.Next() == jx.String {
			value, err = d.StrAppend(nil)
		} else {
			value, err = d.RawAppend(nil)
		}
		if err != nil {
			return err
		}
		return visit(name, position, value)
	}
	return jx.DecodeBytes(source).Obj(func(d *jx.Decoder, name string) error {
		if d.Next() != jx.Array {
			return scalar(d, name, nil)
		}
		var position uint64
		return d.Arr(func(d *jx.Decoder) error {
			position++
			return scalar(d, name, []uint64{position - 1})
		})
	})
}
