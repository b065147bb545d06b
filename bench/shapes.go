package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hbindex/internal/text"
)

// shape is a table that Shapes.java makes.
type shape struct {
	name, title string
	// share is its number of rows, as a part of the usual table's.
	share float64
	// mapping is what the Java job does in code. Without one, each column is a field.
	mapping []string
	// by is a column to look its rows up by.
	by              string
	encoding, codec string
}

// The first shapesOfRows differ in their rows, and the others in their tables.
const shapesOfRows = 6

var rowShapes = []shape{
	{name: "small", title: "30-byte rows", share: 2, by: "baseinfo:title"},
	{name: "wide", title: "10,000 columns", share: 1.0 / 5000, by: "baseinfo:c7"},
	{name: "large", title: "1 MB values", share: 1.0 / 5000, by: "baseinfo:summary/bytes:0:40"},
	{name: "chinese", title: "Chinese text", share: 0.5, by: "baseinfo:title"},
	{name: "binary", title: "Binary keys and numbers", share: 1, by: "baseinfo:views/long", mapping: []string{"--column", "baseinfo/long"}},
	{name: "json", title: "JSON and expressions", share: 0.5, by: "baseinfo:doc/json:user.city", mapping: []string{
		"--column", "baseinfo:doc/json:user.city,baseinfo:doc/json:views/long,baseinfo:doc/json:tags[*]", "--filter", "views >= 0",
		"--compute", `label=user_city + "/" + column("baseinfo:doc/json:user.name")`,
	}},
	{name: "versions", title: "Ten versions, and deletes", share: 0.1, by: "baseinfo:user"},
	{name: "files", title: "50 files in a store", share: 0.5, by: "baseinfo:user"},
	{name: "regions", title: "Regions of 400 rows", share: 0.2, by: "baseinfo:user"},
	{name: "skewed", title: "96% in one region", share: 0.5, by: "baseinfo:user"},
}

// fileShapes lacks BZIP2, for which a region server needs Hadoop's native library.
func fileShapes() (shapes []shape) {
	for _, encoding := range []string{"PREFIX", "DIFF", "ROW_INDEX_V1"} {
		shapes = append(shapes, shape{name: strings.ToLower(encoding), title: "`" + encoding + "`", share: 0.25, encoding: encoding, codec: "NONE"})
	}
	for _, codec := range []string{"GZ", "LZ4", "ZSTD", "LZO", "BROTLI"} {
		shapes = append(shapes, shape{name: strings.ToLower(codec), title: "`" + codec + "`", share: 0.25, codec: codec})
	}
	return shapes
}

func (b *bench) rowsOf(s shape) int { return int(s.share * float64(b.rows)) }

// firstRows returns the flag that selects the first n rows.
func (b *bench) firstRows(s shape, n int) string {
	if s.name == "binary" {
		return "--stop-row=" + text.Escape(binary.BigEndian.AppendUint32(nil, uint32(n<<32/b.rowsOf(s))))
	}
	return fmt.Sprintf("--stop-row=video%010d", n)
}

// indexedBy returns the flags that map the shape for a search index.
func (s shape) indexedBy() []string {
	if s.name == "wide" { // servers take no 10,000 fields
		return []string{"--column", "baseinfo=words"}
	} else if s.mapping == nil {
		return []string{"--column", "baseinfo"}
	}
	return s.mapping
}

// loading returns the Java command that makes a table of the shape.
func (s shape) loading(table string, rows int) []string {
	return []string{"load-shape", table, s.name, strconv.Itoa(rows), cmp.Or(s.encoding, "FAST_DIFF"), cmp.Or(s.codec, "SNAPPY")}
}

// chosen returns the shapes that -shapes names.
func (b *bench) chosen(shapes []shape) []shape {
	return slices.DeleteFunc(slices.Clone(shapes), func(s shape) bool { return b.only != "" && !slices.Contains(strings.Split(b.only, ","), s.name) })
}

// eachShape loads the chosen shapes, and goes on after one that fails.
func (b *bench) eachShape(shapes []shape, run func(shape) error) (failures error) {
	for _, s := range b.chosen(shapes) {
		var err error
		if rows, table := b.rowsOf(s), "shape_"+s.name; !slices.Contains(b.loaded, table) {
			b.loaded = append(b.loaded, table)
			_, err = b.baseline(rows, 1, nil, s.loading(table, rows)...)
		}
		if err == nil {
			err = run(s)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return failures
}

// shapesFromFiles turns a snapshot of each shape into JSON, and then a tenth of it.
func (b *bench) shapesFromFiles() error {
	return b.eachShape(append(fileShapes(), rowShapes...), func(s shape) error {
		rows, job := b.rowsOf(s), append([]string{b.hbase.Root, "--snapshot", "shape_" + s.name, "-"}, s.mapping...)
		java, err := b.baseline(rows, b.rounds+1, nil, "shape-rows", "shape_"+s.name, s.name)
		ours, ourErr := b.bestIndex(rows, job...)
		tenth, tenthErr := b.bestIndex(rows/10, append(job, b.firstRows(s, rows/10))...)
		if err := errors.Join(err, ourErr, tenthErr); err != nil {
			return err
		}
		ours.print(s.title, "%.1fx (target 2x) of %.2f s; a tenth takes %.2f s and %d MiB", java.seconds/ours.seconds, java.seconds, tenth.seconds, tenth.peakMiB)
		return nil
	})
}

// shapesLive does the same from the live tables.
func (b *bench) shapesLive() error {
	return b.eachShape(rowShapes, func(s shape) error {
		java, err := b.baseline(b.rowsOf(s), b.rounds+1, nil, "table-rows", "shape_"+s.name, s.name)
		ours, ourErr := b.bestIndex(b.rowsOf(s), append([]string{b.address("shape_" + s.name), "-"}, s.mapping...)...)
		if err := errors.Join(err, ourErr); err != nil {
			return err
		}
		ours.print(s.title, "%.1fx of %.2f s", java.seconds/ours.seconds, java.seconds)
		return nil
	})
}
