package e2e

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"hbindex/internal/cell"
	"hbindex/internal/sink/sinktest"
	"hbindex/internal/siteconf"
	"hbindex/testenv"
)

// churn is a table of four rows in two regions. Each change adds a row, alters one and deletes one.
// The row "kept" stays as it is, and "bad" is always rejected.
type churn struct {
	*testing.T
	cluster
	table string
	// folder holds all that the job keeps on disk, and zooKeeper is where it finds HBase.
	folder, zooKeeper string
	changes           int64
	rows              sinktest.Documents
}

// sweepEach runs the tests side by side, each on a table of its own.
func sweepEach(t *testing.T, tests map[string]func(*churn)) {
	wholeMatrixOnly(t)
	t.Parallel()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &churn{T: t, cluster: hbase(t), table: unique("churn"), folder: t.TempDir(), zooKeeper: hbase(t).ZooKeeper}
			c.do(t, testenv.Request{Op: "create", Table: c.table, Families: []testenv.Family{{Name: "f", Settings: replicated}}, Splits: [][]byte{[]byte("k")}})
			mutate(t, c.table, put("kept", "f:x", 1, "kept"))
			c.change()
			test(c)
		})
	}
}

func (c *churn) change() {
	c.changes++
	n := c.changes
	mutate(c.T, c.table, put("bad", "f:n", n, "no number"), put("changed", "f:x", n, fmt.Sprint(n)),
		put(fmt.Sprint("r", n%2), "f:x", n, fmt.Sprint("new", n)), marker(fmt.Sprint("r", 1-n%2), "f:", n, cell.DeleteFamily))
	c.rows = c.documentsOf(c.T, c.table)
	delete(c.rows, "bad")
}

func (c *churn) live(table string) string { return "hbase://" + c.zooKeeper + "/" + table }

// overRPC has the job reach ZooKeeper, the master and the region server through the medium.
func (c *churn) overRPC() *medium {
	_, first, _ := net.SplitHostPort(c.ZooKeeper)
	port, _ := strconv.Atoi(first)
	m, alias := overTCP(c.T, "localhost", first, strconv.Itoa(port+1), strconv.Itoa(port+2))
	c.zooKeeper, m.places = net.JoinHostPort(alias, first), append(m.places, "ZooKeeper")
	return m
}

func (c *churn) subject(command, sink string, flags ...string) *subject {
	s := &subject{change: c.change, rejects: c.folder + "/rejects"}
	s.args = slices.Concat(strings.Fields(command), []string{c.live(c.table), sink, "--state", c.folder + "/state", "--scratch", c.folder, "--rejects", s.rejects, "--workers", "1"}, flags)
	return s
}

// documents returns a job that has been run once.
func (c *churn) documents(command string, x target, hosts ...string) *subject {
	flags := []string{"--column", "f:x,f:n/long-text", "--batch-size", "2"}
	run(c.T, c.subject("index", x.address(hosts...), flags...).args...).expect(c.T, 3)
	s := c.subject(command, x.address(hosts...), flags...)
	s.difference = func() string { return sinktest.Diff(x.dump(), c.rows) }
	s.damage = func() string {
		if documents := x.dump(); documents["kept"] == nil || documents["changed"] == nil {
			return fmt.Sprint("only these are left: ", documents)
		}
		return ""
	}
	return s
}

// anew makes each run a first build.
func (s *subject) anew(drop func()) *subject {
	s.change, s.damage = drop, nil
	return s
}

// entries returns a job that has been run once, and the name of its index table.
func (c *churn) entries(command string, flags ...string) (*subject, indexed) {
	x := indexed{c.T, c.cluster, c.table, unique("lookup")}
	flags = append(flags, "--by", "f:x,f:n/long-text")
	run(c.T, c.subject("index", c.live(x.index), flags...).args...).expect(c.T, 3)
	s := c.subject(command, c.live(x.index), flags...)
	cellsOf := func(row string, value any) []string {
		prefix := fmt.Sprint("f:x\x00\x01", value, "\x00\x01")
		return []string{fmt.Sprintf(`%q r:%q=""`, "\x00\x01"+row, prefix), fmt.Sprintf(`%q e:"rk"=%q`, prefix+row, row)}
	}
	s.difference = func() string {
		var want []string
		for row, fields := range c.rows {
			want = append(want, cellsOf(row, fields["x"])...)
		}
		if got := x.stored(x.index); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			return fmt.Sprintf("%s instead of %s", got, want)
		}
		return ""
	}
	s.damage = func() string {
		if got := strings.Join(x.stored(x.index), "\n"); !strings.Contains(got, `e:"rk"="kept"`) || !strings.Contains(got, `e:"rk"="changed"`) {
			return "only these are left: " + got
		}
		return ""
	}
	return s, x
}

