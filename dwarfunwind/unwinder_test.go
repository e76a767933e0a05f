package dwarfunwind

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/etmprof/etmprof/profile"
	"github.com/etmprof/etmprof/regs"
)

func TestEveryInstruction(t *testing.T) {
	eachTarget(t, func(t *testing.T, f *fixture) {
		u := f.unwinder(NewTable(f.sections))
		for _, step := range f.Steps {
			stack := u.Unwind(f.thread(step))
			if got := f.names(stack.Frames); !step.Undescribed && (!slices.Equal(got, step.Stack) || stack.Stop != Whole) {
				t.Errorf("at %#x: %v (%v), want %v", step.Registers["pc"], got, stack.Stop, step.Stack)
			}
		}
	})
}

func TestOnlyCallersAreLookedUpInsideTheirCall(t *testing.T) {
	eachTarget(t, func(t *testing.T, f *fixture) {
		step := f.Steps[slices.IndexFunc(f.Steps, func(s recordedStep) bool { return s.Stack[0] == "helper" })]
		for i, frame := range f.unwinder(NewTable(f.sections)).Unwind(f.thread(step)).Frames {
			name, want := step.Stack[i], frame.PC-1
			interrupted := name == "helper" || name == "leaf"
			if interrupted || name == "[trampoline]" {
				want = frame.PC
			}
			if frame.Lookup != want || frame.Interrupted != interrupted {
				t.Errorf("%s: %+v", name, frame)
			}
		}
	})
}

func TestGuessesAreNeverFalse(t *testing.T) {
	eachTarget(t, func(t *testing.T, f *fixture) {
		u := f.unwinder(nil)
		for _, step := range f.Steps {
			stack := u.Unwind(f.thread(step))
			got := f.names(stack.Frames)
			if !isPrefix(got, step.Stack) || stack.Stop == Whole && len(got) < len(step.Stack) {
				t.Errorf("at %#x: %v (%v), want a part of %v", step.Registers["pc"], got, stack.Stop, step.Stack)
			}
			if len(got) > 1 && got[0] != "[trampoline]" && !stack.Frames[1].Guessed {
				t.Errorf("at %#x: a caller found without tables is not marked", step.Registers["pc"])
			}
		}
	})
}

func TestFramePointersStandInForTables(t *testing.T) {
	eachTarget(t, func(t *testing.T, f *fixture) {
		u, whole := f.unwinder(nil), 0
		for _, step := range f.Steps {
			if u.Unwind(f.thread(step)).Stop == Whole {
				whole++
			}
		}
		if whole*4 < len(f.Steps)*3 {
			t.Errorf("%d of %d stacks are whole", whole, len(f.Steps))
		}
	}, "x86-64-frames", "i386", "arm64", "riscv64", "loong64")
}

func TestArmProloguesStandInForTables(t *testing.T) {
	eachTarget(t, func(t *testing.T, f *fixture) {
		u := f.unwinder(nil)
		step := f.firstStep("helper")
		// Only grow, with its alloca, has a frame that its prologue does not size.
		if got, want := f.names(u.Unwind(f.thread(step)).Frames), step.Stack[:slices.Index(step.Stack, "grow")+1]; !isPrefix(want, got) {
			t.Errorf("got %v, want %v", got, want)
		}
	}, "a32", "t32")
}

func TestShortDumpGivesPartOfTheStack(t *testing.T) {
	eachTarget(t, func(t *testing.T, f *fixture) {
		u, random := f.unwinder(NewTable(f.sections)), rand.New(rand.NewPCG(1, 2))
		for _, step := range f.Steps {
			step.Memory = step.Memory[:random.IntN(len(step.Memory))]
			stack := u.Unwind(f.thread(step))
			got, want := f.names(stack.Frames), EndOfDump
			if len(got) == len(step.Stack) {
				want = Whole
			}
			if !step.Undescribed && (!isPrefix(got, step.Stack) || stack.Stop != want) {
				t.Errorf("at %#x with %d bytes: %v (%v), want a part of %v", step.Registers["pc"], len(step.Memory), got, stack.Stop, step.Stack)
			}
		}
	})
}

func TestRegisterThatWasNotSampled(t *testing.T) {
	f := openFixture("x86-64")
	step := f.Steps[slices.IndexFunc(f.Steps, func(s recordedStep) bool { return s.Stack[0] == "leaf" })]
	step.Registers = map[string]uint64{"pc": step.Registers["pc"], "rsp": step.Registers["rsp"]}
	stack := f.unwinder(NewTable(f.sections)).Unwind(f.thread(step))
	// Only grow, with its alloca, needs the frame pointer.
	if got := f.names(stack.Frames); !slices.Equal(got, []string{"leaf", "spill", "grow"}) || stack.Stop != NoRegister {
		t.Errorf("got %v (%v)", got, stack.Stop)
	}
}

