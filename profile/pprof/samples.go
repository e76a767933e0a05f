package pprof

import (
	"encoding/binary"
	"slices"

	"github.com/etmprof/etmprof/profile"
)

// writeSamples is given each location's packed IDs, and each thread's Label fields.
func writeSamples(out *gzipWriter, p *profile.Profile, frames, threadLabels [][]byte) {
	stacks := stackEncoder{stacks: p.Stacks, frames: frames, path: []encodedStack{{profile.Root, 0}}}
	var values []byte
	for i, s := range p.Samples {
		values = values[:0]
		for _, value := range p.ValuesOf(i) {
			values = binary.AppendUvarint(values, uint64(value))
		}
		leaf, callers, labels := frames[s.Leaf], stacks.encode(s.Callers), threadLabels[s.Thread]
		idBytes := len(leaf) + len(callers)

		b := appendFieldHead(out.piece.raw, profileSample, fieldSize(idBytes)+fieldSize(len(values))+len(labels))
		b = append(append(appendFieldHead(b, sampleLocationID, idBytes), leaf...), callers...)
		b = append(appendFieldHead(b, sampleValue, len(values)), values...)
		out.piece.raw = append(b, labels...)
		if len(out.piece.raw) >= pieceSize && !out.cut() {
			return
		}
	}
}

// A stackEncoder gives the packed location IDs of stacks. Neighbouring samples
// share most callers, so it keeps the last stack's bytes at the end of a buffer
// and rewrites only the inner frames that differ.
type stackEncoder struct {
	stacks []profile.Stack
	frames [][]byte

	buffer []byte
	path   []encodedStack // from the root to the last stack
	inner  []profile.StackID
}

// An encodedStack is the last size bytes of the buffer.
type encodedStack struct {
	id   profile.StackID
	size int
}

// encode returns bytes that are valid until the next call.
func (e *stackEncoder) encode(id profile.StackID) []byte {
	// Callers precede their callees, so the two paths meet as in a merge.
	top := len(e.path) - 1
	e.inner = e.inner[:0]
	for e.path[top].id != id {
		if e.path[top].id > id {
			top--
		} else {
			e.inner = append(e.inner, id)
			id = e.stacks[id].Callers
		}
	}
	e.path = e.path[:top+1]
	size := e.path[top].size
	for _, id := range slices.Backward(e.inner) {
		frame := e.frames[e.stacks[id].Location]
		size += len(frame)
		if size > len(e.buffer) {
			e.buffer = append(make([]byte, size, size+len(e.buffer)), e.buffer...)
		}
		copy(e.buffer[len(e.buffer)-size:], frame)
		e.path = append(e.path, encodedStack{id, size})
	}
	return e.buffer[len(e.buffer)-size:]
}
