package mapping

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/expr-lang/expr/vm"

	"hbindex/internal/cell"
	"hbindex/internal/doc"
)

// evaluator runs a script on one row after another, for one goroutine. It works a variable out
// only when it is needed, so a bad value counts only where it is used.
type evaluator struct {
	*script
	pickers []*picker // by the variables' slots
	memory  rowMemory
	machine vm.VM
	ids     doc.IDFormat

	row    *cell.Row
	values map[string]any
	// found and scratch hold all that data has returned for this row.
	found   [][]byte
	scratch []byte
}

func (s *script) newEvaluator(withProtected bool, ids doc.IDFormat) *evaluator {
	e := &evaluator{script: s, ids: ids, pickers: make([]*picker, len(s.variables)), values: map[string]any{}}
	for _, v := range s.variables {
		if v.rule != nil {
			e.pickers[v.slot] = newPicker(*v.rule, withProtected, &e.memory)
		}
	}
	return e
}

// admits turns to a row, and reports whether that passes the filter.
func (e *evaluator) admits(row *cell.Row) (bool, error) {
	if e.memory.trails = e.memory.trails[:0]; e.empty() {
		return true, nil
	}
	clear(e.values)
	e.found, e.scratch = e.found[:0], e.scratch[:0]
	if e.row = row; e.filter == nil {
		return true, nil
	}
	result, err := e.run(e.filter)
	passes, isBool := result.(bool)
	switch {
	case errors.Is(err, errLacksValue):
		return false, fmt.Errorf(`the filter %w; give it a default, as in (title ?? "")`, err)
	case err != nil:
		return false, fmt.Errorf("the filter: %w", err)
	case !isBool && result != nil:
		return false, fmt.Errorf("the filter gives %v, which is neither true nor false", result)
	}
	return passes, nil
}

var errLacksValue = errors.New("needs a value that the row lacks")

func (e *evaluator) run(v *variable) (any, error) {
	for _, read := range v.reads {
		if err := e.load(read); err != nil {
			return nil, err
		}
	}
	result, err := e.machine.Run(v.program, e.values)
	if err == nil {
		return result, nil
	}
	if i := slices.IndexFunc(v.reads, func(read *variable) bool { return e.values[read.name] == nil }); i >= 0 {
		return nil, fmt.Errorf("%w, %s", errLacksValue, v.reads[i].name)
	}
	return nil, errors.New(firstLine(err))
}

func (e *evaluator) load(v *variable) error {
	if _, known := e.values[v.name]; known {
		return nil
	}
	found, err := e.data(v)
	if err != nil {
		return err
	}
	switch {
	case v.many:
		list := make([]any, len(found))
		for i, data := range found {
			list[i] = goValue(v.typ.Kind, data)
		}
		e.values[v.name] = list
	case len(found) == 0:
		e.values[v.name] = nil
	default:
		e.values[v.name] = goValue(v.typ.Kind, found[0])
	}
	return nil
}

// data returns a variable's values as [doc.Value.Data].
func (e *evaluator) data(v *variable) (found [][]byte, err error) {
	switch {
	case v.program != nil:
		if found, err = e.compute(v); err != nil {
			return nil, fmt.Errorf("the computed field %s: %w", v.name, err)
		}
		return found, nil
	case v.rule == nil:
		return [][]byte{e.ids.Append(nil, e.row.Key)}, nil
	}
	values, err := e.pickers[v.slot].pick(e.row, false)
	if err != nil {
		return nil, err
	} else if len(values) > 1 && !v.many {
		return nil, fmt.Errorf("column %s: %w", v.rule.Column, errSeveral)
	}
	first := len(e.found)
	for i := range values {
		e.found = append(e.found, values[i].data)
	}
	return e.found[first:], nil
}

var errSeveral = errors.New("it has several values there; for a list, write [*] in the JSON path")

// compute gives no value where the expression needs one that the row lacks.
func (e *evaluator) compute(v *variable) (found [][]byte, err error) {
	result, err := e.run(v)
	if errors.Is(err, errLacksValue) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	results := []any{result}
	if list := reflect.ValueOf(result); list.Kind() == reflect.Slice && v.many {
		results = make([]any, list.Len())
		for i := range results {
			results[i] = list.Index(i).Interface()
		}
	}
	converter, first := converter{typ: v.typ, convert: v.typ.fromText}, len(e.found)
	for _, result := range results {
		if result == nil {
			continue
		}
		start := len(e.scratch)
		spelt, err := spell(e.scratch, result, v.typ)
		if err != nil {
			return nil, err
		}
		e.scratch = spelt
		data, err := converter.typed(&e.scratch, spelt[start:])
		if err != nil {
			return nil, err
		}
		e.found = append(e.found, data)
	}
	return e.found[first:], nil
}

// spell appends a result as the text that its field's type reads.
func spell(dst []byte, result any, to *Type) ([]byte, error) {
	switch value := result.(type) {
	case string:
		return append(dst, value...), nil
	case time.Time:
		if to.Kind == doc.Long || to.Name == "timestamp" || to.Name == "timestamp-text" {
			return strconv.AppendInt(dst, value.UnixMilli(), 10), nil
		}
		return appendDate(dst, value)
	case float64:
		return appendFloat(dst, value, 64)
	case int:
		return strconv.AppendInt(dst, int64(value), 10), nil
	case bool, int64, uint8:
		return fmt.Append(dst, value), nil
	}
	return nil, fmt.Errorf("its result is a %T, which one field cannot hold", result)
}

// goValue reads [doc.Value.Data], which is well formed.
func goValue(kind doc.Kind, data []byte) (value any) {
	switch kind {
	case doc.Int, doc.Long:
		value, _ = strconv.Atoi(string(data))
	case doc.Float, doc.Double:
		value, _ = strconv.ParseFloat(string(data), 64)
	case doc.Bool:
		value = string(data) == "true"
	case doc.Date:
		value, _ = time.Parse(time.RFC3339, string(data))
	default:
		value = string(data)
	}
	return value
}
