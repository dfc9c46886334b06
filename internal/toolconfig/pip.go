package toolconfig

import (
	"context"
	"strings"
)

// askPip has pip parse its own configuration. Its default index keeps the files on another host.
const askPip = `
import json
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
indexes = [options.index_url] + options.extra_index_urls
print(json.dumps({
    "index": options.index_url, "extra": " ".join(options.extra_index_urls), "trusted": " ".join(options.trusted_hosts),
    "files": "https://" + PyPI.file_storage_domain if any(url.rstrip("/") == PyPI.simple_url for url in indexes) else "",
}))`

func pipRegistries(ctx context.Context, u *User, s *Settings) ([]Registry, error) {
	config, err := u.askTexts(ctx, "python3", "-c", askPip)
	if err != nil {
		return nil, err
	}
	s.Env["PIP_INDEX_URL"] = WithoutPasswords(config["index"])
	s.Env["PIP_EXTRA_INDEX_URL"] = WithoutPasswords(config["extra"])
	s.Env["PIP_TRUSTED_HOST"] = config["trusted"]
	return parseRegistries(append(strings.Fields(config["extra"]), config["index"], config["files"])...)
}
