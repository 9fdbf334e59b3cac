package analysis

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/safehttp"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// expression is a program in the expr language, over the variable result.
type expression struct {
	flag    string
	program *vm.Program
}

// scope is what an expression can use: the result, and the functions that conditions for Argo Rollouts expect.
type scope struct {
	Result  any                        `expr:"result"`
	AsInt   func(any) (int64, error)   `expr:"asInt"`
	AsFloat func(any) (float64, error) `expr:"asFloat"`
	IsNaN   func(float64) bool         `expr:"isNaN"`
	IsInf   func(float64) bool         `expr:"isInf"`
	IsNil   func(any) bool             `expr:"isNil"`
	Default func(value, other any) any `expr:"default"`

	// Only strict calls these.
	Field    func(any, string) (any, error) `expr:"$field"`
	NotNull  func(any) (any, error)         `expr:"$notNull"`
	Equal    func(a, b any) (bool, error)   `expr:"$equal"`
	Quotient func(any) (any, error)         `expr:"$quotient"`
}

func scopeOf(result any) scope {
	return scope{
		Result: result, AsFloat: asFloat, Field: field, NotNull: notNull, Equal: equal, Quotient: quotient, IsNaN: math.IsNaN,
		AsInt: func(v any) (int64, error) {
			n, err := asFloat(v)
			return int64(n), err
		},
		IsInf: func(v float64) bool { return math.IsInf(v, 0) },
		IsNil: func(v any) bool { return v == nil },
		Default: func(value, other any) any {
			if value == nil {
				return other
			}
			return value
		},
	}
}

func asFloat(value any) (float64, error) {
	switch v := value.(type) {
	case float64:
		return v, nil
	case int:
		return float64(v), nil
	case int64:
		return float64(v), nil
	case string:
		if n, err := strconv.ParseFloat(strings.TrimSpace(v), 64); err == nil && finite(n) {
			return n, nil
		}
	}
	return 0, errors.New("a value is not a number")
}

// usesResult is true once it has visited that variable.
type usesResult bool

func (u *usesResult) Visit(node *ast.Node) {
	if name, ok := (*node).(*ast.IdentifierNode); ok && name.Value == "result" {
		*u = true
	}
}

// newExpression returns nil for no text.
func newExpression(flag, text string, rules strict) (*expression, error) {
	if text == "" {
		return nil, nil
	}
	var used usesResult
	program, err := expr.Compile(text, expr.Env(scope{}), expr.Patch(rules), expr.Patch(&used))
	if err != nil {
		return nil, fault.Invalid.Errorf("%s is not a valid expression: %s\nWrite it in the expr language, over the variable result.", flag, messageOf(err))
	} else if !used {
		return nil, fault.Invalid.Errorf("%s does not use result, so it would judge nothing\nWrite it over that variable, as in result[0] < 0.01.", flag)
	}
	return &expression{flag, program}, nil
}

// run's error is transient, since the next answer may have what this one lacks.
func (e *expression) run(result any, scrub func(string) string) (any, error) {
	value, err := expr.Run(e.program, scopeOf(result))
	if scrub == nil {
		scrub = safehttp.Secrets{}.Scrub
	}
	if err != nil {
		return nil, metrics.TransientError(e.flag + " cannot be worked out: " + scrub(withoutTexts(messageOf(err), result)))
	}
	return value, nil
}

// withoutTexts masks the result's strings in a message, since they may be an application's data.
func withoutTexts(message string, result any) string {
	const shortest = 4
	var quoted []string
	yamldoc.MapText(result, func(text string) string {
		for _, form := range []string{text, strings.Trim(strconv.Quote(text), `"`)} {
			if len(form) >= shortest && strings.Contains(message, form) {
				quoted = append(quoted, form)
			}
		}
		return text
	})
	slices.SortFunc(quoted, func(a, b string) int { return len(b) - len(a) })
	for _, text := range quoted {
		message = strings.ReplaceAll(message, text, "***")
	}
	return message
}

// messageOf leaves out the lines that point into the expression.
func messageOf(err error) string {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return located.Message
	}
	return fault.OneLine(err.Error())
}

// conditions judge a result. With only one of them, the other is its opposite.
type conditions struct{ success, failure *expression }

func newConditions(spec Spec) (c *conditions, err error) {
	if spec.SuccessCondition+spec.FailureCondition == "" {
		return nil, nil
	}
	c = &conditions{}
	if c.success, err = newExpression("--success-condition", spec.SuccessCondition, strict{condition: true}); err == nil {
		c.failure, err = newExpression("--failure-condition", spec.FailureCondition, strict{condition: true})
	}
	return c, err
}

// judge gives the worst verdict of the result's values. A number that is not finite lets nothing pass, and fails only
// by the failure condition.
func (c *conditions) judge(got metrics.Result) (verdict Verdict, detail string) {
	unknown := slices.IndexFunc(got.Samples, func(s metrics.Sample) bool { return !finite(s.Value) })
	for _, value := range got.Values {
		switch v, d := c.judgeValue(value, got.Scrub, unknown >= 0); {
		case v == Fail:
			return v, d
		case verdict != Inconclusive:
			verdict, detail = v, d
		}
	}
	if unknown >= 0 {
		return Inconclusive, fmt.Sprintf("the query gave %s, as a ratio does without traffic", printed(got.Samples[unknown]))
	} else if verdict == "" {
		return Inconclusive, noSeries
	}
	return verdict, detail
}

func (c *conditions) judgeValue(value any, scrub func(string) string, incomplete bool) (Verdict, string) {
	failed, errFailure := holds(c.failure, value, scrub)
	succeeded, errSuccess := holds(c.success, value, scrub)
	switch result := shown(value); {
	case failed:
		return Fail, result + " meets the failure condition"
	case errFailure != nil || errSuccess != nil:
		return Inconclusive, fault.OneLine(errors.Join(errFailure, errSuccess).Error())
	case succeeded:
		return Pass, result + " meets the success condition"
	case c.success == nil:
		return Pass, result + " does not meet the failure condition"
	case c.failure == nil && !incomplete:
		return Fail, result + " does not meet the success condition"
	default:
		return Inconclusive, result + " meets neither condition"
	}
}

func holds(e *expression, value any, scrub func(string) string) (bool, error) {
	if e == nil {
		return false, nil
	}
	got, err := e.run(value, scrub)
	met, isBool := got.(bool)
	if err == nil && !isBool {
		err = fmt.Errorf("%s gives neither true nor false", e.flag)
	}
	return met, err
}

// shown prints numbers only. Anything else may be an application's data.
func shown(value any) string {
	const most = 10
	switch v := value.(type) {
	case float64:
		return fmt.Sprintf("the result %.6g", v)
	case []float64:
		if len(v) <= most {
			return fmt.Sprintf("the result %.6g", v)
		}
	}
	return "the result"
}
