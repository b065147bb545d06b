package mapping

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"hbindex/internal/jsonpath"
	"hbindex/internal/text"
)

// A step takes pieces out of a value: json:PATH, split:SEPARATOR[:N], bytes:OFFSET[:WIDTH] or qualifier.
type step interface {
	fmt.Stringer
	// take appends the pieces of one to pieces.
	take(pieces []piece, from piece, memory *rowMemory) ([]piece, error)
	// many reports whether the step asks for a list.
	many() bool
	// name returns the name of the field, given what it would be without the step.
	name(before string) string
}

// piece is a part of a value, and the lists that it was found in, from the outermost.
type piece struct {
	data  []byte
	trail []place
}

// place is a place in a list, which is known by where it starts in the row's memory.
type place struct {
	list  *byte
	index int
}

// rowMemory is what all the extractors of a goroutine share while they are at one row.
type rowMemory struct {
	outline jsonpath.Outline
	// trails holds the pieces' trails, but only where tracks is set: documents have no use for them.
	trails []place
	tracks bool
}

// extend returns the trail to an element of a list.
func (m *rowMemory) extend(trail []place, list []byte, index int) []place {
	if !m.tracks {
		return nil
	}
	m.trails = append(append(m.trails, trail...), place{&list[0], index})
	return m.trails[len(m.trails)-len(trail)-1:]
}

// together reports whether two pieces come from the same element of every list that they share.
func together(a, b []place) bool {
	for i := 0; i < min(len(a), len(b)) && a[i].list == b[i].list; i++ {
		if a[i].index != b[i].index {
			return false
		}
	}
	return true
}

// extractor runs steps, in memory that it reuses.
type extractor struct {
	pieces, spare []piece
	memory        *rowMemory
}

// extract returns the pieces of a value, which are valid until the next call. With an error, they
// are those that did not fail.
func (e *extractor) extract(steps []step, value []byte) (_ []piece, failure error) {
	e.pieces = append(e.pieces[:0], piece{data: value})
	for _, s := range steps {
		taken := e.spare[:0]
		for _, from := range e.pieces {
			var err error
			if taken, err = s.take(taken, from, e.memory); err != nil {
				failure = fmt.Errorf("%s has no %s: %w", text.Excerpt(from.data), s, err)
			}
		}
		e.pieces, e.spare = taken, e.pieces
	}
	return e.pieces, failure
}

// parseStep returns nil for what is no step at all.
func parseStep(spec string) (step, error) {
	kind, argument, _ := strings.Cut(spec, ":")
	first, second, hasSecond := strings.Cut(argument, ":")
	switch kind = strings.ToLower(strings.TrimSpace(kind)); {
	case strings.EqualFold(strings.TrimSpace(spec), qualifierStep{}.String()):
		return qualifierStep{}, nil
	case kind != "json" && kind != "split" && kind != "bytes":
		return nil, nil
	case strings.Contains(argument, "="):
		return nil, errors.New(`=FIELD goes before the first / (write \x3D for the character)`)
	case kind == "json":
		path, err := jsonpath.Parse(argument)
		return jsonStep(path), err
	case kind == "split":
		separator, err := text.Unescape(first)
		n, badNumber := strconv.Atoi(strings.TrimSpace(second))
		if err == nil && (len(separator) == 0 || hasSecond && (badNumber != nil || n == 0)) {
			err = errors.New(`write split:SEPARATOR for all parts or split:SEPARATOR:N for one, from 1, or from -1 at the end (\x2C is a comma, \x3A a colon and \x20 a space)`)
		}
		return splitStep{separator, n}, err
	}
	offset, badOffset := strconv.ParseInt(strings.TrimSpace(first), 10, 32)
	width, badWidth := strconv.ParseUint(strings.TrimSpace(second), 10, 31)
	if badOffset != nil || hasSecond && (badWidth != nil || width == 0) {
		return nil, errors.New("write bytes:OFFSET:WIDTH, or bytes:OFFSET for all from there; offsets count from 0, or from -1 at the end")
	}
	return bytesStep{int(offset), int(width)}, nil
}

// qualifierStep can only come first. It has the rule read a cell's qualifier in place of its value,
// which [converter.ofQualifier] sees to.
type qualifierStep struct{}

func isQualifier(s step) bool {
	_, is := s.(qualifierStep)
	return is
}

func (qualifierStep) String() string { return "qualifier" }

func (qualifierStep) many() bool { return false }

func (qualifierStep) name(before string) string { return before + "_qualifier" }

func (qualifierStep) take(pieces []piece, from piece, _ *rowMemory) ([]piece, error) {
	return append(pieces, from), nil
}

