package pprof

import (
	"bytes"
	"cmp"
	"slices"

	proto "github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etmprof/etmprof/internal/plain"
	"github.com/etmprof/etmprof/profile"
)

// tables is all of a Profile message but its samples, and the encoded parts
// that samples are made of.
type tables struct {
	encoded   []byte // by the library
	locations []byte
	frames    [][]byte // by LocationID: packed location IDs, innermost first
	labels    [][]byte // by ThreadID: Label fields
}

func encodeTables(p *profile.Profile, splitInlined bool) (*tables, error) {
	b := tableBuilder{
		mappings:  map[*profile.Mapping]uint64{},
		functions: map[profile.Function]uint64{},
		seen:      map[functionInFile]uint64{},
	}
	b.addMetrics(p)
	b.addMappings(p.Mappings)
	locations, frames := b.encodeLocations(p.Locations, splitInlined)

	var encoded bytes.Buffer
	if err := b.message.WriteUncompressed(&encoded); err != nil {
		return nil, err
	}
	strings := extendStrings(encoded.Bytes())
	labels := make([][]byte, len(p.Threads))
	for i, thread := range p.Threads {
		labels[i] = encodeLabels(thread, strings)
	}
	return &tables{strings.message, locations, frames, labels}, nil
}

// A tableBuilder numbers each table from 1 in order, which Parca requires.
type tableBuilder struct {
	message   proto.Profile
	mappings  map[*profile.Mapping]uint64
	functions map[profile.Function]uint64
	seen      map[functionInFile]uint64 // saves hashing a function's names again
}

type functionInFile struct {
	function *profile.Function
	file     string
}

func (b *tableBuilder) addMetrics(p *profile.Profile) {
	m := &b.message
	for _, metric := range p.Metrics {
		last := &proto.ValueType{Type: plain.UTF8(metric.Name), Unit: metric.Unit}
		m.SampleType = append(m.SampleType, last)
		m.DefaultSampleType = last.Type
		// pprof compares only profiles of one period type. This way a trace
		// with cycles compares with one without.
		if m.PeriodType == nil || m.PeriodType.Type != profile.Instructions.Name {
			m.PeriodType = last
		}
	}
	m.Period = 1
	if samples := p.MetricIndex("samples"); samples >= 0 {
		m.Period = max(p.Total(len(p.Metrics)-1)/max(p.Total(samples), 1), 1)
	}
}

func (b *tableBuilder) addMappings(mappings []*profile.Mapping) {
	for i, m := range mappings {
		b.mappings[m] = uint64(i + 1)
		b.message.Mapping = append(b.message.Mapping, &proto.Mapping{
			ID:    uint64(i + 1),
			Start: uint64(m.Start), Limit: uint64(m.End), Offset: uint64(m.Offset),
			File: plain.UTF8(m.Binary.Path), BuildID: m.Binary.BuildID,
			// Without all four, pprof looks for the binary and symbolizes again.
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		})
	}
}

// encodeLocations returns the Location fields, and each location's packed IDs.
func (b *tableBuilder) encodeLocations(locations []profile.Location, splitInlined bool) (encoded []byte, frames [][]byte) {
	const usualSize = 32
	encoded, frames = make([]byte, 0, usualSize*len(locations)), make([][]byte, len(locations))
	var ids, location, line []byte
	id := uint64(0)
	for i, l := range locations {
		perLocation, start := len(l.Lines), len(ids)
		if splitInlined {
			perLocation = 1
		}
		for lines := range slices.Chunk(l.Lines, perLocation) {
			id++
			location = appendNumberField(location[:0], locationID, id)
			location = appendNumberField(location, locationMappingID, b.mappings[l.Mapping])
			location = appendNumberField(location, locationAddress, uint64(l.Address))
			for _, source := range lines {
				line = appendNumberField(line[:0], lineFunctionID, b.function(source))
				line = appendNumberField(line, lineLine, uint64(source.Line))
				location = appendBytesField(location, locationLine, line)
			}
			encoded, ids = appendBytesField(encoded, profileLocation, location), protowire.AppendVarint(ids, id)
		}
		frames[i] = ids[start:]
	}
	return encoded, frames
}

// function returns the ID of the entry for a line. A line of pprof's has no file but its
// function's, so a function has an entry for each file that its lines are in.
func (b *tableBuilder) function(line profile.Line) uint64 {
	key := functionInFile{line.Function, line.File}
	if id := b.seen[key]; id != 0 {
		return id
	}
	f := *line.Function
	if line.File != "" && f.File != "" && line.File != f.File {
		f.StartLine = 0 // which is a line of the other file
	}
	f.File = cmp.Or(line.File, f.File)
	id := b.functions[f]
	if id == 0 {
		id = uint64(len(b.functions) + 1)
		b.functions[f] = id
		b.message.Function = append(b.message.Function, &proto.Function{
			ID:   id,
			Name: plain.UTF8(f.Name), SystemName: plain.UTF8(cmp.Or(f.SystemName, f.Name)),
			Filename: plain.UTF8(f.File), StartLine: int64(f.StartLine),
		})
	}
	b.seen[key] = id
	return id
}
