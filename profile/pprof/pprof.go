// Package pprof writes a profile in pprof's format, gzipped profile.proto.
//
// The file is fully symbolized, so no tool needs the binaries to show it. Its
// sample types are the profile's metrics. Samples carry the labels comm, pid,
// tid and cpu, where those are known.
package pprof

import (
	"io"
	"runtime"

	"github.com/etmprof/etmprof/profile"
)

// Options says how to write. The zero value suits pprof and the Go compiler.
type Options struct {
	// SplitInlined gives each inlined frame a location of its own, for viewers
	// such as speedscope that show one frame for a location. Go's -pgo would
	// lose call edges by it.
	SplitInlined bool

	// Jobs is how many goroutines compress; 0 is one for each core. The bytes
	// do not depend on it.
	Jobs int
}

// Write writes p to w.
func Write(w io.Writer, p *profile.Profile, o Options) error {
	if o.Jobs <= 0 {
		o.Jobs = runtime.GOMAXPROCS(0)
	}
	// Fields of a message may come in any order. The library encodes the small
	// tables. The large ones follow, and are compressed as they are encoded.
	header, err := encodeHeader(p)
	if err != nil {
		return err
	}
	out := newGzipWriter(w, o.Jobs)
	out.write(header)
	strings, functions := continueStrings(out, header), newFunctionTable(len(p.Locations))
	frames := writeLocations(out, p, functions, o.SplitInlined)
	functions.write(out, strings)
	labels := make([][]byte, len(p.Threads))
	for i, thread := range p.Threads {
		labels[i] = encodeLabels(thread, strings)
	}
	writeSamples(out, p, frames, labels)
	return out.close()
}
