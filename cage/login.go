package cage

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/chio-node/chio-node/internal/homes"
	"github.com/chio-node/chio-node/internal/rights"
)

// A Login is all that a HOME with storage has in common with other HOMEs. It is copied both
// ways, before, during and after each call.
type Login struct {
	// Storage is the host directory through which the HOMEs share it. No tool of the session sees it.
	Storage string `json:"storage"`
	// Records is a host directory for what was last copied. What its subdirectory "filled" holds
	// is put into a HOME that is new.
	Records string `json:"records"`
	// Files are relative to HOME. If a file has names, it is a JSON object, of which only those
	// members are shared, or all but those if each begins with !. "a.b" is a member within another.
	Files map[string][]string `json:"files,omitempty"`
}

const maxLoginFiles = 16

// exchangePeriod is how soon a login that one run has refreshed is passed on.
const exchangePeriod = 200 * time.Millisecond

func (l *Login) validate() error {
	if l == nil {
		return nil
	}
	if !filepath.IsAbs(l.Storage) || !filepath.IsAbs(l.Records) {
		return errors.New("a login's directories must be absolute paths")
	}
	if len(l.Files) > maxLoginFiles {
		return fmt.Errorf("a login may have %d files at most", maxLoginFiles)
	}
	for path, members := range l.Files {
		if !filepath.IsLocal(path) || filepath.Clean(path) == "." {
			return fmt.Errorf("the login's file %q is not a path inside HOME", path)
		}
		if err := homes.Members(members).Check(); err != nil {
			return fmt.Errorf("the login's file %s: %w", path, err)
		}
	}
	return nil
}

// openLogin prepares the exchange with the other HOMEs.
func (st *storage) openLogin(home *Home) error {
	if home.Login == nil || home.Storage == "" {
		return nil
	}
	project, projectErr := st.provide(home.Storage)
	named, namedErr := st.provide(home.Login.Storage)
	records, recordsErr := st.provide(home.Login.Records)
	if err := cmp.Or(projectErr, namedErr, recordsErr); err != nil {
		return err
	}
	st.login = &homes.Exchange{
		Project: project.fd, Named: named.fd, Records: records.fd,
		Name: filepath.Base(home.Storage), Files: map[string]homes.Members{},
	}
	for path, members := range home.Login.Files {
		st.login.Files[path] = members
	}
	return rights.User(st.site.owner).Do(st.login.Start)
}

// followLogin keeps the login up to date until the function that it returns is called.
func (s *Session) followLogin() (stop func()) {
	if s.storage.login == nil {
		return func() {}
	}
	exchange := func(moment homes.Moment) {
		_ = s.asOwner(func() error { // the session was opened with these rights
			s.storage.login.Run(moment)
			return nil
		})
	}
	exchange(homes.Before)
	quit := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		for ticks := time.Tick(exchangePeriod); ; {
			select {
			case <-ticks:
				exchange(homes.During)
			case <-quit:
				return
			}
		}
	})
	return func() {
		close(quit)
		following.Wait()
		exchange(homes.After)
	}
}
