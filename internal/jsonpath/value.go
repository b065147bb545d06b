package jsonpath

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-faster/jx"
)

// Value is valid JSON, without space around it. A nil one is absent.
type Value []byte

// Root checks a document.
func Root(document []byte) (Value, error) {
	if document = trim(document); tooDeep(document) {
		return nil, errTooDeep
	} else if !jx.Valid(document) {
		return nil, errors.New("it is not JSON")
	}
	return document, nil
}

func trim(document []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(document, []byte("\uFEFF")))
}

// maxDepth bounds the work of a walk, which reads a value once for each level above it.
const maxDepth = 128

var errTooDeep = fmt.Errorf("its JSON is nested more than %d deep", maxDepth)

func tooDeep(document []byte) bool {
	return bytes.Count(document, []byte("["))+bytes.Count(document, []byte("{")) > maxDepth &&
		errors.Is(descend(jx.DecodeBytes(document), maxDepth), errTooDeep)
}

func descend(d *jx.Decoder, levels int) error {
	switch kind := d.Next(); {
	case kind != jx.Array && kind != jx.Object:
		return d.Skip()
	case levels == 0:
		return errTooDeep
	case kind == jx.Array:
		return d.Arr(func(d *jx.Decoder) error { return descend(d, levels-1) })
	}
	return d.ObjBytes(func(d *jx.Decoder, _ []byte) error { return descend(d, levels-1) })
}

// Kind returns the kind of the value, which is null for an absent one.
func (v Value) Kind() jx.Type {
	if len(v) == 0 {
		return jx.Null
	}
	switch v[0] {
	case '{':
		return jx.Object
	case '[':
		return jx.Array
	case '"':
		return jx.String
	case 't', 'f':
		return jx.Bool
	case 'n':
		return jx.Null
	}
	return jx.Number
}

// Members shows an object's keys and values to visit. Any other value has none.
func (v Value) Members(visit func(key []byte, value Value)) {
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(v)
	_ = d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		raw, err := d.Raw()
		visit(key, Value(bytes.TrimSpace(raw)))
		return err
	})
}

// Member returns the value of an object's key: the last, if the key is there twice.
func (v Value) Member(key string) (found Value) {
	v.Members(func(name []byte, value Value) {
		if string(name) == key {
			found = value
		}
	})
	return found
}

// Elements shows an array's values to visit. Any other value has none.
func (v Value) Elements(visit func(index int, element Value)) {
	d, index := jx.GetDecoder(), 0
	defer jx.PutDecoder(d)
	d.ResetBytes(v)
	_ = d.Arr(func(d *jx.Decoder) error {
		raw, err := d.Raw()
		visit(index, Value(bytes.TrimSpace(raw)))
		index++
		return err
	})
}

// Element returns the value at a place in an array.
func (v Value) Element(index int) (found Value) {
	v.Elements(func(i int, element Value) {
		if i == index {
			found = element
		}
	})
	return found
}

// Unquote returns the text of a string. It may lie in the value's own memory.
func (v Value) Unquote() []byte {
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	var d jx.Decoder
	d.ResetBytes(v)
	s, _ := d.StrBytes() // it is valid
	return s
}
