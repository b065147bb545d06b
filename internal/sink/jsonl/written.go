package jsonl

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"

	"github.com/go-faster/jx"

	"hbindex/internal/cell"
	"hbindex/internal/doc"
	"hbindex/internal/sink"
)

// Written is a finished file as a [sink.Holder]. All its lines are the job's.
type Written struct {
	Sink
	name   string
	sorted sink.SortedCopy
}

// Open returns the file at path, for the job of the given name.
func Open(path, name string) *Written { return &Written{Sink: Sink{path: path}, name: name} }

func (w *Written) eachLine(visit func(line []byte) error) error {
	file, err := os.Open(w.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 8*cell.MaxRowBytes-1)
	for n := 1; lines.Scan(); n++ {
		if line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))); len(line) > 0 {
			if err := visit(line); err != nil {
				return fmt.Errorf("%s, line %d: %w", w.path, n, err)
			}
		}
	}
	return lines.Err()
}

// Census implements [sink.Holder].
func (w *Written) Census(context.Context, string) (sink.Census, error) {
	var n int64
	err := w.eachLine(func([]byte) error { n++; return nil })
	return sink.Census{Total: n, Marked: n, Own: n}, err
}

// List implements [sink.Holder]. It gives each line a marker without a hash.
func (w *Written) List(_ context.Context, listing sink.Listing, visit func(*doc.Listed) error) error {
	return w.sorted.List(listing, func(visit func(id, marker string, object []byte) error) error {
		stored := doc.Object{}
		return w.eachLine(func(line []byte) error {
			if err := stored.Decode(jx.DecodeBytes(line)); err != nil || stored.Text(doc.IDField) == "" {
				return cmp.Or(err, errors.New("it has no id"))
			}
			key, _ := doc.EscapedIDs.KeyOf(stored.Text(doc.IDField))
			unknown := doc.Change{Op: doc.Patch, Key: key}
			unknown.Mark(listing.Name)
			return visit(stored.Text(doc.IDField), string(unknown.Marker), line)
		})
	}, visit)
}

// Lookup implements [sink.Holder].
func (w *Written) Lookup(ctx context.Context, keys [][]byte, _ bool) ([]doc.Held, error) {
	held := make([]doc.Held, len(keys))
	for i, key := range keys {
		err := w.List(ctx, sink.Listing{Name: w.name, Keys: cell.Range{Start: key, Stop: cell.Successor(key)}, WithFields: true}, func(l *doc.Listed) error {
			held[i] = doc.Held{Exists: true, Marker: string(l.Marker), Object: maps.Clone(l.Object)}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return held, nil
}

// Close implements [sink.Sink].
func (w *Written) Close(context.Context) error { return w.sorted.Forget() }

// ID implements [sink.Holder].
func (*Written) ID(key []byte) string { return doc.ID(key) }

// Readback implements [sink.Holder].
func (*Written) Readback(string) doc.Readback { return doc.Exact }
