package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/canary-step/canary-step/internal/command"
)

// value collects what the command line gives for a flag, as text. The library's own types would read an empty value
// as given, split lists at commas, and read 010 as 8.
type value struct {
	given    []string
	isSwitch bool
}

func (v *value) String() string   { return "" }
func (v *value) IsBoolFlag() bool { return v.isSwitch }

func (v *value) Set(text string) error {
	if strings.TrimSpace(text) != "" {
		v.given = append(v.given, text)
	}
	return nil
}

// helpFlag shows a flag in help as its description says.
type helpFlag struct {
	*cli.GenericFlag
	flag command.Flag
}

func (h helpFlag) String() string {
	name, usage := "--"+h.flag.Name, h.flag.Usage
	if h.flag.Short != "" {
		name += ", -" + h.flag.Short
	}
	if h.flag.Kind == command.List {
		usage += " Repeatable."
	}
	if h.flag.Default != "" {
		usage += " Default: " + h.flag.Default + "."
	}
	return strings.TrimSpace(name+" "+h.flag.Value) + "\t" + usage
}

// bind gives a short form as a flag of its own, because the library refuses two forms of one flag even if one is empty.
func (in *input) bind(flag command.Flag) []cli.Flag {
	if in.values[flag.Name] == nil {
		in.values[flag.Name] = &value{isSwitch: flag.Kind == command.Switch}
	}
	flags := []cli.Flag{helpFlag{&cli.GenericFlag{Name: flag.Name, Value: in.values[flag.Name]}, flag}}
	if flag.Short != "" {
		flags = append(flags, &cli.GenericFlag{Name: flag.Short, Value: in.values[flag.Name], Hidden: true})
	}
	return flags
}

// salvage finds the flags that say where results go, in a command line that could not be parsed.
func (in *input) salvage() {
	for _, names := range [][]string{{"results-dir"}, {"output", "o"}} {
		v := &value{}
		for i, arg := range in.Args {
			name, text, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
			if !joined && i+1 < len(in.Args) {
				text = in.Args[i+1]
			}
			if strings.HasPrefix(arg, "-") && slices.Contains(names, name) && text != "" {
				v.given = []string{text}
			}
		}
		in.values[names[0]] = v
	}
}
