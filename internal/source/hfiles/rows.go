package hfiles

import (
	"cmp"
	"context"
	"errors"
	"io"

	"hbindex/internal/cell"
	"hbindex/internal/hbase/hfile"
	"hbindex/internal/hbase/layout"
	"hbindex/internal/hbase/scan"
	"hbindex/internal/source"
	"hbindex/internal/storage"
)

type rows struct {
	*scan.Scanner
	files []io.Closer
}

// Open implements [source.Source].
func (s *Source) Open(ctx context.Context, split source.Split, selection cell.Selection) (source.Rows, error) {
	r, inputs := &rows{files: make([]io.Closer, len(split.Files))}, make([]scan.Input, len(split.Files))
	if err := storage.InParallel(ctx, len(inputs), func(_ context.Context, i int) (err error) { // the files outlast that context
		file := split.Files[i]
		inputs[i] = scan.Input{Name: file.Name, Top: file.Top}
		if !s.info.Partial {
			inputs[i].Keys = file.Keys // a loose file's keys only describe it, and cut nothing off
		}
		inputs[i].File, r.files[i], err = s.Table.Folders.Open(ctx, file)
		return err
	}); err != nil {
		r.closeFiles()
		return nil, err
	}
	selection.Keys = selection.Keys.Intersect(split.Keys)
	r.Scanner = scan.New(ctx, &s.Table.Schema, inputs, selection, func(table, family, name string) (*hfile.Reader, io.Closer, error) {
		if s.info.Partial {
			return nil, nil, errors.New("it lies in a MOB file, which loose HFiles do not lead to; read a snapshot of the table")
		}
		file, err := layout.MOBFile(cmp.Or(table, s.info.Table), family, name)
		if err != nil {
			return nil, nil, err
		}
		return s.Table.Folders.Open(ctx, file)
	})
	return r, nil
}

func (r *rows) Close() {
	r.Scanner.Close()
	r.closeFiles()
}

func (r *rows) closeFiles() {
	for _, file := range r.files {
		if file != nil {
			_ = file.Close() // it was only read
		}
	}
}
