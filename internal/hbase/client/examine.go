package client

import (
	"context"

	"hbindex/internal/hbase/pb"
)

// Version returns the master's.
func (c *Cluster) Version(ctx context.Context) (string, error) {
	var answer pb.ClusterStatusResponse
	err := c.callMaster(ctx, "GetClusterStatus", &pb.ClusterStatusRequest{Options: []pb.ClusterStatusRequest_Option{pb.ClusterStatusRequest_HBASE_VERSION}}, &answer)
	return answer.GetStatus().GetVersion().GetVersion(), err
}
