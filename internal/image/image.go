// Package image packs the binary as a container image, without a container engine. The same binary always gives the
// same digest. The product does not import it.
package image

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/canary-step/canary-step/internal/wrap"
)

const (
	// user is numeric, so that a kubelet can check runAsNonRoot.
	user = "65532:65532"
	// Certificates is the first place where Go looks for CA certificates on Linux.
	Certificates = "/etc/ssl/certs/ca-certificates.crt"
)

// New packs a static Linux binary, with a gzip level.
func New(binary []byte, arch string, level int) (v1.Image, error) {
	files, err := filesystem(binary)
	if err != nil {
		return nil, fmt.Errorf("pack the image's files: %w", err)
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(level), tarball.WithCompressedCaching)
	if err != nil {
		return nil, fmt.Errorf("compress the image's layer: %w", err)
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: user, Entrypoint: []string{wrap.Binary}},
	})
	if err != nil {
		return nil, fmt.Errorf("configure the image: %w", err)
	}
	return mutate.AppendLayers(base, layer)
}

func filesystem(binary []byte) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range []struct {
		path    string
		kind    byte
		mode    int64
		content []byte
	}{
		{wrap.Binary, tar.TypeReg, 0o755, binary},
		{"/etc/", tar.TypeDir, 0o755, nil},
		{"/etc/ssl/", tar.TypeDir, 0o755, nil},
		{"/etc/ssl/certs/", tar.TypeDir, 0o755, nil},
		{Certificates, tar.TypeReg, 0o644, roots()},
	} {
		header := &tar.Header{Name: entry.path[1:], Typeflag: entry.kind, Mode: entry.mode, Size: int64(len(entry.content))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(entry.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// roots returns Mozilla's roots as go.mod pins them, so the image does not depend on the host that builds it. A PEM
// file cannot say that a root is trusted only in part, so those are left out.
func roots() (file []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return file
}
