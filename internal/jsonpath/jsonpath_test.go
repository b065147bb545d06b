package jsonpath

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-faster/jx"
)

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"", "$", `$.a[0].b\x2Ec[*]`, "[ 1 ]", "地区", "$x", "a[", "a.*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spelt string) {
		if path, err := Parse(spelt); err == nil {
			if again, err := Parse(path.String()); err != nil || !slices.Equal(again, path) {
				t.Errorf("%q is spelt %q, which gives %v (%v)", spelt, path, again, err)
			}
		}
	})
}

func FuzzOutline(f *testing.F) {
	for _, seed := range []string{``, `{}`, ` { "a" : [1, {"a":2}] , "b":null } `, `{"a":1,"\u0061":"x"}`, `{"a":1}}`, `{"a":1} 2`, `{"a":1,}`, `{"a":01}`, "{\"\x01\":1}", `[{"a":1}]`} {
		f.Add([]byte(seed), []byte(`{"a":"other"}`))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var outline Outline
		var compare func(Node, Value)
		compare = func(n Node, want Value) {
			if got := outline.Value(n); !bytes.Equal(got, want) {
				t.Fatalf("the outline has %q for %q", got, want)
			} else if len(want) == 0 {
				return
			} else if kind := jx.DecodeBytes(want).Next(); want.Kind() != kind {
				t.Fatalf("%q is of the kind %v", want, kind)
			}
			compare(outline.Step(n, Step{Key: "a", Index: Member}), want.Member("a"))
			compare(outline.Step(n, Step{Index: 1}), want.Element(1))
		}
		for _, document := range [][]byte{first, bytes.Clone(first), second, first} {
			want, wantErr := Root(document)
			if root, err := outline.Read(document); (err == nil) != (wantErr == nil) {
				t.Fatalf("%q gives %v, and not %v", document, err, wantErr)
			} else if err == nil {
				compare(root, want)
			}
		}
	})
}

func TestDeepNestingIsRefused(t *testing.T) {
	for depth, want := range map[int]error{maxDepth: nil, maxDepth + 1: errTooDeep, 1_000_000: errTooDeep} {
		document := []byte(`{"b":"` + strings.Repeat("[", 500) + `","a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}")
		_, err := Root(document)
		if _, outlineErr := new(Outline).Read(document); !errors.Is(err, want) || !errors.Is(outlineErr, want) {
			t.Error(depth, err, outlineErr)
		}
	}
}
