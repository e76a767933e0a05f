package pprof

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
)

const (
	// pieceSize is many times deflate's window, so that cutting costs little,
	// and small enough to stay in a core's cache.
	pieceSize = 128 << 10

	compressionLevel = 1

	// maxJobs can compress more than one goroutine can encode.
	maxJobs = 8
)

// gzipHeader has no name and no time, and an unknown system (RFC 1952).
const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

// A gzipWriter compresses pieces on several goroutines. Each piece ends on a
// byte boundary and refers to no other, so together they are one deflate stream
// in one gzip member; not every reader goes on to a second member.
type gzipWriter struct {
	piece *piece // being filled

	out   io.Writer
	err   error
	ring  []piece
	turn  int
	crc   uint32
	total uint32 // modulo 2³², as the trailer has it
}

type piece struct {
	raw        []byte
	packed     bytes.Buffer
	compressor *flate.Writer
	busy       sync.WaitGroup
}

func newGzipWriter(out io.Writer, jobs int) *gzipWriter {
	// With one job, filling and compressing take turns.
	pieces := 1
	if jobs > 1 {
		pieces = min(jobs, maxJobs) + 1
	}
	g := &gzipWriter{out: out, ring: make([]piece, pieces)}
	g.piece = &g.ring[0]
	g.emit([]byte(gzipHeader))
	return g
}

func (g *gzipWriter) write(data []byte) {
	for len(data) > 0 {
		n := min(len(data), pieceSize-len(g.piece.raw))
		g.piece.raw, data = append(g.piece.raw, data[:n]...), data[n:]
		if len(g.piece.raw) >= pieceSize {
			g.cut()
		}
	}
}

// cut ends the piece, and reports whether writing can go on.
func (g *gzipWriter) cut() bool {
	g.start((*flate.Writer).Flush)
	g.advance()
	return g.err == nil
}

func (g *gzipWriter) close() error {
	g.start((*flate.Writer).Close)
	for range g.ring {
		g.advance()
	}
	g.emit(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, g.crc), g.total))
	return g.err
}

func (g *gzipWriter) start(finish func(*flate.Writer) error) {
	p := g.piece
	g.crc = crc32.Update(g.crc, crc32.IEEETable, p.raw)
	g.total += uint32(len(p.raw))
	p.busy.Go(func() {
		// The level is valid, and writing to memory cannot fail.
		if p.compressor == nil {
			p.compressor, _ = flate.NewWriter(nil, compressionLevel)
		}
		p.compressor.Reset(&p.packed)
		p.compressor.Write(p.raw)
		finish(p.compressor)
	})
}

// advance writes out the oldest piece, and makes it the one to fill.
func (g *gzipWriter) advance() {
	g.turn++
	g.piece = &g.ring[g.turn%len(g.ring)]
	g.piece.busy.Wait()
	g.emit(g.piece.packed.Bytes())
	g.piece.packed.Reset()
	g.piece.raw = g.piece.raw[:0]
}

func (g *gzipWriter) emit(data []byte) {
	if g.err == nil && len(data) > 0 {
		_, g.err = g.out.Write(data)
	}
}
