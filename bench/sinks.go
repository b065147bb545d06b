package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// shapesIntoSinks builds, refreshes and verifies each kind of index from a tenth of each live table, once.
// The Java jobs run where each column is a field of text.
func (b *bench) shapesIntoSinks() error {
	solr, openSearch, err := b.searchIndexes()
	if err != nil {
		return err
	}
	folder := b.env.Dir + "/shape.idx"
	return b.eachShape(rowShapes, func(s shape) (failures error) {
		rows, table := b.rowsOf(s)/10, "shape_"+s.name
		stop := b.firstRows(s, rows)
		life := func(name, address string, flags ...string) error {
			return b.lifeOf(s.title+", "+name, rows, slices.Concat([]string{b.address(table), address, stop}, flags))
		}
		for _, r := range []serverIndex{openSearch, solr} {
			if s.mapping == nil && s.name != "wide" {
				failures = errors.Join(failures, b.javaInto(r, s.title, table, rows, "-Dstop="+strings.TrimPrefix(stop, "--stop-row=")))
			}
			failures = errors.Join(failures, r.create(), life(r.name, r.address(), s.indexedBy()...), r.drop())
		}
		return errors.Join(failures, life("embedded", folder, s.indexedBy()...), os.RemoveAll(folder), life("index table", b.address("lookup_"+s.name), "--by", s.by))
	})
}

// javaInto times the Java job that fills an index from a live table, once.
func (b *bench) javaInto(r serverIndex, title, table string, rows int, flags ...string) error {
	if err := r.create(); err != nil {
		return err
	}
	took, err := b.baseline(rows, 1, flags, r.javaJob, table, r.url())
	if err == nil {
		took.print(title+", Java `"+r.javaJob+"`", "")
	}
	return errors.Join(err, r.drop())
}

func (b *bench) lifeOf(title string, rows int, job []string) error {
	build, err := b.index(rows, job...)
	if err != nil {
		return err
	}
	var later []string
	for _, step := range []struct {
		command string
		want    counts
	}{{"index", counts{Unchanged: rows}}, {"verify", counts{Equal: rows}}} {
		took, err := b.command(step.command, step.want, job...)
		if err != nil {
			return err
		}
		later = append(later, fmt.Sprintf("`%s` %.2f s and %d MiB", step.command, took.seconds, took.peakMiB))
	}
	build.print(title, "then %s", strings.Join(later, ", "))
	return nil
}
