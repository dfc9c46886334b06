package cli

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/chio-node/chio-node/cage"
)

// A shell turns <(command) and >(command) into a path such as /dev/fd/63, which leads to a pipe
// that chio inherits. The tool gets the pipes that its arguments name, and no other descriptor.

// A namedDescriptor is an inherited descriptor whose path is in an argument.
type namedDescriptor struct {
	number int
	// inText says that the argument has spaces. It is then a script or a message, and no path.
	inText bool
}

func namedDescriptors(argv []string) (named []namedDescriptor) {
	for _, argument := range argv {
		for _, dir := range []string{"/dev/fd/", "/proc/self/fd/"} {
			for _, rest := range strings.Split(argument, dir)[1:] {
				digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
				if number, err := strconv.Atoi(digits); err == nil && isInherited(number) {
					named = append(named, namedDescriptor{number, strings.ContainsAny(argument, " \t\n")})
				}
			}
		}
	}
	return named
}

// isInherited tells the caller's descriptors from chio's own, which are all closed on exec.
func isInherited(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0
}

// direction returns O_RDONLY or O_WRONLY, if the descriptor is one to pass on.
func (d namedDescriptor) direction() (mode int, passed bool) {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(d.number), unix.F_GETFL, 0)
	isPipe := err == nil && unix.Fstat(d.number, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFIFO
	mode = flags & unix.O_ACCMODE
	return mode, isPipe && mode != unix.O_RDWR && !d.inText && d.number <= cage.MaxPipeNumber
}

func namedPipes(argv []string) (pipes []cage.Pipe) {
	for _, d := range namedDescriptors(argv) {
		mode, passed := d.direction()
		if !passed || slices.ContainsFunc(pipes, func(p cage.Pipe) bool { return p.Number == d.number }) {
			continue
		}
		// The inherited descriptor must outlive the file, so that the summary finds what the launch did.
		fd, err := unix.FcntlInt(uintptr(d.number), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			continue
		}
		file := os.NewFile(uintptr(fd), streamName(d.number))
		if mode == unix.O_RDONLY {
			pipes = append(pipes, cage.Pipe{Number: d.number, From: file})
		} else {
			pipes = append(pipes, cage.Pipe{Number: d.number, To: file})
		}
	}
	return pipes
}

// descriptorHints explains the descriptors that the arguments name, and the tool did not get.
func (s *summary) descriptorHints() (lines []string) {
	named := namedDescriptors(s.argv)
	for _, d := range named {
		passed := slices.ContainsFunc(named, func(other namedDescriptor) bool {
			_, passed := other.direction()
			return passed && other.number == d.number
		})
		line := fmt.Sprintf("descriptor %d was not passed on, as only a pipe that an argument of its own names is "+
			"(to pass a file: <(cat FILE); to a script: as $1)", d.number)
		if !passed && !slices.Contains(lines, line) && len(lines) < maxSummaryLines {
			lines = append(lines, line)
		}
	}
	return lines
}
