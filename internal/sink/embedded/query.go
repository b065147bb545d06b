package embedded

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/search/query"

	"hbindex/internal/doc"
	"hbindex/internal/text"
)

// binder fits a query in Bleve's syntax to the fields of this index and their analysis.
type binder struct{ kinds map[string]doc.Kind }

func (b binder) parse(input string) (query.Query, error) {
	if strings.TrimSpace(input) == "*" {
		return bleve.NewMatchAllQuery(), nil
	}
	parsed, err := bleve.NewQueryStringQuery(input).Parse()
	if err != nil {
		return nil, errors.New("it cannot be read; close each quote, and put text with : ^ ~ / < > or = in double quotes")
	}
	return b.bind(parsed)
}

func (b binder) bind(q query.Query) (query.Query, error) {
	switch q := q.(type) {
	case *query.BooleanQuery:
		for _, part := range []query.Query{q.Must, q.Should, q.MustNot} {
			if _, err := b.bind(part); err != nil { // these are bound in place
				return nil, err
			}
		}
	case *query.ConjunctionQuery:
		return q, b.bindAll(q.Conjuncts)
	case *query.DisjunctionQuery:
		err := b.bindAll(q.Disjuncts)
		if q.BoostVal != nil { // a bare number is its text or its value
			boost(q, q.Boost())
		}
		return q, err
	case condition:
		bound, err := b.bindCondition(q)
		boost(bound, q.Boost())
		return bound, err
	}
	return q, nil
}

// boost goes to the parts of a disjunction, as Bleve takes no notice of its own.
func boost(q query.Query, factor float64) {
	switch q := q.(type) {
	case *query.DisjunctionQuery:
		for _, part := range q.Disjuncts {
			boost(part, factor)
		}
	case query.BoostableQuery:
		q.SetBoost(factor)
	}
}

func (b binder) bindAll(queries []query.Query) (err error) {
	for i := range queries {
		if queries[i], err = b.bind(queries[i]); err != nil {
			return err
		}
	}
	return nil
}

// condition is a part of a query that tests one field, or any.
type condition interface {
	query.FieldableQuery
	Boost() float64
}

// otherOperators would pass for words, and give other hits than were meant.
var otherOperators = []string{"AND", "OR", "NOT", "&&", "||"}

func (b binder) bindCondition(c condition) (query.Query, error) {
	if match, ok := c.(*query.MatchQuery); ok && (strings.ContainsAny(match.Match, "()[]{}") || c.Field() == "" && slices.Contains(otherOperators, match.Match)) {
		return nil, fmt.Errorf("%s has no special meaning here. +term must match, -term must not, and of other terms any will do; "+
			"ranges are written n:>=1; put text in double quotes to search for it", match.Match)
	}
	name := c.Field()
	switch kind, known := b.kinds[name]; {
	case name == doc.IDField:
		return inText(c, "_id", doc.Keyword)
	case name == "":
		return b.inAnyField(c)
	case !known:
		return nil, fmt.Errorf("the index has no field %s%s", name, text.Suggest(name, append(slices.Collect(maps.Keys(b.kinds)), doc.IDField)))
	case kind == doc.Text || kind == doc.Keyword || kind == doc.Bool:
		return inText(c, fieldPrefix+name, kind)
	case kind == doc.Binary:
		return nil, fmt.Errorf("the field %s holds base64, which is stored but not searched", name)
	default:
		return inNumbers(c, name, kind)
	}
}

func (b binder) inAnyField(c condition) (query.Query, error) {
	byID, err := inText(c, "_id", doc.Keyword)
	if err != nil {
		return nil, err
	}
	anywhere := bleve.NewDisjunctionQuery(byID)
	for _, name := range slices.Sorted(maps.Keys(b.kinds)) {
		if kind := b.kinds[name]; kind == doc.Text || kind == doc.Keyword {
			bound, _ := inText(c, fieldPrefix+name, kind) // it fails alike for all fields
			anywhere.AddQuery(bound)
		}
	}
	return anywhere, nil
}

func inField[Q query.FieldableQuery](field string, q Q) Q {
	q.SetField(field)
	return q
}

