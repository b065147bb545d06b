package testenv

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strconv"
)

// HBase is a cluster of HBase 2.6.
type HBase struct {
	Hadoop
	// Root is the address of its root folder. Clients can be pointed at another with -Droot.
	Root              string
	ZooKeeper, Master string
	// RegionServers is empty where one process is the whole cluster.
	RegionServers []*Process
	// Stop kills a cluster of one process.
	Stop func()
	// Certificates are those of a secured cluster, which takes TLS beside plain connections.
	Certificates *Certificates
}

// ScannerLease is how long the servers of a test cluster keep a scanner that is not used, in milliseconds.
const ScannerLease = 4000

const (
	masterClass = "org.apache.hadoop.hbase.master.HMaster"
	masterReady = "Master has completed initialization"
)

// newHBase writes the settings of a cluster with ZooKeeper on port, and its servers on the next ones.
func (e *Env) newHBase(name, root string, port int, more map[string]string) (h *HBase, err error) {
	h = &HBase{Root: root, ZooKeeper: Loopback(port), Master: Loopback(port + 1)}
	if h.Hadoop, err = e.newHadoop(name); err != nil {
		return nil, err
	}
	const codecs = "org.apache.hadoop.hbase.io.compress."
	tmp := filepath.Join(e.Dir, name, "tmp")
	properties := map[string]string{
		"root": root, "hbase.rootdir": "${root}", "hbase.tmp.dir": tmp, "hadoop.tmp.dir": tmp, "hbase.fs.tmp.dir": tmp + "/staging",
		"hbase.zookeeper.quorum": "127.0.0.1", "hbase.zookeeper.property.clientPort": strconv.Itoa(port),
		"hbase.master.port": strconv.Itoa(port + 1), "port": strconv.Itoa(port + 2), "hbase.regionserver.port": "${port}",
		"hbase.master.info.port": "-1", "hbase.regionserver.info.port": "-1",
		"hbase.master.ipc.address": "127.0.0.1", "hbase.regionserver.ipc.address": "127.0.0.1",
		"hbase.master.hostname": "localhost", "hbase.unsafe.regionserver.hostname": "localhost",
		"hbase.io.compress.lz4.codec": codecs + "lz4.Lz4Codec", "hbase.io.compress.zstd.codec": codecs + "zstd.ZstdCodec",
		"hbase.io.compress.snappy.codec": codecs + "xerial.SnappyCodec", "hbase.io.compress.lzo.codec": codecs + "aircompressor.LzoCodec",
		// These have an idle server look for edits to ship every 0.1 s. Each peer has its own for the pause after a failure.
		"replication.source.sleepforretries": "100", "replication.source.maxretriesmultiplier": "1",
		"hbase.balancer.period": "86400000", // regions move when a test says so
	}
	if !e.Tuned {
		maps.Copy(properties, map[string]string{
			"hbase.table.sanity.checks": "false", "hbase.client.pause": "10", "hbase.client.retries.number": "50",
			"hbase.snapshot.master.timeout.millis": "30000", "hbase.client.scanner.timeout.period": strconv.Itoa(ScannerLease),
			"hbase.procedure.remote.dispatcher.delay.msec": "10", "hbase.assignment.dispatch.wait.msec": "10", "hbase.server.thread.wakefrequency": "500",
			"hbase.hstore.blockingStoreFiles": "1000", "hbase.hstore.compactionThreshold": "1000", "hbase.hstore.compaction.max": "1000",
			"hbase.master.logcleaner.ttl": "0", "hbase.master.cleaner.interval": "1000",
			"hfile.index.block.max.size": "256", "io.storefile.bloom.block.size": "64", // so that small files get deep indexes
		})
	}
	maps.Copy(properties, more)
	return h, writeFiles(h.Conf, map[string]string{"hbase-site.xml": SiteXML(e.secure("hbase", properties))})
}

// StartHBase starts HBase in one process, on local files.
func (e *Env) StartHBase() (*HBase, error) { return e.StartHBaseWith("", nil) }

