package table

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
)

func TestSpreadDividesUsualKeysEvenly(t *testing.T) {
	const rows, parts = 50_000, 10
	for name, key := range map[string]func(int) []byte{
		"decimal": func(i int) []byte { return fmt.Appendf(nil, "video%010d", 150_000+i) },
		"hex":     func(i int) []byte { return fmt.Appendf(nil, "%.8x", sha256.Sum256(fmt.Append(nil, i))) },
		"binary":  func(i int) []byte { sum := sha256.Sum256(fmt.Append(nil, i)); return sum[:8] },
	} {
		keys := make([][]byte, rows)
		for i := range keys {
			keys[i] = key(i)
		}
		slices.SortFunc(keys, bytes.Compare)
		cuts := spread(slices.Clone(keys[:200]), keys[rows-1], parts)
		if len(cuts) != parts-1 {
			t.Fatalf("%s: %q", name, cuts)
		}
		for i, cut := range cuts {
			if at, _ := slices.BinarySearchFunc(keys, cut, bytes.Compare); max(at-(i+1)*rows/parts, (i+1)*rows/parts-at) > rows/parts/3 {
				t.Errorf("%s: cut %d is at row %d", name, i, at)
			}
		}
	}
}

func FuzzSpread(f *testing.F) {
	f.Add([]byte("a1"), []byte("a2"), []byte("b\xff"))
	f.Fuzz(func(t *testing.T, first, second, last []byte) {
		if cuts := spread([][]byte{first, second}, last, 5); len(cuts) != 0 && len(cuts) != 4 {
			t.Fatalf("%q", cuts)
		}
	})
}

func TestSpreadNeedsFewDecimalKeys(t *testing.T) {
	if cuts := spread([][]byte{[]byte("r100"), []byte("r101")}, []byte("r199"), 4); len(cuts) != 3 || string(cuts[0][:4]) != "r124" || string(cuts[2][:4]) != "r174" {
		t.Errorf("%q", cuts)
	}
}
