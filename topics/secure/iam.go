package secure

import (
	"context"
	"fmt"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/sasl/aws"
)

// renewalLead is how long before their end credentials are renewed, so that none expire on the way to a broker.
const renewalLead = time.Minute

// An iam finds credentials as AWS's own tools do, and shares them among connections.
type iam struct {
	profile string

	mu       sync.Mutex
	provider sdk.CredentialsProvider // nil until the first connection, since most commands need few of the sites
}

func (i *iam) auth(ctx context.Context) (aws.Auth, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	provider, err := i.findProvider(ctx)
	if err != nil {
		return aws.Auth{}, fmt.Errorf("cannot read AWS's settings: %w", err)
	}
	found, err := provider.Retrieve(ctx)
	if err != nil {
		return aws.Auth{}, fmt.Errorf("cannot get AWS credentials: %w", err)
	}
	return aws.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken}, nil
}

func (i *iam) findProvider(ctx context.Context) (sdk.CredentialsProvider, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.provider != nil {
		return i.provider, nil
	}
	renewEarly := func(cache *sdk.CredentialsCacheOptions) { cache.ExpiryWindow = renewalLead }
	settings, err := sdkconfig.LoadDefaultConfig(ctx, sdkconfig.WithSharedConfigProfile(i.profile), sdkconfig.WithCredentialsCacheOptions(renewEarly))
	i.provider = settings.Credentials
	return i.provider, err
}
