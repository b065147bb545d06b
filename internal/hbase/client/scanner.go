package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"

	"hbindex/internal/cell"
	"hbindex/internal/fault"
	"hbindex/internal/hbase/pb"
	"hbindex/internal/hbase/rpc"
)

// CallLimits bound what one call asks of a server. Zero means the default.
type CallLimits struct{ Rows, Bytes int }

// DefaultBytesPerCall is the size of answer that a call aims at.
const DefaultBytesPerCall = 2 << 20

// Scanner reads a key range, and yields each row whole and once. After any fault it drops the
// unfinished row, finds its region again, and goes on after the last row that it returned.
type Scanner struct {
	table  *Table
	ctx    context.Context
	read   *Read
	limits CallLimits
	// near says that the scan is short. A stream would open each file anew.
	near bool

	left     cell.Range // the keys after those of earlier region scans
	finished bool
	current  *regionScan
	last     []byte // the last row from current
	before   int64  // the bytes of earlier region scans
}

// Scan starts a scan. Close it after use.
func (t *Table) Scan(ctx context.Context, keys cell.Range, read *Read, limits CallLimits) *Scanner {
	return &Scanner{table: t, ctx: ctx, read: read, limits: limits, left: keys, finished: read.selectsNothing()}
}

// Next fills row with the next row, or returns [io.EOF].
func (s *Scanner) Next(row *cell.Row) error {
	for {
		found, err := s.step(row)
		if fault.IsTransient(err) {
			err = s.table.retrier.Do(s.ctx, func(context.Context) (err error) {
				found, err = s.step(row)
				return err
			})
		}
		if found || err != nil {
			return err
		}
	}
}

// step makes one attempt to come further: to a row or the end of a region.
func (s *Scanner) step(row *cell.Row) (found bool, err error) {
	if s.current == nil {
		if err := s.open(); err != nil {
			return false, err
		}
	}
	region := &s.current.region
	switch err := s.current.next(row); {
	case err == nil:
		s.last = append(s.last[:0], row.Key...)
		finish(row)
		return len(row.Cells)+len(row.Markers) > 0, nil
	case errors.Is(err, io.EOF):
		s.left.Start, s.finished = region.Keys.Stop, len(region.Keys.Stop) == 0
	default:
		// A heartbeat's cursor is no place to go on from: it is that of one family, which can be far ahead.
		if len(s.last) > 0 {
			s.left.Start = cell.Successor(s.last)
		}
		s.table.doubt(*region, err)
		s.Close()
		return false, err
	}
	s.Close()
	return false, nil
}

func (s *Scanner) open() error {
	if s.finished || s.left.Empty() {
		return io.EOF
	}
	region, err := s.table.locate(s.ctx, s.left.Start)
	if err != nil {
		return err
	}
	request := s.read.scan()
	bound(request, s.left)
	request.MaxBytes, request.ReadType = new(uint64(cmp.Or(s.limits.Bytes, DefaultBytesPerCall))), pb.Scan_STREAM.Enum()
	if s.near {
		request.ReadType = pb.Scan_PREAD.Enum()
	}
	s.current, s.last = s.table.openRegion(s.ctx, region, s.read, request, cmp.Or(s.limits.Rows, math.MaxInt32)), s.last[:0]
	return nil
}

// maxKeyBytes is HBase's limit for a row key, and for the bounds of a scan.
const maxKeyBytes = math.MaxInt16

// bound gives a scan its range. No row lies between a bound that is too long, as is the successor
// of a longest key, and its first bytes.
func bound(request *pb.Scan, keys cell.Range) {
	request.StartRow, request.IncludeStartRow = keys.Start[:min(len(keys.Start), maxKeyBytes)], new(len(keys.Start) <= maxKeyBytes)
	request.StopRow, request.IncludeStopRow = keys.Stop[:min(len(keys.Stop), maxKeyBytes)], new(len(keys.Stop) > maxKeyBytes)
}

// BytesRead returns the size of the cells that have come so far.
func (s *Scanner) BytesRead() int64 {
	if s.current == nil {
		return s.before
	}
	return s.before + s.current.bytesRead
}

// Close frees the scanner on its server.
func (s *Scanner) Close() {
	if s.current != nil {
		s.before = s.BytesRead()
		s.current.close()
		s.current = nil
	}
}

// EdgeKeys returns the first n row keys of a range, or fewer if its rows are large, and its last, as far
// as its first region goes. It makes one attempt.
func (t *Table) EdgeKeys(ctx context.Context, keys cell.Range, n int) (first [][]byte, last []byte, err error) {
	region, err := t.locate(ctx, keys.Start)
	if err != nil {
		return nil, nil, err
	}
	keys = keys.Intersect(region.Keys)
	forward := &pb.Scan{}
	bound(forward, keys)
	backward := &pb.Scan{StartRow: forward.StopRow, IncludeStartRow: new(len(keys.Stop) == 0), Reversed: new(true)}
	first, err = t.peek(ctx, region, forward, n)
	end, endErr := t.peek(ctx, region, backward, 1)
	if len(end) > 0 {
		last = end[0]
	}
	return first, last, cmp.Or(err, endErr)
}

// peek returns the row keys that a scan finds in one call. The server reads whole blocks for them,
// and counts those against the call's size.
func (t *Table) peek(ctx context.Context, region Region, scan *pb.Scan, n int) (keys [][]byte, err error) {
	scan.CacheBlocks, scan.MaxBytes, scan.Filter = new(false), new(uint64(DefaultBytesPerCall)), combine(pb.FilterList_ALL, []*pb.Plugin{
		plugin("FirstKeyOnlyFilter", &pb.Empty{}), plugin("KeyOnlyFilter", &pb.KeyOnlyFilter{LengthAsValue: new(false)}),
	})
	cells, err := t.pool.Call(ctx, region.Server, rpc.ClientService, "Scan", &pb.ScanRequest{
		Region: region.specifier(), Scan: scan, MaxRows: new(uint32(n)), Close: new(true), HandlesPartials: new(true), HandlesHeartbeats: new(true),
	}, &pb.ScanResponse{})
	defer cells.Release()
	for kv := new(cell.KeyValue); err == nil && len(cells.Rest) > 0; {
		if err = cells.Next(kv); err == nil {
			keys = append(keys, bytes.Clone(kv.Row))
		}
	}
	return keys, err
}

// ReadPoint returns the region that holds a row, and the sequence number up to which reads see its edits.
func (t *Table) ReadPoint(ctx context.Context, row []byte) (holder Region, point uint64, err error) {
	err = t.callRegion(ctx, row, func(ctx context.Context, region Region) error {
		var answer pb.ScanResponse
		_, err := t.pool.Call(ctx, region.Server, rpc.ClientService, "Scan", &pb.ScanRequest{
			Region: region.specifier(), Scan: &pb.Scan{StartRow: row, StopRow: row, IncludeStopRow: new(true)}, MaxRows: new(uint32(0)), Close: new(true),
		}, &answer)
		holder, point = region, answer.GetReadPoint()
		return err
	})
	return holder, point, err
}
