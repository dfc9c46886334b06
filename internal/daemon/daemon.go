package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chio-node/chio-node/internal/api"
	"github.com/chio-node/chio-node/internal/backup"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/host"
	"github.com/chio-node/chio-node/internal/release"
	"github.com/chio-node/chio-node/systemd"
)

const (
	// replyTime is how long callers have to take their last replies.
	replyTime = 5 * time.Second
	// closeTime is what systemd is asked to allow beyond the drain.
	closeTime = time.Minute
)

// A daemon is a running node.
type daemon struct {
	file     string
	settings config.Config
	log      *slog.Logger
	current  atomic.Pointer[host.Host]
	fleet    atomic.Pointer[fleet]
	metrics  *metrics

	hangups, stops chan os.Signal
}

// run takes all that another process could hold before it opens the host, whose
// recovery changes the records.
func run(ctx context.Context, file string, log *slog.Logger) (err error) {
	d := &daemon{file: file, log: log, hangups: make(chan os.Signal, 1), stops: make(chan os.Signal, 2)}
	signal.Notify(d.hangups, syscall.SIGHUP)
	signal.Notify(d.stops, syscall.SIGTERM, syscall.SIGINT)
	// A log that nobody reads any more must not end the node.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if d.settings, err = config.LoadNode(file); err != nil {
		return err
	}
	lock, err := lockState(&d.settings)
	if err != nil {
		return err
	}
	defer lock.Close()
	listener, err := listen(ctx, d.settings.Socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	control, err := listenForReloads(ctx)
	if err != nil {
		return err
	}
	defer control.close()
	options := host.Options{Log: log, Daemon: true}
	if d.settings.Metrics != "" {
		if d.metrics, err = listenForScrapes(ctx, d.settings.Metrics); err != nil {
			return err
		}
		defer d.metrics.listener.Close()
		options.Observe = d.metrics.observe
	}
	if err = d.host(ctx, listener, control.requests, options); err == nil {
		log.Info("stopped")
	}
	return err
}

// host opens one, and another after each restoration. The socket, the metrics and the watchdog outlast them.
func (d *daemon) host(ctx context.Context, listener *net.UnixListener, reloads <-chan *net.UnixConn, options host.Options) error {
	var companions sync.WaitGroup
	defer companions.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		restore := make(chan struct{})
		options.Restore = sync.OnceFunc(func() { close(restore) })
		h, err := host.Open(ctx, d.settings, options)
		if err != nil {
			return err
		}
		f, err := joinFleet(ctx, h, &d.settings, d.log)
		if err != nil {
			return errors.Join(err, f.leave(), h.Close())
		} else if d.fleet.Store(f); d.current.Swap(h) == nil {
			d.accompany(ctx, &companions)
		}
		restoring, err := d.serve(ctx, listener, reloads, restore)
		if err := errors.Join(err, f.leave(), h.Close()); err != nil || !restoring {
			return err
		} else if replaced, err := backup.Install(ctx, &d.settings); err != nil {
			d.log.Error("the backup was not restored", "error", err)
		} else {
			d.log.Info("restored", "replaced", replaced)
		}
	}
}

func (d *daemon) accompany(ctx context.Context, companions *sync.WaitGroup) {
	companions.Go(func() {
		systemd.Watch(ctx, d.log, func(ctx context.Context) error { return d.current.Load().Alive(ctx) })
	})
	if d.metrics != nil {
		companions.Go(func() {
			d.metrics.serve(ctx, d.log, func(ctx context.Context, to chan<- prometheus.Metric) {
				collect(to, d.current.Load().Stats(ctx))
				collectFleet(ctx, to, d.fleet.Load())
			})
		})
	}
}

// serve returns once the node has drained. Whoever connects during a restoration waits for the next host.
func (d *daemon) serve(ctx context.Context, listener *net.UnixListener, reloads <-chan *net.UnixConn, restore <-chan struct{}) (restoring bool, _ error) {
	lent, err := duplicate(listener)
	if err != nil {
		return false, err
	}
	server, failed := api.New(d.current.Load(), d.log), make(chan error, 1)
	d.fleet.Load().offer(server)
	// The socket queues callers already, and this line goes before all that they cause.
	d.log.Info("ready", "socket", d.settings.Socket, "version", release.Version())
	go func() { failed <- server.Serve(lent) }()
	d.told(systemd.Ready(d.status()))
	for stopping := false; !stopping; {
		select {
		case <-d.hangups:
			_ = d.reload() // It is logged, and a signal has nobody to answer.
		case asker := <-reloads:
			answer(asker, d.reload())
		case <-restore:
			d.told(systemd.Ready("draining, to restore a backup"))
			return !d.drain(ctx, server), nil
		case <-d.stops:
			stopping = true
		case err = <-failed:
			stopping, err = true, fmt.Errorf("accept connections: %w", err)
		}
	}
	listener.Close()
	d.told(systemd.Stopping("draining", d.settings.DrainTimeout+closeTime))
	d.drain(ctx, server)
	return false, err
}

func (d *daemon) reload() error {
	d.told(systemd.Reloading())
	settings, err := config.LoadNode(d.file)
	if err != nil {
		d.current.Load().ReloadFailed(err)
	} else {
		err = d.current.Load().Reload(settings)
	}
	if d.metrics != nil {
		d.metrics.reloaded(err)
	}
	if err != nil {
		d.log.Error("reload failed, and the old configuration stays", "error", err)
		d.told(systemd.Ready(d.status() + " with the old configuration: " + err.Error()))
		return err
	}
	if !slices.Equal(d.settings.Fleet.OrderKeys, settings.Fleet.OrderKeys) {
		d.fleet.Load().member.Renew()
	}
	d.settings = settings
	d.log.Info("reloaded")
	d.told(systemd.Ready(d.status()))
	return nil
}

// drain reports whether a signal has cut it short.
func (d *daemon) drain(ctx context.Context, server *api.Server) bool {
	server.StopAccepting()
	d.log.Info("draining", "timeout", d.settings.DrainTimeout)
	draining, cut := context.WithTimeout(ctx, d.settings.DrainTimeout)
	signalled := make(chan bool, 1)
	go func() {
		defer cut()
		select {
		case <-d.stops:
			signalled <- true
		case <-draining.Done():
			signalled <- false
		}
	}()
	d.current.Load().Drain(draining)
	cut()

	replying, cancel := context.WithTimeout(ctx, replyTime)
	defer cancel()
	if err := server.Shutdown(replying); err != nil {
		d.log.Warn("some callers did not take their replies", "error", err)
	}
	return <-signalled
}

func (d *daemon) status() string { return "serving on " + d.settings.Socket }

// told logs a notification that failed. systemd's own timeouts then decide.
func (d *daemon) told(err error) {
	if err != nil {
		d.log.Warn("systemd was not notified", "error", err)
	}
}
