// Package solr writes to a standalone Solr core or a SolrCloud collection.
package solr

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"hbindex/internal/doc"
	"hbindex/internal/fault"
	"hbindex/internal/sink"
	"hbindex/internal/sink/httpapi"
)

// Sink is a [sink.Index].
type Sink struct {
	client  *httpapi.Client
	base    string // the path up to the name, usually /solr
	name    string
	ids     doc.IDFormat
	cloud   bool
	notify  func(string)
	version string
	// still says that nothing may be committed.
	still bool

	// state is nil while the core or collection is missing.
	state   atomic.Pointer[state]
	cluster atomic.Pointer[cluster]
	// life is that of the servers at the last sync, or at the start.
	life atomic.Pointer[string]
	// rereading lets one request at a time look for new shard leaders.
	rereading sync.Mutex
	created   bool
	// preparing lets one edit of the schema be made at a time, and guards prepared.
	preparing sync.Mutex
	prepared  []*doc.Field
	// model is the index that a new one is made like.
	model *Sink
	// noExport says that the server lacks the export handler.
	noExport atomic.Bool
	portion  sink.Portion
}

// state is the schema and configuration, as last read.
type state struct {
	schema *schema
	config *config
}

type object = map[string]any

// Open connects to the core, collection or alias of the given name. notify takes notes for the user.
func Open(ctx context.Context, server httpapi.Server, base, name string, ids doc.IDFormat, notify func(string)) (*Sink, error) {
	s := &Sink{client: httpapi.New(server), base: base, name: name, ids: ids, notify: notify}
	system, err := s.readSystem(ctx, "")
	if err != nil {
		return nil, err
	}
	s.cloud, s.version = system.Mode == "solrcloud", system.Lucene.Version
	if s.client.Spread = s.cloud; !s.cloud && len(server.Hosts) > 1 {
		if err := s.keepWaysTo(ctx, system); err != nil {
			return nil, err
		}
	}
	exists, err := s.exists(ctx)
	if err == nil && exists {
		err = s.reload(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Sink) exists(ctx context.Context) (bool, error) {
	if s.cloud {
		return s.readCluster(ctx)
	}
	return s.coreExists(ctx)
}

// reload reads the schema and the configuration again.
func (s *Sink) reload(ctx context.Context) error {
	var read state
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { read.schema, err = s.readSchema(ctx); return err })
	group.Go(func() (err error) { read.config, err = s.readConfig(ctx); return err })
	err := group.Wait()
	if err == nil {
		s.state.Store(&read)
	}
	return err
}

// Traits implements [sink.Sink].
func (s *Sink) Traits() sink.Traits {
	idField := doc.IDField
	if current := s.state.Load(); current != nil {
		idField = current.schema.uniqueKey
	}
	return sink.Traits{
		Reserved:  append([]string{idField, "_childDocuments_", "_route_"}, internalFields...),
		BatchRows: 4000, BatchBytes: 4 << 20, MaxInFlight: 16,
	}
}

// parameters adds what every call needs. Without expandMacros, Solr would fill in ${…} in an id.
func parameters(query url.Values) url.Values {
	all := url.Values{"wt": {"json"}, "indent": {"false"}, "expandMacros": {"false"}}
	maps.Copy(all, query)
	return all
}

func (s *Sink) admin(ctx context.Context, handler string, query url.Values, reply any) error {
	slow := query.Get("action") == "CREATE" || query.Get("action") == "RELOAD"
	return s.client.Do(ctx, httpapi.Request{Path: s.base + "/admin/" + handler, Query: parameters(query), Slow: slow}, reply)
}

func (s *Sink) get(ctx context.Context, handler string, query url.Values, reply any) error {
	return s.do(ctx, httpapi.Request{Path: s.path(handler), Query: query}, reply)
}

// getAll asks several handlers at once, each for its own reply.
func (s *Sink) getAll(ctx context.Context, query url.Values, replies map[string]any) error {
	group, ctx := errgroup.WithContext(ctx)
	for handler, reply := range replies {
		group.Go(func() error { return s.get(ctx, handler, query, reply) })
	}
	return group.Wait()
}

func (s *Sink) post(ctx context.Context, handler string, query url.Values, body any) error {
	return s.do(ctx, httpapi.Request{Method: http.MethodPost, Path: s.path(handler), Query: query, JSON: body, Slow: true}, nil)
}

func (s *Sink) path(handler string) string { return s.base + "/" + s.name + "/" + handler }

// do calls a core that is known to exist. While Solr restarts, it answers as if there were none.
func (s *Sink) do(ctx context.Context, req httpapi.Request, reply any) error {
	req.Query = parameters(req.Query)
	err := s.client.Do(ctx, req, reply)
	if isMissing(err) {
		return fault.Transient(err)
	}
	return err
}

func isMissing(err error) bool {
	return httpapi.Status(err) == http.StatusNotFound || httpapi.Status(err) == http.StatusMethodNotAllowed
}

// Commit implements [sink.Sink].
func (s *Sink) Commit(ctx context.Context) error {
	if err := s.commit(ctx, true); err != nil {
		return err
	}
	return s.restoreSettings(ctx)
}

func (s *Sink) commit(ctx context.Context, visible bool) error {
	if err := s.checkNotReplaying(ctx); err != nil || s.still {
		return err
	}
	return s.post(ctx, "update", url.Values{"commit": {"true"}, "openSearcher": {strconv.FormatBool(visible)}}, object{})
}

// Close implements [sink.Sink].
func (s *Sink) Close(ctx context.Context) error {
	defer s.client.Close()
	return s.restoreSettings(ctx)
}

func message(err error) string { return httpapi.ProblemOf(err).String() }
