package mapping

import (
	"fmt"
	"math"
	"slices"

	"hbindex/internal/cell"
	"hbindex/internal/text"
)

// converter turns a cell's bytes into the values of a rule.
type converter struct {
	steps []step
	typ   *Type
	// convert is nil for text. After a JSON step it reads text, whatever the type.
	convert  func(dst, value []byte) ([]byte, error)
	fromJSON bool
	// ofQualifier says that the steps start from the cell's qualifier.
	ofQualifier bool
}

func newConverter(rule Rule) converter {
	c := converter{steps: rule.steps(), typ: rule.Type, convert: rule.Type.convert}
	c.ofQualifier = slices.ContainsFunc(c.steps, isQualifier)
	for _, s := range c.steps {
		if _, isJSON := s.(jsonStep); isJSON {
			c.convert, c.fromJSON = rule.Type.fromText, true
		}
	}
	return c
}

// typed returns a piece as [doc.Value.Data], which it may append to scratch.
func (c *converter) typed(scratch *[]byte, value []byte) (data []byte, err error) {
	if c.convert == nil {
		return value, nil
	}
	start := len(*scratch)
	if *scratch, err = c.convert(*scratch, value); err != nil {
		return nil, fmt.Errorf("%s is no %s: %w", text.Excerpt(value), c.typ.Name, err)
	}
	return (*scratch)[start:], nil
}

// picked is one value of a rule in a row.
type picked struct {
	piece
	// times runs from its cell's timestamp to just before the next version's. It is all time for
	// a value that comes from no one cell.
	times cell.TimeRange
}

// picker finds the values of one rule in rows, for one goroutine.
type picker struct {
	rule Rule
	converter
	withProtected bool

	extractor extractor
	values    []picked
	scratch   []byte
}

func newPicker(rule Rule, withProtected bool, memory *rowMemory) *picker {
	return &picker{rule: rule, converter: newConverter(rule), withProtected: withProtected, extractor: extractor{memory: memory}}
}

// pick returns the values, which are valid until the next call. With an error, they are the good ones.
func (p *picker) pick(row *cell.Row, allVersions bool) (_ []picked, failure error) {
	p.values, p.scratch = p.values[:0], p.scratch[:0]
	if p.rule.Key {
		if err := p.add(row.Key, cell.AllTime); err != nil {
			failure = fmt.Errorf("its key: %w", err)
		}
		return p.values, failure
	}
	var previous *cell.Cell
	for i := range row.Cells {
		c := &row.Cells[i]
		if !p.rule.Column.Has(c) {
			continue
		}
		times, older := cell.TimeRange{Min: c.Timestamp, Max: math.MaxInt64}, previous != nil && string(previous.Qualifier) == string(c.Qualifier)
		if older {
			times.Max = previous.Timestamp - 1
		}
		if previous = c; older && !allVersions || c.Protected && !p.withProtected {
			continue
		}
		value := c.Value
		if p.ofQualifier {
			value = c.Qualifier
		}
		if err := p.add(value, times); err != nil {
			failure = fmt.Errorf("column %s: %w", cell.ColumnName(c.Family, c.Qualifier), err)
		}
	}
	return p.values, failure
}

func (p *picker) add(value []byte, times cell.TimeRange) error {
	if len(p.steps) == 0 && p.convert == nil {
		p.values = append(p.values, picked{piece{data: value}, times})
		return nil
	}
	pieces, failure := p.extractor.extract(p.steps, value)
	for _, found := range pieces {
		data, err := p.typed(&p.scratch, found.data)
		if err != nil {
			failure = err
			continue
		}
		p.values = append(p.values, picked{piece{data, found.trail}, times})
	}
	return failure
}
