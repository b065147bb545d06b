// Command bench times hbindex beside the Java way of doing the same work, in one run.
// Run it with "make bench". Its arguments name the suites to run; the default is all.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"

	"hbindex/testenv"
)

type bench struct {
	binary             string
	rows               int // of the tables that are read; a fifth as many go to servers
	rounds             int
	only               string
	env                *testenv.Env
	hbase              *testenv.HBase
	hdfs               *testenv.HDFS
	s3                 *testenv.S3
	search, solrServer *testenv.SearchServer
	loaded             []string
	// distributed is a second HBase, on HDFS.
	distributed *testenv.HBase
	// variables are added to hbindex's environment.
	variables []string
}

var suites = []struct {
	name string
	run  func(*bench) error
}{
	{"read", (*bench).read},
	{"live", (*bench).live},
	{"solr", (*bench).solr},
	{"opensearch", (*bench).openSearch},
	{"refresh", (*bench).refresh},
	{"embedded", (*bench).embedded},
	{"table", (*bench).indexTable},
	{"hdfs", (*bench).onHDFS},
	{"s3", (*bench).onS3},
	{"scale", (*bench).scale},
	{"regions", (*bench).manyRegions},
	{"follow", (*bench).follow},
	{"privacy", (*bench).privacy},
	{"init", (*bench).propose},
	{"shapes", (*bench).shapesFromFiles},
	{"shapes-live", (*bench).shapesLive},
	{"shapes-sinks", (*bench).shapesIntoSinks},
	{"shapes-follow", (*bench).shapesFollowed},
	{"tiny", (*bench).tiny},
	{"latency", (*bench).latency},
	{"plan", (*bench).plan},
	{"yarn", (*bench).onYARN},
}

func main() {
	b := &bench{}
	flag.StringVar(&b.binary, "binary", "hbindex", "the hbindex to time")
	flag.IntVar(&b.rows, "rows", 2_000_000, "rows in the tables that are read")
	flag.IntVar(&b.rounds, "rounds", 4, "how often to time each job; the best counts")
	flag.StringVar(&b.only, "shapes", "", "the shapes to time, with commas between them; the default is all")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(chosen []string) (err error) {
	if err := testenv.Isolate(); err != nil {
		return err
	}
	if b.env, err = testenv.New(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.env.Close()) }()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	go func() {
		<-interrupts
		log.Fatal("interrupted ", b.env.Close())
	}()

	b.env.Tuned = true
	if b.hbase, err = b.env.StartHBase(); err != nil {
		return err
	}
	fmt.Printf("%d cores, %s/%s, best of %d\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, b.rounds)
	var failures error
	for _, suite := range suites {
		if len(chosen) == 0 || slices.Contains(chosen, suite.name) {
			fmt.Printf("\n%s\n\n| Job | Seconds | Client CPU | Peak MiB | Against the peer |\n|---|---|---|---|---|\n", suite.name)
			if err := suite.run(b); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", suite.name, err))
			}
		}
	}
	return failures
}
