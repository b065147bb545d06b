package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"hbindex/internal/doc"
	"hbindex/internal/retry"
	"hbindex/internal/sink"
	"hbindex/internal/text"
)

// holds reports whether the index is asked about each change before that is sent.
func (p *Plan) holds() bool { return p.claim.Guarded || p.claim.Lists || p.Audit != nil }

// admit asks the index about the held changes, and adds those that are needed and may be made.
func (p *Plan) admit(ctx context.Context, b *batch) error {
	if p.claim.Lists && !b.sifted {
		if err := p.sift(ctx, b); err != nil {
			return err
		}
	}
	var unknown []*heldChange
	var keys [][]byte
	for i := range b.held {
		h := &b.held[i]
		if slices.ContainsFunc(b.refused, func(key []byte) bool { return string(key) == string(h.Key) }) {
			h.current = true // what an earlier attempt has rejected stays so
		} else if !h.listed && (p.claim.Guarded || p.Audit != nil && p.claim.Unmarked > 0) {
			unknown, keys = append(unknown, h), append(keys, h.Key)
		}
	}
	documents, err := p.lookUp(ctx, keys, p.claim.Mode == Patch || p.Audit != nil)
	if err != nil {
		return err
	}
	if p.claim.Mode == Patch && len(documents) > 0 {
		bytes := 0
		for i := range documents {
			bytes += sink.SizeOf(documents[i].Object)
		}
		p.patched.Learn(len(documents), bytes)
	}
	b.resetOut()
	for i := range b.held {
		h, found := &b.held[i], &document{}
		if len(unknown) > 0 && unknown[0] == h {
			found, unknown, documents = &documents[0], unknown[1:], documents[1:]
		} else if h.listed {
			found = &document{Held: doc.Held{Exists: true}, ours: true}
		}
		if err := p.admitOne(b, h, found); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) admitOne(b *batch, h *heldChange, found *document) error {
	if p.Audit != nil && !h.listed && !h.current {
		if found.ours {
			p.unmarkedSeen.Add(1)
		}
		if finding, differs := p.compare(h, found); differs {
			if err := p.Audit.Findings.Add(finding); err != nil {
				return err
			}
		} else if h.current = true; found.ours {
			b.counts.Unchanged++
		}
	}
	if h.current || b.out == nil {
		return nil
	}
	if h.Op == doc.Delete {
		if !found.ours {
			return nil
		}
		return p.ledger.docket.add(goneRow, h.Key)
	}
	change := h.Change
	switch needed, err := p.fit(&change, found); {
	case err != nil:
		b.refuse(change.Key, err)
	case needed:
		p.add(b, &change)
	}
	return nil
}

// document is what the index holds under a row's id.
type document struct {
	doc.Held
	ours bool
}

func (p *Plan) lookUpPatiently(ctx context.Context, keys [][]byte, withFields bool) ([]document, error) {
	return retry.Value(ctx, p.Retry, func(ctx context.Context) ([]document, error) { return p.lookUp(ctx, keys, withFields) })
}

func (p *Plan) lookUp(ctx context.Context, keys [][]byte, withFields bool) ([]document, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	held, err := p.holder.Lookup(ctx, keys, withFields)
	if err != nil {
		return nil, err
	}
	documents, unmarked := make([]document, len(keys)), [][]byte{}
	for i, h := range held {
		documents[i] = document{h, h.Exists && p.owns(h)}
		if documents[i].ours && h.Marker == "" && p.AdoptFilter != "" {
			unmarked = append(unmarked, keys[i])
		}
	}
	if len(unmarked) == 0 {
		return documents, nil
	}
	adopted := map[string]bool{}
	err = p.index.Unmarked(ctx, p.AdoptFilter, unmarked, func(id string) error {
		adopted[id] = true
		return nil
	})
	for i := range documents {
		if d := &documents[i]; d.Marker == "" {
			d.ours = d.ours && adopted[p.holder.ID(keys[i])]
		}
	}
	return documents, err
}

// errForeign says whose a document is that is not the job's.
func errForeign(found *document) error {
	if found.Marker == "" {
		return errors.New("its id is that of a document that hbindex did not write; --adopt takes such documents over")
	}
	return fmt.Errorf("its id is that of a document of the job named %s", text.Escape(doc.MarkerOwner(found.Marker)))
}

// fit adapts a change to the document that it meets, and reports whether anything is left to do.
func (p *Plan) fit(change *doc.Change, found *document) (needed bool, err error) {
	switch {
	case !found.Exists:
		if change.Op == doc.Patch {
			change.Op = doc.Replace
		}
		return len(change.Values) > 0, nil
	case !found.ours && len(change.Values) == 0:
		return false, nil // the row has no document of ours to remove
	case !found.ours:
		return false, errForeign(found)
	case change.Op != doc.Patch:
		return true, nil
	}
	change.Base = &found.Held
	err = p.Mapping.Settle(change, found.Fields)
	return change.Op == doc.Delete || len(change.Values)+len(change.Clear) > 0, err
}
