package e2e

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"hbindex/internal/doc"
	"hbindex/internal/retry"
	"hbindex/internal/sink"
	"hbindex/internal/sink/httpapi"
	"hbindex/internal/sink/sinktest"
	"hbindex/internal/sink/solr"
	"hbindex/testenv"
)

// These tests set the search servers up in ways that differ from their defaults.

// behind returns a host at which wrap stands before the server's first node.
func (x target) behind(wrap func(forward http.Handler) http.Handler) string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: x.Hosts[0]})
	forward.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(wrap(forward))
	x.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (x target) admin(query string, reply any) {
	x.Helper()
	must(x.T, x.Call(http.MethodGet, "/solr/admin/"+query, nil, reply))
}

func TestSolrCloudBehindAGateway(t *testing.T) {
	wholeMatrixOnly(t)
	rows, x := numberedRows(50, 1, "1"), solrCloud.newTarget(t)
	table, live := liveTable(t, rows...)
	gateway := x.address(x.behind(func(forward http.Handler) http.Handler { return http.StripPrefix("/gateway", forward) }) + "/gateway")
	do := func(command, source string, flags ...string) result {
		return run(t, append([]string{command, source, gateway, "--column", "f", "--json", "--retry-for", "10s"}, flags...)...)
	}
	x.create()
	x.put("r001", object{})
	do("index", live[0], "--adopt").expect(t, 0, `"written":50`)
	mutate(t, table, deletions(rows[:10], 2)...)
	do("verify", live[0], "--settle", "1ms").expect(t, 4, `"missing":0,"stale":0,"orphaned":10,"equal":40`)
	do("index", live[0]).expect(t, 0, `"unchanged":40`, `"deleted":10`)
	files := writeFiles(t, put("r020", "f:y", 3, "3"))
	bulkLoad(t, table, files)
	do("index", files).expect(t, 0, `"patched":1`)
	x.expect(hbase(t).documentsOf(t, table))
}

func TestSolrCloudKeepsAddedReplicasInARebuild(t *testing.T) {
	wholeMatrixOnly(t)
	x := solrCloud.newTarget(t)
	_, live := liveTable(t, numberedRows(5, 1, "1")...)
	x.admin("collections?action=CREATE&numShards=1&waitForFinalState=true&name="+x.index, nil)
	x.admin("collections?action=ADDREPLICA&shard=shard1&type=pull&waitForFinalState=true&collection="+x.index, nil)
	x.run(live, "--column", "f", "--rebuild", "--beside", x.index+"-next").expect(t, 0, `"written":5`)
	var status struct {
		Cluster struct {
			Collections map[string]struct {
				Shards map[string]struct{ Replicas object }
			}
		}
	}
	x.admin("collections?action=CLUSTERSTATUS", &status)
	if replicas := status.Cluster.Collections[x.index+"-next"].Shards["shard1"].Replicas; len(replicas) != 2 || !strings.Contains(fmt.Sprint(replicas), "type:PULL") {
		t.Error(replicas)
	}
}

func TestSolrCloudShowsARestartWithPerReplicaStates(t *testing.T) {
	wholeMatrixOnly(t)
	x := solrCloud.newTarget(t)
	x.admin("collections?action=CREATE&numShards=2&perReplicaState=true&waitForFinalState=true&name="+x.index, nil)
	index, err := solr.Open(t.Context(), httpapi.Server{Scheme: "http", Hosts: x.Hosts[:1]}, "/solr", x.index, doc.EscapedIDs, func(string) {})
	must(t, err)
	sync := func() error {
		return retry.New(time.Minute, func(string) {}).Do(t.Context(), index.Sync)
	}
	must(t, sync())
	x.Nodes[1].Kill()
	must(t, x.Nodes[1].Start())
	if err := sync(); !errors.Is(err, sink.ErrRestarted) {
		t.Error(err)
	}
}

func TestSolrSharesNoSchemaWithAStranger(t *testing.T) {
	files, x, theirs := []string{writeFiles(t, put("a", "f:x", 1, "1"))}, solrAlone.newTarget(t), solrAlone.newTarget(t)
	x.admin("cores?action=CREATE&configSet=_default&name="+theirs.index, nil)
	x.run(files, "--column", "f").expect(t, 2, theirs.index, "bin/solr create -c "+x.index)
}

func TestSolrGetsBackAFieldThatAnothersEditHasUndone(t *testing.T) {
	x := solrAlone.newTarget(t)
	x.create()
	x.call(http.MethodPost, "/config", object{"set-user-property": object{"update.autoCreateFields": "false"}}, nil)
	host := x.proxy(func(n int64, _ http.ResponseWriter, _ []byte, _ func([]byte) []byte) bool {
		if n == 1 {
			x.call(http.MethodPost, "/schema", object{"delete-field": object{"name": "undone"}}, nil)
		}
		return false
	})
	x.start(x.address(host), []string{writeFiles(t, put("a", "f:undone", 1, "1"))}, "--column", "f", "--retry-for", "20s").wait().expect(t, 0)
	x.expect(sinktest.Documents{"a": {"undone": "1"}})
}

