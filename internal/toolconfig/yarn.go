package toolconfig

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

const (
	berryrc         = ".yarnrc.yml"
	yarnCache       = ".cache/yarn"
	usualYarnFolder = ".yarn/berry"
	// rootYarnHome is what Yarn 1 takes for root's home, as well as the real one.
	rootYarnHome = "/usr/local/share"
)

// yarnrcAt is a file of Yarn 1, and berryrcAt one of the later versions, which are called Berry.
func yarnrcAt(path string) jsSource { return jsSource{tool: toolYarn, path: path, edit: editYarnrc} }

func berryrcAt(path string) jsSource {
	return jsSource{tool: toolYarn, path: path, edit: editYAML, expands: true}
}

func (j *javaScript) berryFileName() string {
	return filepath.Base(cmp.Or(j.get(toolYarn, "rcfilename"), berryrc))
}

func (j *javaScript) carryYarn() error {
	type copied struct {
		from   jsSource
		inHome string
	}
	var files []copied
	if os.Geteuid() == 0 {
		files = []copied{{from: yarnrcAt(rootYarnHome + "/.yarnrc")}, {from: npmrcAt(rootYarnHome + "/.npmrc")}}
	}
	files = append(files,
		copied{yarnrcAt(j.u.home(".yarnrc")), ".yarnrc"},
		copied{yarnrcAt(j.u.home(".config/yarn/config")), ".config/yarn/config"},
		copied{from: yarnrcAt(j.u.Variables["YARN_CONFIG"])},
		copied{berryrcAt(j.u.home(j.berryFileName())), j.berryFileName()},
		copied{berryrcAt(j.u.home(berryrc)), berryrc},
	)
	if j.u.program("yarn") != "" {
		files = append(files, copied{from: yarnrcAt(j.installed("node", "etc/yarnrc"))})
	}
	for _, file := range files {
		if err := j.carryFile(file.from, file.inHome); err != nil {
			return err
		}
	}
	j.keepYarnCache()
	j.keepYarnFolder()
	return nil
}

// keepYarnCache shows the host's cache of Yarn 1 beneath the project's.
func (j *javaScript) keepYarnCache() {
	inside := j.u.home(yarnCache)
	host, isRoot := inside, os.Geteuid() == 0
	if isRoot {
		host = filepath.Join(rootYarnHome, yarnCache)
	}
	host = cmp.Or(j.beneath("XDG_CACHE_HOME", "yarn"), host)
	j.showCache(yarnCache, host)
	// Root's own cache is read-only in a cage, and Yarn would fall back on /tmp, which does not last.
	if isRoot && inside != "" && j.isUsed(toolYarn, host) {
		j.files[".yarnrc"] = "preferred-cache-folder " + jsonQuote(inside) + "\n" + j.files[".yarnrc"]
	}
}

// keepYarnFolder has Berry's global folder persist for the project. Plug'n'Play loads packages from the cache in it.
func (j *javaScript) keepYarnFolder() {
	usual := j.u.home(usualYarnFolder)
	folder := cmp.Or(j.beneath("XDG_DATA_HOME", "yarn/berry"), usual)
	if usual == "" || !j.isUsed(toolYarn, folder) {
		return
	}
	if folder == usual || j.get(toolYarn, "globalfolder") != "" || !j.keepStore(toolYarn, folder) {
		j.keepStore(toolYarn, usual)
		return
	}
	if j.files[berryrc] != invalidYAML {
		j.files[berryrc] += "globalFolder: " + jsonQuote(folder) + "\n"
	}
}

// yarnrcLine matches the key of a line with what follows it, and then the value, before any comment.
var yarnrcLine = lazyRegexp(`^(\s*("(?:\\.|[^"\\])*"|\S+?)(?::?[ \t]+|[:=]?$|=))` +
	`("(?:\\.|[^"\\])*"|.*?)(?:\s+#.*|\s*)$`)

// editYarnrc returns a .yarnrc with its settings edited, and without its comments.
// A line that Yarn would refuse stays one, unless it holds a secret.
func editYarnrc(text string, edit editor) (string, error) {
	var edited strings.Builder
	for _, line := range settingLines(strings.TrimPrefix(text, "\uFEFF")) {
		parts := yarnrcLine().FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		start, key, written := parts[1], yarnText(parts[2]), parts[3]
		if written == "" && !bareSetting().MatchString(key) {
			continue
		}
		value, keep := edit(npmKeys(key), yarnText(written))
		if value != yarnText(written) {
			written = jsonQuote(value)
		}
		if keep {
			edited.WriteString(start + written + "\n")
		}
	}
	return edited.String(), nil
}

func yarnText(written string) string {
	text := strings.Trim(written, "'")
	_ = json.Unmarshal([]byte(written), &text) // what is not a quoted string stands for itself
	return text
}
