package rpc

import (
	"bufio"
	"bytes"
	"context"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"hbindex/internal/cell"
	"hbindex/internal/hbase/pb"
)

func FuzzReadCall(f *testing.F) {
	block := AppendCell(nil, &cell.Key{Row: []byte("r"), Family: []byte("f"), Type: cell.Put}, []byte("value"))
	frame, err := encodeFrame(2*len(block), &pb.RequestHeader{CallId: new(uint32(1)), Method: new("M"), HasMessage: new(true)}, &pb.Empty{})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(append(append(frame, block...), block...))
	f.Add([]byte("\x00\x00\x00\x01\x80\x00")) // a varint may be padded
	f.Fuzz(func(t *testing.T, sent []byte) {
		_, _ = readGreeting(bytes.NewReader(sent))
		source := bytes.NewReader(sent)
		reader := bufio.NewReader(source)
		_, _, err := ReadCall(reader, "", func(call *Call) (_ func(context.Context) (proto.Message, error), err error) {
			var key cell.Key
			for n := 0; err == nil && call.cells.N > call.pending; n++ {
				if err = call.NextKey(&key); err == nil && n%2 == 1 {
					_, err = call.Value()
				}
			}
			return nil, err
		})
		// A call that is accepted has taken exactly its frame, so the next starts in the right place.
		if taken := len(sent) - source.Len() - reader.Buffered(); err == nil && taken != 4+int(sent[0])<<24+int(sent[1])<<16+int(sent[2])<<8+int(sent[3]) {
			t.Errorf("it has taken %d bytes", taken)
		}
	})
}

func FuzzReadChallenge(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01\x00\x00\x00\x01c\x00\x00\x00\x01m"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		if token, err := readChallenge(bytes.NewReader(sent)); err == nil && !bytes.HasPrefix(sent[8:], token) {
			t.Errorf("%q was not sent", token)
		}
	})
}

func TestADenialNamesItsGrant(t *testing.T) {
	for message, want := range map[string]string{
		"Insufficient permissions for user 'ann' (table=t, action=READ)":                   "grant 'ann', 'R', 't'",
		"Insufficient permissions (user=ann@REALM, scope=ns:t, family=f:q, action=WRITE)":  "grant 'ann', 'W', 'ns:t'",
		"Insufficient permissions for user 'ann' (global, action=ADMIN)":                   "grant 'ann', 'A'",
		"Insufficient permissions for user 'ann/host@REALM' (namespace=ns, action=CREATE)": "grant 'ann', 'C', '@ns'",
	} {
		if err := NewRemoteError("AccessDeniedException", message, true); !strings.HasSuffix(err.Error(), want) {
			t.Error(err)
		}
	}
}

func TestAMessageOfEmptyEntriesIsRefused(t *testing.T) {
	call := Call{message: bytes.Repeat([]byte{0x0A, 0}, maxFields+1)}
	var request pb.ReplicateRequest
	if err := call.Decode(&request); err == nil || len(request.Entries) > 0 {
		t.Error(len(request.Entries), err)
	}
}
