package sink

import (
	"cmp"
	"sync/atomic"

	"hbindex/internal/doc"
)

// Portion says how many whole documents to ask for at once, going by the size of the last ones. A
// server builds its answer in memory, and a page of large documents can bring it down. It is safe
// for concurrent use.
type Portion struct{ documentBytes atomic.Int64 }

func (p *Portion) expected() int64 {
	const atFirst = 1 << 20
	return cmp.Or(p.documentBytes.Load(), atFirst)
}

// Size returns how many to ask of a server: at least 1, and no more than limit.
func (p *Portion) Size(limit int) int {
	const answerBytes = 32 << 20
	return min(p.Within(answerBytes), limit)
}

// Within returns how many fit in some bytes, or 1.
func (p *Portion) Within(bytes int) int { return int(max(int64(bytes)/p.expected(), 1)) }

// Learn takes in an answer. Portions shrink at once, and grow by steps.
func (p *Portion) Learn(documents, bytes int) {
	const step = 4
	p.documentBytes.Store(max(int64(bytes/max(documents, 1)), p.expected()/step, 1))
}

// LearnFrom takes in the answer to a lookup.
func (p *Portion) LearnFrom(found map[string]doc.Held) {
	bytes := 0
	for _, held := range found {
		bytes += SizeOf(held.Object)
	}
	p.Learn(len(found), bytes)
}

// SizeOf returns about how many bytes a document has.
func SizeOf(document doc.Object) (bytes int) {
	for name, value := range document {
		bytes += len(name) + len(value)
	}
	return bytes
}
