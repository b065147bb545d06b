package hfile

import (
	"bytes"
	"io"
	"runtime"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	brrr "github.com/molecule-man/go-brrr"
	"github.com/pierrec/lz4/v4"
)

func TestABombIsNotUnpacked(t *testing.T) {
	zeros := make([]byte, 128<<20)
	streamed := func(open func(io.Writer) (io.WriteCloser, error)) []byte {
		var packed bytes.Buffer
		w, err := open(&packed)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(zeros); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		return packed.Bytes()
	}
	forLZ4 := make([]byte, len(zeros)/100)
	n, err := lz4.CompressBlock(zeros, forLZ4, nil)
	if err != nil {
		t.Fatal(err)
	}
	bombs := map[string][]byte{
		"SNAPPY": s2.EncodeSnappy(nil, zeros), "LZ4": forLZ4[:n],
		"GZ":     streamed(func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, 1) }),
		"ZSTD":   streamed(func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }),
		"BROTLI": streamed(func(w io.Writer) (io.WriteCloser, error) { return brrr.NewWriter(w, 2) }),
	}
	for _, c := range codecs {
		if bombs[c.name] == nil {
			continue
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := c.decode(new(decoders), make([]byte, 1024), bombs[c.name])
		if runtime.ReadMemStats(&after); err == nil || after.TotalAlloc-before.TotalAlloc > 32<<20 {
			t.Errorf("%s takes %d bytes, and gives %v", c.name, after.TotalAlloc-before.TotalAlloc, err)
		}
	}
}
