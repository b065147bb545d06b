package jsonpath

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-faster/jx"
)

// Outline remembers where the values of the last document lie, so that each of its objects and arrays
// is read once, however many paths lead through it. It is for one goroutine.
type Outline struct {
	document []byte
	// known is a copy of it, as the caller's memory is soon another row's.
	known   []byte
	nodes   []node
	keys    []byte
	decoder jx.Decoder
}

// Node is a value in an outline's document. The zero one is absent.
type Node int32

type node struct {
	value, key span
	// The values in it are the nodes from first up to last. Both are zero until it has been read.
	first, last Node
}

type span struct{ start, end int32 }

// Read turns to a document, and checks it as [Root] does.
func (o *Outline) Read(document []byte) (Node, error) {
	const root = 1
	if o.document = document; len(o.known) > 0 && bytes.Equal(document, o.known) {
		return root, nil
	}
	o.known, o.keys = o.known[:0], o.keys[:0]
	value := trim(document)
	o.nodes = append(o.nodes[:0], node{}, node{value: o.spanOf(value)})
	if tooDeep(value) || !o.unfold(root) {
		if _, err := Root(document); err != nil {
			return 0, err
		}
	}
	o.known = append(o.known, document...)
	return root, nil
}

func (o *Outline) spanOf(value []byte) span {
	start := cap(o.document) - cap(value)
	return span{int32(start), int32(start + len(value))}
}

// unfold lists the values in an object or array, and reports whether it is a valid one.
func (o *Outline) unfold(n Node) bool {
	value, first, d := o.Value(n), Node(len(o.nodes)), &o.decoder
	add := func(d *jx.Decoder, key []byte) error {
		o.keys = append(o.keys, key...)
		raw, err := d.Raw()
		for len(raw) > 0 && raw[0] <= ' ' {
			raw = raw[1:]
		}
		o.nodes = append(o.nodes, node{value: o.spanOf(raw), key: span{int32(len(o.keys) - len(key)), int32(len(o.keys))}})
		return err
	}
	var err error
	switch d.ResetBytes(value); value.Kind() {
	case jx.Object:
		err = d.ObjBytes(add)
	case jx.Array:
		err = d.Arr(func(d *jx.Decoder) error { return add(d, nil) })
	default:
		return false
	}
	o.nodes[n].first, o.nodes[n].last = first, Node(len(o.nodes))
	return err == nil && (n > 1 || errors.Is(d.Skip(), io.EOF))
}

// Value returns a node's JSON, in the memory that was last given to [Outline.Read].
func (o *Outline) Value(n Node) Value {
	at := o.nodes[n].value
	return o.document[at.start:at.end]
}

// Inside returns the range of the nodes that an object or array holds. Any other value has none.
func (o *Outline) Inside(n Node) (first, last Node) {
	if o.nodes[n].first == 0 {
		o.unfold(n)
	}
	return o.nodes[n].first, o.nodes[n].last
}

// Step is [Value.Member] or [Value.Element].
func (o *Outline) Step(from Node, step Step) Node {
	switch kind := o.Value(from).Kind(); {
	case step.Index == Member && kind == jx.Object:
		for first, n := o.Inside(from); n > first; n-- {
			if key := o.nodes[n-1].key; string(o.keys[key.start:key.end]) == step.Key {
				return n - 1
			}
		}
	case step.Index >= 0 && kind == jx.Array:
		if first, last := o.Inside(from); step.Index < int(last-first) {
			return first + Node(step.Index)
		}
	}
	return 0
}