func TestSignatureOfEveryWidth(t *testing.T) {
	f := openFixture("arm64-signed")
	// From its second instruction until it has saved it, spill has a signed link register.
	step := f.Steps[slices.IndexFunc(f.Steps, func(s recordedStep) bool { return s.Stack[0] == "spill" })+1]
	for _, bits := range []int{36, 39, 42, 47, 48, 52} {
		step.Registers["x30"] = step.Registers["x30"]&(1<<32-1) | (1<<55 - 1<<bits)
		if got := f.names(f.unwinder(NewTable(f.sections)).Unwind(f.thread(step)).Frames); !slices.Equal(got, step.Stack) {
			t.Errorf("with %d-bit addresses: %v, want %v", bits, got, step.Stack)
		}
	}
}

func TestMissingCodeIsTheReason(t *testing.T) {
	f := openFixture("x86-64-frames")
	thread := f.thread(f.Steps[10])
	if stack := NewUnwinder(func(*profile.Mapping) Code { return Code{} }).Unwind(thread); stack.Stop != NoBinary || len(stack.Frames) != 1 {
		t.Errorf("without the binary: %+v", stack)
	}
	thread.Space = &fixture{}
	if stack := f.unwinder(nil).Unwind(thread); stack.Stop != NoMapping || len(stack.Frames) != 1 {
		t.Errorf("without mappings: %+v", stack)
	}
}

// framePointerChain does what the kernel does.
func (f *fixture) framePointerChain(t *Thread) []Frame {
	record := f.arch.FrameRecord
	pc, _ := t.Registers.Get(regs.PC)
	sp, _ := t.Registers.Get(f.arch.SP)
	chain := []Frame{{PC: profile.Address(pc), Lookup: profile.Address(pc)}}
	for pointer, _ := t.Registers.Get(record.Pointer); pointer-sp < uint64(len(t.Stack)); pointer = t.Order.Uint64(t.Stack[pointer-sp:]) {
		if caller := profile.Address(t.Order.Uint64(t.Stack[pointer-sp+8:])); f.Find(caller) != nil {
			chain = append(chain, Frame{PC: caller, Lookup: caller - 1})
		}
	}
	return chain
}

func TestRepair(t *testing.T) {
	eachTarget(t, func(t *testing.T, f *fixture) {
		u, reported := f.unwinder(NewTable(f.sections)), 0
		for _, step := range f.Steps {
			if slices.Contains(step.Stack, "[trampoline]") {
				continue
			}
			thread := f.thread(step)
			chain := f.framePointerChain(thread)
			if got, skipped := u.Repair(thread, slices.Clone(chain)); skipped || !slices.Equal(f.names(got), step.Stack) {
				t.Errorf("at %#x: %v, want %v", step.Registers["pc"], f.names(got), step.Stack)
			}
			thread.Registers, thread.Stack = regs.Set{Arch: f.arch}, nil
			_, skipped := u.Repair(thread, chain)
			if lacks := len(chain) < len(step.Stack); skipped && !lacks || !skipped && step.Stack[0] == "leaf" {
				t.Errorf("at %#x without registers: skipped is %v for %v", step.Registers["pc"], skipped, f.names(chain))
			} else if skipped {
				reported++
			}
		}
		if reported == 0 {
			t.Error("no chain lacked a caller")
		}
	}, "x86-64-frames", "arm64")
}

func TestCachedRulesAllocateNothing(t *testing.T) {
	eachTarget(t, func(t *testing.T, f *fixture) {
		for _, table := range []*Table{NewTable(f.sections), nil} {
			u, threads := f.unwinder(table), f.threads()
			if n := testing.AllocsPerRun(3, func() { unwindEach(u, threads) }); n != 0 {
				t.Errorf("%v allocations", n)
			}
		}
	})
}

func (f *fixture) threads() (threads []*Thread) {
	for _, step := range f.Steps {
		threads = append(threads, f.thread(step))
	}
	return threads
}

func unwindEach(u *Unwinder, threads []*Thread) (frames int) {
	for _, t := range threads {
		frames += len(u.Unwind(t).Frames)
	}
	return frames
}

// timeFrames times passes over the threads of a few targets. A pass counts its frames.
func timeFrames(b *testing.B, prepare func(*fixture, *Unwinder) (pass func() int)) {
	for _, name := range []string{"x86-64", "x86-64-frames", "arm64-signed", "t32"} {
		b.Run(name, func(b *testing.B) {
			f := openFixture(name)
			pass, frames := prepare(f, f.unwinder(NewTable(f.sections))), 0
			for b.Loop() {
				frames += pass()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(frames), "ns/frame")
		})
	}
}

func BenchmarkUnwind(b *testing.B) {
	timeFrames(b, func(f *fixture, u *Unwinder) func() int {
		threads := f.threads()
		return func() int { return unwindEach(u, threads) }
	})
}
