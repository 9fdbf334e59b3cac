package credentials

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/safehttp"
)

const awsRemedy = "Give the pod a role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."

var workspaceHost = regexp.MustCompile(`\baps-workspaces(?:-fips)?\.([a-z0-9-]+)\.`)

// ForAmazonPrometheus signs for the region in a workspace's URL, or else for the configured one.
func ForAmazonPrometheus(flag string, workspace *url.URL) (Signer, error) {
	if !within(workspace, "amazonaws.com", "amazonaws.com.cn", "api.aws") {
		return nil, fault.Invalid.Errorf("%s-auth sigv4 would send AWS credentials to %s\n"+
			"Give %[1]s as https://aps-workspaces.REGION.amazonaws.com/workspaces/ID.", flag, workspace.Host)
	}
	var region string
	if parts := workspaceHost.FindStringSubmatch(workspace.Hostname()); parts != nil {
		region = parts[1]
	}
	return ForAWS("aps", region), nil
}

// ForAWS signs with Signature Version 4, and the credentials of the AWS SDK's usual chain.
func ForAWS(service, region string) Signer {
	load := sync.OnceValues(func() (aws.Config, error) {
		// A measurement that fails is followed by another, so nothing is retried.
		return config.LoadDefaultConfig(context.Background(), config.WithDefaultRegion(region), config.WithRetryMaxAttempts(1), config.WithLogger(logging.Nop{}),
			config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }))
	})
	return func(ctx context.Context) (Signature, error) {
		settings, err := load()
		if err != nil {
			return Signature{}, fault.Invalid.Errorf("cannot read the AWS configuration\nCheck AWS_PROFILE, the other AWS_ variables, and the files in ~/.aws.")
		}
		signed := cmp.Or(region, settings.Region)
		if signed == "" {
			return Signature{}, fault.Invalid.Errorf("the AWS region is not known\nSet AWS_REGION.")
		}
		ctx, cancel := context.WithTimeout(ctx, safehttp.RequestTimeout)
		defer cancel()
		keys, err := settings.Credentials.Retrieve(ctx)
		if err != nil {
			return Signature{}, awsFailure(err)
		}
		return Signature{Secrets: safehttp.Secrets{keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken}, Put: func(req *http.Request) error {
			digest, err := digestOf(req)
			if err != nil {
				return err
			}
			return v4.NewSigner().SignHTTP(req.Context(), keys, req, digest, service, signed, time.Now())
		}}, nil
	}
}

func awsFailure(err error) error {
	var status int
	if answered, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && answered.Response != nil && answered.Response.Response != nil {
		status = answered.HTTPStatusCode()
	}
	// The node's metadata server is the chain's last resort, and off EC2 it never answers.
	if last, ok := errors.AsType[*smithy.OperationError](err); ok && last.ServiceID == "ec2imds" {
		return fault.Invalid.Errorf("found no AWS credentials\n%s", awsRemedy)
	}
	return failure("AWS credentials", status, err, awsRemedy)
}

func digestOf(req *http.Request) (string, error) {
	sum := sha256.New()
	if req.GetBody != nil {
		body, err := req.GetBody()
		if err != nil {
			return "", err
		}
		if _, err := io.Copy(sum, body); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
