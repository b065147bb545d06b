package hfiles

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"

	"hbindex/internal/cell"
	"hbindex/internal/hbase/hfile"
	"hbindex/internal/hbase/layout"
	"hbindex/internal/source"
	"hbindex/internal/storage"
)

// Plan implements [source.Source], with one split for each region.
func (s *Source) Plan(ctx context.Context, selection cell.Selection) ([]source.Split, error) {
	var splits []source.Split
	for _, region := range s.Table.Regions {
		split := source.Split{Keys: region.Keys.Intersect(selection.Keys)}
		if split.Keys.Empty() {
			continue
		}
		for _, file := range overlapping(region.Files, split.Keys) {
			if file.Family == "" || selection.HasFamily(file.Family) {
				split.Files = append(split.Files, file)
			}
		}
		splits = append(splits, split)
	}
	return splits, s.weigh(ctx, splits)
}

// weigh fills in the sizes of the splits and their files.
func (s *Source) weigh(ctx context.Context, splits []source.Split) error {
	var files []*layout.StoreFile
	for _, split := range splits {
		for i := range split.Files {
			files = append(files, &split.Files[i])
		}
	}
	err := storage.InParallel(ctx, len(files), func(ctx context.Context, i int) (err error) {
		files[i].Size, err = s.Table.Folders.Size(ctx, *files[i])
		return err
	})
	for i := range splits {
		for _, file := range splits[i].Files {
			splits[i].Bytes += file.Size * s.weight(file)
		}
	}
	return err
}

// weight makes up for the values of a MOB family, which dwarf the pointers in its store files.
func (s *Source) weight(file layout.StoreFile) int64 {
	if s.Table.Schema.Family(file.Family).MOB {
		return 64
	}
	return 1
}

func overlapping(files []layout.StoreFile, keys cell.Range) []layout.StoreFile {
	misses := func(f layout.StoreFile) bool { return !f.Keys.Overlaps(keys) }
	if !slices.ContainsFunc(files, misses) {
		return files
	}
	return slices.DeleteFunc(slices.Clone(files), misses)
}

// minBytesPerFile keeps the cost of opening and seeking in each file small beside that of reading it.
const minBytesPerFile = 512 << 10

// Cut implements [source.Source], at rows from the files' block indexes.
func (s *Source) Cut(ctx context.Context, split source.Split, size int64) ([]source.Split, error) {
	depth := int64(overlapDepth(split.Files))
	size = max(size, (depth-1)*minBytesPerFile)
	if split.Bytes <= size {
		return []source.Split{split}, nil
	}
	ofFiles := make([][]hfile.Span, len(split.Files))
	if err := storage.InParallel(ctx, len(ofFiles), func(ctx context.Context, i int) error {
		file := split.Files[i]
		reader, closer, err := s.Table.Folders.Open(ctx, file)
		if err != nil {
			return err
		}
		defer closer.Close()
		weight := s.weight(file)
		ofFiles[i], err = reader.Spans(split.Keys.Intersect(file.Keys), size/(4*depth*weight))
		for j := range ofFiles[i] {
			ofFiles[i][j].Bytes *= weight
		}
		return err
	}); err != nil {
		return nil, err
	}
	spans := slices.Concat(ofFiles...)
	slices.SortFunc(spans, func(a, b hfile.Span) int { return bytes.Compare(a.Row, b.Row) })

	pieces := []source.Split{{Keys: split.Keys}}
	for _, span := range spans {
		if last := &pieces[len(pieces)-1]; last.Bytes >= size && bytes.Compare(span.Row, last.Keys.Start) > 0 {
			last.Keys.Stop = span.Row
			pieces = append(pieces, source.Split{Keys: cell.Range{Start: span.Row, Stop: split.Keys.Stop}})
		}
		pieces[len(pieces)-1].Bytes += span.Bytes
	}
	for i := range pieces {
		pieces[i].Files = overlapping(split.Files, pieces[i].Keys)
	}
	return pieces, nil
}

// overlapDepth returns the greatest number of files that can hold one key.
func overlapDepth(files []layout.StoreFile) int {
	var starts, stops [][]byte
	for _, file := range files {
		starts = append(starts, file.Keys.Start)
		if len(file.Keys.Stop) > 0 {
			stops = append(stops, file.Keys.Stop)
		}
	}
	slices.SortFunc(starts, bytes.Compare)
	slices.SortFunc(stops, bytes.Compare)
	depth, ended := 1, 0
	for i, start := range starts {
		for ended < len(stops) && bytes.Compare(stops[ended], start) <= 0 {
			ended++
		}
		depth = max(depth, i+1-ended)
	}
	return depth
}

// Age implements [source.Dated].
func (s *Source) Age(ctx context.Context, splits []source.Split) (newest, written int64, err error) {
	var files []layout.StoreFile
	for _, split := range splits {
		files = append(files, split.Files...)
	}
	var mu sync.Mutex
	err = storage.InParallel(ctx, len(files), func(ctx context.Context, i int) error {
		reader, closer, err := s.Table.Folders.Open(ctx, files[i])
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if info := reader.Info; info.Cells > 0 && info.Times != cell.AllTime {
			newest, written = max(newest, info.Times.Max), max(written, *cmp.Or(info.BulkLoadTime, new(int64)))
		}
		return closer.Close()
	})
	return newest, written, err
}
