package rpc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"hbindex/internal/auth/sasl"
	"hbindex/internal/cell"
	"hbindex/internal/hbase/pb"
)

// A frame is its length (4), a header and a message, each after its varint length, and a block of
// cells. A cell is its length (4), key length (4), value length (4), key, value, and if it has
// any, the length of its tags (2) and the tags.

// CellCodec is the class that writes cells so.
const CellCodec = "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags"

// maxFrameBytes limits an answer. Scans ask for far less; only a get of one huge row can pass it.
const maxFrameBytes = cell.MaxRowBytes

// ErrTooLarge is the error for an answer past the limit for a row.
var ErrTooLarge = fmt.Errorf("the answer has more than %d bytes", maxFrameBytes)

var errMalformed = errors.New("the answer is not in HBase's protocol")

// encodeFrame returns a frame up to its block of cells.
func encodeFrame(cellBytes int, messages ...proto.Message) (dst []byte, err error) {
	dst = make([]byte, 4)
	for _, m := range messages {
		dst = protowire.AppendVarint(dst, uint64(proto.Size(m)))
		if dst, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(dst, m); err != nil {
			return nil, err
		}
	}
	binary.BigEndian.PutUint32(dst, uint32(len(dst)-4+cellBytes))
	return dst, nil
}

// AppendCell appends a cell to a block.
func AppendCell(block []byte, key *cell.Key, value []byte) []byte {
	for _, length := range [...]int{8 + key.Size() + len(value), key.Size(), len(value)} {
		block = binary.BigEndian.AppendUint32(block, uint32(length))
	}
	return append(key.Append(block), value...)
}

// Cells is a block of cells.
type Cells struct {
	// Rest is the cells that Next has not read.
	Rest   []byte
	buffer *[]byte
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Release gives the memory back for another answer. It need not be called.
func (c *Cells) Release() {
	if c.buffer != nil {
		buffers.Put(c.buffer)
	}
	*c = Cells{}
}

// Next points kv at the next cell.
func (c *Cells) Next(kv *cell.KeyValue) error {
	b := c.Rest
	if len(b) < 12 {
		return errMalformed
	}
	end, keyEnd := 4+int64(binary.BigEndian.Uint32(b)), 12+int64(binary.BigEndian.Uint32(b[4:]))
	valueEnd := keyEnd + int64(binary.BigEndian.Uint32(b[8:]))
	if end > int64(len(b)) || valueEnd > end || !kv.Decode(b[12:keyEnd]) {
		return errMalformed
	}
	kv.Value, kv.Tags, c.Rest = b[keyEnd:valueEnd], b[min(valueEnd+2, end):end], b[end:]
	return nil
}

// Cut returns the bytes of the next n cells, which must be of one row.
func (c *Cells) Cut(n int, row []byte) ([]byte, error) {
	all := c.Rest
	var kv cell.KeyValue
	for range n {
		if c.Next(&kv) != nil || !bytes.Equal(kv.Row, row) {
			return nil, errMalformed
		}
	}
	return all[:len(all)-len(c.Rest)], nil
}

// frame is an answer. Its body starts with the message, unless the header holds an exception.
type frame struct {
	header   pb.ResponseHeader
	body     Cells
	tooLarge bool
}

// readLength reads a varint, and counts its bytes against what is left of a frame.
func readLength(frame *io.LimitedReader) (uint64, error) {
	return binary.ReadUvarint(byteReader{frame})
}

type byteReader struct{ io.Reader }

func (r byteReader) ReadByte() (byte, error) {
	var one [1]byte
	_, err := io.ReadFull(r, one[:])
	return one[0], err
}

func readFrame(r *bufio.Reader) (*frame, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	rest := &io.LimitedReader{R: r, N: int64(binary.BigEndian.Uint32(prefix[:]))}
	headerSize, err := readLength(rest)
	if err != nil && rest.N > 0 {
		return nil, err
	}
	left := rest.N - int64(headerSize)
	if err != nil || headerSize > maxHeaderBytes || left < 0 {
		return nil, errMalformed
	}
	f, header := &frame{tooLarge: left > maxFrameBytes}, make([]byte, headerSize)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, err
	}
	if proto.Unmarshal(header, &f.header) != nil || f.header.CallId == nil {
		return nil, errMalformed
	}
	if f.tooLarge {
		_, err = io.CopyN(io.Discard, r, left)
		return f, err
	}
	buffer := buffers.Get().(*[]byte)
	*buffer, err = sasl.ReadSized(*buffer, r, uint64(left), maxFrameBytes)
	f.body = Cells{Rest: *buffer, buffer: buffer}
	return f, err
}

// decode fills response, and returns the cells that follow it.
func (f *frame) decode(response proto.Message) (cells Cells, err error) {
	if e := f.header.GetException(); e != nil {
		return cells, NewRemoteError(e.GetClassName(), e.GetStackTrace(), e.GetDoNotRetry())
	}
	if f.tooLarge {
		return cells, ErrTooLarge
	}
	if f.body.Rest, err = pb.UnmarshalDelimited(f.body.Rest, response); err != nil {
		return cells, fmt.Errorf("%w: %w", errMalformed, err)
	}
	return f.body, nil
}