func inText(c condition, field string, kind doc.Kind) (query.Query, error) {
	fold := func(s string) string {
		if kind == doc.Keyword {
			return s
		}
		return strings.ToLower(s)
	}
	switch c := c.(type) {
	case *query.MatchQuery:
		if c.Fuzziness > 0 {
			fuzzy := inField(field, bleve.NewFuzzyQuery(fold(c.Match)))
			fuzzy.SetFuzziness(c.Fuzziness)
			return fuzzy, nil
		}
		return phrase(field, kind, fold(c.Match)), nil
	case *query.MatchPhraseQuery:
		return phrase(field, kind, fold(c.MatchPhrase)), nil
	case *query.WildcardQuery:
		// Each ideograph is a word already, so wildcards around a run of them add nothing.
		if run := strings.Trim(c.Wildcard, "*"); kind == doc.Text && !strings.ContainsAny(run, "*?") && strings.ContainsFunc(run, isHan) {
			return phrase(field, kind, run), nil
		}
		return inField(field, bleve.NewWildcardQuery(fold(c.Wildcard))), nil
	case *query.RegexpQuery:
		_, err := syntax.Parse(c.Regexp, syntax.Perl)
		return inField(field, bleve.NewRegexpQuery(c.Regexp)), err
	case *query.NumericRangeQuery:
		if isEquality(c) {
			return bleve.NewMatchNoneQuery(), nil
		}
	}
	return nil, fmt.Errorf("the field %s holds text, so < and > do not apply; index it as a number or a date", c.Field())
}

func isHan(r rune) bool { return unicode.Is(unicode.Han, r) }

// isEquality finds the range that the parser adds beside the text of a bare number.
func isEquality(q *query.NumericRangeQuery) bool { return q.Min != nil && q.Max != nil }

func phrase(field string, kind doc.Kind, input string) query.Query {
	if kind != doc.Text {
		return inField(field, bleve.NewTermQuery(input))
	}
	tokens := words.Analyze([]byte(input))
	switch len(tokens) {
	case 0:
		return bleve.NewMatchNoneQuery()
	case 1:
		return inField(field, bleve.NewTermQuery(string(tokens[0].Term)))
	}
	terms := make([]string, tokens[len(tokens)-1].Position-tokens[0].Position+1)
	for _, token := range tokens {
		terms[token.Position-tokens[0].Position] = string(token.Term)
	}
	return bleve.NewPhraseQuery(terms, field)
}

// inNumbers binds a condition on a number, or on a date, which is held as epoch milliseconds.
func inNumbers(c condition, name string, kind doc.Kind) (query.Query, error) {
	switch c := c.(type) {
	case *query.MatchQuery:
		return equalTo(name, kind, c.Match)
	case *query.MatchPhraseQuery:
		return equalTo(name, kind, c.MatchPhrase)
	case *query.NumericRangeQuery:
		if isEquality(c) {
			return bleve.NewMatchNoneQuery(), nil
		}
		if kind != doc.Date {
			return between(fieldPrefix+name, limit{c.Min, c.InclusiveMin}, limit{c.Max, c.InclusiveMax}), nil
		}
	case *query.DateRangeQuery:
		millis := func(t query.BleveQueryTime) *float64 {
			if t.IsZero() {
				return nil
			}
			return new(float64(t.UnixMilli()))
		}
		if kind == doc.Date {
			return between(fieldPrefix+name, limit{millis(c.Start), c.InclusiveStart}, limit{millis(c.End), c.InclusiveEnd}), nil
		}
	}
	return nil, fmt.Errorf(`the field %s is a %s; compare it as in views:>=10 or published:<"2024-01-31"`, name, kind)
}

func equalTo(name string, kind doc.Kind, input string) (query.Query, error) {
	within := func(low, high float64) query.Query {
		return between(fieldPrefix+name, limit{&low, new(true)}, limit{&high, new(true)})
	}
	if kind == doc.Date {
		date, err := text.ParseDate(input)
		last := date
		if !strings.Contains(input, ":") { // a day stands for all of it
			last = date.Add(24*time.Hour - time.Millisecond)
		}
		return within(float64(date.UnixMilli()), float64(last.UnixMilli())), err
	}
	if whole, err := strconv.ParseInt(input, 10, 64); err == nil && kind == doc.Long && math.Abs(float64(whole)) >= exactBelow {
		return inField(digitsPrefix+name, bleve.NewTermQuery(strconv.FormatInt(whole, 10))), nil
	}
	number, err := strconv.ParseFloat(input, 64)
	if err != nil {
		return nil, fmt.Errorf("the field %s holds numbers, and %q is none", name, input)
	}
	return within(number, number), nil
}
