package dwarfunwind

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/etmprof/etmprof/regs"
	"github.com/go-delve/delve/pkg/dwarf/op"
)

// evaluator runs expressions with the stack pointer at 0x8000, where memory
// counts up from 1.
func evaluator(arch *regs.Arch, order binary.ByteOrder) func(...byte) (uint64, Stop) {
	f := openFixture("x86-64")
	w := &f.unwinder(nil).single
	thread := &Thread{
		Space: f, Order: order, Stack: []byte{1, 2, 3, 4, 5, 6, 7, 8},
		Registers: arch.Named(map[string]uint64{"rsp": 0x8000, "esp": 0x8000, "rbx": 40, "ebx": 40}),
	}
	return func(expression ...byte) (uint64, Stop) {
		w.attach(thread)
		w.begin(f.text.Start)
		return w.evaluate(0, expression)
	}
}

func TestExpressions(t *testing.T) {
	wide, narrow := evaluator(regs.AMD64, binary.LittleEndian), evaluator(regs.I386, binary.BigEndian)
	for _, test := range []struct {
		name       string
		run        func(...byte) (uint64, Stop)
		expression []byte
		want       uint64
		stop       Stop
	}{
		{"deref", wide, []byte{opBreg0 + 7, 0, opDeref}, 0x0807060504030201, proceed},
		{"big-endian deref", narrow, []byte{opBreg0 + 4, 4, opDeref}, 0x05060708, proceed},
		{"deref_size", wide, []byte{opBregx, 7, 1, opDerefSize, 3}, 0x040302, proceed},
		{"reg", wide, []byte{opReg0 + 3, opRegx, 3, opPlus}, 80, proceed},
		{"words wrap", narrow, []byte{opLit0, opLit0 + 1, opMinus}, 0xffffffff, proceed},
		{"division is signed", narrow, []byte{opConst1u + 1, 0xf8, opLit0 + 2, opDiv, opAbs}, 4, proceed},
		{"comparison is signed", narrow, []byte{opConsts, 0x7f, opLit0, opLt}, 1, proceed},
		{"shra", narrow, []byte{opConsts, 0x70, opLit0 + 2, opShra, opNeg}, 4, proceed},
		{"mod", wide, []byte{opConstu, 47, opLit0 + 5, opMod}, 2, proceed},
		{"rot", wide, []byte{opLit0 + 1, opLit0 + 2, opLit0 + 3, opRot, opPick, 2}, 3, proceed},
		{"loop", wide, []byte{opLit0 + 9, opLit0 + 3, opSwap, opPlusUconst, 2, opSwap, opLit0 + 1, opMinus, opDup, opBra, 0xf6, 0xff, opDrop}, 15, proceed},
		{"past the dump", wide, []byte{opBreg0 + 7, 1, opDeref}, 0, EndOfDump},
		{"not sampled", wide, []byte{opBreg0 + 6, 0}, 0, NoRegister},
		{"endless", wide, []byte{opSkip, 0xfd, 0xff}, 0, BadTable},
		{"jumps out", wide, []byte{opLit0, opSkip, 9, 0}, 0, BadTable},
		{"by zero", wide, []byte{opLit0 + 1, opLit0, opDiv}, 0, BadTable},
		{"no operand", wide, []byte{opPlusUconst, 1}, 0, BadTable},
		{"too many operands", wide, slices.Repeat([]byte{opLit0}, maxOperands+1), 0, BadTable},
	} {
		if got, stop := test.run(test.expression...); stop != test.stop || stop == proceed && got != test.want {
			t.Errorf("%s: got %#x (%v), want %#x (%v)", test.name, got, stop, test.want, test.stop)
		}
	}
}

func TestArithmeticAgainstDelve(t *testing.T) {
	run, random := evaluator(regs.AMD64, binary.LittleEndian), rand.New(rand.NewPCG(3, 4))
	binaryOps := []byte{opAnd, opOr, opXor, opPlus, opMinus, opMul, opEq, opGe, opGt, opLe, opLt, opNe}
	unaryOps := []byte{opNeg, opNot, opAbs}
	for range 1000 {
		expression := []byte{opLit0 + byte(random.IntN(32))}
		for range random.IntN(6) {
			kind := byte(random.IntN(8))
			expression = append(append(expression, opConst1u+kind), binary.LittleEndian.AppendUint64(nil, random.Uint64())[:1<<(kind/2)]...)
			expression = append(expression, unaryOps[random.IntN(len(unaryOps))], binaryOps[random.IntN(len(binaryOps))])
		}
		want, _, err := op.ExecuteStackProgram(op.DwarfRegisters{ByteOrder: binary.LittleEndian}, expression, 8, nil)
		if got, stop := run(expression...); err != nil || stop != proceed || got != uint64(want) {
			t.Fatalf("% x: got %#x (%v), want %#x (%v)", expression, got, stop, uint64(want), err)
		}
	}
}
