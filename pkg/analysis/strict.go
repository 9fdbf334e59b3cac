package analysis

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"
)

// strict rewrites an expression, so that what would be false whatever the canary does is an error instead: a missing
// field, a test of null, an equality between two types and, in a condition, 0/0. Each would let a failure condition pass.
type strict struct{ condition bool }

func (s strict) Visit(node *ast.Node) {
	call := func(name string, arguments ...ast.Node) ast.Node {
		return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
	}
	switch n := (*node).(type) {
	case *ast.MemberNode:
		if _, named := n.Property.(*ast.StringNode); named && !n.Method && !optional(n) {
			ast.Patch(node, call("$field", n.Node, n.Property))
		}
	case *ast.BinaryNode:
		_, leftNil := n.Left.(*ast.NilNode)
		_, rightNil := n.Right.(*ast.NilNode)
		switch {
		case leftNil, rightNil:
		case slices.Contains([]string{"in", "contains", "startsWith", "endsWith", "matches"}, n.Operator):
			n.Left, n.Right = call("$notNull", n.Left), call("$notNull", n.Right)
		case n.Operator == "==":
			ast.Patch(node, call("$equal", n.Left, n.Right))
		case n.Operator == "!=":
			ast.Patch(node, &ast.UnaryNode{Operator: "!", Node: call("$equal", n.Left, n.Right)})
		case n.Operator == "/" && s.condition:
			ast.Patch(node, call("$quotient", n))
		}
	}
}

// optional reports whether a field is read with ?., or from one that is.
func optional(member *ast.MemberNode) bool {
	for ; member != nil; member, _ = member.Node.(*ast.MemberNode) {
		if member.Optional {
			return true
		}
	}
	return false
}

func field(of any, name string) (any, error) {
	fields, _ := of.(map[string]any)
	if value, has := fields[name]; has {
		return value, nil
	}
	return nil, fmt.Errorf("the result has no field %q there", name)
}

var errNull = errors.New("a value is null, which is no data: test it with == nil, or use ?? for a default")

func notNull(value any) (any, error) {
	if value == nil {
		return nil, errNull
	}
	return value, nil
}

func equal(a, b any) (bool, error) {
	if a == nil || b == nil {
		return false, errNull
	} else if typeOf(a) != typeOf(b) {
		return false, fmt.Errorf("it compares %s with %s", typeOf(a), typeOf(b))
	}
	return runtime.Equal(a, b), nil
}

func typeOf(value any) string {
	switch v := reflect.ValueOf(value); {
	case v.CanInt(), v.CanUint(), v.CanFloat():
		return "a number"
	case v.Kind() == reflect.Slice:
		return "a list"
	default:
		return "a " + v.Kind().String()
	}
}

func quotient(value any) (any, error) {
	if n, isFloat := value.(float64); isFloat && math.IsNaN(n) {
		return nil, errors.New("a division gives NaN, as a ratio does without traffic")
	}
	return value, nil
}
