package main

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
)

// looseFiles returns a folder of HFiles, as a bulk load job would leave it, and their rows.
func (b *bench) looseFiles() (folder string, rows int, err error) {
	folder, rows = b.env.Dir+"/loose", b.rows/5
	if err := b.load("videos", rows, "FAST_DIFF", "SNAPPY"); err != nil {
		return "", 0, err
	}
	files, err := filepath.Glob(b.hbase.Root + "/data/default/videos/*/baseinfo/[0-9a-f]*")
	err = errors.Join(err, os.RemoveAll(folder), os.MkdirAll(folder+"/baseinfo", 0o750))
	for _, file := range files {
		err = errors.Join(err, os.Link(file, filepath.Join(folder, "baseinfo", filepath.Base(file))))
	}
	return folder, rows, err
}

// openSearch times HFiles into a new index. hbindex makes its own, within its time. The Java job
// gets the same four text fields, so that the server guesses nothing for either.
func (b *bench) openSearch() error {
	files, rows, err := b.looseFiles()
	if err := errors.Join(err, b.startOpenSearch()); err != nil {
		return err
	}
	definitions := map[runner]string{
		byJava:   javaIndex,
		byReplay: `{"settings":{"refresh_interval":"-1","number_of_replicas":0},"mappings":{"properties":{"hbindex_marker":{"type":"keyword"},` + textFields + `}}}`,
	}
	return b.race(race{
		server: b.search, rows: rows, endpoint: "/_bulk", commit: "/videos/_refresh",
		javaName: "hfiles-to-es", ourName: "HFiles to OpenSearch",
		java: func() (cost, error) {
			return b.baseline(rows, 1, nil, "hfiles-to-es", files+"/baseinfo/*", "http://"+b.search.Hosts[0]+"/videos")
		},
		ours: func(host string) (cost, error) {
			return b.index(rows, files, "es+http://"+host+"/videos", "--column", "baseinfo")
		},
		create: func(who runner) error {
			if who == byHbindex {
				return nil
			}
			return b.search.Call(http.MethodPut, "/videos", definitions[who], nil)
		},
		drop: func() (int, error) {
			var reply struct{ Count int }
			err := errors.Join(b.search.Call(http.MethodGet, "/videos/_count", nil, &reply), b.search.Call(http.MethodDelete, "/videos", nil, nil))
			return reply.Count, err
		},
	})
}