// jsonStep follows a path. Where it meets an array in place of an object or at its end, it goes on
// in each element.
type jsonStep jsonpath.Path

func (s jsonStep) String() string {
	if len(s) == 0 {
		return "json"
	}
	return "json:" + jsonpath.Path(s).String()
}

func (s jsonStep) many() bool {
	return slices.ContainsFunc(s, func(step jsonpath.Step) bool { return step.Index == jsonpath.All })
}

func (s jsonStep) name(before string) string {
	var words []string
	for _, step := range s {
		if step.Index == jsonpath.Member {
			words = append(words, text.Escape(step.Key))
		} else if step.Index != jsonpath.All {
			words = append(words, strconv.Itoa(step.Index))
		}
	}
	if !slices.ContainsFunc(s, func(step jsonpath.Step) bool { return step.Index == jsonpath.Member }) {
		words = slices.Insert(words, 0, before)
	}
	return strings.Join(words, "_")
}

func (s jsonStep) take(pieces []piece, from piece, memory *rowMemory) ([]piece, error) {
	if len(from.data) == 0 { // an empty cell holds no document
		return pieces, nil
	}
	root, err := memory.outline.Read(from.data)
	if err != nil {
		return pieces, err
	}
	return s.walk(pieces, root, from.trail, memory), nil
}

func (s jsonStep) walk(pieces []piece, at jsonpath.Node, trail []place, memory *rowMemory) []piece {
	value := memory.outline.Value(at)
	switch kind := value.Kind(); {
	case kind == jx.Null:
	case kind == jx.Array && (len(s) == 0 || s[0].Index < 0):
		if len(s) > 0 && s[0].Index == jsonpath.All {
			s = s[1:]
		}
		first, last := memory.outline.Inside(at)
		for element := first; element < last; element++ {
			pieces = s.walk(pieces, element, memory.extend(trail, value, int(element-first)), memory)
		}
	case len(s) > 0 && s[0].Index == jsonpath.All:
		return s[1:].walk(pieces, at, trail, memory)
	case len(s) > 0:
		return s[1:].walk(pieces, memory.outline.Step(at, s[0]), trail, memory)
	case kind == jx.String:
		return append(pieces, piece{value.Unquote(), trail})
	case kind == jx.Object:
		var compact bytes.Buffer
		_ = json.Compact(&compact, value) // it is valid
		return append(pieces, piece{compact.Bytes(), trail})
	default:
		return append(pieces, piece{value, trail})
	}
	return pieces
}

// splitStep takes the n-th part, or with n of 0 all that are not empty.
type splitStep struct {
	separator []byte
	n         int
}

func (s splitStep) String() string {
	spec := "split:" + text.EscapeWith(string(s.separator), ":,=/+<>^")
	if s.n != 0 {
		spec += ":" + strconv.Itoa(s.n)
	}
	return spec
}

func (s splitStep) many() bool { return s.n == 0 }

func (s splitStep) name(before string) string {
	if s.n == 0 {
		return before
	}
	return fmt.Sprint(before, "_", s.n)
}

func (s splitStep) take(pieces []piece, from piece, memory *rowMemory) ([]piece, error) {
	wanted, i := s.n-1, 0
	if s.n < 0 {
		wanted = bytes.Count(from.data, s.separator) + 1 + s.n
	}
	for part := range bytes.SplitSeq(from.data, s.separator) {
		if s.n == 0 && len(part) > 0 {
			pieces = append(pieces, piece{part, memory.extend(from.trail, from.data, i)})
		} else if s.n != 0 && i == wanted {
			return append(pieces, piece{part, from.trail}), nil
		}
		i++
	}
	if s.n != 0 {
		return pieces, fmt.Errorf("its parts number %d", i)
	}
	return pieces, nil
}

// bytesStep takes width bytes, or with a width of 0 all that are left.
type bytesStep struct{ offset, width int }

func (s bytesStep) String() string {
	return strings.TrimSuffix(fmt.Sprintf("bytes:%d:%d", s.offset, s.width), ":0")
}

func (bytesStep) many() bool { return false }

func (s bytesStep) name(before string) string { return fmt.Sprint(before, "_", s.offset) }

func (s bytesStep) take(pieces []piece, from piece, _ *rowMemory) ([]piece, error) {
	start := s.offset
	if start < 0 {
		start += len(from.data)
	}
	if start < 0 || start+s.width > len(from.data) {
		return pieces, fmt.Errorf("its bytes number %d", len(from.data))
	}
	if from.data = from.data[start:]; s.width > 0 {
		from.data = from.data[:s.width]
	}
	return append(pieces, from), nil
}
