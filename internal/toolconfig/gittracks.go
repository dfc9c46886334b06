package toolconfig

import (
	"context"
	"errors"
	"os/exec"
)

// GitTracks reports whether the index in gitDir has a file beneath dir, which lies in the checkout top.
func GitTracks(ctx context.Context, u *User, gitDir, top, dir string) (bool, error) {
	git := u.parserOfGit()
	if git == "" {
		return false, nil
	}
	return remember(u, []string{"git ls-files", stamp(gitDir + "/index"), top, dir}, func() (bool, error) {
		// A tool may have written the repository's configuration. These are the two ways
		// in which that could have ls-files run a command: a monitor, and a fetch of missing objects.
		command := exec.CommandContext(ctx, git, "-c", "core.fsmonitor=", "--git-dir", gitDir, "--work-tree", top,
			"ls-files", "--error-unmatch", "--", ".")
		command.Dir = dir
		command.Env = []string{"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=none"}
		err := command.Run()
		if exit, failed := errors.AsType[*exec.ExitError](err); failed && exit.Exited() {
			return false, nil
		}
		return err == nil, err
	})
}
