package analysis

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

var anyPlaceholder = regexp.MustCompile(`<<\s*\.(\w+)\s*>>`)

// Job is a check whose verdict is a Kubernetes Job's exit. The caller of Run starts the Job, and sets Follow.
type Job struct {
	// Name is what its findings are called.
	Name string
	// Follow says how the Job stands. It is not asked again once that is a pass or a failure.
	Follow func(context.Context) (Finding, error)

	manifest map[string]any
	last     Finding
}

// Jobs returns those of the checks that are Jobs.
func (c Checks) Jobs() (jobs []*Job) {
	for _, check := range c {
		if job, ok := check.(*Job); ok {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func newJob(spec Spec) (*Job, error) {
	objects, err := readJob(spec.Job)
	if err != nil {
		return nil, fault.Invalid.Errorf("--job: %w", err)
	}
	if len(objects) != 1 || objects[0]["kind"] != "Job" || objects[0]["apiVersion"] != "batch/v1" {
		return nil, fault.Invalid.Errorf("--job is not one Job\nGive a single document, of apiVersion batch/v1 and kind Job.")
	}
	job := &Job{Name: spec.named("job"), manifest: objects[0]}
	for _, name := range job.placeholders() {
		if _, err := parseTemplate("--job", "<<."+name+">>"); err != nil {
			return nil, err
		}
	}
	return job, nil
}

// readJob takes a path, or the manifest itself in braces.
func readJob(given string) ([]map[string]any, error) {
	if strings.HasPrefix(given, "{") && strings.HasSuffix(strings.TrimSpace(given), "}") {
		return yamldoc.ParseManifest("job", []byte(given))
	} else if strings.ContainsAny(given, "{\n") { // An error about a path quotes it, and a manifest may hold credentials.
		return nil, fault.Invalid.Errorf("this is neither a path nor a manifest in braces\nPut the Job in a file, and give its path.")
	}
	return yamldoc.ReadManifest(given, nil)
}

func (j *Job) placeholders() (names []string) {
	yamldoc.MapText(j.manifest, func(text string) string {
		for _, match := range anyPlaceholder.FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
		return text
	})
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Source returns the Job as it was written.
func (j *Job) Source() map[string]any { return j.manifest }

// Manifest returns a copy of the Job with its placeholders filled in. Any other "<<" stays, as a shell script needs.
func (j *Job) Manifest(s Subject) (map[string]any, error) {
	values := s.plainPlaceholders(commaList)
	for _, name := range j.placeholders() {
		if values[name] == "" {
			return nil, fault.Invalid.Errorf("--job uses <<.%s>>, but this release has none\nWrite the value out, or use another placeholder.", name)
		} else if !isPodList(name) && !plainValue.MatchString(values[name]) {
			return nil, fault.Invalid.Errorf("--job: <<.%s>> is %q, which a shell would not take for one word\nUse another placeholder.", name, values[name])
		}
	}
	filled, _ := yamldoc.MapText(j.manifest, func(text string) string {
		return anyPlaceholder.ReplaceAllStringFunc(text, func(match string) string { return values[anyPlaceholder.FindStringSubmatch(match)[1]] })
	}).(map[string]any)
	return filled, nil
}

func (j *Job) measure(ctx context.Context, _ Subject) (_ Finding, err error) {
	if j.Follow == nil {
		return Finding{}, fault.Invalid.Errorf("nothing has started the Job of check %s\nRun the checks with steps.Verify.", j.Name)
	}
	if j.last.Verdict != Pass && j.last.Verdict != Fail {
		j.last, err = j.Follow(ctx)
		j.last.Check = j.Name
	}
	return j.last, err
}
