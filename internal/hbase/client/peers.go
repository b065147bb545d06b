package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hbindex/internal/fault"
	"hbindex/internal/hbase/pb"
	"hbindex/internal/hbase/rpc"
	"hbindex/internal/hbase/schema"
)

// Peer is a cluster that HBase ships edits to.
type Peer struct {
	ID, ClusterKey string
	Disabled       bool
	// Tables holds the families of each table that is shipped. None means all.
	Tables map[schema.TableName][]string
	// Settings lie over a server's own, where it ships to the peer.
	Settings map[string]string
}

func peerOf(id string, config *pb.PeerConfig, state *pb.PeerState) *Peer {
	peer := &Peer{ID: id, ClusterKey: config.GetClusterKey(), Disabled: state.GetState() == pb.PeerState_DISABLED, Tables: map[schema.TableName][]string{}, Settings: map[string]string{}}
	for _, table := range config.GetTables() {
		var families []string
		for _, family := range table.GetFamilies() {
			families = append(families, string(family))
		}
		peer.Tables[schema.TableName{Namespace: string(table.GetName().GetNamespace()), Qualifier: string(table.GetName().GetQualifier())}] = slices.Sorted(slices.Values(families))
	}
	for name, value := range pb.Pairs(config.GetConfiguration()) {
		peer.Settings[name] = string(value)
	}
	return peer
}

// FindPeer returns nil if there is no such peer.
func (c *Cluster) FindPeer(ctx context.Context, id string) (*Peer, error) {
	var all pb.Peers
	err := c.callMaster(ctx, "ListReplicationPeers", &pb.Empty{}, &all)
	if lacks(err) {
		c.first.Store(true)
		return c.findPeerZnode(ctx, id)
	}
	for _, listed := range all.GetPeers() {
		if listed.GetId() == id {
			return peerOf(id, listed.GetConfig(), listed.GetState()), nil
		}
	}
	return nil, err
}

var peerDefaults = map[string]string{
	// Left alone, the pause between a server's tries grows to five minutes.
	"replication.source.maxretriesmultiplier": "3",
	// The rest undo what a cluster may have chosen for its calls, and a follower does not speak.
	"hbase.replication.rpc.codec":             rpc.CellCodec,
	"hbase.client.rpc.compressor":             "",
	"hbase.rpc.crypto.encryption.aes.enabled": "false",
}

// PutPeer adds a peer, or sets the tables of one that exists and adds to its settings. All servers ship to it when it returns.
func (c *Cluster) PutPeer(ctx context.Context, peer Peer) error {
	return c.retrier.Do(ctx, func(ctx context.Context) error { return c.putPeer(ctx, peer) })
}

func (c *Cluster) putPeer(ctx context.Context, peer Peer) error {
	held, err := c.FindPeer(ctx, peer.ID)
	if err != nil {
		return err
	}
	settings := maps.Clone(peerDefaults)
	if held != nil {
		maps.Copy(settings, held.Settings)
		peer.ClusterKey = held.ClusterKey // it cannot change
	}
	maps.Copy(settings, peer.Settings)
	request := &pb.PeerRequest{Id: &peer.ID, Config: &pb.PeerConfig{ClusterKey: &peer.ClusterKey, ReplicateAll: new(false), Configuration: pb.ToPairs(settings)}}
	for name, families := range peer.Tables {
		table := &pb.PeerConfig_Table{Name: protoName(name)}
		for _, family := range families {
			table.Families = append(table.Families, []byte(family))
		}
		request.Config.Tables = append(request.Config.Tables, table)
	}
	switch {
	case held != nil && maps.EqualFunc(held.Tables, peer.Tables, slices.Equal) && maps.Equal(held.Settings, settings):
		return nil
	case c.first.Load():
		return c.putPeerZnode(ctx, peer.ID, request.Config, held != nil)
	case held != nil:
		return c.changePeer(ctx, "UpdateReplicationPeerConfig", request)
	}
	request.State = &pb.PeerState{State: pb.PeerState_ENABLED.Enum()}
	err = c.changePeer(ctx, "AddReplicationPeer", request)
	if rpc.Kind(err) != "" && strings.Contains(err.Error(), "already exists") { // the answer to a first attempt was lost
		return fault.Transient(err)
	}
	return err
}

// RemovePeer removes a peer if it exists, which frees the WALs that it holds.
func (c *Cluster) RemovePeer(ctx context.Context, id string) error {
	if held, err := c.FindPeer(ctx, id); held == nil {
		return err
	} else if c.first.Load() {
		return c.removePeerZnode(ctx, id)
	}
	return c.changePeer(ctx, "RemoveReplicationPeer", &pb.PeerRequest{Id: &id})
}

func (c *Cluster) changePeer(ctx context.Context, method string, request *pb.PeerRequest) error {
	var procedure pb.Procedure
	err := c.callMaster(ctx, method, request, &procedure)
	if err == nil {
		err = c.awaitProcedure(ctx, &procedure)
	}
	if err != nil {
		return fmt.Errorf("the replication peer %s: %w", request.GetId(), err)
	}
	return nil
}
