package main

import (
	"errors"
	"time"

	"hbindex/testenv"
)

// latency repeats the main jobs where each round trip to a server takes 20 ms.
func (b *bench) latency() error {
	rows, fewer := b.rows/5, b.rows/20
	solr, openSearch, err := b.searchIndexes()
	_, loadErr := b.baseline(fewer, 1, nil, shape{name: "files"}.loading("many_files", fewer)...)
	if err := errors.Join(err, loadErr, b.load("videos", rows, "FAST_DIFF", "SNAPPY")); err != nil {
		return err
	}
	exported, err := b.export("videos")
	manyFiles, manyErr := b.export("many_files")
	uploaded, uploadErr := b.upload("videos")
	if err := errors.Join(err, manyErr, uploadErr); err != nil {
		return err
	}
	return testenv.FromAfar(20*time.Millisecond, func() (failures error) {
		for _, job := range []struct {
			title       string
			rows        int
			flags, java []string
			ours        []string
		}{
			{"Live table to JSON", rows, nil, []string{"table-rows", "videos", "usual"}, []string{b.address("videos"), "-"}},
			{"Snapshot on HDFS to JSON", rows, []string{"-Droot=" + exported}, []string{"snapshot-rows", "videos"}, []string{exported, "-"}},
			{"The same, 50 files in a store", fewer, []string{"-Droot=" + manyFiles}, []string{"snapshot-rows", "many_files"}, []string{manyFiles, "-"}},
			{"Snapshot on S3 to JSON", rows, nil, nil, []string{uploaded, "-"}},
		} {
			ours, err := b.bestIndex(job.rows, job.ours...)
			if err != nil {
				return err
			} else if job.java == nil {
				ours.print(job.title, "")
				continue
			}
			java, err := b.baseline(job.rows, 2, job.flags, job.java...)
			if err != nil {
				return err
			}
			ours.print(job.title, "%.1fx of %.2f s", java.seconds/ours.seconds, java.seconds)
		}
		for _, r := range []serverIndex{openSearch, solr} {
			failures = errors.Join(failures, b.javaInto(r, "Live table", "videos", rows),
				r.create(), b.lifeOf("Live table to "+r.name, rows, []string{b.address("videos"), r.address(), "--column", fourColumns}), r.drop())
		}
		return errors.Join(failures, b.lifeOf("Live table to an index table", rows, []string{b.address("videos"), b.address("far_lookup"), "--by", "baseinfo:user"}))
	})
}
