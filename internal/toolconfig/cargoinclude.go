package toolconfig

import (
	"fmt"
	"os"
	"path/filepath"
)

// A cargoLoader reads one of Cargo's files together with those that it includes.
type cargoLoader struct {
	read func(path string) (string, error)
	// edit is given each file's own settings, before they are merged. It may be nil.
	edit func(path string, table tomlTable)
	// mayInclude reports whether an included file may be read.
	mayInclude func(path string) bool
}

func (l cargoLoader) load(path string, depth int) (tomlTable, error) {
	text, err := l.read(path)
	if text == "" || err != nil {
		return nil, err
	}
	own := tomlTable{}
	if err := decodeTOML(path, text, &own); err != nil {
		return nil, err
	}
	includes, _ := own["include"].([]any)
	if includes != nil {
		delete(own, "include")
	}
	merged := tomlTable{}
	for _, entry := range includes {
		detailed, _ := entry.(tomlTable)
		if detailed != nil {
			entry = detailed["path"]
		}
		included, _ := entry.(string)
		if !filepath.IsAbs(included) {
			included = filepath.Join(filepath.Dir(path), included)
		}
		_, err := os.Stat(included)
		if err != nil && detailed["optional"] == true {
			continue
		}
		if err != nil || depth == maxIncludeDepth || filepath.Ext(included) != ".toml" || !l.mayInclude(included) {
			return nil, fmt.Errorf("%s cannot include %s", path, included)
		}
		table, err := l.load(included, depth+1)
		if err != nil {
			return nil, err
		}
		mergeTOML(merged, table)
	}
	if l.edit != nil {
		l.edit(path, own)
	}
	mergeTOML(merged, own)
	return merged, nil
}
