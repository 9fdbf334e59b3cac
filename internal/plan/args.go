package plan

import "slices"

// Arg is a flag without its dashes, and one value. A list flag is repeated.
type Arg struct{ Name, Value string }

// Args is a list of flags.
type Args []Arg

// Get returns the first value of a flag, or none.
func (args Args) Get(name string) string {
	for _, arg := range args {
		if arg.Name == name {
			return arg.Value
		}
	}
	return ""
}

func (args Args) has(names ...string) bool {
	return slices.ContainsFunc(args, func(arg Arg) bool { return slices.Contains(names, arg.Name) })
}

// with adds a flag once for each value that is not empty.
func (args Args) with(name string, values ...string) Args {
	for _, value := range values {
		if value != "" {
			args = append(args, Arg{name, value})
		}
	}
	return args
}

// Without returns a copy without the flags that drop names.
func (args Args) Without(drop func(name string) bool) Args {
	return slices.DeleteFunc(slices.Clone(args), func(arg Arg) bool { return drop(arg.Name) })
}

// Under returns the flags for one step: those that its own do not replace, and then its own.
func (args Args) Under(own Args) Args {
	return append(args.Without(func(name string) bool { return own.Get(name) != "" }), own...)
}

// Joined has each flag once, with the values of a repeated one on a line each.
func (args Args) Joined() (joined Args) {
	for _, arg := range args {
		if i := slices.IndexFunc(joined, func(earlier Arg) bool { return earlier.Name == arg.Name }); i >= 0 {
			joined[i].Value += "\n" + arg.Value
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}
