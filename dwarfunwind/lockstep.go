package dwarfunwind

import (
	"encoding/binary"

	"github.com/etmprof/etmprof/internal/cursor"
	"github.com/etmprof/etmprof/profile"
	"github.com/etmprof/etmprof/regs"
)

// A lockstep takes many walks outward, one frame each at a time. Every step waits
// for a word of a cold stack dump and then for the rule cache. One walk can only
// wait for these in turn, but the waits of different walks overlap.
type lockstep struct {
	lanes   []lane
	touched uint32 // keeps the compiler from dropping the reads
}

// A lane is a walk that has not ended.
type lane struct {
	*walk
	slot *[8]byte // where its next return address lies, or noSlot
	word uint64   // what is there
}

var noSlot = new([8]byte)

// run takes the lanes to their ends, and sets their Stop.
func (l *lockstep) run(cache *addressCache) {
	lanes, touched := l.lanes, l.touched
	for len(lanes) > 0 {
		for i := range lanes {
			lanes[i].word = binary.LittleEndian.Uint64(lanes[i].slot[:])
		}
		for i := range lanes {
			touched += cache[slotOf(lanes[i].word, false)].space
		}
		going := lanes[:0]
		for _, lane := range lanes {
			if lane.slot == noSlot || !lane.stride(profile.Address(lane.word)) {
				if lane.stop = lane.advance(); lane.stop != proceed {
					continue
				}
			}
			lane.slot = lane.returnSlot()
			going = append(going, lane)
		}
		lanes = going
	}
	l.lanes, l.touched = lanes, touched
}

// returnSlot works out the last frame's CFA, and finds its return address in the
// dump if the rule is quick.
func (w *walk) returnSlot() *[8]byte {
	depth := len(w.states) - 1
	s := &w.states[depth]
	if !s.rule.quick || s.rule.partial != nil || w.findCFA(depth) != proceed {
		return noSlot
	}
	if slot := w.inStack(s.cfa+uint64(s.rule.returnOffset), len(noSlot)); slot != nil {
		return (*[8]byte)(slot)
	}
	return noSlot
}

// isPlain reports whether a rule finds an ordinary 64-bit return address at an
// offset from the CFA. Most are like that.
func (r *rule) isPlain(arch *regs.Arch) bool {
	return r.stop == proceed && r.quick && !r.signal && !r.signed && arch.WordSize == 8 && arch.ExceptionFrame == nil
}

// stride takes a step that needs no judgement: by a plain rule, to a caller that
// is in the cache. It leaves all others, and every way to end, to advance.
func (w *walk) stride(pc profile.Address) bool {
	s, p := &w.states[len(w.states)-1], &w.rules.byAddress[slotOf(uint64(pc), false)]
	sp := s.cfa - uint64(w.arch.CFABias)
	if !s.rule.plain || w.order != cursor.LittleEndian || sp <= s.sp || len(w.states) == MaxFrames ||
		p.pc != pc || p.space != w.spaceID || p.interrupted || p.mapping == nil || p.rule.trampoline || pc == 0 {
		return false
	}
	w.add(p, pc, sp)
	return true
}
