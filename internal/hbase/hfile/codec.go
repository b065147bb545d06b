package hfile

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/anchore/go-lzo"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	brrr "github.com/molecule-man/go-brrr"
	"github.com/pierrec/lz4/v4"
)

type codec struct {
	name string
	// decode fills the start of dst from one compressed piece, and returns how much it filled.
	decode func(d *decoders, dst, src []byte) (int, error)
	framed bool
}

// codecs is indexed by the trailer's codec number.
var codecs = [...]codec{
	{"LZO", (*decoders).lzo, true},
	{"GZ", (*decoders).gzip, false},
	{"NONE", nil, false},
	{"SNAPPY", (*decoders).snappy, true},
	{"LZ4", (*decoders).lz4, true},
	{"BZIP2", (*decoders).bzip2, false},
	{"ZSTD", (*decoders).zstd, true},
	{"LZMA", (*decoders).lzma, true},
	{"BROTLI", (*decoders).brotli, true},
}

const zstdMagic = "\x28\xB5\x2F\xFD"

var errWrongSize = errors.New("its size is not the one in its header")

// unpack fills all of dst from a block's body.
func (c *codec) unpack(d *decoders, dst, src []byte) error {
	// Hadoop's native zstd codec writes a bare frame. Read as a group's size, its magic would pass
	// MaxBlockBytes, so the two forms cannot be confused.
	if c.framed && !bytes.HasPrefix(src, []byte(zstdMagic)) {
		return c.unpackFramed(d, dst, src)
	}
	n, err := c.decode(d, dst, src)
	if err == nil && n != len(dst) {
		return errWrongSize
	}
	return err
}

// unpackFramed reads Hadoop's framing. A group is its uncompressed size (4) and then chunks, each
// a compressed size (4) and data, until that size is reached.
func (c *codec) unpackFramed(d *decoders, dst, src []byte) error {
	in := cursor{data: src}
	for len(dst) > 0 {
		size := in.uint32()
		if size == 0 || size > len(dst) {
			return errWrongSize
		}
		for group := dst[:size:size]; len(group) > 0; {
			chunk := in.bytes(in.uint32())
			if len(chunk) == 0 {
				return errWrongSize
			}
			n, err := c.decode(d, group, chunk)
			if err != nil {
				return err
			}
			group = group[n:]
		}
		dst = dst[size:]
	}
	return nil
}

// decoders keeps the decompressors that are costly to make.
type decoders struct {
	src          bytes.Reader
	gzipReader   gzip.Reader
	brotliReader *brrr.Reader
	zstdDecoder  *zstd.Decoder
}

func (*decoders) lzo(dst, src []byte) (int, error) { return lzo.Decompress(src, dst) }

func (*decoders) lz4(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }

func (*decoders) snappy(dst, src []byte) (int, error) {
	if n, err := s2.DecodedLen(src); err != nil || n > len(dst) {
		return 0, errWrongSize
	}
	out, err := s2.Decode(dst, src)
	return len(out), err
}

func (d *decoders) gzip(dst, src []byte) (int, error) {
	d.src.Reset(src)
	if err := d.gzipReader.Reset(&d.src); err != nil {
		return 0, err
	}
	d.gzipReader.Multistream(false)
	return drain(dst, &d.gzipReader)
}

func (d *decoders) bzip2(dst, src []byte) (int, error) {
	d.src.Reset(src)
	return drain(dst, bzip2.NewReader(&d.src))
}

func (*decoders) lzma(_, _ []byte) (int, error) {
	return 0, errors.New("this codec is not supported; a major compaction under another one rewrites the file")
}

func (d *decoders) brotli(dst, src []byte) (int, error) {
	d.src.Reset(src)
	if d.brotliReader == nil {
		d.brotliReader = brrr.NewReader(nil)
	}
	d.brotliReader.Reset(&d.src)
	return drain(dst, d.brotliReader)
}

func (d *decoders) zstd(dst, src []byte) (n int, err error) {
	if d.zstdDecoder == nil {
		d.zstdDecoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false),
			zstd.WithDecoderMaxMemory(MaxBlockBytes), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return 0, err
		}
	}
	out, err := d.zstdDecoder.DecodeAll(src, dst[:0:len(dst)])
	switch {
	case errors.Is(err, zstd.ErrUnknownDictionary):
		return 0, errors.New("it needs a zstd dictionary that only the cluster has, so only the live table can serve its rows")
	case err != nil:
		return 0, err
	case len(out) > 0 && &out[0] != &dst[0]:
		copy(dst, out) // the decoder wanted room to spare, and took it elsewhere
	}
	return min(len(out), len(dst)), nil
}

// drain reads a stream to its end, which must come before dst overflows.
func drain(dst []byte, stream io.Reader) (int, error) {
	var overflow [1]byte
	for n := 0; ; {
		room := dst[n:]
		if len(room) == 0 {
			room = overflow[:]
		}
		read, err := stream.Read(room)
		if n += read; n > len(dst) {
			return 0, errWrongSize
		}
		if errors.Is(err, io.EOF) {
			return n, nil
		} else if err != nil {
			return 0, err
		}
	}
}
