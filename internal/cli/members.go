package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/pkg/steps"
)

// readMembers reads --member. Each is read as the stage itself, with its own flags in place of the stage's.
func readMembers(in *input) (members []steps.Member) {
	for _, text := range in.list("member") {
		flags, err := plan.ParseMember(text)
		if err != nil {
			in.failf("%w", err)
			return nil
		}
		own := memberInput(in, withoutFiles(in, flags))
		stage := readStage(own)
		if in.longestVerify = max(in.longestVerify, own.longestVerify); own.err != nil {
			in.failf("%s: %w", own.text("workload"), own.err)
		}
		members = append(members, steps.Member{
			Workload: own.text("workload"), Services: own.list("service"), Routes: own.list("route"), Batch: stage.Batch, Verify: stage.Verify,
		})
	}
	return members
}

// memberInput lays a member's flags over the stage's, but for those that say what to release.
func memberInput(in *input, flags plan.Args) *input {
	own := *in
	own.err, own.values = nil, maps.Clone(in.values)
	var hidden []string
	for _, name := range []string{"member", "image", "manifest", "helm-release", "service", "route"} {
		hidden = append(hidden, command.Flag{Name: name}.Env())
		delete(own.values, name)
	}
	maps.Copy(own.values, inputOf(flags).values)
	own.Getenv = func(name string) string {
		if slices.Contains(hidden, name) {
			return ""
		}
		return in.Getenv(name)
	}
	return &own
}

// giveImages applies --image to the members, and returns the text that stands for the plan's variable. inCommands says
// that the plan's commands have that variable.
func giveImages(in *input, members []steps.Member, inCommands bool) (text string) {
	in.refuse("the workloads of a release do not come through a hold", "expect-image")
	own, used := make([][]string, len(members)), inCommands
	for _, item := range in.list("image") {
		name, image, paired := strings.Cut(item, "=")
		switch i := slices.IndexFunc(members, func(m steps.Member) bool { return sameWorkload(m.Workload, name) }); {
		case paired && i >= 0 && image != "":
			own[i] = append(own[i], image)
		case paired && strings.Contains(name, "/"):
			in.failf("--image %q names no workload of the release, or no image\nWrite KIND/NAME=REF, such as %s=REF.", item, members[0].Workload)
		case text != "":
			in.failf("--image does not say which workload it is for\nWrite KIND/NAME=REF, or give it once for %s.", plan.ImageVariable)
		default:
			text = item
		}
	}
	for i := range members {
		m := &members[i]
		varies := strings.Contains(strings.Join(m.Images, "\n"), plan.ImageVariable)
		switch used = used || varies; {
		case len(own[i]) > 0:
			m.Images = own[i]
		case varies && text == "" && in.command.Name == "check":
			m.Images = nil
		case varies && text == "":
			in.failf("the image of %s has %s\nAdd --image with the text for it, or --image %[1]s=REF.", m.Workload, plan.ImageVariable)
		default:
			m.Images = plan.Fill(m.Images, text, "")
		}
	}
	if text != "" && !used {
		in.failf("--image %s does not say which workload it is for\nWrite KIND/NAME=REF, or use %s in the plan.", text, plan.ImageVariable)
	}
	return text
}

// shareBatch gives the members of a stage what the command says of the whole release. Only the first stage is told what
// to release. It leaves the members that it was given as they are.
func shareBatch(stage *steps.Stage) {
	stage.Members = slices.Clone(stage.Members)
	for i := range stage.Members {
		m := &stage.Members[i]
		m.Promotion, m.WithConfig, m.Supersede, m.RetryRejected, m.Rollback = stage.Promotion, stage.WithConfig, stage.Supersede, stage.RetryRejected, stage.Rollback
		if stage.Step <= 1 {
			m.Manifest = stage.Manifest
		}
	}
}
