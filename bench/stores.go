package main

import (
	"errors"
	"io/fs"
	"os"

	"hbindex/testenv"
)

func (b *bench) startHDFS() (err error) {
	if b.hdfs == nil {
		b.hdfs, err = b.env.StartHDFS()
	}
	return err
}

// export copies a snapshot to HDFS, and returns its folder there.
func (b *bench) export(snapshot string) (root string, err error) {
	if err := b.startHDFS(); err != nil {
		return "", err
	}
	root = "hdfs://" + b.hdfs.Active() + "/export/" + snapshot
	return root, b.exportTo(root, snapshot)
}

func (b *bench) exportTo(root, snapshot string) error {
	return b.hbase.Tool("org.apache.hadoop.hbase.snapshot.ExportSnapshot", "--snapshot", snapshot, "--copy-to", root, "--mappers", "1", "--no-checksum-verify")
}

// upload copies a snapshot to S3, and returns its folder there.
func (b *bench) upload(snapshot string) (root string, err error) {
	if b.s3 == nil {
		if b.s3, err = b.env.StartS3(); err != nil {
			return "", err
		}
		b.variables = append(b.variables, "AWS_ENDPOINT_URL=http://"+b.s3.Host, "AWS_ACCESS_KEY_ID="+testenv.S3AccessKey, "AWS_SECRET_ACCESS_KEY="+testenv.S3SecretKey)
	}
	folder := b.env.Dir + "/upload/" + snapshot
	if err := b.exportTo("file://"+folder, snapshot); err != nil {
		return "", err
	}
	files := os.DirFS(folder)
	return "s3://" + testenv.Bucket + "/" + snapshot, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		return errors.Join(err, b.s3.Put(snapshot+"/"+name, content))
	})
}

// onS3 has no Java job beside it, as HBase comes without a client for S3.
func (b *bench) onS3() error {
	if err := b.load("packed", b.rows, "FAST_DIFF", "SNAPPY"); err != nil {
		return err
	}
	root, err := b.upload("packed")
	if err != nil {
		return err
	}
	ours, err := b.bestIndex(b.rows, root, "-")
	if err == nil {
		ours.print("`index` packed on S3 to JSON", "")
	}
	return err
}

// onHDFS reads the same snapshot from HDFS on both sides.
func (b *bench) onHDFS() error {
	if err := b.load("packed", b.rows, "FAST_DIFF", "SNAPPY"); err != nil {
		return err
	}
	root, err := b.export("packed")
	if err != nil {
		return err
	}
	java, err := b.baseline(b.rows, b.rounds+1, []string{"-Droot=" + root}, "snapshot-rows", "packed")
	if err != nil {
		return err
	}
	ours, err := b.bestIndex(b.rows, root, "-")
	if err != nil {
		return err
	}
	java.print("Java `snapshot-rows packed` on HDFS, warm", "")
	ours.print("`index` packed on HDFS to JSON", "%.1fx (target 2x)", java.seconds/ours.seconds)
	return nil
}
