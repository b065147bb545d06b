package mapping

import (
	"encoding/json"
	"strings"
	"testing"

	"hbindex/internal/cell"
	"hbindex/internal/doc"
)

func TestSteps(t *testing.T) {
	row := newRow("f:doc", "\uFEFF"+` {"u":{"city":"Oslo"},"n":"7","n":8,"tags":["a",null,"b\u0000"],"a.b":1.50,"none":null,"items":[{"id":1},{"id":[2,3]}]}`,
		"f:list", "x,,y", "g:bad", `{"a":`, "g:empty", "")
	row.Key = []byte("u1_\x00\x00\x00\x2a_z")
	for spec, want := range map[string]string{
		"f:doc/json:u.city":                  `"u_city":"Oslo"`,
		"f:doc=c/ JSON:$.u.city /keyword":    `"c":"Oslo"`,
		"f:doc/json:u":                       `"u":"{\"city\":\"Oslo\"}"`,
		"f:doc/json:n/long":                  `"n":8`,
		`f:doc=d/json:a\x2Eb/decimal`:        `"d":1.50`,
		"f:doc/json:tags[*]":                 `"tags":["a","b\u0000"]`,
		"f:doc/json:tags[0]":                 `"tags_0":"a"`,
		"f:doc/json:items[*].id/int":         `"items_id":[1,2,3]`,
		"f:doc/json:u[*].city":               `"u_city":["Oslo"]`,
		"f:doc/json:tags":                    "error: write [*]",
		"f:doc/json:none,f:doc/json:x.y[3]":  "delete",
		"g:empty/json:a":                     "delete",
		"f:doc/json:u.city/long":             `error: "Oslo" is no long`,
		"g:bad/json:a":                       "error: not JSON",
		`f:list/split:\x2C`:                  `"list":["x","y"]`,
		`f:list/split:\x2C:2`:                `"list_2":""`,
		`f:list/split:\x2C:4`:                "error: its parts number 3",
		"f:list,:key=user/split:_:1":         `"list":"x,,y","user":"u1"`,
		":KEY/split:_:-1,:key/bytes:3:4/int": `"key_-1":"z","key_3":42`,
		":key=k/split:_:1/bytes:-1":          `"k":"1"`,
		":key/bytes:7:3":                     "error: its bytes number 9",
		":key/split:_:2":                     "error: --column ':key/split:_:2/int'",
		"f:absent,:key/split:_:1":            "delete",
		"f:doc=a/json:n,f:doc=a/json:u":      "usage: both as json:n/text and as json:u/text",
		"f:doc/json:a=b":                     "error: =FIELD goes before",
		"f:doc/long/json":                    "error: a type comes last",
		"f:doc/json:a..b":                    "error: a key must follow",
		"f:doc/split:_:0":                    "error: from 1",
	} {
		got := outcome(spec, Options{}, row)
		if _, fields, isDocument := strings.Cut(got, `_z",`); isDocument && strings.HasPrefix(got, "{") {
			got = fields
		}
		check(t, spec, got, want)
	}
}

func TestAPatchClearsWhatItsJSONHasLost(t *testing.T) {
	m, _ := newMapping("f:doc/json:a,f:doc/json:b,:key=k", Options{})
	for document, want := range map[string]doc.Op{`{"a":1}`: doc.Patch, `{}`: doc.Delete} {
		var change doc.Change
		if err := m.NewMapper().MapPartial(newRow("f:doc", document), &change); err != nil {
			t.Fatal(err)
		}
		if err := m.Settle(&change, []string{"a", "b", "k"}); err != nil || change.Op != want || change.Clear[len(change.Clear)-1] != "b" {
			t.Errorf("%s: %+v (%v)", document, change, err)
		}
	}
}

func computedFrom(t testing.TB, specs ...string) (all []Computed) {
	for _, spec := range specs {
		computed, err := ParseComputed(spec)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, computed)
	}
	return all
}