// lines returns a job that writes a file from an export of the table, which place makes reachable.
func (c *churn) lines(place func(export string) (source []string)) *subject {
	export, out := c.folder+"/export", c.folder+"/out.jsonl"
	c.do(c.T, testenv.Request{Op: "snapshot", Table: c.table, Name: c.table}, testenv.Request{Op: "export", Name: c.table, Path: "file://" + export})
	source := place(export)
	s := c.subject("index", out, append([]string{"--column", "f:x,f:n/long-text"}, source[1:]...)...)
	s.args[1], s.change = source[0], func() { must(c.T, os.WriteFile(out, nil, 0o600)) }
	s.difference = func() string {
		content, _ := os.ReadFile(out)
		return sinktest.Diff(sinktest.ParseLines(c.T, string(content)), c.rows)
	}
	s.damage = func() string {
		if content, err := os.ReadFile(out); len(content) > 0 || err != nil { // it is the old file or the new one
			return s.difference()
		}
		return ""
	}
	return s
}

// sweepFiles fails each call on a file, and fills the disk at each.
func (c *churn) sweepFiles(s *subject, more ...manner) {
	m := inFolders(c.T, c.folder)
	sweep(c.T, m, s, "", refused)
	sweep(c.T, m, s, takesRoom, lasting)
	sweep(c.T, m, s, "^(create|write|rename|remove) ", more...)
}

func (c *churn) sweepSink(command string, p product, manners ...manner) {
	x := p.newTarget(c.T)
	m, host := overHTTP(c.T, x.Hosts[0])
	sweep(c.T, m, c.documents(command, x, host), "", manners...)
}

func (c *churn) sweepFirstBuild(p product, manners ...manner) {
	x := p.newTarget(c.T)
	m, host := overHTTP(c.T, x.Hosts[0])
	s := c.documents("index", x, host).anew(x.drop)
	inDocuments := s.difference
	s.difference = func() string {
		if settings := x.settings(); isTuned(settings) {
			return "the settings were not put back: " + settings
		}
		return inDocuments()
	}
	sweep(c.T, m, s, "^(POST|PUT) |action=CREATE", manners...)
}

func (c *churn) embedded() target {
	return target{T: c.T, product: "embedded", index: c.folder + "/out.idx"}
}

func TestSweepsOfStorage(t *testing.T) {
	sweepEach(t, map[string]func(*churn){
		"local": func(c *churn) {
			c.sweepFiles(c.lines(func(export string) []string { return []string{export} }), killed, overtaken)
		},
		"S3": func(c *churn) {
			m, host := overHTTP(c.T, s3Of(c.T).Host)
			sweep(c.T, m, c.lines(func(export string) []string {
				_, source := onS3(c.T).upload(c.T, export)
				m.places = append(m.places, "://"+testenv.Bucket+"/")
				return append(source, "--hbase-conf", confWith(c.T, "core-site.xml", map[string]string{"fs.s3a.endpoint": "http://" + host}))
			}), "", refused, unanswered)
		},
		"HDFS": func(c *churn) {
			conf, err := siteconf.Load(hdfsOf(c.T).Conf)
			must(c.T, err)
			_, nameNode, _ := net.SplitHostPort(hdfsOf(c.T).Active())
			_, dataNode, _ := net.SplitHostPort(conf.Get("dfs.datanode.address"))
			m, alias := overTCP(c.T, "127.0.0.1", nameNode, dataNode)
			sweep(c.T, m, c.lines(func(export string) []string {
				folder, _ := onHDFS(c.T).upload(c.T, export)
				return []string{"hdfs://" + net.JoinHostPort(alias, nameNode) + folder}
			}), "", refused) // to try again, the client waits five seconds
		},
	})
}

