package table

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"hbindex/internal/cell"
	"hbindex/internal/source"
)

// minPieceBytes keeps the server's cost of opening a scanner small beside that of the scan.
const minPieceBytes = 12 << 20

// Cut implements [source.Source]. A server does not tell how its keys are spread, so the cuts are
// guessed from a few of them. A poor guess costs only parallelism.
func (s *Source) Cut(ctx context.Context, split source.Split, size int64) ([]source.Split, error) {
	n := int(split.Bytes / max(size, minPieceBytes))
	if n < 2 {
		return []source.Split{split}, nil
	}
	probing, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	first, last, _ := s.table.EdgeKeys(probing, split.Keys, 200) // without them the split stays whole
	pieces := []source.Split{split}
	for _, key := range spread(first, last, n) {
		if piece := &pieces[len(pieces)-1]; piece.Keys.Contains(key) && !bytes.Equal(key, piece.Keys.Start) {
			piece.Keys.Stop = key
			pieces = append(pieces, source.Split{Keys: cell.Range{Start: key, Stop: split.Keys.Stop}, Server: split.Server})
		}
	}
	for i := range pieces {
		pieces[i].Bytes = split.Bytes / int64(len(pieces))
	}
	return pieces, ctx.Err()
}

// spread returns the keys that divide the range from the first to the last into n parts. It takes
// keys for numbers, whose digits are the bytes that occur in them: ten for decimal keys, and so on.
func spread(first [][]byte, last []byte, n int) (keys [][]byte) {
	if len(first) == 0 {
		return nil
	}
	shared := cell.Shared(first[0], last)
	var digits []byte
	for _, key := range append(first, last) {
		digits = append(digits, key[min(shared, len(key)):]...)
	}
	if decimal := "0123456789"; bytes.ContainsAny(digits, decimal) { // a few keys do not show them all
		digits = append(digits, decimal...)
	}
	slices.Sort(digits)
	if digits = slices.Compact(digits); len(digits) < 2 {
		return nil
	}
	base := float64(len(digits))
	places := int(40 / math.Log2(base))
	fraction := func(key []byte) (f float64) {
		for i := min(shared+places, len(key)) - 1; i >= shared; i-- {
			f = (f + float64(bytes.IndexByte(digits, key[i]))) / base
		}
		return f
	}
	low, high := fraction(first[0]), fraction(last)
	for i := 1; i < n; i++ {
		key := slices.Clone(last[:shared])
		for f := low + (high-low)*float64(i)/float64(n); len(key) < min(shared+places, math.MaxInt16); {
			digit, rest := math.Modf(f * base)
			key, f = append(key, digits[int(digit)]), rest
		}
		keys = append(keys, key)
	}
	return keys
}