func TestExpressions(t *testing.T) {
	row := newRow("f:first", "Mei", "f:n", "7", "g:bad", "x", "g:day", "2024-01-31", "g:hidden", "secret", "g:tags", "a, b")
	const columns, plain = "f:first,f:last,f:n/long-text,f:m/long-text", `"first":"Mei","n":7`
	for spec, want := range map[string]string{
		`name=first + " " + (last ?? "?")`:                plain + `,"name":"Mei ?"`,
		`name=first + last`:                               plain,
		`twice=2 * n;more=twice > 10`:                     plain + `,"twice":14,"more":true`,
		`half=n / 2`:                                      plain + `,"half":3.5`,
		`s/keyword=let x = n; x + 1`:                      plain + `,"s":"8"`,
		`tags=map(split(column("g:tags"), ","), trim(#))`: plain + `,"tags":["a","b"]`,
		`next=column("g:day/date") + duration("24h")`:     plain + `,"next":"2024-02-01T00:00:00Z"`,
		`key=upper(id)`:                                   plain + `,"key":"K"`,
		`leak=column("g:hidden")`:                         plain,
		`x=column("g:bad/int-text")`:                      "error: is no int-text",
		`x/int=first`:                                     `error: "Mei" is no int`,
		`x=n % (n - 7)`:                                   "error: the computed field x",
		`x=frist`:                                         "usage: unknown name frist",
		`x=first * 2`:                                     "usage: mismatched types",
		`x=now()`:                                         "usage: now",
		`x=keys({a: 1})`:                                  "usage: keys",
		`x=column(first)`:                                 "usage: one string",
		`n=1`:                                             "usage: name of another field",
		`id=1`:                                            "usage: name of another field",
	} {
		specs := []string{spec}
		if !strings.Contains(spec, "let") {
			specs = strings.Split(spec, ";")
		}
		check(t, spec, outcome(columns, Options{Computed: computedFrom(t, specs...)}, row), want)
	}
	for filter, want := range map[string]string{
		`n > 5 && first == "Mei"`:             plain,
		`n > 7`:                               "delete",
		`m > 5`:                               "delete",
		`m > 5 || n in 1..9`:                  plain,
		`!(m <= 5) && last != "Li"`:           plain,
		`last startsWith "L" or m == nil`:     plain,
		`!column("f:on/boolean-text")`:        plain,
		`column("f:on/boolean-text")`:         "delete",
		`lower(last) == "li"`:                 "error: give it a default",
		`n + 1`:                               "usage: expected bool",
		`n > 9 && column("g:tags") == "a, b"`: "delete",
	} {
		check(t, filter, outcome(columns, Options{Filter: filter}, row), want)
	}
	check(t, "wildcard", outcome("f", Options{Filter: `len(first) == 3`}, row), `"first":"Mei","n":"7"`)
	check(t, "wildcards", outcome("f,g", Options{Filter: `first == ""`}, row), "usage: several families")
}

func FuzzSteps(f *testing.F) {
	f.Add(`f:q/json:a[*].b/split:_/bytes:1:2`, `{"a":[{"b":"abc_def"},[{"b":1234}]]}`)
	f.Fuzz(func(t *testing.T, spec, value string) {
		if got := outcome(spec, Options{}, newRow("f:q", "v"+value, "f:r", value+" ")); strings.HasPrefix(got, `"`) && !json.Valid([]byte("{"+got+"}")) {
			t.Errorf("%s gives %s", spec, got)
		}
	})
}

func TestTheQualifierInPlaceOfTheValue(t *testing.T) {
	row := newRow("f:t_1", "x", "f:t_2", "", "g:\x00\x00\x00\x07", "y")
	for spec, want := range map[string]string{
		"f:t_*=tags/qualifier":             `"tags":["t_1","t_2"]`,
		"f=n/Qualifier/split:_:2/int-text": `"n":[1,2]`,
		"g=n/qualifier/int":                `"n":[7]`,
		"f:t_1/qualifier,f:t_1":            `"t_1_qualifier":"t_1","t_1":"x"`,
		"f:t_1/split:_/qualifier":          "error: comes first",
		":key=k/qualifier":                 "error: only after a column",
	} {
		check(t, spec, outcome(spec, Options{}, row), want)
	}
	computed := Options{Computed: []Computed{{Field: "c", Expression: `join(column("f/qualifier"), "+")`}}}
	check(t, "in an expression", outcome("f:t_1", computed, row), `"t_1":"x","c":"t_1+t_2"`)
}

func TestAnExpressionSeesNothingOfTheRowBefore(t *testing.T) {
	rules, _ := ParseRules("f:a")
	m, err := New(Options{Rules: rules, Computed: []Computed{{Field: "all", Expression: "toJSON($env)"}, {Field: "copy", Expression: "a"}}})
	if err != nil {
		t.Fatal(err)
	}
	mapper := m.NewMapper()
	for _, value := range []string{"first", "second"} {
		var row cell.Row
		var change doc.Change
		row.Reset([]byte("r"))
		row.Add([]byte("f"), []byte("a"), []byte(value), 1)
		if err := mapper.Map(&row, &change); err != nil || value == "second" && strings.Contains(string(change.AppendJSON(nil)), "first") {
			t.Errorf("%s, %v", change.AppendJSON(nil), err)
		}
	}
}
