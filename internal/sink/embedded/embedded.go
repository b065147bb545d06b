// Package embedded keeps a full-text index in a local folder, on Bleve.
package embedded

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"
	zap "github.com/blevesearch/zapx/v17"
	bolterrors "go.etcd.io/bbolt/errors"

	"hbindex/internal/doc"
	"hbindex/internal/fault"
	"hbindex/internal/sink"
)

// format is the version of what this package stores: the catalog, the Bleve fields of document.go
// and the terms of analyzer.go and numbers.go. Format 1 is read as it is, and takes this number with its next write.
const format = 2

// catalog is kept beside the documents, in the same transactions.
type catalog struct {
	Format int                    `json:"format"`
	Kinds  map[string]doc.Kind    `json:"kinds"`
	Jobs   map[string]sink.Record `json:"jobs"`
}

var catalogKey = []byte("hbindex")

// Index is a [sink.Index] that can also be searched.
type Index struct {
	path  string
	bleve bleve.Index // nil while the folder is missing

	sorted sink.SortedCopy

	mu      sync.Mutex
	catalog catalog // its maps are replaced, never changed
}

// Open opens the index at path for writing. It need not exist yet.
func Open(path string) (*Index, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return &Index{path: path}, nil
	}
	return open(path, false)
}

// OpenForSearch opens an index that exists, for reading.
func OpenForSearch(path string) (*Index, error) {
	before, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	x, err := open(path, true)
	if after, _ := os.Stat(path); after == nil || os.SameFile(before, after) {
		return x, err
	} else if err == nil {
		_ = x.bleve.Close() // a rebuild has swapped the folder, so this may hold files of both
	}
	return OpenForSearch(path)
}

var tuneBleve = sync.OnceFunc(func() {
	// It sizes a batch's buffer by the documents of the batch before, which takes gigabytes where
	// many small ones follow a few large ones.
	zap.NewSegmentBufferAvgBytesPerDocFactor = 0
	// It would merge the segment that [Index.apply] tells of, and panic where nothing can catch that.
	scorch.DefaultMinSegmentsForInMemoryMerge = math.MaxInt
})

func open(path string, readOnly bool) (*Index, error) {
	tuneBleve()
	opened, err := bleve.OpenUsing(path, map[string]any{
		"read_only": readOnly, "bolt_timeout": "2s",
		"scorchMergePlanOptions": map[string]any{"MaxSegmentsPerTier": 30, "SegmentsPerMergeTask": 30}, // so that a document is merged less often
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("%s is in use by another process", path)
	case errors.Is(err, bleve.ErrorIndexMetaMissing): // Bleve says so of any failure to read that file
		if _, err := os.Stat(filepath.Join(path, "index_meta.json")); err == nil || errors.Is(err, fs.ErrPermission) {
			return nil, cmp.Or(err, fmt.Errorf("%s/index_meta.json cannot be read", path))
		}
		return nil, fault.Usage("%s is not an embedded index", path)
	case err != nil:
		return nil, fmt.Errorf("%s cannot be opened; if it is damaged, remove it and index again: %w", path, err)
	}
	x := &Index{path: path, bleve: opened}
	stored, err := opened.GetInternal(catalogKey)
	switch {
	case err != nil:
	case json.Unmarshal(stored, &x.catalog) != nil:
		err = fault.Usage("%s is not an index that hbindex made", path)
	case x.catalog.Format > format:
		err = fmt.Errorf("%s has format %d, from a later hbindex; this one reads up to format %d", path, x.catalog.Format, format)
	}
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return x, nil
}

// create builds the empty index under another name, so that a crash leaves none or a whole one.
func (x *Index) create() error {
	partial := filepath.Join(filepath.Dir(x.path), "."+filepath.Base(x.path)+".partial")
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return err
	}
	made, err := bleve.New(partial, newMapping())
	if err != nil {
		return err
	}
	empty, _ := json.Marshal(catalog{Format: format})
	if err := errors.Join(made.SetInternal(catalogKey, empty), made.Close()); err != nil {
		return err
	}
	_ = os.Remove(x.path) // it may be an empty folder
	if err := os.Rename(partial, x.path); err != nil {
		return err
	}
	opened, err := open(x.path, false)
	if err == nil {
		x.bleve, x.catalog = opened.bleve, opened.catalog
	}
	return err
}

// maxFields stays within the 16 bits in which Bleve numbers fields, as ours can take two each.
const maxFields = 30_000

// Traits implements [sink.Sink].
func (*Index) Traits() sink.Traits {
	// Bleve takes a hundred times a batch's size in memory, and is no faster on larger ones.
	return sink.Traits{Reserved: []string{doc.IDField}, BatchRows: 1000, BatchBytes: 512 << 10, MaxInFlight: 4}
}

// Prepare implements [sink.Sink].
func (x *Index) Prepare(_ context.Context, fields []*doc.Field) error {
	if x.bleve == nil {
		if err := x.create(); err != nil {
			return fmt.Errorf("creating %s: %w", x.path, err)
		}
	}
	return x.editCatalog(func(c *catalog) error {
		for _, field := range fields {
			switch held, exists := c.Kinds[field.Name]; {
			case field == doc.MarkerField:
			case !exists:
				c.Kinds[field.Name] = field.Kind
			case held != field.Kind:
				return sink.Mismatch(field, string(held))
			}
		}
		if len(c.Kinds) > maxFields {
			return fault.Usage("an embedded index takes at most %d fields; choose fewer columns, or collect them with --column 'FAMILY=FIELD'", maxFields)
		}
		return nil
	})
}

func (x *Index) current() catalog {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.catalog
}

func (x *Index) editCatalog(edit func(*catalog) error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	edited := catalog{Format: format, Kinds: map[string]doc.Kind{}, Jobs: map[string]sink.Record{}}
	maps.Copy(edited.Kinds, x.catalog.Kinds)
	maps.Copy(edited.Jobs, x.catalog.Jobs)
	if err := edit(&edited); err != nil {
		return err
	}
	stored, err := json.Marshal(edited)
	if err == nil {
		err = x.bleve.SetInternal(catalogKey, stored)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", x.path, err)
	}
	x.catalog = edited
	return nil
}

// Record implements [sink.Index].
func (x *Index) Record(_ context.Context, name string) (sink.Record, error) {
	return x.current().Jobs[name], nil
}

// SetRecord implements [sink.Index].
func (x *Index) SetRecord(_ context.Context, name string, record sink.Record) error {
	return x.editCatalog(func(c *catalog) error {
		c.Jobs[name] = record
		return nil
	})
}

// Sync implements [sink.Index]. Bleve returns from a batch only when that is on disk.
func (*Index) Sync(context.Context) error { return nil }

// Commit implements [sink.Sink]. A batch is visible as soon as it is in.
func (*Index) Commit(context.Context) error { return nil }

// Close implements [sink.Sink].
func (x *Index) Close(context.Context) error {
	if x.bleve == nil {
		return nil
	}
	opened := x.bleve
	x.bleve = nil
	if err := errors.Join(x.sorted.Forget(), opened.Close()); err != nil {
		return fmt.Errorf("closing %s: %w", x.path, err)
	}
	return nil
}
