package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"

	"hbindex/internal/cell"
	"hbindex/internal/doc"
	"hbindex/internal/fault"
	"hbindex/internal/text"
)

// Mapper applies a mapping, for one goroutine.
type Mapper struct {
	// Withheld counts the protected cells that were left out.
	Withheld int64

	mapping *Mapping
	columns map[string]*column
	// previous holds the column of each cell of the last row. The next row mostly has the same.
	previous []*column
	// unsorted says that the values of one field may lie apart.
	unsorted bool
	// rowKey stands for the row key, once it is known which fields that feeds.
	rowKey    *column
	evaluator *evaluator
	// computedUsed says of each computed field that the mapping knows it to have had a value.
	computedUsed []bool
	extractor    extractor
	key          []byte
	data         []byte
	_            cpu.CacheLinePad // workers write to theirs for every row, so no two may share a cache line
}

type column struct {
	family, qualifier string
	targets           []target
	noted             bool
}

// NewMapper returns a mapper.
func (m *Mapping) NewMapper() *Mapper {
	unsorted := m.Versions || slices.ContainsFunc(m.Rules, Rule.collects)
	evaluator := m.script.newEvaluator(m.IncludeProtected, m.IDs)
	return &Mapper{
		mapping: m, columns: map[string]*column{}, unsorted: unsorted,
		evaluator: evaluator, extractor: extractor{memory: &evaluator.memory}, computedUsed: make([]bool, len(m.computed)),
	}
}

// Map fills change with the document of a whole row, or with its deletion if no value is left.
// The change is valid until the row or the mapper is used again. An error rejects the row, unless
// it is a usage error, which ends the job.
func (m *Mapper) Map(row *cell.Row, change *doc.Change) error {
	change.Op, change.Key, change.Values, m.data = doc.Replace, row.Key, change.Values[:0], m.data[:0]
	change.Clear, change.ClearFamilies = change.Clear[:0], change.ClearFamilies[:0]
	if len(row.Key) == 0 {
		return errors.New("its key is empty")
	}
	if row.TooLarge() {
		return cell.ErrRowTooLarge
	}
	if passes, err := m.evaluator.admits(row); len(row.Cells) > 0 && (err != nil || !passes) {
		change.Op = doc.Delete
		return err
	}
	withheld := m.Withheld
	for len(m.previous) < len(row.Cells) {
		m.previous = append(m.previous, nil)
	}
	for i := range row.Cells {
		c, col := &row.Cells[i], m.previous[i]
		if col == nil || col.qualifier != string(c.Qualifier) || col.family != string(c.Family) {
			var err error
			if col, err = m.column(c); err != nil {
				return err
			}
			m.previous[i] = col
		}
		if c.Protected && !m.mapping.IncludeProtected {
			m.Withheld++
			continue
		}
		if err := m.addValues(change, col, c.Value); err != nil {
			return err
		}
	}
	if visible := len(row.Cells) > int(m.Withheld-withheld); visible {
		if err := m.addDerived(change); err != nil {
			return err
		}
	}
	if len(change.Values) == 0 {
		change.Op = doc.Delete
	}
	if m.unsorted {
		slices.SortStableFunc(change.Values, func(a, b doc.Value) int { return cmp.Compare(a.Field.Name, b.Field.Name) })
	}
	if len(m.columns) >= MaxFields {
		return checkDistinct(change)
	}
	return nil
}

func (m *Mapper) column(c *cell.Cell) (*column, error) {
	m.key = append(append(append(m.key[:0], byte(len(c.Family))), c.Family...), c.Qualifier...)
	if col, known := m.columns[string(m.key)]; known {
		return col, nil
	}
	col := &column{family: string(c.Family), qualifier: string(c.Qualifier)}
	var err error
	if col.targets, err = m.mapping.targets(col.family, col.qualifier); err == nil && len(m.columns) < MaxFields {
		m.columns[string(m.key)] = col
	}
	return col, err
}

