package harness

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/canary-step/canary-step/internal/image"
)

var stepImage = sync.OnceValues(loadStepImage)

// StepImage names the product's image in the lab, made from the binary under test. The first call loads it. The tag
// comes from the content, so runs of different binaries can share a lab.
func StepImage(ctx context.Context) (string, error) {
	var ref string
	var err error
	loaded := make(chan struct{})
	go func() { // All callers share the load, so no one caller's context may end it.
		defer close(loaded)
		ref, err = stepImage()
	}()
	select {
	case <-loaded:
		return ref, err
	case <-ctx.Done():
		return "", fmt.Errorf("load the product's image: %w", ctx.Err())
	}
}

func loadStepImage() (string, error) {
	lab, err := Connect()
	if err != nil {
		return "", err
	}
	binary, err := os.ReadFile(lab.Binary)
	if err != nil {
		return "", fmt.Errorf("read the binary that CANARY_LAB_BINARY names: %w", err)
	}
	img, err := image.New(binary, runtime.GOARCH, gzip.BestSpeed)
	if err != nil {
		return "", err
	}
	id, err := img.ConfigName()
	if err != nil {
		return "", err
	}
	tag, err := name.NewTag("lab.local/canary-step:" + id.Hex[:12])
	if err != nil {
		return "", err
	}
	var archive bytes.Buffer
	if err := tarball.Write(tag, img, &archive); err != nil {
		return "", fmt.Errorf("write %s: %w", tag, err)
	}
	cmd := exec.Command("ctr", "-a", filepath.Join(lab.state, "containerd.sock"), "-n", "k8s.io", "images", "import", "-")
	cmd.Stdin = &archive
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("load %s into the lab: %w: %s", tag, err, out)
	}
	return tag.String(), nil
}
