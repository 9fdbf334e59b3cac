package cli

import (
	"context"
	"strings"

	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/yamldoc"
	"github.com/canary-step/canary-step/pkg/steps"
)

// readPromotion gives a plan's stages --promotion and --with-config.
func readPromotion(in *input, file *plan.Plan, stages []steps.Stage) {
	promotion, withConfig := steps.Promotion(in.text("promotion")), in.on("with-config")
	switch planned := stages[0].Promotion; {
	case promotion != "" && planned != "" && promotion != planned:
		in.failf("--promotion is %q, but the plan's is %s\nLeave out the flag, or change the plan.", promotion, planned)
	case file.Delivery.Given() && (promotion == steps.ByOwner || withConfig):
		in.failf("--promotion owner and --with-config need a manifest, and the plan's template comes through the hold\nTake deliver and expectImage out of the plan.")
	}
	for i := range stages {
		if promotion != "" {
			stages[i].Promotion = promotion
		}
		if in.text("with-config") != "" {
			stages[i].WithConfig = withConfig
		}
	}
}

// planSource returns what a plan releases, but for a manifest that a command has yet to print, and the text that stands
// for the image in the plan's commands. A manifest from a flag takes the plan's own out of file, and members get their images.
func planSource(in *input, file *plan.Plan, members []steps.Member) (source steps.Source, image string) {
	if file.Delivery.Given() {
		return source, deliveredImage(in, file.Delivery)
	}
	if source = readSource(in); manifestFlag(in) != "" {
		file.Manifest = plan.Manifest{}
	} else if file.Manifest.File != "" {
		source.Manifest = readObjects(in, "the plan's manifest", file.Manifest.File, yamldoc.ReadManifest)
	}
	rendered := file.Manifest.Uses(plan.ImageVariable)
	if len(members) > 0 {
		inCommands := rendered || file.Promote.Uses(plan.ImageVariable)
		if image = giveImages(in, members, inCommands); image == "" && (rendered || inCommands && in.command.Name == "run") {
			in.failf("the plan has %s\nGive --image once.", plan.ImageVariable)
		}
		return steps.Source{Manifest: source.Manifest}, image
	}
	if len(source.Images) != 1 {
		if rendered || file.Uses(plan.ImageVariable) && (len(source.Images) > 1 || in.command.Name == "run") {
			in.failf("the plan has %s\nGive --image once.", plan.ImageVariable)
		}
		return source, ""
	}
	if image = source.Images[0]; rendered { // The command puts it in its place, so it may be just a tag.
		return steps.Source{}, image
	}
	return source, image[strings.Index(image, "=")+1:]
}

// deliveredImage returns the text that --image gives a delivery.
func deliveredImage(in *input, d plan.Delivery) string {
	images, used := in.list("image"), d.Uses(plan.ImageVariable)
	switch {
	case manifestFlag(in) != "":
		in.failf("--%s has no effect, since the plan's template comes through the hold\nLeave it out.", manifestFlag(in))
	case len(images) > 0 && !used:
		in.failf("--image has no effect, since the plan's template comes through the hold\nLeave it out, or use %s in the plan.", plan.ImageVariable)
	case len(images) > 1, used && len(images) == 0 && in.command.Name == "run":
		in.failf("the plan has %s\nGive --image once.", plan.ImageVariable)
	}
	return strings.Join(images, "")
}

// addCommands gives p the commands of its file. It looks for each program now, so that none is missed late in a release.
func addCommands(in *input, p *steps.Plan, file *plan.Plan, fill func([]string) []string, opts steps.Options) (err error) {
	prepare := func(key string, argv []string) func(context.Context) error {
		if len(argv) == 0 || err != nil {
			return nil
		}
		c := userCommand{in, "the plan's " + key, fill(argv), opts}
		err = c.find()
		return c.run
	}
	if do := prepare("deliver", file.Delivery.Command); do != nil {
		p.Delivery = &steps.Delivery{ID: names.Digest(fill(file.Delivery.Command)), Do: do}
	}
	p.OnAbort, p.Promote = prepare("onAbort", file.Delivery.OnAbort), prepare("promote", file.Promote.Command)
	return err
}
