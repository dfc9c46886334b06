package planner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/chio-node/chio-node/internal/toolconfig"
)

const (
	downloadTimeout = 5 * time.Second
	maxDownload     = 64 << 10
)

// download gets the file in which a registry says where it keeps its packages.
func (p *planner) download(ctx context.Context, file toolconfig.Registry) ([]byte, error) {
	if p.policyRefuses(file.URL.Hostname()) {
		return nil, errors.New("the policy refuses the registry")
	}
	network, err := p.request.Settings.Network.Open(p.variables.get)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, file.URL.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	if file.Login.Token != "" {
		request.Header.Set("Authorization", file.Login.Token)
	} else if file.Login.User != "" {
		request.SetBasicAuth(file.Login.User, file.Login.Password)
	}
	response, err := network.Transport().RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the registry answered %s", response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxDownload))
}
