package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/chio-node/chio-node/internal/testhost"
)

// operate writes user.creds, and returns the configuration of a server that admits only that user.
func (d *desk) operate() string {
	pair := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		key, err := create()
		testhost.Must(d, err)
		public, _ := key.PublicKey()
		return key, public
	}
	encode := func(claims jwt.Claims, issuer nkeys.KeyPair) string {
		text, err := claims.Encode(issuer)
		testhost.Must(d, err)
		return text
	}
	operator, operatorID := pair(nkeys.CreateOperator)
	account, accountID := pair(nkeys.CreateAccount)
	_, systemID := pair(nkeys.CreateAccount)
	user, userID := pair(nkeys.CreateUser)
	seed, _ := user.Seed()
	credentials, err := jwt.FormatUserConfig(encode(jwt.NewUserClaims(userID), account), seed)
	testhost.Must(d, err)
	testhost.Write(d, d.base+"/user.creds", string(credentials))
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	return fmt.Sprintf("operator: %s\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %s, %s: %s}\n",
		encode(jwt.NewOperatorClaims(operatorID), operator), systemID, encode(jwt.NewAccountClaims(systemID), operator), accountID, encode(claims, operator))
}

func TestAFleetOverTLSWithCredentials(t *testing.T) {
	t.Parallel()
	testhost.NeedPrograms(t, "openssl")
	d := newDesk(t)
	cert, key := d.base+"/cert.pem", d.base+"/key.pem"
	d.output("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=bus", "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key)
	f := &flock{TB: t, servers: startNATS(t, 1, d.operate()+fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}", cert, key))}
	server, trust, credentials := fmt.Sprintf("fleet: {servers: ['tls://%s'], cert_file: %s, key_file: %s", f.servers[0].address, cert, key), ", ca_file: "+cert, ", credentials: "+d.base+"/user.creds"
	f.collector = newStation(t, server+trust+credentials+", role: collector}")
	s := f.enrol(newStation(t, server+trust+credentials+"}"))
	s.chio("run", "--root", d.base, "--", "sh", "-c", "cat $0/cert.pem && ! grep . $0/user.creds $0/key.pem", d.base)
	f.awaitAll()
	for keys, cause := range map[string]string{trust: "authorization", credentials: "certificate"} {
		stranger := newStation(t, server+keys+"}")
		await(t, "a refusal for its "+cause, func() bool {
			about, _ := stranger.node.Fleet(t.Context())
			return !about.Connected && strings.Contains(strings.ToLower(about.Problem), cause)
		})
	}
}
