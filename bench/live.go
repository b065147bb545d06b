package main

import (
	"net/http"
	"strconv"
)

func (b *bench) address(table string) string { return "hbase://" + b.hbase.ZooKeeper + "/" + table }

// live turns a live table into JSON documents.
func (b *bench) live() error {
	if err := b.load("packed", b.rows, "FAST_DIFF", "SNAPPY"); err != nil {
		return err
	}
	java, err := b.baseline(b.rows, b.rounds+1, nil, "table-rows", "packed", "usual")
	if err != nil {
		return err
	}
	java.print("Java `table-rows packed`, warm", "")
	for _, way := range []struct {
		flag   string
		target float64
	}{{"--via-snapshot=false", 1.3}, {"--via-snapshot", 2}} {
		best, err := b.bestIndex(b.rows, b.address("packed"), "-", way.flag)
		if err != nil {
			return err
		}
		best.print("`index` table to JSON, `"+way.flag+"`", "%.1fx (target %.1fx)", java.seconds/best.seconds, way.target)
	}
	return nil
}

// manyRegions shows that memory does not grow with the number of regions.
func (b *bench) manyRegions() error {
	rows := b.rows / 5
	if _, err := b.baseline(rows, 1, []string{"-Dregions=1000"}, "load", "many", strconv.Itoa(rows), "FAST_DIFF", "SNAPPY"); err != nil {
		return err
	}
	if err := b.startOpenSearch(); err != nil {
		return err
	}
	for _, job := range [][]string{{"JSON", "-"}, {"JSON, `--via-snapshot`", "-", "--via-snapshot"}, {"OpenSearch", "es+http://" + b.search.Hosts[0] + "/many", "--all-columns"}} {
		took, err := b.index(rows, append([]string{b.address("many")}, job[1:]...)...)
		if err != nil {
			return err
		}
		took.print("`index` 1,000 regions to "+job[0], "")
	}
	return b.search.Call(http.MethodDelete, "/many", nil, nil)
}

// solr times a live table into a core that was made beforehand, in the same way for all three.
func (b *bench) solr() error {
	rows := b.rows / 5
	if err := b.load("videos", rows, "FAST_DIFF", "SNAPPY"); err != nil {
		return err
	}
	server, err := b.startSolr()
	if err != nil {
		return err
	}
	return b.race(race{
		server: server, rows: rows, endpoint: "/update", commit: core + "/update?commit=true",
		javaName: "table-to-solr", ourName: "table to Solr",
		java: func() (cost, error) {
			return b.baseline(rows, 1, nil, "table-to-solr", "videos", "http://"+server.Hosts[0]+core)
		},
		ours: func(host string) (cost, error) {
			return b.index(rows, b.address("videos"), "solr+http://"+host+core, "--column", fourColumns)
		},
		create: func(runner) error { return b.createCore(server) },
		drop:   func() (int, error) { return dropCore(server) },
	})
}