// StartHBaseWith is [Env.StartHBase] for an earlier version, unless that is empty, and with more settings.
func (e *Env) StartHBaseWith(version string, settings map[string]string) (*HBase, error) {
	more := map[string]string{"hbase.unsafe.stream.capability.enforce": "false", "hbase.wal.provider": "filesystem"}
	if !e.Tuned { // each store of the tests' many tables would take 2 MiB of a small heap
		more["hbase.hregion.memstore.mslab.enabled"] = "false"
	}
	if version != "" { // only the network namespace keeps the ZooKeeper of these on loopback
		more["hbase.regionserver.hostname"] = "localhost"
	}
	maps.Copy(more, settings)
	h, err := e.newHBase("hbase"+version, filepath.Join(e.Dir, "hbase"+version, "root"), FreePort(1, 2), more)
	if err != nil {
		return nil, err
	}
	h.old = version
	process := h.server("hbase"+version, masterReady, nil, masterClass, "start")
	h.Stop = process.Kill
	return h, process.Start()
}

// StartDistributedHBase starts ZooKeeper, a master and two region servers on HDFS.
func (e *Env) StartDistributedHBase(hdfs *HDFS) (_ *HBase, err error) {
	port := FreePort(1, 2, 3)
	settings := map[string]string{
		"hbase.cluster.distributed": "true", "hbase.master.wait.on.regionservers.mintostart": "2", "zookeeper.session.timeout": "10000",
		"hbase.quota.enabled": "true", "hbase.quota.refresh.period": "1000", "hbase.lease.recovery.first.pause": "500",
		"hbase.replication.bulkload.enabled": "true", "hbase.replication.cluster.id": "test", "replication.sleep.before.failover": "1000",
	}
	zooConf := fmt.Sprintf("dataDir=%s/distributed/zk\nclientPort=%d\nclientPortAddress=127.0.0.1\ntickTime=1000\nadmin.enableServer=false\n", e.Dir, port)
	var certificates *Certificates
	if e.KDC != nil {
		zooConf += "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider\nsessionRequireClientSASLAuth=true\n" +
			"kerberos.removeHostFromPrincipal=true\nkerberos.removeRealmFromPrincipal=true\n"
		if certificates, err = e.NewCertificates("hbase-ca"); err != nil {
			return nil, err
		}
		maps.Copy(settings, certificates.HBaseSettings())
		settings["hbase.server.netty.tls.enabled"] = "true"
	}
	h, err := e.newHBase("distributed", HDFSAddress+"/hbase", port, settings)
	if err != nil {
		return nil, err
	}
	h.Certificates = certificates
	if err := errors.Join(writeFiles(h.Conf, hdfs.site), writeFiles(h.Conf, map[string]string{"zoo.cfg": zooConf})); err != nil {
		return nil, err
	}
	if err := h.server("zookeeper", "binding to port", nil, "org.apache.zookeeper.server.ZooKeeperServerMain", h.Conf+"/zoo.cfg").Start(); err != nil {
		return nil, err
	}
	for n := range 2 {
		h.RegionServers = append(h.RegionServers, h.server(fmt.Sprint("regionserver", n), "Serving as", []string{fmt.Sprint("-Dport=", port+2+n)},
			"org.apache.hadoop.hbase.regionserver.HRegionServer", "start"))
	}
	return h, startAll(h.server("master", masterReady, nil, masterClass, "start"), h.RegionServers[0], h.RegionServers[1])
}

// RewriteWithHBase1 copies an HFile with HBase 1.7's writer. The format is a major version, an
// encoding and a codec.
func (e *Env) RewriteWithHBase1(from, to string, format ...string) error {
	args := []string{"@" + e.cache + "/jvm.args", "-cp", e.cache + "/hbase-1.7.2/jars/*", filepath.Join(Root(), "testenv/java/old/Rewrite.java"), from, to}
	if out, err := exec.Command(e.cache+"/java/lib/jvm/bin/java", append(args, format...)...).CombinedOutput(); err != nil { //nolint:gosec // See Client.
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
