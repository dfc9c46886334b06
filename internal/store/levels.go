package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/chio-node/chio-node/capability"
)

// Draw returns the keys of the draws that do not fit. If there are none and take is
// set, it makes them all, and returns once that is on disk.
func (c *Captures) Draw(ctx context.Context, draws []capability.Draw, now time.Time, take bool) (short []string, _ error) {
	err := c.writeDurably(ctx, func(tx *sql.Tx) error {
		levels := make([]capability.Level, len(draws))
		for i, draw := range draws {
			var used float64
			var at int64
			if err := tx.QueryRowContext(ctx, "SELECT used, at FROM levels WHERE key = ?", draw.Key).Scan(&used, &at); err != nil && !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			var fits bool
			if levels[i], fits = draw.From(capability.Level{Used: used, At: time.UnixMicro(at)}, now); !fits {
				short = append(short, draw.Key)
			}
		}
		if !take || len(short) > 0 {
			return nil
		}
		for i, level := range levels {
			if _, err := tx.ExecContext(ctx, "REPLACE INTO levels VALUES (?, ?, ?, ?)", draws[i].Key, level.Used, level.At.UnixMicro(), level.Until.Unix()); err != nil {
				return err
			}
		}
		// The day's grace keeps a clock that was wrong for a while from refilling a budget.
		_, err := tx.ExecContext(ctx, "DELETE FROM levels WHERE until < ?", now.Add(-24*time.Hour).Unix())
		return err
	})
	return short, c.db.fail(err)
}
