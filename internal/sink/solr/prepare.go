package solr

import (
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"hbindex/internal/doc"
	"hbindex/internal/fault"
	"hbindex/internal/sink"
)

// fieldTypes are the types of Solr's default schema. A schema without one gets it under our name.
var fieldTypes = map[doc.Kind]struct{ name, class string }{
	doc.Text: {"text_general", "TextField"}, doc.Keyword: {"string", "StrField"}, doc.Binary: {"binary", "BinaryField"},
	doc.Date: {"pdate", "DatePointField"}, doc.Bool: {"boolean", "BoolField"},
	doc.Int: {"pint", "IntPointField"}, doc.Long: {"plong", "LongPointField"},
	doc.Float: {"pfloat", "FloatPointField"}, doc.Double: {"pdouble", "DoublePointField"},
}

// schemaEdit is a request to the Schema API, which applies its parts in this order.
type schemaEdit struct {
	Types    []object `json:"add-field-type,omitempty"`
	Fields   []object `json:"add-field,omitempty"`
	Replaced []object `json:"replace-field,omitempty"`
}

// Prepare implements [sink.Sink].
func (s *Sink) Prepare(ctx context.Context, fields []*doc.Field) error {
	s.preparing.Lock()
	defer s.preparing.Unlock()
	err := s.addFields(ctx, fields)
	if err == nil {
		s.prepared = append(s.prepared, fields...)
	}
	return err
}

// restoreFields adds again what another's edit has undone, as when two tasks reload and edit a standalone core at once.
func (s *Sink) restoreFields(ctx context.Context) error {
	s.preparing.Lock()
	defer s.preparing.Unlock()
	if err := s.reload(ctx); err != nil {
		return err
	}
	return s.addFields(ctx, s.prepared)
}

func (s *Sink) addFields(ctx context.Context, fields []*doc.Field) error {
	if s.state.Load() == nil {
		if err := s.create(ctx); err != nil {
			return err
		}
	}
	if err := s.noteLife(ctx); err != nil {
		return err
	}
	if edit, err := s.planEdit(fields); err != nil || len(edit.Fields)+len(edit.Replaced) == 0 {
		return err
	}
	// A standalone core saves the schema that it has in memory. Where it shares the file with
	// other cores, that would undo their changes since it was loaded.
	if !s.cloud {
		if err := s.reloadCores(ctx); err != nil {
			return err
		}
	}
	if err := s.reload(ctx); err != nil {
		return err
	}
	edit, err := s.planEdit(fields)
	if err != nil || len(edit.Fields)+len(edit.Replaced) == 0 {
		return err
	}
	if err := lostRace(s.post(ctx, "schema", url.Values{"updateTimeoutSecs": {"120"}}, edit)); fault.IsTransient(err) {
		return err
	} else if err != nil {
		fix, _ := json.Marshal(edit)
		return fault.Usage("the schema lacks fields, and they cannot be added: %w; have them added as in %s (--no-marker does without %s)",
			err, fix, doc.MarkerField.Name)
	}
	// A replica that is still reloading for an earlier edit comes back without this one, and would
	// refuse the new fields, or guess their types. A reload that is asked for waits for that one.
	if s.cloud {
		if err := s.reloadCores(ctx); err != nil {
			return err
		}
	}
	return s.reload(ctx)
}

// reloadCores passes over a refusal, as the user may lack the permission.
func (s *Sink) reloadCores(ctx context.Context) error {
	handler, query := "cores", url.Values{"action": {"RELOAD"}, "core": {s.name}}
	if s.cloud {
		handler, query = "collections", url.Values{"action": {"RELOAD"}, "name": {s.name}, "followAliases": {"true"}}
	}
	if err := s.admin(ctx, handler, query, nil); fault.IsTransient(err) {
		return err
	}
	return nil
}

var keptByDefaultChain = regexp.MustCompile(`^[\w.-]+$`)

