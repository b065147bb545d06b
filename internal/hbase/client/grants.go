package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hbindex/internal/cell"
	"hbindex/internal/hbase/pb"
	"hbindex/internal/hbase/rpc"
	"hbindex/internal/hbase/schema"
)

// HasVisibilityLabels reports whether the cluster can restrict cells by label.
func (c *Cluster) HasVisibilityLabels(ctx context.Context) (bool, error) {
	var security pb.SecurityCapabilities
	err := c.callMaster(ctx, "getSecurityCapabilities", &pb.Empty{}, &security)
	return slices.Contains(security.GetCapabilities(), pb.SecurityCapabilities_CELL_VISIBILITY), err
}

// CheckReadable fails unless the user may read all of some columns, of which none stand for the whole
// table. A server leaves out what is not granted without a word. HBase before 2.2 cannot be asked.
func (t *Table) CheckReadable(ctx context.Context, columns []cell.Column) error {
	key := fmt.Sprint(columns)
	if _, known := t.readable.Load(key); known {
		return nil
	}
	readable, err := t.mayRead(ctx, columns)
	if err != nil {
		return err
	} else if !readable {
		return fmt.Errorf("the user may not read all the selected columns of table %s, and HBase would hide the others; "+
			"select only those that are granted, or in the HBase shell: grant '%s', 'R', '%[1]s'", t.Schema.Name, t.User())
	}
	t.readable.Store(key, true)
	return nil
}

func (t *Table) mayRead(ctx context.Context, columns []cell.Column) (bool, error) {
	var request pb.PermissionsRequest
	ask := func(family, qualifier []byte) {
		const read = 0
		on := &pb.Permission_Table{Name: protoName(t.Schema.Name), Family: family, Qualifier: qualifier, Actions: []int32{read}}
		request.Permissions = append(request.Permissions, &pb.Permission{Scope: pb.Permission_TABLE.Enum(), Table: on})
	}
	for _, c := range columns {
		if c.Prefix {
			ask([]byte(c.Family), nil)
		} else {
			ask([]byte(c.Family), []byte(c.Qualifier))
		}
	}
	if len(columns) == 0 {
		ask(nil, nil)
	}
	denied, err := t.firstDenied(ctx, &request)
	return denied < 0, err
}

// CheckGrant fails if the user lacks any of some rights, which are spelt as in the shell. They are on a table,
// on its namespace if it has no qualifier, or else on the cluster. HBase before 2.2 cannot be asked.
func (c *Cluster) CheckGrant(ctx context.Context, rights string, on schema.TableName) error {
	var request pb.PermissionsRequest
	scope := ""
	for _, right := range rights {
		actions, p := []int32{int32(strings.IndexRune("RWXCA", right))}, &pb.Permission{}
		switch {
		case on.Qualifier != "":
			p.Scope, p.Table, scope = pb.Permission_TABLE.Enum(), &pb.Permission_Table{Name: protoName(on), Actions: actions}, fmt.Sprintf(", '%s'", on)
		case on.Namespace != "":
			p.Scope, p.Namespace, scope = pb.Permission_NAMESPACE.Enum(), &pb.Permission_Namespace{Name: []byte(on.Namespace), Actions: actions}, fmt.Sprintf(", '@%s'", on.Namespace)
		default:
			p.Scope, p.Global = pb.Permission_GLOBAL.Enum(), &pb.Permission_Global{Actions: actions}
		}
		request.Permissions = append(request.Permissions, p)
	}
	i, err := c.firstDenied(ctx, &request)
	if i >= 0 {
		return fmt.Errorf("%s lacks the right %c; in the HBase shell: grant '%[1]s', '%[3]s'%[4]s", c.User(), rights[i], rights, scope)
	}
	return err
}

// firstDenied returns the place of the first permission that the user is known to lack, or -1.
func (c *Cluster) firstDenied(ctx context.Context, request *pb.PermissionsRequest) (int, error) {
	var answer pb.PermissionsResponse
	err := c.callMaster(ctx, "HasUserPermissions", request, &answer)
	// It is too old or keeps no grants, or another coprocessor does not let the user ask.
	if kind := rpc.Kind(err); lacks(err) || kind == "UnknownProtocol" || kind == "AccessDenied" {
		return -1, nil
	}
	i := slices.Index(answer.GetHeld(), false)
	if err != nil || i < 0 || i >= len(request.Permissions) {
		return -1, err
	}
	if decides, err := c.grantsDecide(ctx); !decides {
		return -1, err
	}
	return i, nil
}

// grantsDecide is false where another coprocessor such as Ranger's does. HBase's own grants are then empty, and say nothing.
func (c *Cluster) grantsDecide(ctx context.Context) (bool, error) {
	var cluster pb.ClusterStatusResponse
	err := c.callMaster(ctx, "GetClusterStatus", &pb.ClusterStatusRequest{Options: []pb.ClusterStatusRequest_Option{pb.ClusterStatusRequest_MASTER_COPROCESSORS}}, &cluster)
	return slices.ContainsFunc(cluster.GetStatus().GetMasterCoprocessors(), func(c *pb.ClusterStatusResponse_Coprocessor) bool {
		return c.GetName() == "AccessController"
	}), err
}

// User returns what HBase most likely calls the user.
func (c *Cluster) User() string {
	if identity := c.security.Identity; identity != nil {
		if login, err := identity.Login(); err == nil {
			return login.Principal.Primary
		}
	}
	return c.security.User
}
