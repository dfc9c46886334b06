package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/chio-node/chio-node/capability"
)

// KeepToken records one that was issued here, so that its heirs count against its budgets.
func (c *Captures) KeepToken(ctx context.Context, token capability.Token) error {
	text, err := json.Marshal(token)
	if err != nil {
		return err
	}
	return c.db.fail(c.writeDurably(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO tokens VALUES (?, ?)", token.ID, string(text))
		return err
	}))
}

// Token returns one that was kept.
func (c *Captures) Token(ctx context.Context, id string) (token capability.Token, found bool, err error) {
	var text []byte
	if err = c.db.sql.QueryRowContext(ctx, "SELECT token FROM tokens WHERE id = ?", id).Scan(&text); errors.Is(err, sql.ErrNoRows) {
		return token, false, nil
	} else if err == nil {
		token, err = capability.Parse(text)
	}
	return token, err == nil, c.db.fail(err)
}

// Revoke returns once the revocation is on disk. It is kept for good.
func (c *Captures) Revoke(ctx context.Context, id string) error {
	return c.db.fail(c.writeDurably(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO revocations VALUES (?)", id)
		return err
	}))
}

// Revoked reports whether a token of that id is.
func (c *Captures) Revoked(ctx context.Context, id string) (revoked bool, _ error) {
	err := c.db.sql.QueryRowContext(ctx, "SELECT count(*) FROM revocations WHERE id = ?", id).Scan(&revoked)
	return revoked, c.db.fail(err)
}
