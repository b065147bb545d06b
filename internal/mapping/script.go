package mapping

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
	exprtypes "github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"hbindex/internal/cell"
	"hbindex/internal/doc"
	"hbindex/internal/fault"
	"hbindex/internal/text"
)

// Computed is a field that an expression gives.
type Computed struct {
	Field string
	// Type is nil where it follows from the expression.
	Type       *Type
	Expression string
}

// ParseComputed reads FIELD[/TYPE]=EXPRESSION.
func ParseComputed(spec string) (c Computed, err error) {
	head, expression, _ := strings.Cut(spec, "=")
	field, typeName, typed := strings.Cut(head, "/")
	if c.Field, c.Expression = strings.TrimSpace(field), strings.TrimSpace(expression); c.Field == "" || c.Expression == "" {
		return c, errors.New("write FIELD=EXPRESSION or FIELD/TYPE=EXPRESSION")
	}
	if !isPlainName(c.Field) || strings.ContainsAny(c.Field, "*:+,") {
		return c, errors.New("the field's name must be plain text, without any of * : + and ,")
	}
	if typed {
		c.Type, err = typeNamed(strings.TrimSpace(typeName))
	}
	return c, err
}

// String returns the field as a flag would give it.
func (c Computed) String() string {
	if c.Type == nil {
		return c.Field + "=" + c.Expression
	}
	return c.Field + "/" + c.Type.Name + "=" + c.Expression
}

// script holds a mapping's expressions, and all that they read.
type script struct {
	rules     []Rule
	variables []*variable
	computed  []*variable
	filter    *variable
}

// variable is the id, the values of a rule, or the result of a program.
type variable struct {
	name string
	slot int // its place among the script's variables
	typ  *Type
	many bool

	rule    *Rule
	program *vm.Program
	reads   []*variable
}

func newScript(rules []Rule, computed []Computed, filter string) (_ *script, err error) {
	s := &script{rules: rules, variables: []*variable{{name: doc.IDField, typ: textType}}}
	for _, c := range computed {
		v, result, err := s.compile(c.Expression)
		if err != nil {
			return nil, fault.Usage("the computed field %s: %w", c.Field, err)
		}
		if slices.ContainsFunc(s.variables, func(known *variable) bool { return known.name == c.Field }) {
			return nil, fault.Usage("the computed field %s has the name of another field; rename one", c.Field)
		}
		if v.many = result.Kind() == reflect.Slice; v.many {
			result = result.Elem()
		}
		if v.name, v.slot, v.typ = c.Field, len(s.variables), c.Type; v.typ == nil {
			v.typ = typeOfResult(result)
		}
		s.variables, s.computed = append(s.variables, v), append(s.computed, v)
	}
	if filter != "" {
		if s.filter, _, err = s.compile(filter, expr.AsBool()); err != nil {
			return nil, fault.Usage("the filter: %w", err)
		}
	}
	return s, nil
}

var goTypes = map[doc.Kind]reflect.Type{
	doc.Text: reflect.TypeFor[string](), doc.Keyword: reflect.TypeFor[string](), doc.Binary: reflect.TypeFor[string](),
	doc.Int: reflect.TypeFor[int](), doc.Long: reflect.TypeFor[int](), doc.Float: reflect.TypeFor[float64](), doc.Double: reflect.TypeFor[float64](),
	doc.Bool: reflect.TypeFor[bool](), doc.Date: reflect.TypeFor[time.Time](),
}

func typeOfResult(result reflect.Type) *Type {
	for _, name := range []string{"long", "double", "boolean", "date"} {
		if t, _ := typeNamed(name); goTypes[t.Kind] == result {
			return t
		}
	}
	return textType
}

// compile checks an expression with its variables' types, and then compiles it without them, since
// any of them can be nil.
func (s *script) compile(source string, checks ...expr.Option) (*variable, reflect.Type, error) {
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, nil, err
	}
	binder := &binder{script: s, root: tree.Node}
	if ast.Walk(&tree.Node, binder); binder.err != nil {
		return nil, nil, binder.err
	}
	typed, untyped := exprtypes.Map{}, exprtypes.Map{}
	for _, v := range binder.reads {
		t := goTypes[v.typ.Kind]
		if v.many {
			t = reflect.SliceOf(t)
		}
		typed[v.name], untyped[v.name] = exprtypes.TypeOf(reflect.Zero(t).Interface()), exprtypes.Any
	}
	// An index can be held against its table only if the same row always gives the same.
	repeatable := func(config *conf.Config) {
		for _, builtin := range []string{"now", "keys", "values", "toPairs"} { // a map has no order
			expr.DisableBuiltin(builtin)(config)
		}
	}
	checked, err := expr.Compile(source, append(checks, expr.Env(typed), repeatable, expr.Patch(binder))...)
	if err != nil {
		return nil, nil, err
	}
	program, err := expr.Compile(source, expr.Env(untyped), repeatable, expr.Patch(binder), expr.Patch(nilSafe{}))
	if err != nil {
		return nil, nil, err
	}
	result := checked.Node().Type()
	if result == nil {
		result = reflect.TypeFor[any]()
	}
	return &variable{program: program, reads: binder.reads}, result, nil
}

