// Package testenv starts the real servers that tests and benchmarks run against, on loopback.
// The install script beside it puts them into a cache folder, which HBINDEX_SERVERS names.
package testenv

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// Env is a scratch folder and the servers that run in it.
type Env struct {
	// Dir is removed by Close.
	Dir string
	// Tuned gives the servers their full compiler and large heaps, for benchmarks. Otherwise they
	// are set to start quickly.
	Tuned bool

	// KDC is set where the servers demand Kerberos.
	KDC *KDC

	cache string
	*running
}

type running struct {
	mu        sync.Mutex
	processes []*Process
}

// Part returns the environment with a folder of its own, for a second set of servers.
func (e *Env) Part(name string) *Env {
	part := *e
	part.Dir = filepath.Join(e.Dir, name)
	return &part
}

// WholeMatrix reports whether all versions and engines are to be tested, as by make test-all.
func WholeMatrix() bool { return os.Getenv("HBINDEX_MATRIX") != "" }

// ErrNotInstalled says that HBINDEX_SERVERS is not set.
var ErrNotInstalled = errors.New("HBINDEX_SERVERS does not name the installed servers; run this through make")

// Installed reports whether there are servers to start.
func Installed() bool { return os.Getenv("HBINDEX_SERVERS") != "" }

// New returns an environment with no server running.
func New() (*Env, error) {
	cache := os.Getenv("HBINDEX_SERVERS")
	if cache == "" {
		return nil, ErrNotInstalled
	}
	dir, err := os.MkdirTemp("", "hbindex-servers-")
	if err != nil {
		return nil, err
	}
	return &Env{Dir: dir, cache: cache, running: &running{}}, os.Chmod(dir, 0o755) //nolint:gosec // Servers that refuse root run as another user.
}

// Close kills the servers and removes their files.
func (e *Env) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.processes {
		select {
		case <-p.exited:
			if p.cmd != nil { // its log is about to go
				log.Printf("%s had ended by itself:\n%s", p.name, p.logTail())
			}
		default:
		}
		p.Crash()
	}
	return os.RemoveAll(e.Dir)
}

// Require skips a test where no servers are installed, and fails it if that happens in CI.
func Require(t testing.TB) {
	t.Helper()
	switch {
	case Installed():
	case os.Getenv("CI") == "true":
		t.Fatal(ErrNotInstalled)
	default:
		t.Skip(ErrNotInstalled)
	}
}

// Root returns the project's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(filepath.Dir(file))
}

// Corpus returns the folder of public HBase files, and skips the test where that is absent.
func Corpus(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(Root(), "..", "shared", "corpus")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the public corpus is not beside the project")
	}
	return dir
}

// FreePort returns a port that is free on loopback, as are those at the given distances from it.
// It lies below the ports that the system hands out by itself.
func FreePort(distances ...int) int {
search:
	for {
		port := 20000 + rand.IntN(10000) //nolint:gosec // Any port will do.
		for _, distance := range append(distances, 0) {
			listener, err := net.Listen("tcp", Loopback(port+distance))
			if err != nil {
				continue search
			}
			_ = listener.Close()
		}
		return port
	}
}

// Loopback returns the address of a port on this machine.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil { //nolint:gosec // See New.
			return err
		}
	}
	return nil
}
