package homes

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/internal/hostpath"
)

// An Exchange keeps the login the same in a project's HOME and in the named HOME. It copies,
// because agents save their login by a rename, which would break a link or fail on a mount.
// Projects that run at the same time meet in the named HOME.
type Exchange struct {
	// Project, Named and Records are descriptors of those directories, which stay the caller's.
	Project, Named, Records int
	// Name is that of the project's HOME.
	Name  string
	Files map[string]Members

	mu    sync.Mutex
	pairs []*pair
	// pending says that the two sides were not the same at the last look.
	pending bool
}

type pair struct{ own, named loginFile }

// A Moment says where in a call an exchange happens.
type Moment int

// The moments. A login that has gone is fetched again Before a call. During one it may be in
// the middle of being saved. Only After one does it count as a logout.
const (
	Before Moment = iota
	During
	After
)

// A record has the digest of each file's login, as both HOMEs last had it.
type record map[string]string

// settlingTime is how long a file must have been left alone to count as written whole.
const settlingTime = 100 * time.Millisecond

// Start gives a new project's HOME what the user has filled the named one with.
func (e *Exchange) Start() error {
	for path, members := range e.Files {
		path = filepath.Clean(path)
		e.pairs = append(e.pairs, &pair{
			own:   loginFile{home: e.Project, path: path, members: members},
			named: loginFile{home: e.Named, path: path, members: members},
		})
	}
	e.pending = true
	return e.withRecord(func(r record, isNew bool) error {
		if !isNew {
			return nil
		}
		if err := e.copyFilled(); err != nil {
			return err
		}
		// A login among that is older than any that the named HOME has.
		for _, p := range e.pairs {
			p.own.refresh()
			r[p.own.path] = p.own.digest
		}
		return nil
	})
}

func (e *Exchange) copyFilled() error {
	records, err := os.OpenRoot(hostpath.OfDescriptor(e.Records))
	if err != nil {
		return err
	}
	defer records.Close()
	if _, err := records.Lstat(filledDir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	home, err := os.OpenRoot(hostpath.OfDescriptor(e.Project))
	if err != nil {
		return err
	}
	defer home.Close()
	return Copy(home, ".", records.FS(), filledDir)
}

// Run passes on what has changed on either side. What fails is tried again the next time, and a
// file that cannot be read or parsed is left to its own program.
func (e *Exchange) Run(moment Moment) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if changed := e.refresh(); !changed && !e.pending {
		return
	}
	e.pending = false
	err := e.withRecord(func(r record, _ bool) error {
		e.refresh() // another project may have had its turn meanwhile
		for _, p := range e.pairs {
			e.reconcile(p, r, moment)
		}
		return nil
	})
	e.pending = e.pending || err != nil
}

func (e *Exchange) refresh() (changed bool) {
	for _, p := range e.pairs {
		own, named := p.own.refresh(), p.named.refresh()
		changed = changed || own || named
	}
	return changed
}

func (e *Exchange) reconcile(p *pair, r record, moment Moment) {
	if p.own.err != nil || p.named.err != nil {
		return
	}
	if p.own.digest == p.named.digest {
		r[p.own.path] = p.own.digest
		return
	}
	from, to := p.direction(r[p.own.path], moment)
	e.pending = true
	if from == nil || moment == During && time.Since(from.modified).Abs() < settlingTime {
		return
	}
	if to.take(from) == nil {
		r[p.own.path] = from.digest
	}
}

// direction says which of two files that differ has the login to keep, or nil if it is too early to tell.
func (p *pair) direction(last string, moment Moment) (from, to *loginFile) {
	own, named := &p.own, &p.named
	switch {
	case own.digest == last:
		return named, own
	case own.digest == "" && moment == During:
		return nil, nil
	case own.digest == "" && (moment == Before || named.digest != last):
		return named, own
	case named.digest == last, named.digest == "", own.modified.After(named.modified):
		return own, named
	}
	return named, own
}

// lockTime bounds the wait for another project's exchange.
const lockTime = 5 * time.Second

// withRecord runs work while no other project of the name does, and saves what it has changed.
func (e *Exchange) withRecord(work func(r record, isNew bool) error) error {
	lock, err := unix.Openat(e.Records, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(lock)
	for end := time.Now().Add(lockTime); errors.Is(unix.Flock(lock, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK); {
		if time.Now().After(end) {
			return errors.New("another run keeps the login locked")
		}
		time.Sleep(2 * time.Millisecond)
	}
	text, err := readFile(e.Records, e.Name)
	if err != nil {
		return err
	}
	var before record
	_ = json.Unmarshal(text, &before) // without a record, the newer login counts
	r := record{}
	maps.Copy(r, before)
	if err := work(r, text == nil); err != nil || text != nil && maps.Equal(r, before) {
		return err
	}
	text, err = json.Marshal(r)
	if err != nil {
		return err
	}
	return writeFile(e.Records, e.Name, text)
}
