package secure_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/sasl"

	"insitu/internal/config"
	"insitu/topics/secure"
)

// mskHost is only signed. Nothing connects to it.
const mskHost = "b-1.test.c2.kafka.eu-west-1.amazonaws.com"

// withoutAWS leaves the SDK no way to credentials but the shared file that it returns, and no address outside this machine.
func withoutAWS(t *testing.T) (credentialsFile string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	credentialsFile = filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", credentialsFile)
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "config"))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1:1")
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	return credentialsFile
}

// expectSignature has AWS's own signer sign what the mechanism has sent.
func expectSignature(t *testing.T, mechanism sasl.Mechanism, credentials aws.Credentials) {
	t.Helper()
	_, first, err := mechanism.Authenticate(t.Context(), mskHost+":9098")
	if err != nil {
		t.Fatal(err)
	}
	var sent map[string]string
	if err := json.Unmarshal(first, &sent); err != nil {
		t.Fatal(err)
	}
	at, err := time.Parse("20060102T150405Z", sent["x-amz-date"])
	if err != nil {
		t.Fatal(err)
	}
	request := httptest.NewRequest(http.MethodGet, "https://"+mskHost+"/?Action=kafka-cluster:Connect&X-Amz-Expires=900", nil)
	noBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	signed, _, err := signer.NewSigner().PresignHTTP(t.Context(), credentials, request, noBody, "kafka-cluster", "eu-west-1", at)
	if err != nil || !strings.HasSuffix(signed, "X-Amz-Signature="+sent["x-amz-signature"]) {
		t.Errorf("sent %s, but AWS's signer gives %s, %v", first, signed, err)
	}
}

func TestIAMTakesTheVariablesOrAProfile(t *testing.T) {
	file := withoutAWS(t)
	if err := os.WriteFile(file, []byte("[shop]\naws_access_key_id = FILED\naws_secret_access_key = hunter2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "GIVEN")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter3")
	expectSignature(t, secure.Mechanism(&config.SASL{Mechanism: config.MSKIAM}), aws.Credentials{AccessKeyID: "GIVEN", SecretAccessKey: "hunter3"})
	expectSignature(t, secure.Mechanism(&config.SASL{Mechanism: config.MSKIAM, Profile: "shop"}), aws.Credentials{AccessKeyID: "FILED", SecretAccessKey: "hunter2"})
}

func TestIAMRenewsARolesCredentialsBeforeTheyExpire(t *testing.T) {
	withoutAWS(t)
	var issued atomic.Int32
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		number := issued.Add(1)
		life := map[int32]time.Duration{1: 30 * time.Second, 2: time.Hour}[number]
		fmt.Fprintf(w, `{"AccessKeyId":"K%d","SecretAccessKey":"hunter2","Token":"a+b/c","Expiration":%q}`, number, time.Now().Add(life).Format(time.RFC3339))
	}))
	defer role.Close()
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", role.URL)
	mechanism := secure.Mechanism(&config.SASL{Mechanism: config.MSKIAM})
	for _, key := range []string{"K1", "K2", "K2"} {
		expectSignature(t, mechanism, aws.Credentials{AccessKeyID: key, SecretAccessKey: "hunter2", SessionToken: "a+b/c"})
	}
}

func TestIAMSaysWhatItLacks(t *testing.T) {
	withoutAWS(t)
	for profile, want := range map[string]string{"": "cannot get AWS credentials", "gone": "cannot read AWS's settings"} {
		_, _, err := secure.Mechanism(&config.SASL{Mechanism: config.MSKIAM, Profile: profile}).Authenticate(t.Context(), mskHost+":9098")
		if !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("the profile %q gives %v", profile, err)
		}
	}
}
