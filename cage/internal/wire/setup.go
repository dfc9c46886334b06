package wire

// Limits on the messages that build a session.
const (
	maxSetupSize = 64 << 20
	maxSetupFDs  = 4096
	maxReplySize = 16 << 10
)

// MaxStock bounds the sockets that a [Setup] asks for.
const MaxStock = 8

// Setup tells an init how to confine itself. Its descriptors are the detached
// mounts that Mounts refer to.
type Setup struct {
	Owner      Owner
	Namespaces bool
	// Founder says that no keeper went before, so the init makes the Commons.
	Founder  bool
	Commons  Commons
	Stock    []Errand // sockets that a founder opens for the supervisor
	Mounts   []Mount  // in the order of hostpath.Compare
	Landlock bool
	Filter   string // a seccomp program; empty for none
	// Prefix goes before Filter, if the init gets a listener for the supervisor.
	Prefix string
}

// An Owner is the identity that tools run as.
type Owner struct {
	UID, GID int
	Groups   []int
}

// Commons is what the cages of one session share: loopback, and the scratch
// file system with its overlays and texts. It is also a keeper's first message.
type Commons struct {
	Owner    Owner
	Overlays []Overlay
	Texts    []string // the contents of read-only files
}

// An Overlay lays Slot's "upper" directory over Lower.
type Overlay struct {
	Lower, Slot Source
	// Mapping, if not empty, is the path of a user namespace that maps the owner alone.
	Mapping string
}

// A Source is a host file that the supervisor holds open. Whoever reopens Path
// must find the same inode there.
type Source struct {
	Path          string
	Device, Inode uint64
}

// A Mount is one entry of a cage's view.
type Mount struct {
	Path string
	Kind Kind
	Use  Use
	Dir  bool
	// Source is what a Host mount shows, unless Clone says that the next
	// descriptor of the message is a mount of it.
	Source Source
	Clone  bool
	// Text is a name in the Scratch file system, a Symlink's target or a Seed's content.
	Text string
}

// A Kind says what a [Mount] puts at its path.
type Kind uint8

// The kinds of mount. Mask and Rebind are covers: they go over what exists in
// a Host mount.
const (
	Host    Kind = iota // a granted file or directory
	Storage             // a host directory that is the session's own to fill
	Scratch             // a part of the scratch file system
	Proc
	Terminals
	Queues
	Symlink
	Seed   // a file, written unless one is there
	Mask   // something unreadable
	Rebind // what is there already, as a mount of its own
)

// A Use says what a tool may do with a [Mount].
type Use uint8

// The uses of a mount.
const (
	Read Use = iota
	Write
	Connect
	Device
)

// A Reply answers Setup, Commons and Errand.
type Reply struct {
	// Failure is empty on success. Layer then names the layer that failed, if one did.
	Failure, Layer string
	Cookie         uint64 // of the network namespace
	Threads        int
	// Unlayered lists the lower directories that could not be overlaid.
	Unlayered []string
	// Stock lists the sockets of [Setup.Stock] that could be opened. They are the first descriptors.
	Stock []Errand
}

// An Errand asks a keeper for a socket, or else, if Family is zero, for an init.
// Its descriptors are then the init's control socket and, if there is one, its
// cgroup. The reply carries the socket or a pidfd.
type Errand struct{ Family, Kind, Protocol int }

func (*Setup) limits() (size, fds int)   { return maxSetupSize, maxSetupFDs }
func (*Commons) limits() (size, fds int) { return maxSetupSize, 0 }
func (*Reply) limits() (size, fds int)   { return maxReplySize, 2 + MaxStock }
func (*Errand) limits() (size, fds int)  { return 30, 2 }

func (e *Errand) fields(c *codec) {
	number(c, &e.Family)
	number(c, &e.Kind)
	number(c, &e.Protocol)
}

func (s *Setup) fields(c *codec) {
	owner(c, &s.Owner)
	flag(c, &s.Namespaces)
	flag(c, &s.Founder)
	s.Commons.fields(c)
	list(c, &s.Stock, errand)
	list(c, &s.Mounts, mount)
	flag(c, &s.Landlock)
	text(c, &s.Filter)
	text(c, &s.Prefix)
}

func (s *Commons) fields(c *codec) {
	owner(c, &s.Owner)
	list(c, &s.Overlays, func(c *codec, o *Overlay) {
		source(c, &o.Lower)
		source(c, &o.Slot)
		text(c, &o.Mapping)
	})
	list(c, &s.Texts, text)
}

func (r *Reply) fields(c *codec) {
	text(c, &r.Failure)
	text(c, &r.Layer)
	number(c, &r.Cookie)
	number(c, &r.Threads)
	list(c, &r.Unlayered, text)
	list(c, &r.Stock, errand)
}

func errand(c *codec, e *Errand) { e.fields(c) }

func owner(c *codec, o *Owner) {
	number(c, &o.UID)
	number(c, &o.GID)
	list(c, &o.Groups, number)
}

func source(c *codec, s *Source) {
	text(c, &s.Path)
	number(c, &s.Device)
	number(c, &s.Inode)
}

func mount(c *codec, m *Mount) {
	text(c, &m.Path)
	number(c, &m.Kind)
	number(c, &m.Use)
	flag(c, &m.Dir)
	source(c, &m.Source)
	flag(c, &m.Clone)
	text(c, &m.Text)
}
