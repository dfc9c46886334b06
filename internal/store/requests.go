package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

const requestTables = `CREATE TABLE requests (
		uid     INTEGER NOT NULL,
		id      TEXT NOT NULL,
		digest  TEXT NOT NULL,
		call_id TEXT NOT NULL,
		PRIMARY KEY (uid, id)) WITHOUT ROWID;
	CREATE TABLE outputs (
		id      INTEGER PRIMARY KEY,
		call_id TEXT NOT NULL UNIQUE,
		uid     INTEGER NOT NULL,
		at      INTEGER NOT NULL,
		size    INTEGER NOT NULL,
		output  BLOB NOT NULL);
	CREATE TABLE unknowns (
		call_id    TEXT PRIMARY KEY,
		uid        INTEGER NOT NULL,
		request_id TEXT NOT NULL) WITHOUT ROWID`

// A Request binds a caller's id, for good, to one content and one call.
type Request struct {
	UID                int
	ID, Digest, CallID string
}

// errRepeated is returned for a request whose id is bound already.
var errRepeated = errors.New("the request id has been used")

const insertRequest = "INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?)"

// AddRequest is like [Captures.Add], and binds the request's id in the same commit.
// Without a draft it does only that.
func (c *Captures) AddRequest(ctx context.Context, r Request, draft []byte) (Capture, error) {
	if !c.db.hasRoom(len(draft)) {
		return Capture{}, c.db.fail(ErrFull)
	}
	capture, repeated := Capture{CallID: r.CallID, Draft: draft}, false
	err := c.commit(ctx, func(exec executor) error {
		result, err := exec(insertRequest, r.UID, r.ID, r.Digest, r.CallID)
		if err != nil {
			return err
		} else if added, err := result.RowsAffected(); added == 0 || draft == nil {
			repeated = added == 0
			return err
		}
		if result, err = exec(insertCapture, r.CallID, c.owner, string(draft)); err == nil {
			capture.id, err = result.LastInsertId()
		}
		return err
	})
	if err == nil && repeated {
		err = errRepeated
	}
	return capture, err
}

// Request returns what a caller's id is bound to.
func (c *Captures) Request(ctx context.Context, uid int, id string) (r Request, found bool, err error) {
	// One that can be cancelled would cost two goroutines.
	r.UID, r.ID, ctx = uid, id, context.WithoutCancel(ctx)
	statement, err := c.db.prepared(ctx, "SELECT digest, call_id FROM requests WHERE uid = ? AND id = ?")
	if err == nil {
		err = statement.QueryRowContext(ctx, uid, id).Scan(&r.Digest, &r.CallID)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return r, false, nil
	}
	return r, err == nil, c.db.fail(err)
}

const insertOutput = "INSERT OR IGNORE INTO outputs (call_id, uid, at, size, output) VALUES (?, ?, ?, ?, ?)"

// KeepOutput returns once a call's output is on disk.
func (c *Captures) KeepOutput(ctx context.Context, r Request, output []byte, now time.Time) error {
	// Others share the commit, and must not fail with it.
	if !c.db.hasRoom(2*len(output) - minFree/2) {
		return c.db.fail(ErrFull)
	}
	return c.commit(ctx, func(exec executor) error {
		_, err := exec(insertOutput, r.CallID, r.UID, now.Unix(), len(output), output)
		return err
	})
}

// Output returns nil if a call's output is not kept.
func (c *Captures) Output(ctx context.Context, callID string) (output []byte, err error) {
	if err = c.db.sql.QueryRowContext(ctx, "SELECT output FROM outputs WHERE call_id = ?", callID).Scan(&output); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return output, c.db.fail(err)
}

// OutputSizes returns how many bytes of output are kept for each user.
func (c *Captures) OutputSizes(ctx context.Context) (map[int]int64, error) {
	sizes := map[int]int64{}
	return sizes, c.each(ctx, func(rows *sql.Rows) error {
		var uid int
		var size int64
		err := rows.Scan(&uid, &size)
		sizes[uid] = size
		return err
	}, "SELECT uid, sum(size) FROM outputs GROUP BY uid")
}

// dropBatch keeps one commit that drops outputs short.
const dropBatch = "200"

// DropOutputsBefore overwrites some of those that were kept until a time. It returns the
// bytes that it freed for each user, which are none once all are gone.
func (c *Captures) DropOutputsBefore(ctx context.Context, before time.Time) (map[int]int64, error) {
	return c.dropOutputs(ctx, "SELECT id FROM (SELECT id, at FROM outputs ORDER BY id LIMIT "+dropBatch+") WHERE at < ?", before.Unix())
}

// DropOldestOutputs does the same to a few of one user's.
func (c *Captures) DropOldestOutputs(ctx context.Context, uid int) (map[int]int64, error) {
	return c.dropOutputs(ctx, "SELECT id FROM outputs WHERE uid = ? ORDER BY id LIMIT 16", int64(uid))
}

func (c *Captures) dropOutputs(ctx context.Context, selection string, argument int64) (map[int]int64, error) {
	freed := map[int]int64{}
	return freed, c.each(ctx, func(rows *sql.Rows) error {
		var uid int
		var size int64
		err := rows.Scan(&uid, &size)
		freed[uid] += size
		return err
	}, "PRAGMA secure_delete = ON; DELETE FROM outputs WHERE id IN ("+selection+") RETURNING uid, size", argument)
}

func (c *Captures) each(ctx context.Context, visit func(*sql.Rows) error, query string, arguments ...any) error {
	rows, err := c.db.sql.QueryContext(ctx, query, arguments...)
	if err != nil {
		return c.db.fail(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return c.db.fail(err)
		}
	}
	return c.db.fail(rows.Err())
}