// planEdit checks the fields that the schema has, and lists those that it lacks.
func (s *Sink) planEdit(fields []*doc.Field) (edit schemaEdit, err error) {
	current := s.state.Load()
	schema := current.schema
	for _, wanted := range fields {
		switch {
		case strings.ContainsAny(wanted.Name, "*?") || strings.Contains(wanted.Name, "${"):
			return edit, sink.BadName(wanted, "Solr would take it for a pattern")
		case current.config.renamesFields && !keptByDefaultChain.MatchString(wanted.Name):
			return edit, sink.BadName(wanted, "this index is in schemaless mode, which would change the name")
		}
		held, exists := schema.find(wanted.Name)
		// A dynamic field is the user's choice of type, unless it only drops values, or came
		// with the default schema of an index that this run created.
		if held.Name != wanted.Name && (s.created && s.model == nil || wanted == doc.MarkerField || !held.Indexed && !schema.readable(held)) {
			exists = false
		}
		switch {
		case !exists:
			edit.Fields = append(edit.Fields, edit.define(schema, wanted))
		case schema.takes(held, wanted):
		case s.model != nil && s.cloud && s.created && held.Name == wanted.Name: // the schema is a copy
			edit.Replaced = append(edit.Replaced, edit.define(schema, wanted))
		case s.model != nil && s.cloud && s.created:
			edit.Fields = append(edit.Fields, edit.define(schema, wanted))
		case s.model != nil && s.created:
			return edit, fault.Usage("the field %s has another type in the schema that the new core shares with the old; "+
				"make a core with its own, by bin/solr create -c NAME, and name it with --beside", wanted.Name)
		case s.created && !s.cloud:
			return edit, fault.Usage("the field %s has another type in the schema that the new core shares with others; "+
				"unload the core, and make one with its own schema: bin/solr create -c %s", wanted.Name, s.name)
		default:
			return edit, sink.Mismatch(wanted, describe(held))
		}
	}
	if s.cloud && len(edit.Fields) > 0 && edit.bytesWith(schema) > maxCloudSchemaBytes {
		return edit, fault.Usage("a schema of %d fields would pass the megabyte that ZooKeeper keeps of a file; choose fewer columns, "+
			"collect them with --column 'FAMILY=FIELD', or create the collection with a dynamic field that takes them", len(schema.fields)+len(edit.Fields))
	}
	return edit, nil
}

// maxCloudSchemaBytes leaves room for the types. By default, ZooKeeper takes no file above 1 MB.
const maxCloudSchemaBytes = 900_000

// bytesWith returns about the size of the fields in the schema's XML after the edit.
func (e *schemaEdit) bytesWith(schema *schema) (bytes int) {
	const attributes = 110
	for name := range schema.fields {
		bytes += len(name) + attributes
	}
	for _, added := range e.Fields {
		bytes += len(added["name"].(string)) + attributes
	}
	return bytes
}

func describe(f field) string {
	if f.MultiValued {
		return "a list of " + f.Type
	}
	return "one " + f.Type
}

// define returns a field's definition, and adds its type if the schema lacks that.
func (e *schemaEdit) define(schema *schema, wanted *doc.Field) object {
	t, own, filters := fieldTypes[wanted.Kind], string(wanted.Kind), []object{{"class": "solr.LowerCaseFilterFactory"}}
	if wanted.CJK {
		t.name, own = "text_cjk", "text_cjk"
		filters = append(filters, object{"class": "solr.CJKWidthFilterFactory"}, object{"class": "solr.CJKBigramFilterFactory"})
	}
	name := t.name
	if schema.classes[name] != t.class {
		name = "hbindex_" + own
		if schema.classes[name] == "" && !slices.ContainsFunc(e.Types, func(added object) bool { return added["name"] == name }) {
			definition := object{"name": name, "class": "solr." + t.class}
			if wanted.Kind == doc.Text {
				definition["analyzer"] = object{
					"tokenizer": object{"class": "solr.StandardTokenizerFactory"},
					"filters":   filters,
				}
			}
			e.Types = append(e.Types, definition)
		}
	}
	return object{
		"name": wanted.Name, "type": name, "multiValued": wanted.Multi,
		"indexed":   wanted.Kind != doc.Binary,
		"docValues": wanted.Kind != doc.Binary && wanted.Kind != doc.Text,
		"stored":    wanted != doc.MarkerField, // its doc values serve reads, at less cost to the server
	}
}