func TestSweepsOfIndex(t *testing.T) {
	sweepEach(t, map[string]func(*churn){
		"RPC": func(c *churn) {
			m := c.overRPC()
			sweep(c.T, m, c.documents("index", openSearch.newTarget(c.T)), "", refused, unanswered)
		},
		"OpenSearch":    func(c *churn) { c.sweepSink("index", openSearch, refused, unanswered, killed, overtaken) },
		"Solr":          func(c *churn) { c.sweepSink("index", solrAlone, refused, unanswered) },
		"newOpenSearch": func(c *churn) { c.sweepFirstBuild(openSearch, refused, unanswered, killed) },
		"newSolr":       func(c *churn) { c.sweepFirstBuild(solrAlone, unanswered) },
		"state":         func(c *churn) { c.sweepFiles(c.documents("index", openSearch.newTarget(c.T)), killed) },
		"embedded": func(c *churn) {
			m, s := inFolders(c.T, c.embedded().index), c.documents("index", c.embedded())
			sweep(c.T, m, s, "^(create|sync|remove) ", killed)
			sweep(c.T, m, s, "", refused)
			sweep(c.T, m, s, takesRoom, lasting)
		},
	})
}

func TestSweepsOfRepair(t *testing.T) {
	const repair = "verify --repair"
	sweepEach(t, map[string]func(*churn){
		"RPC": func(c *churn) {
			m := c.overRPC()
			sweep(c.T, m, c.documents(repair, openSearch.newTarget(c.T)), "", refused)
		},
		"OpenSearch": func(c *churn) { c.sweepSink(repair, openSearch, refused, unanswered) },
		"Solr":       func(c *churn) { c.sweepSink(repair, solrAlone, refused) },
		"state":      func(c *churn) { c.sweepFiles(c.documents(repair, openSearch.newTarget(c.T))) },
		"table": func(c *churn) {
			m := c.overRPC()
			s, _ := c.entries(repair)
			sweep(c.T, m, s, "", refused)
		},
	})
}

func TestSweepsOfIndexTables(t *testing.T) {
	sweepEach(t, map[string]func(*churn){
		"RPC": func(c *churn) {
			m := c.overRPC()
			s, _ := c.entries("index")
			sweep(c.T, m, s, "", refused, unanswered)
			sweep(c.T, m, s, "Multi", killed, overtaken)
		},
		"new": func(c *churn) {
			m := c.overRPC()
			s, x := c.entries("index")
			sweep(c.T, m, s.anew(func() {
				c.do(c.T, testenv.Request{Op: "disable", Table: x.index}, testenv.Request{Op: "drop", Table: x.index})
			}), "CreateTable|Multi", unanswered, killed, overtaken)
		},
		"bulk": func(c *churn) {
			m := c.overRPC()
			s, _ := c.entries("index", "--load", "bulk")
			sweep(c.T, m, s, "BulkLoad", refused, unanswered, killed)
			sweep(c.T, inFolders(c.T, c.Root+"/staging"), s, takesRoom, lasting)
		},
		"state": func(c *churn) {
			s, _ := c.entries("index")
			c.sweepFiles(s)
		},
	})
}

// following makes a follower of a job, and runs it until it has its peer and has backfilled.
func (c *churn) following(s *subject) (_ *subject, unfollow func()) {
	s.args = append(s.args, "--lock-timeout", "4s")
	removal := append([]string{"unfollow"}, s.args[1:]...)
	unfollow = func() {
		if out, err := exec.Command(hbindexPath, removal...).CombinedOutput(); err != nil {
			c.Errorf("unfollow: %s", out)
		}
	}
	c.Cleanup(unfollow)
	s.args, s.rejects = append(s.args, "--create-peer", "--settle", "100ms"), ""
	s.change()
	first := s.launch(c.T, nil)
	waitFor(c.T, "the backfill", func() bool { return strings.Contains(first.said(), "backfilled") })
	s.await(c.T, first, func() {})
	_, peer, _ := strings.Cut(first.said(), "following as the peer ")
	peer, _, _ = strings.Cut(peer, ",")
	conn, _, err := zk.Connect([]string{c.ZooKeeper}, 10*time.Second, zk.WithLogInfo(false))
	must(c.T, err)
	c.Cleanup(conn.Close)
	s.expire = func() { _ = conn.Delete("/hbindex/"+peer+"/lock", -1) } // as ZooKeeper would, seconds later
	return s, unfollow
}

