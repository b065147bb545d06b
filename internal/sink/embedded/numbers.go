package embedded

import (
	"math"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/document"
	"github.com/blevesearch/bleve/v2/numeric"
	"github.com/blevesearch/bleve/v2/search/query"
	index "github.com/blevesearch/bleve_index_api"
)

// A number is a double, and has one term for all its bits and one for each shorter prefix of them, so
// that a range needs few terms. Bleve's own numbers shorten by four bits, and take three times as long
// to index. Format 1 has those, which include these.
const (
	prefixStep = 12
	lastShift  = 48
)

// exactBelow bounds the whole numbers that no other one shares its double with.
const exactBelow = 1 << 53

func newNumberField(name string, position []uint64, number float64) document.Field {
	return document.NewTextFieldCustom(name, position, nil, index.IndexField, prefixes(numeric.Float64ToInt64(number)))
}

// prefixes is the analyzer of one number's bits.
type prefixes int64

func (bits prefixes) Analyze([]byte) (tokens analysis.TokenStream) {
	for shift := uint(0); shift <= lastShift; shift += prefixStep {
		tokens = append(tokens, &analysis.Token{Term: numeric.MustNewPrefixCodedInt64(int64(bits), shift), Position: 1, Type: analysis.Numeric})
	}
	return tokens
}

// limit is an end of a range. One without a value is open.
type limit struct {
	value     *float64
	inclusive *bool
}

// bits returns those of the first number within the limit, going in a direction of 1 or -1.
func (l limit) bits(direction int) int64 {
	if l.value == nil {
		return numeric.Float64ToInt64(math.Inf(-direction))
	} else if l.inclusive != nil && *l.inclusive {
		return numeric.Float64ToInt64(*l.value)
	}
	return numeric.Float64ToInt64(*l.value) + int64(direction)
}

// between covers the middle of a range with the shortest prefixes, and its edges with ever longer ones.
func between(field string, from, to limit) query.Query {
	cover := bleve.NewDisjunctionQuery(bleve.NewMatchNoneQuery())
	add := func(shift uint, low, high int64) {
		if low <= high {
			term := func(prefix int64) string { return string(numeric.MustNewPrefixCodedInt64(prefix<<shift, shift)) }
			cover.AddQuery(inField(field, bleve.NewTermRangeInclusiveQuery(term(low), term(high), new(true), new(true))))
		}
	}
	for shift, low, high := uint(0), from.bits(1), to.bits(-1); ; shift += prefixStep {
		innerLow, innerHigh := (low-1)>>prefixStep+1, (high+1)>>prefixStep-1
		if shift == lastShift || innerLow > innerHigh {
			add(shift, low, high)
			return cover
		}
		add(shift, low, innerLow<<prefixStep-1)
		add(shift, (innerHigh+1)<<prefixStep, high)
		low, high = innerLow, innerHigh
	}
}
