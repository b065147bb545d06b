package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"golang.org/x/sync/errgroup"

	"hbindex/internal/cell"
	"hbindex/internal/follow"
	"hbindex/internal/hbase/client"
	"hbindex/internal/hbase/schema"
	"hbindex/internal/job"
	"hbindex/internal/retry"
	"hbindex/internal/source"
)

// source returns nil if the job cannot read.
func (d *doctor) source(ctx context.Context) (_ source.Source, size int64) {
	if client.IsAddress(d.Source) && !d.cluster(ctx, d.Source) {
		return nil, 0
	}
	snapshots := client.IsAddress(d.Source) && (d.ViaSnapshot || d.Backfill == job.FromSnapshot)
	if snapshots {
		if t, err := d.openTable(ctx, d.Source); err == nil {
			d.judge("snapshots", d.checkSnapshots(ctx, t), "they can be taken and read")
			if enabled, _, err := t.State(ctx); err == nil && !enabled && d.ViaSnapshot && !d.follows {
				d.record("source", warned, "the table is disabled, so the mapping and the index cannot be checked")
				return nil, 0
			}
		}
		d.ViaSnapshot, d.IncludeProtected, d.Now = false, true, nil // none is taken here, and one shows labels
	}
	src, _, err := d.openSource(ctx, true, nil)
	var splits []source.Split
	if err == nil {
		splits, err = src.Plan(ctx, d.Selection(d.now))
	}
	if err != nil {
		d.judge("source", d.withAccess(err, d.Source), "")
		return nil, 0
	} else if !d.reading(ctx, src, splits) {
		return nil, 0
	}
	for _, split := range splits {
		size += split.Bytes
	}
	d.judge("source", nil, "%s, about %s", src.Info().Description, humanize.IBytes(uint64(size)))
	return src, size
}

// reading takes a row from each region server, or from each region of files, which opens them all.
func (d *doctor) reading(ctx context.Context, src source.Source, splits []source.Split) bool {
	selection, failures := cell.Everything(d.now.UnixMilli()), map[string]error{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(16)
	asked := map[string]bool{}
	for _, split := range splits {
		if asked[split.Server] && len(split.Files) == 0 {
			continue
		}
		asked[split.Server] = true
		group.Go(func() error {
			err := retry.Within(ctx, checkTime+time.Duration(len(split.Files))*time.Second, func(ctx context.Context) error {
				_, err := source.HasRow(ctx, src, split, selection)
				return err
			})
			mu.Lock()
			defer mu.Unlock()
			failures[split.Server] = cmp.Or(failures[split.Server], err)
			return err
		})
	}
	failure := group.Wait()
	for _, server := range slices.Sorted(maps.Keys(failures)) {
		if server == "" {
			d.judge("files", d.withAccess(failures[server], d.Source), "they can be read")
		} else if err := failures[server]; !d.judge("region server "+server, err, "it gives rows") && adviceFor(err) == "" {
			break // the others would repeat a fault that is not the network's, such as a missing grant
		}
	}
	return failure == nil
}

func (d *doctor) cluster(ctx context.Context, address string) bool {
	cluster, _, err := d.connect(ctx, address)
	if err != nil {
		return d.judge("HBase", err, "")
	}
	for _, host := range cluster.Address().Hosts {
		if conn, err := (&net.Dialer{Timeout: checkTime}).DialContext(ctx, "tcp", host); err != nil {
			d.record(host, warned, "the others serve in its place: "+err.Error()+adviceFor(err))
		} else {
			_ = conn.Close() // nothing was sent
		}
	}
	version, err := cluster.Version(ctx)
	if err == nil && !strings.HasPrefix(version, "2.") && !strings.HasPrefix(version, "1.7.") {
		d.record("HBase", warned, "version "+version+" is untested; run verify after the first build")
	}
	return d.judge("HBase", err, "%s, as %s", version, cluster.User())
}

func (d *doctor) checkSnapshots(ctx context.Context, t *client.Table) error {
	if err := t.CheckGrant(ctx, "A", t.Schema.Name); err != nil {
		return err
	}
	root, err := d.rootFolder(ctx, t)
	if err != nil {
		return err
	}
	store, location, err := d.openStore(ctx, root)
	if err == nil {
		_, err = store.List(ctx, fmt.Sprintf("%s/data/%s/%s", location, t.Schema.Name.Namespace, t.Schema.Name.Qualifier))
	}
	return d.withAccess(err, root)
}

// replication only warns, for a job that shows no sign of being followed.
func (d *doctor) replication(ctx context.Context) {
	if !d.follows && (!client.IsAddress(d.Source) || d.CheckFollowable() != nil) {
		return
	}
	judge := func(subject string, err error, well string) {
		if err == nil || d.follows {
			d.judge(subject, err, "%s", well)
		} else {
			d.record(subject, warned, "follow would fail: "+err.Error())
		}
	}
	var existing *client.Peer
	j := *d.Job
	peer, err := d.findPeer(ctx, d.session, []*job.Job{&j}, &follow.Options{Listen: d.listen, LockTimeout: defaultLockTimeout})
	if err == nil {
		err = cmp.Or(selectFollowed(peer), peer.Cluster.CheckGrant(ctx, "A", schema.TableName{}))
	}
	if err == nil {
		existing, err = peer.Cluster.FindPeer(ctx, peer.ID)
	}
	if err != nil {
		judge("replication", err, "")
		return
	}
	listens := d.follows
	d.follows = d.follows || existing != nil
	judge("replication scope", peer.CheckScopes(ctx), "the job's families send their edits")
	var status follow.Status
	if existing == nil {
		d.judge("peer", nil, "there is none yet; follow --create-peer makes it")
	} else if status, err = peer.Status(ctx); err != nil || len(status.Faults()) == 0 {
		d.judge("peer", err, "%s, followed at %s and shipped %.1f s behind", status.Peer, status.Follower, status.ShippingLag)
	} else {
		for _, fault := range status.Faults() {
			d.judge("peer", fault, "")
		}
	}
	if status.Follower != "" && status.HeldWALs > 0 {
		d.record("WALs", warned, fmt.Sprintf("HBase holds %d old ones for the peer; if that grows, check that region servers can reach %s", status.HeldWALs, status.Follower))
	} else if listens && status.Follower == "" {
		d.judge("listening", peer.CheckHost(ctx), "a follower can take %s", d.listen)
	}
	if d.follows && !slices.ContainsFunc([]string{"sleepforretries", "maxretriesmultiplier"}, func(s string) bool { return d.conf.Get("replication.source."+s) != "" }) {
		d.record("shipping", warned, "an idle region server ships up to five minutes late; for ten seconds, set replication.source.maxretriesmultiplier to 10 in its hbase-site.xml")
	}
}
