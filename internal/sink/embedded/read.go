package embedded

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"
	"github.com/blevesearch/bleve/v2/search/query"
	index "github.com/blevesearch/bleve_index_api"
	"github.com/go-faster/jx"

	"hbindex/internal/doc"
	"hbindex/internal/fault"
	"hbindex/internal/sink"
)

// Census implements [sink.Holder].
func (x *Index) Census(ctx context.Context, name string) (census sink.Census, err error) {
	if x.bleve == nil {
		return census, nil
	}
	total, err := x.bleve.DocCount()
	if err := cmp.Or(err, x.sorted.Forget()); err != nil {
		return census, err
	}
	census.Total = int64(total)
	if census.Marked, err = x.count(ctx, inField(ownerField, bleve.NewWildcardQuery("*"))); err != nil {
		return census, err
	}
	census.Own, err = x.count(ctx, inField(ownerField, bleve.NewTermQuery(name)))
	return census, err
}

func (x *Index) count(ctx context.Context, q query.Query) (int64, error) {
	request := bleve.NewSearchRequestOptions(q, 0, 0, false)
	request.Score = "none"
	result, err := x.bleve.SearchInContext(ctx, request)
	if err != nil {
		return 0, err
	}
	return int64(result.Total), nil
}

// Lookup implements [sink.Holder].
func (x *Index) Lookup(_ context.Context, keys [][]byte, _ bool) ([]doc.Held, error) {
	held := make([]doc.Held, len(keys))
	for i := 0; i < len(keys) && x.bleve != nil; i++ {
		source, err := x.source(doc.ID(keys[i]))
		if err != nil {
			return nil, err
		}
		if source != nil {
			var object doc.Object
			if err := json.Unmarshal(source, &object); err != nil {
				return nil, err
			}
			held[i] = object.Held()
			held[i].Stored = object
		}
	}
	return held, nil
}

// source returns a document's JSON, or nil.
func (x *Index) source(id string) (source []byte, _ error) {
	d, err := x.bleve.Document(id)
	if err != nil || d == nil {
		return nil, err
	}
	d.VisitFields(func(f index.Field) {
		if f.Name() == sourceField {
			source = bytes.Clone(f.Value())
		}
	})
	return source, nil
}

// Unreadable implements [sink.Index]. Every document is stored whole.
func (*Index) Unreadable(context.Context) ([]string, error) { return nil, nil }

// Readback implements [sink.Holder].
func (*Index) Readback(string) doc.Readback { return doc.Exact }

// ID implements [sink.Holder].
func (*Index) ID(key []byte) string { return doc.ID(key) }

// List implements [sink.Holder].
func (x *Index) List(ctx context.Context, listing sink.Listing, visit func(*doc.Listed) error) error {
	return x.sorted.List(listing, func(visit func(id, marker string, object []byte) error) error {
		return x.eachDocument(ctx, func(id, marker string, source []byte) error {
			if doc.MarkerOwner(marker) != listing.Name {
				return nil
			}
			return visit(id, marker, source)
		})
	}, visit)
}

// Unmarked implements [sink.Index].
func (x *Index) Unmarked(ctx context.Context, filter string, _ [][]byte, visit func(id string) error) error {
	if filter != "" {
		return fault.Usage("--adopt-filter is for a server; an embedded index is adopted whole")
	}
	return x.eachDocument(ctx, func(id, marker string, _ []byte) error {
		if marker != "" {
			return nil
		}
		return visit(id)
	})
}

func (x *Index) eachDocument(ctx context.Context, visit func(id, marker string, source []byte) error) error {
	advanced, err := x.bleve.Advanced()
	if err != nil {
		return err
	}
	reader, err := advanced.Reader()
	if err != nil {
		return err
	}
	defer reader.Close()
	stored := doc.Object{}
	// Bleve's own way to a document leads through its id, and asks each segment for that.
	for _, segment := range reader.(*scorch.IndexSnapshot).Segments() {
		for live := segment.DocNumbersLive().Iterator(); live.HasNext() && ctx.Err() == nil; {
			var id string
			var source []byte
			err := segment.VisitDocument(uint64(live.Next()), func(field string, _ byte, value []byte, _ []uint64) bool {
				if field == sourceField {
					source = bytes.Clone(value)
				} else {
					id = string(value)
				}
				return true
			})
			if err := cmp.Or(err, stored.Decode(jx.DecodeBytes(source))); err != nil {
				return err
			}
			if err := visit(id, stored.Text(doc.MarkerField.Name), source); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}
