package main

import (
	"errors"
	"net/http"
	"os"

	"hbindex/testenv"
)

// serverIndex is an index on a search server.
type serverIndex struct {
	name, javaJob, scheme string
	server                *testenv.SearchServer
	path, countEndpoint   string
	create, drop          func() error
}

func (r serverIndex) url() string { return "http://" + r.server.Hosts[0] + r.path }

func (r serverIndex) address() string { return r.scheme + r.url() }

// searchIndexes starts Solr and OpenSearch, and returns an index on each that is yet to be created.
func (b *bench) searchIndexes() (solr, openSearch serverIndex, err error) {
	server, err := b.startSolr()
	if err := errors.Join(err, b.startOpenSearch()); err != nil {
		return solr, openSearch, err
	}
	solr = serverIndex{"Solr", "table-to-solr", "solr+", server, core, "/select?q=*:*&rows=0", func() error { return b.createCore(server) }, func() error {
		_, err := dropCore(server)
		return err
	}}
	openSearch = serverIndex{
		"OpenSearch", "table-to-es", "es+", b.search, "/videos", "/_count",
		func() error { return b.search.Call(http.MethodPut, "/videos", javaIndex, nil) },
		func() error { return b.search.Call(http.MethodDelete, "/videos", nil, nil) },
	}
	return solr, openSearch, nil
}

func (b *bench) onBothServers(run func(serverIndex) error) error {
	solr, openSearch, err := b.searchIndexes()
	if err != nil {
		return err
	}
	return errors.Join(run(solr), run(openSearch))
}

func (b *bench) startOpenSearch() (err error) {
	if b.search == nil {
		b.search, err = b.env.StartOpenSearch()
	}
	return err
}

const (
	textFields = `"title":{"type":"text"},"user":{"type":"text"},"classlabel":{"type":"text"},"summary":{"type":"text"}`
	javaIndex  = `{"mappings":{"properties":{"id":{"type":"keyword"},` + textFields + `}}}`
)

func (b *bench) startSolr() (_ *testenv.SearchServer, err error) {
	if b.solrServer == nil {
		b.solrServer, err = b.env.StartSolr()
	}
	return b.solrServer, err
}

const (
	core        = "/solr/videos"
	fourColumns = "baseinfo:title,baseinfo:user,baseinfo:classlabel,baseinfo:summary"
)

func (b *bench) createCore(server *testenv.SearchServer) error {
	fields := []map[string]any{{"name": "hbindex_marker", "type": "string", "stored": false, "docValues": true}}
	for _, name := range []string{"title", "user", "classlabel", "summary"} {
		fields = append(fields, map[string]any{"name": name, "type": "text_general", "multiValued": false})
	}
	return errors.Join(b.env.CreateCore(server, "videos"),
		server.Call(http.MethodPost, core+"/schema", map[string]any{"add-field": fields}, nil),
		server.Call(http.MethodPost, core+"/config", `{"set-user-property":{"update.autoCreateFields":"false"}}`, nil))
}

// dropCore returns how many documents the core had.
func dropCore(server *testenv.SearchServer) (int, error) {
	var reply struct{ Response struct{ NumFound int } }
	err := errors.Join(server.Call(http.MethodGet, core+"/select?q=*:*&rows=0", nil, &reply),
		server.Call(http.MethodGet, "/solr/admin/cores?action=UNLOAD&deleteInstanceDir=true&core=videos", nil, nil))
	return reply.Response.NumFound, errors.Join(err, os.RemoveAll(server.Home+"/videos"))
}
