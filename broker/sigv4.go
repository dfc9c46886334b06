package broker

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

const payloadHeader = "X-Amz-Content-Sha256"

func (c *credential) awsKeys(secret string) (aws.Credentials, error) {
	keys := struct{ AccessKeyID, SecretAccessKey, SessionToken string }{AccessKeyID: c.Injection.AccessKeyID}
	if !strings.HasPrefix(secret, "{") {
		keys.SecretAccessKey = secret
	} else if json.Unmarshal([]byte(secret), &keys) != nil {
		return aws.Credentials{}, errors.New("its secret is not valid JSON")
	}
	if keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
		return aws.Credentials{}, errors.New("sigv4 needs an access key id, or a secret that is JSON with AccessKeyId and SecretAccessKey")
	}
	return aws.Credentials{AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, nil
}

// awsScope returns the region and service to sign for. A tool that signed with a
// placeholder has named them: Credential=KEY/DATE/REGION/SERVICE/aws4_request.
func (c *credential) awsScope(header http.Header) (region, service string) {
	_, scope, _ := strings.Cut(header.Get(authorization), "Credential=")
	parts := append(strings.SplitN(scope, "/", 5), "", "", "")
	return cmp.Or(c.Injection.Region, parts[2]), cmp.Or(c.Injection.Service, parts[3])
}

// preparePayload settles the hash that a signature will cover. The body is read
// ahead only if the service needs its hash, and the tool has not given that.
func (x *exchange) preparePayload(c *credential) *objection {
	region, service := c.awsScope(x.in.Header)
	switch given := x.in.Header.Get(payloadHeader); {
	case region == "" || service == "":
		return object(CredentialGround, "credential %s needs a region and a service, and the request names none", c.Name)
	case strings.HasPrefix(given, "STREAMING-AWS4"):
		return object(CredentialGround, "credential %s cannot sign a body chunk by chunk", c.Name)
	case x.bodyHash != "":
	case given != "":
		x.bodyHash = given
	case service == "s3":
		x.bodyHash = "UNSIGNED-PAYLOAD"
	default:
		return x.readBody()
	}
	return nil
}

func (x *exchange) sign(c *credential, secret string, out *http.Request) error {
	keys, err := c.awsKeys(secret)
	if err != nil {
		return err
	}
	region, service := c.awsScope(x.in.Header)
	out.Header.Del("X-Amz-Security-Token")
	if service == "s3" || out.Header.Get(payloadHeader) != "" {
		out.Header.Set(payloadHeader, x.bodyHash)
	}
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = service == "s3" })
	return signer.SignHTTP(out.Context(), keys, out, x.bodyHash, service, region, time.Now())
}