func TestSolrHostsMustLeadToOneServer(t *testing.T) {
	files, x := writeFiles(t, put("a", "f:x", 1, "1")), solrAlone.newTarget(t)
	another := x.behind(func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"mode":"std","jvm":{"jmx":{"startTime":"2020-01-01T00:00:00Z"}}}`)
		})
	})
	run(t, "index", files, x.address(x.Hosts[0], another), "--column", "f").expect(t, 2, "separate standalone servers")
}

func TestSolrCoresAreNotSwappedTwice(t *testing.T) {
	x := solrAlone.newTarget(t)
	_, source := newTable(t, put("a", "f:x", 1, "new"))
	x.create()
	var swaps atomic.Int32
	losing := x.behind(func(forward http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			if strings.Contains(r.URL.RawQuery+string(body), "action=SWAP") && swaps.Add(1) == 1 {
				forward.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			forward.ServeHTTP(w, r)
		})
	})
	x.start(x.address(losing, x.Hosts[0]), source, "--column", "f", "--rebuild").wait().expect(t, 1, "may or may not have happened")
	x.expect(sinktest.Documents{"a": {"x": "new"}})
}

func TestSolrIsNotPatchedWhereACopyFieldWouldDropAColumn(t *testing.T) {
	x := solrAlone.newTarget(t)
	x.create()
	x.define("title", object{"type": "strings"}, nil)
	x.call(http.MethodPost, "/schema", object{"add-copy-field": object{"source": "alias_s", "dest": "title"}}, nil)
	x.run([]string{writeFiles(t, put("a", "f:title", 1, "kept"))}, "--column", "f").expect(t, 0)
	x.run([]string{writeFiles(t, put("a", "f:y", 2, "1"))}, "--column", "f").expect(t, 2, "in title", "--whole-rows")
}

var elasticServers = []product{openSearch, elasticsearch}

func TestAFaultOfTheIndexDeletesNoDocument(t *testing.T) {
	_, before := newTable(t, put("a", "f:x", 1, "1"))
	after := []string{writeFiles(t, put("a", "f:x", 2, "2"))}
	forEach(t, elasticServers, func(x target) {
		x.run(before, "--column", "f").expect(x.T, 0)
		x.call(http.MethodPut, "/_settings", object{"index.default_pipeline": "absent"}, nil)
		x.run(after, "--column", "f", "--whole-rows").expect(x.T, 1, "absent")
		x.expect(sinktest.Documents{"a": {"x": "1"}})
	})
}

func TestSmallPagesHideNoCopy(t *testing.T) {
	table, source := newTable(t, numberedRows(6, 1, "1")...)
	forEach(t, elasticServers, func(x target) {
		settings := object{"index.max_result_window": 1}
		if x.product == openSearch.name {
			settings["index.replication.type"] = "SEGMENT"
		}
		x.call(http.MethodPut, "", object{"settings": settings}, nil)
		x.put("stranger", object{})
		x.run(source, "--column", "f", "--share").expect(x.T, 0, `"written":6`)
		var original struct {
			Source object `json:"_source"`
		}
		x.call(http.MethodGet, "/_doc/r003", nil, &original)
		x.put("copy", original.Source)
		x.verify(source, "--column", "f").expect(x.T, 4).expectFindings(x.T, map[string]string{"copy": "orphaned"})
		x.verify(source, "--column", "f", "--repair").expect(x.T, 0)
		x.run(source, "--column", "f").expect(x.T, 0, `"unchanged":6`)
		x.remove("stranger")
		x.commit()
		x.call(http.MethodPut, "/_settings", object{"index.max_result_window": nil}, nil)
		x.expect(hbase(x.T).documentsOf(x.T, table))
	})
}

func TestDocumentsThatNoIDLeadsToAreRefused(t *testing.T) {
	_, source := newTable(t, put("a", "f:x", 1, "1"))
	forEach(t, elasticServers, func(x target) {
		x.call(http.MethodPut, "", `{"mappings":{"_routing":{"required":true}}}`, nil)
		x.run(source, "--column", "f").expect(x.T, 2, "demands a routing value")
		x.drop()
		x.call(http.MethodPut, "", `{"settings":{"number_of_shards":2},"aliases":{"read-`+x.index+`":{"is_write_index":false}}}`, nil)
		run(x.T, "index", source[0], "es+http://"+x.Hosts[0]+"/read-"+x.index, source[1], source[2], "--column", "f").expect(x.T, 2, "takes no writes")
		x.call(http.MethodPut, "/_doc/a?routing=tenant", object{}, nil)
		x.run(source, "--column", "f", "--adopt").expect(x.T, 2, "routing value", "--rebuild")
	})
}

func TestAnIndexOfTheNameIsNotTakenForTheOldOnesCopy(t *testing.T) {
	_, source := newTable(t, put("a", "f:x", 1, "new"))
	forEach(t, elasticServers, func(x target) {
		x.put("old", object{"x": "old"})
		x.call(http.MethodPut, "-next_before", nil, nil)
		x.goBack(x.run(source, "--column", "f", "--rebuild", "--beside", x.index+"-next").expect(x.T, 0, "-next_before2"))
		x.expect(sinktest.Documents{"old": {"x": "old"}})
		x.put("writable", object{})
	})
}

func TestLargeValuesAreReadBackInPortions(t *testing.T) {
	wholeMatrixOnly(t)
	rows := numberedRows(80, 1, strings.Repeat(strings.Repeat(" ", 1019)+"word ", 1024))
	table, source := newTable(t, rows...)
	mutate(t, table, deletions(rows[1:], 3)...)
	fewer := snapshotOf(t, table)
	var patches []testenv.Cell
	for _, row := range rows {
		patches = append(patches, put(string(row.Row), "f:y", 2, "1"))
	}
	files := []string{writeFiles(t, patches...)}
	forEach(t, []product{solrAlone, openSearch}, func(x target) {
		var largest atomic.Int64
		host := x.behind(func(forward http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				counted := &countingWriter{ResponseWriter: w}
				forward.ServeHTTP(counted, r)
				if size := max(counted.bytes, r.ContentLength); size > largest.Load() && !strings.HasSuffix(r.URL.Path, "/select") { // Solr streams those
					largest.Store(size)
				}
			})
		})
		x.run(source, "--column", "f").expect(x.T, 0, `"written":80`)
		x.start(x.address(host), files, "--column", "f").wait().expect(x.T, 0, `"patched":80`)
		if largest.Load() > 8<<20 { // a batch holds all that it has looked up
			x.Errorf("for a patch, a request or its answer had %d bytes", largest.Load())
		}
		run(x.T, "verify", fewer[0], x.address(host), fewer[1], fewer[2], "--column", "f", "--json").expect(x.T, 4, `"missing":0,"stale":1,"orphaned":79`)
		if largest.Load() > 40<<20 {
			x.Errorf("a request or its answer had %d bytes", largest.Load())
		}
	})
}

type countingWriter struct {
	http.ResponseWriter
	bytes int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.bytes += int64(len(p))
	return w.ResponseWriter.Write(p)
}

func TestSparkSendsNoSecretUnencrypted(t *testing.T) {
	wholeMatrixOnly(t)
	e, x, files := onSpark(t), openSearch.newTarget(t), writeFiles(t, put("a", "f:x", 1, "1"))
	index := func(address string, settings ...string) result {
		// The driver takes this address of the loopback device for one that other hosts can reach.
		elsewhere := *e.Engine
		elsewhere.Args = slices.Concat(e.Args, []string{"--conf", "spark.driver.host=127.0.0.2"}, settings)
		return engine{t, &elsewhere, e.name}.start("index", files, address, "--column", "f", "--whole-rows", "--dir", t.TempDir()).wait()
	}
	guarded := x.guarded(password, func() bool { return false })
	index(guarded).expect(t, 2, "spark.network.crypto.enabled")
	index(guarded, "--conf", "spark.hbindex.plainSecrets=true").expect(t, 0)
	index(x.address()).expect(t, 0)
}

func TestTenThousandColumns(t *testing.T) {
	wholeMatrixOnly(t)
	var cells []testenv.Cell
	for i := range 20_000 {
		cells = append(cells, put(fmt.Sprint("r", i%2), fmt.Sprintf("f:column%05d", i/2), 1, "word"))
	}
	_, source := newTable(t, cells...)
	solrCloud.newTarget(t).run(source, "--column", "f").expect(t, 2, "ZooKeeper", "dynamic field")
	forEach(t, []product{openSearch, solrAlone}, func(x target) {
		if x.isSolr() {
			x.create() // the other tests have no use for these fields
		} else {
			x.run(source, "--column", "f").expect(x.T, 2, "index.mapping.total_fields.limit")
			x.call(http.MethodPut, "/_settings", object{"index.mapping.total_fields.limit": 11_000}, nil)
		}
		x.run(source, "--column", "f", "--retry-for", "10s").expect(x.T, 0, `"written":2`)
		x.verify(source, "--column", "f").expect(x.T, 0, `"equal":2`)
	})
}
