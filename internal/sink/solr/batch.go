package solr

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"hbindex/internal/doc"
	"hbindex/internal/fault"
	"hbindex/internal/sink"
	"hbindex/internal/sink/httpapi"
	"hbindex/internal/text"
)

// batch holds JSON update commands, each after a comma.
type batch struct {
	sink.Bulk
	sink   *Sink
	idKey  []byte
	id     []byte
	hashes []int32
}

// NewBatch implements [sink.Sink].
func (s *Sink) NewBatch() sink.Batch {
	return &batch{sink: s, idKey: appendKey(nil, s.state.Load().schema.uniqueKey)}
}

func appendKey(dst []byte, name string) []byte {
	return append(text.AppendJSON(dst, []byte(name), text.Special), ':')
}

func (b *batch) Add(change *doc.Change) error {
	b.id = change.AppendID(b.id[:0], b.sink.ids)
	class := text.Classify(b.id)
	err := b.Append(change, func(dst []byte) []byte {
		if change.Op == doc.Delete {
			return append(text.AppendJSON(append(dst, `,"delete":{"id":`...), b.id, class), '}')
		}
		dst = text.AppendJSON(append(append(dst, `,"add":{"doc":{`...), b.idKey...), b.id, class)
		if change.Op == doc.Replace {
			return append(change.AppendMembers(dst, "", ""), "}}"...)
		}
		dst = change.AppendMembers(dst, `{"set":`, "}")
		for _, name := range change.Clear {
			dst = append(appendKey(append(dst, ','), name), `{"set":null}`...)
		}
		return append(dst, "}}"...)
	})
	if err == nil && b.sink.cloud {
		b.hashes = append(b.hashes, routeHash(b.id))
	}
	return err
}

func (b *batch) Reset() {
	b.Bulk.Reset()
	b.hashes = b.hashes[:0]
}

// Send posts each shard's items to its leader, all at once.
func (b *batch) Send(ctx context.Context) ([]sink.Refusal, error) {
	byLeader := map[core][]int{{}: b.Pending()}
	if b.sink.cloud {
		b.sink.rereadCluster(ctx)
		clear(byLeader)
		cluster := b.sink.cluster.Load()
		for _, item := range b.Pending() {
			leader := cluster.leaderOf(b.hashes[item])
			byLeader[leader] = append(byLeader[leader], item)
		}
	}
	var all sink.Outcome
	var mu sync.Mutex
	var posts sync.WaitGroup
	for leader, items := range byLeader {
		posts.Go(func() {
			outcome := b.Deliver(ctx, items, func(ctx context.Context, items []int) (sink.Outcome, error) {
				return sink.Outcome{}, b.post(ctx, leader, items)
			})
			mu.Lock()
			defer mu.Unlock()
			all.Merge(outcome)
		})
	}
	posts.Wait()
	return b.Settle(all)
}

func (b *batch) post(ctx context.Context, leader core, items []int) error {
	s := b.sink
	commands := b.Bytes(items)
	commands[0] = commands[0][1:]
	req := httpapi.Request{
		Method: http.MethodPost, Path: s.path("update"), ContentType: "application/json", Once: true,
		Body: slices.Concat([][]byte{[]byte("{")}, commands, [][]byte{[]byte("}")}),
		// A tolerant update chain would report passing faults as if they were bad documents.
		Query: url.Values{"maxErrors": {"0"}},
	}
	var reply struct {
		ResponseHeader *struct{ Errors []struct{ Message string } }
	}
	var err error
	direct := req
	if direct.Host, direct.Path = s.reachable(leader), s.base+"/"+leader.name+"/update"; direct.Host != "" {
		err = s.do(ctx, direct, &reply)
	}
	if direct.Host == "" || httpapi.Unsent(err) || isMissing(err) {
		err = s.do(ctx, req, &reply)
	}
	switch {
	case lacksField.MatchString(message(err)):
		return cmp.Or(s.restoreFields(ctx), fault.Transient(err))
	case blamesDocument(err):
		return sink.BadRequest{Cause: errors.New(cmp.Or(message(err), err.Error()))}
	case err != nil:
		return err
	case reply.ResponseHeader != nil && len(reply.ResponseHeader.Errors) > 0:
		return errors.New("the update chain hides the causes of failures; set its maxErrors to 0: " + reply.ResponseHeader.Errors[0].Message)
	}
	return nil
}

var (
	// Each field is in the schema before it is sent, so a core that lacks one is behind, or has lost it.
	lacksField = regexp.MustCompile(`\] unknown field '`)
	// These come with the status of a bad document, and would have good ones rejected and deleted.
	faultsOfTheIndex = regexp.MustCompile(`No space left|IndexWriter is closed|documents in the index cannot exceed|cannot change (field|DocValues type)|` +
		`unknown UpdateRequestProcessorChain|No such processor`)
)

// blamesDocument takes only Solr's own word for it, and not a proxy's, unless the request is too large.
func blamesDocument(err error) bool {
	switch httpapi.Status(err) {
	case http.StatusBadRequest, http.StatusConflict:
		return message(err) != "" && !faultsOfTheIndex.MatchString(message(err))
	case http.StatusRequestEntityTooLarge:
		return true
	}
	return false
}