func TestSweepsOfFollow(t *testing.T) {
	sweepEach(t, map[string]func(*churn){
		"RPC": func(c *churn) {
			m := c.overRPC()
			s, _ := c.entries("follow")
			s, _ = c.following(s)
			sweep(c.T, m, s, "[A-Za-z]{4}", refused) // but for ZooKeeper's greetings and pings
		},
		"writes": func(c *churn) {
			m := c.overRPC()
			s, _ := c.entries("follow")
			s, _ = c.following(s)
			sweep(c.T, m, s, "Multi|format|/lock|/rs/|/master", unanswered, killed)
		},
		"peer": func(c *churn) {
			m := c.overRPC()
			s, unfollow := c.following(c.documents("follow", openSearch.newTarget(c.T)))
			s.change, m.places = func() { unfollow(); c.change() }, append(m.places, "the replication peer hbindex_")
			sweep(c.T, m, s, "AddReplicationPeer|format|/hbindex.* world", unanswered)
		},
		"OpenSearch": func(c *churn) {
			x := openSearch.newTarget(c.T)
			m, host := overHTTP(c.T, x.Hosts[0])
			s, _ := c.following(c.documents("follow", x, host))
			sweep(c.T, m, s, "", refused)
			sweep(c.T, m, s, "_bulk|_refresh", unanswered, killed)
		},
		"state": func(c *churn) {
			s, _ := c.following(c.documents("follow", openSearch.newTarget(c.T)))
			c.sweepFiles(s, killed)
		},
	})
}

func TestAClosedPipeLosesNothing(t *testing.T) {
	closed := func(c *churn, s *subject, flags []string, attach func(*exec.Cmd, *os.File)) *attempt {
		reader, writer, err := os.Pipe()
		must(c.T, cmp.Or(err, reader.Close()))
		defer writer.Close()
		s.change()
		a := s.launch(c.T, func(command *exec.Cmd) { attach(command, writer) }, flags...)
		s.await(c.T, a, func() {})
		return a
	}
	stdout, stderr := func(command *exec.Cmd, pipe *os.File) { command.Stdout = pipe }, func(command *exec.Cmd, pipe *os.File) { command.Stderr = pipe }
	each := func(c *churn, s *subject) {
		if wrong := s.wrong(closed(c, s, nil, stderr)); wrong != "" {
			c.Error("without standard error:", wrong)
		}
		// Like any filter, it is silent if only its output is not wanted.
		if a := closed(c, s, []string{"--json"}, stdout); a.ProcessState.ExitCode() != 1 || a.said() != "" || s.difference() != "" {
			c.Error("without standard output:", a.ProcessState, a.said(), s.difference())
		}
		a := closed(c, s, []string{"--rejects", "/dev/stdout"}, stdout)
		if wrong := cmp.Or(s.damage(), s.wrong(a, "rejects")); wrong != "" {
			c.Error("without a reader of the rejects:", wrong)
		}
		run(c.T, s.args...).expect(c.T, 3)
		if difference := s.difference(); difference != "" {
			c.Error("the rerun:", difference)
		}
	}
	sweepEach(t, map[string]func(*churn){
		"index":  func(c *churn) { each(c, c.documents("index", openSearch.newTarget(c.T))) },
		"repair": func(c *churn) { each(c, c.documents("verify --repair", openSearch.newTarget(c.T))) },
		"table": func(c *churn) {
			s, _ := c.entries("index")
			each(c, s)
		},
		"lines": func(c *churn) {
			a := closed(c, c.subject("index", "-", "--column", "f:x"), nil, stdout)
			if left, _ := filepath.Glob(c.folder + "/state/*"); a.ProcessState.ExitCode() != 1 || a.said() != "" || len(left) > 0 {
				c.Error(a.ProcessState, a.said(), left)
			}
		},
	})
}
