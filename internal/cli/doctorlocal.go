package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"al.essio.dev/pkg/shellescape"

	"hbindex/internal/job"
	"hbindex/internal/storage"
)

// secretFiles reports whether all can be read.
func (d *doctor) secretFiles() bool {
	for _, path := range []string{d.Keytab, d.LoginFile, d.APIKeyFile, d.ClientKey} {
		if path == "" {
			continue
		}
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() { // a pipe can be read only once
			_, err = os.ReadFile(path)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return d.judge(path, fmt.Errorf("%w; mend the path in the job", err), "")
		case err != nil:
			return d.judge(path, d.withAccess(err, path), "")
		case info.Mode().Perm()&0o004 != 0 && runtime.GOOS != "windows":
			d.record(path, warned, "every user can read this secret; run: chmod o-r "+shellescape.Quote(path))
		}
	}
	return true
}

// withAccess adds to a denial the command that opens the files at an address to this user, and to nobody else.
func (d *doctor) withAccess(err error, address string) error {
	name, command := strconv.Itoa(os.Getuid()), "setfacl -R -m user:%s:rX %s"
	switch {
	case !errors.Is(err, fs.ErrPermission):
		return err
	case strings.HasPrefix(strings.ToLower(address), "hdfs:"):
		name, _ = d.hadoopUser() // HDFS has taken the login
		command = "hdfs dfs -setfacl -R -m user:%s:r-x %s"
	case isLocal(address):
		address, _ = localPath(address) // it has been opened
	default:
		return err
	}
	return fmt.Errorf("%w; have the owner run: "+command, err, shellescape.Quote(name), shellescape.Quote(address))
}

// disks takes the size of the source, which an index or a sort of it can reach.
func (d *doctor) disks(size int64) {
	const spool = 1 << 30
	folder, err := d.stateFolder()
	if err != nil {
		d.judge("state folder", err, "")
		return
	}
	for _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) && folder != filepath.Dir(folder); _, err = os.Stat(folder) {
		folder = filepath.Dir(folder) // a run makes this one, and no other
	}
	d.room("state folder", folder, "--state", map[bool]int64{true: spool}[d.follows])
	switch {
	case d.Sink.Kind == job.IndexTable:
		d.room("scratch folder", d.ScratchFolder(), "--scratch", size)
	case d.Scratch != "":
		d.room("scratch folder", d.Scratch, "--scratch", 0)
	}
	if d.Sink.Kind == job.Embedded || d.Sink.Kind == job.JSONLines {
		d.room("sink's folder", filepath.Dir(d.Sink.Path), "the sink", size)
	}
}

func (d *doctor) room(subject, folder, setting string, wanted int64) {
	const least = 16 << 20
	info, err := os.Stat(folder)
	var free uint64
	if err == nil && !info.IsDir() {
		err = errors.New("it is a file")
	} else if err == nil {
		free, err = storage.Room(folder)
	}
	switch advice := "; name another place as " + setting; {
	case errors.Is(err, fs.ErrNotExist):
		d.record(subject, failed, "it is missing; run: mkdir -p "+shellescape.Quote(folder))
	case err != nil:
		d.record(subject, failed, fmt.Sprintf("%s cannot be written: %v%s", folder, err, advice))
	case free < least:
		d.record(subject, failed, fmt.Sprintf("the disk of %s is full; make room, or%s", folder, advice[1:]))
	case free < uint64(wanted):
		d.record(subject, warned, fmt.Sprintf("the disk of %s has %s free, and the job may take %s%s", folder, humanize.IBytes(free), humanize.IBytes(uint64(wanted)), advice))
	default:
		d.record(subject, passed, fmt.Sprintf("the disk of %s has %s free", folder, humanize.IBytes(free)))
	}
}
