package rpc

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"hbindex/internal/auth/sasl"
	"hbindex/internal/cell"
	"hbindex/internal/hbase/pb"
)

// Limits on what a caller sends. A batch of edits has about 64 MiB, or one edit if that is larger.
const (
	maxCallBytes    = 1 << 30
	maxMessageBytes = 32 << 20
	maxHeaderBytes  = 1 << 20
	maxKeyBytes     = 16 << 20
	// These keep a message of many empty parts from taking far more memory than it has bytes.
	maxFields     = 1_000_000
	maxValueBytes = 1 << 20
)

// Call is a request whose cells are still to be read.
type Call struct {
	Service, Method string

	message []byte
	cells   *io.LimitedReader
	reader  *bufio.Reader
	key     []byte
	value   int64 // bytes of the current cell that follow its key
	pending int64
}

// A Handler reads a call, and returns what works out its answer. That may take long, and runs
// while later calls are read. An error of the handler itself ends the connection.
type Handler func(call *Call) (answer func(context.Context) (proto.Message, error), err error)

// Decode fills the request.
func (c *Call) Decode(request proto.Message) error {
	for rest, fields := c.message, 1; len(rest) > 0; fields++ {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		} else if rest = rest[size:]; fields > maxFields {
			return fmt.Errorf("its message passes the limit of %d entries", maxFields)
		}
	}
	return proto.Unmarshal(c.message, request)
}

// NextKey points key at that of the next cell. Values are passed over, so memory does not grow with them.
func (c *Call) NextKey(key *cell.Key) (err error) {
	var lengths [12]byte
	if err := c.skip(c.pending); err != nil {
		return err
	}
	if _, err := io.ReadFull(c.cells, lengths[:]); err != nil {
		return fmt.Errorf("a cell is cut short: %w", err)
	}
	total, keyLength := int64(binary.BigEndian.Uint32(lengths[:])), int64(binary.BigEndian.Uint32(lengths[4:]))
	c.value, c.pending = int64(binary.BigEndian.Uint32(lengths[8:])), total-8-keyLength
	if c.value > c.pending || total-8 > c.cells.N {
		return errors.New("a cell's lengths do not fit its frame")
	}
	if c.key, err = sasl.ReadSized(c.key, c.cells, uint64(keyLength), maxKeyBytes); err != nil || !key.Decode(c.key) {
		return errors.Join(errors.New("a cell's key is malformed"), err)
	}
	return nil
}

// Value reads that of the current cell, which must be small.
func (c *Call) Value() ([]byte, error) {
	value, err := sasl.ReadSized(nil, c.cells, uint64(c.value), maxValueBytes)
	c.pending, c.value = c.pending-c.value, 0
	return value, err
}

func (c *Call) skip(n int64) error {
	skipped, err := c.reader.Discard(int(n))
	c.cells.N, c.pending = c.cells.N-int64(skipped), 0
	return err
}

func readGreeting(reader io.Reader) (service string, err error) {
	var header pb.ConnectionHeader
	encoded, err := sasl.ReadToken(reader, maxHeaderBytes)
	if err == nil {
		err = proto.Unmarshal(encoded, &header)
	}
	if err == nil && header.GetCellCompressor() != "" {
		err = errors.New("it compresses its cells; unset hbase.client.rpc.compressor for the peer")
	}
	return header.GetService(), err
}

// ReadCall shows a handler the next call, and passes over what that leaves unread.
func ReadCall(reader *bufio.Reader, service string, handle Handler) (id uint32, answer func(context.Context) (proto.Message, error), err error) {
	var prefix [4]byte
	if _, err := io.ReadFull(reader, prefix[:]); err != nil {
		return 0, nil, err
	}
	rest := &io.LimitedReader{R: reader, N: int64(binary.BigEndian.Uint32(prefix[:]))}
	if rest.N > maxCallBytes {
		return 0, nil, fmt.Errorf("a frame of %d bytes passes the limit of %d", rest.N, maxCallBytes)
	}
	readPart := func(limit uint64) ([]byte, error) {
		size, err := readLength(rest)
		if err != nil {
			return nil, err
		}
		return sasl.ReadSized(nil, rest, size, limit)
	}
	var header pb.RequestHeader
	encoded, err := readPart(maxHeaderBytes)
	if err == nil {
		err = proto.Unmarshal(encoded, &header)
	}
	call := &Call{Service: service, Method: header.GetMethod(), cells: rest, reader: reader}
	if err == nil && header.GetHasMessage() {
		call.message, err = readPart(maxMessageBytes)
	}
	if err == nil {
		answer, err = handle(call)
	}
	if err == nil {
		err = call.skip(rest.N)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("a malformed call: %w", err)
	}
	return header.GetCallId(), answer, nil
}