// addDerived adds the computed fields and the parts of the key. Those parts alone make a document
// only where the mapping names no column.
func (m *Mapper) addDerived(change *doc.Change) (err error) {
	for i, field := range m.mapping.computed {
		values, err := m.evaluator.data(m.mapping.script.computed[i])
		for _, data := range values {
			class := text.Classify(data)
			if change.Add(field, data, class); class == text.Invalid {
				err = fmt.Errorf("the computed field %s: %s is not text", field.Name, text.Excerpt(data))
			}
		}
		if err != nil {
			return err
		}
		if len(values) > 0 && !m.computedUsed[i] {
			m.mapping.settle(field, used)
			m.computedUsed[i] = true
		}
	}
	if m.rowKey == nil {
		m.rowKey = &column{qualifier: keyColumn[1:]}
		if m.rowKey.targets, err = m.mapping.keyTargets(); err != nil {
			return err
		}
	}
	if len(m.rowKey.targets) == 0 || len(change.Values) == 0 && !m.mapping.keysOnly {
		return nil
	}
	return m.addValues(change, m.rowKey, change.Key)
}

func (m *Mapper) addValues(change *doc.Change, col *column, value []byte) error {
	for i := range col.targets {
		to := &col.targets[i]
		var err error
		if len(to.steps) == 0 {
			err = m.addValue(change, col, to, value)
		} else {
			err = m.addPieces(change, col, to, value)
		}
		if err != nil {
			m.mapping.settle(to.field, failed)
			return fmt.Errorf("column %s: %w", col, err)
		}
		if !to.used {
			m.mapping.settle(to.field, used)
			to.used = true
		}
	}
	return nil
}

func (m *Mapper) addPieces(change *doc.Change, col *column, to *target, value []byte) error {
	if to.ofQualifier {
		value = []byte(col.qualifier)
	}
	pieces, err := m.extractor.extract(to.steps, value)
	if err == nil && len(pieces) > 1 && !to.field.Multi {
		return fmt.Errorf("for the field %s, %w", to.field.Name, errSeveral)
	}
	for i := 0; i < len(pieces) && err == nil; i++ {
		err = m.addValue(change, col, to, pieces[i].data)
	}
	return err
}

func (m *Mapper) addValue(change *doc.Change, col *column, to *target, value []byte) (err error) {
	data, class := value, text.Plain
	if to.convert != nil {
		if data, err = to.typed(&m.data, value); err != nil {
			return err
		}
	} else if class = text.Classify(value); !isText(value, class) && (!to.fromJSON || class == text.Invalid) {
		if !to.escapeBinary {
			return fmt.Errorf("%s is not text; give it a type, such as %s", text.Excerpt(value), typeFlag(col, to, value))
		}
		if !col.noted {
			col.noted = true
			m.mapping.note(col.String(), `column %s holds values that are not text, shown with \xHH; to give it a type: --all-columns %s`, col, typeFlag(col, to, value))
		}
		start := len(m.data)
		m.data = text.AppendEscaped(m.data, value)
		data, class = m.data[start:], text.Special
	}
	change.Add(to.field, data, class)
	return nil
}

func (c *column) String() string {
	return cell.Column{Family: c.family, Qualifier: c.qualifier}.String()
}

func typeFlag(col *column, to *target, value []byte) string {
	return fmt.Sprintf("--column '%s/%s%s'", col, strings.TrimSuffix(to.spelt, to.typ.Name), likelyType(value))
}

// checkDistinct finds clashes within one document, for fields past those that the mapping tracks.
func checkDistinct(change *doc.Change) error {
	seen := make(map[string]*doc.Field, len(change.Values))
	for i := range change.Values {
		field := change.Values[i].Field
		first := cmp.Or(seen[field.Name], field)
		if first.Column != field.Column {
			return fault.Usage("columns %s and %s would both land in the field %s; rename one", first.Column, field.Column, field.Name)
		}
		seen[field.Name], change.Values[i].Field = first, first
	}
	return nil
}