// binder finds the variables that an expression reads, and makes one of each column("…").
type binder struct {
	*script
	root  ast.Node
	reads []*variable
	err   error
}

func (b *binder) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if !b.isOwn(n.Value) {
			b.read(b.named(n.Value))
		}
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok && callee.Value == "column" {
			if v := b.column(n.Arguments); b.read(v) {
				ast.Patch(node, &ast.IdentifierNode{Value: v.name})
			}
		}
	}
}

// isOwn reports whether the expression declares the name, or calls it.
func (b *binder) isOwn(name string) bool {
	return ast.Find(b.root, func(node ast.Node) bool {
		declaration, declares := node.(*ast.VariableDeclaratorNode)
		call, calls := node.(*ast.CallNode)
		return declares && declaration.Name == name || calls && call.Callee.String() == name
	}) != nil
}

func (b *binder) read(v *variable) bool {
	if v != nil && !slices.Contains(b.reads, v) {
		b.reads = append(b.reads, v)
	}
	return v != nil
}

func (b *binder) column(arguments []ast.Node) *variable {
	var spec *ast.StringNode
	if len(arguments) == 1 {
		spec, _ = arguments[0].(*ast.StringNode)
	}
	if spec == nil {
		b.err = errors.New(`column takes one string as it is, as in column("info:age/int")`)
		return nil
	}
	rule, err := parseRule(strings.TrimSpace(spec.Value))
	if err != nil {
		b.err = fmt.Errorf("column %s: %w", spec.Value, err)
		return nil
	}
	return b.variableFor("column "+rule.String(), rule, rule.Column.Prefix)
}

// named returns nil for a name that is no field's. The check with types then reports it.
func (b *binder) named(name string) *variable {
	if i := slices.IndexFunc(b.variables, func(v *variable) bool { return v.name == name }); i >= 0 {
		return b.variables[i]
	}
	var wildcards []Rule
	for _, rule := range b.rules {
		switch {
		case !rule.couldName(name):
		case rule.fixed():
			return b.variableFor(name, rule, rule.collects())
		case rule.Field == "":
			rule.Column = cell.Column{Family: rule.Column.Family, Qualifier: name}
			wildcards = append(wildcards, rule)
		}
	}
	if len(wildcards) > 1 {
		b.err = fmt.Errorf(`%s could be a column of several families; write column("%s")`, name, wildcards[0].Column)
	}
	if len(wildcards) != 1 {
		return nil
	}
	return b.variableFor(name, wildcards[0], false)
}

func (s *script) variableFor(name string, rule Rule, collects bool) *variable {
	i := slices.IndexFunc(s.variables, func(v *variable) bool { return v.name == name })
	if i < 0 {
		i, s.variables = len(s.variables), append(s.variables, &variable{name: name, slot: len(s.variables), typ: rule.Type, many: collects || rule.many(), rule: &rule})
	}
	return s.variables[i]
}

// nilSafe makes a comparison with a value that the row lacks false, where it would be an error.
type nilSafe struct{}

func (nilSafe) Visit(node *ast.Node) {
	orFalse := func(operand *ast.Node) {
		if _, isVariable := (*operand).(*ast.IdentifierNode); isVariable {
			*operand = &ast.BinaryNode{Operator: "??", Left: *operand, Right: &ast.BoolNode{}}
		}
	}
	switch n := (*node).(type) {
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			orFalse(&n.Node)
		}
	case *ast.ConditionalNode:
		orFalse(&n.Cond)
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "and", "||", "or":
			orFalse(&n.Left)
			orFalse(&n.Right)
		case "<", "<=", ">", ">=", "contains", "startsWith", "endsWith", "matches":
			for _, operand := range []ast.Node{n.Left, n.Right} {
				if variable, ok := operand.(*ast.IdentifierNode); ok {
					present := &ast.BinaryNode{Operator: "!=", Left: &ast.IdentifierNode{Value: variable.Value}, Right: &ast.NilNode{}}
					ast.Patch(node, &ast.BinaryNode{Operator: "&&", Left: present, Right: *node})
				}
			}
		}
	}
}

// columns returns the columns that the expressions read.
func (s *script) columns() (columns []cell.Column) {
	for _, v := range s.variables {
		if v.rule != nil && !v.rule.Key {
			columns = append(columns, v.rule.Column)
		}
	}
	return columns
}

func (s *script) empty() bool { return len(s.computed) == 0 && s.filter == nil }

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return text.Printable(line)
}
