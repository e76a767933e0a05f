// Package kallsyms reads a running kernel's symbols, as /proc/kallsyms lists them.
package kallsyms

import (
	"bytes"
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/etmprof/etmprof/internal/bulk"
	"github.com/etmprof/etmprof/internal/symtab"
	"github.com/etmprof/etmprof/internal/textfile"
	"github.com/etmprof/etmprof/profile"
)

// ErrHidden is the error for a listing in which every address is 0.
var ErrHidden = errors.New("every address is zero, because kernel.kptr_restrict or kernel.perf_event_paranoid hid them")

// shortestLine has a 32-bit address, a type and a name.
const shortestLine = len("c0008000 T _\n")

// pageSize bounds the last function of a module, which has no successor.
const pageSize = 4096

// A Listing holds the symbols of a kernel and its modules. Its addresses are
// those of one boot.
type Listing struct {
	symbols []symbol // by address
	names   []byte   // each ended by a NUL
	modules []string // modules[0] is "", the kernel itself
}

type symbol struct {
	address    profile.Address
	name, size uint32 // of the name, in names
	module     int32
	isCode     bool
}

// Parse reads a listing. It skips lines that are not symbols, and does not
// keep data.
func Parse(data []byte) (*Listing, error) {
	lines, err := textfile.Lines(data)
	if err != nil {
		return nil, err
	}
	count := bytes.Count(data, []byte{'\n'}) + 1
	l := &Listing{
		symbols: bulk.Grow([]symbol(nil), min(count, len(data)/shortestLine)),
		names:   make([]byte, 0, len(data)*2/3),
		modules: []string{""},
	}
	numbers, hidden := map[string]int32{"": 0}, false
	for line := range lines {
		number, rest := textfile.Field(line)
		kind, rest := textfile.Field(rest)
		name, module := textfile.Field(rest)
		address, ok := textfile.Hex(number)
		if !ok || len(kind) != 1 || len(name) == 0 {
			continue
		}
		if address == 0 {
			hidden = true
			continue
		}
		s := symbol{address: profile.Address(address), name: uint32(len(l.names)), size: uint32(len(name))}
		s.isCode = kind[0]|0x20 == 't' || kind[0]|0x20 == 'w'
		if len(module) > 0 {
			s.module = l.number(ModuleName(string(module)), numbers)
		}
		if !symtab.IsInnerLabel(name) {
			l.symbols, l.names = append(l.symbols, s), append(append(l.names, name...), 0)
		}
	}
	switch {
	case len(l.symbols) == 0 && hidden:
		return nil, ErrHidden
	case len(l.symbols) == 0:
		return nil, errors.New("no line has the form ADDRESS TYPE NAME")
	}
	l.sort()
	return l, nil
}

func (l *Listing) number(module string, numbers map[string]int32) int32 {
	n, ok := numbers[module]
	if !ok {
		n = int32(len(l.modules))
		numbers[module], l.modules = n, append(l.modules, module)
	}
	return n
}

func (l *Listing) sort() {
	byAddress := func(a, b symbol) int { return cmp.Compare(a.address, b.address) }
	if !slices.IsSortedFunc(l.symbols, byAddress) {
		slices.SortFunc(l.symbols, func(a, b symbol) int { return cmp.Or(byAddress(a, b), cmp.Compare(a.name, b.name)) })
	}
}

func (l *Listing) nameOf(s symbol) []byte { return l.names[s.name:][:s.size] }

// ModuleName gives one spelling for "[snd_pcm]" and "/lib/snd-pcm.ko.xz".
func ModuleName(nameOrPath string) string {
	name, _, _ := strings.Cut(strings.ToLower(path.Base(nameOrPath)), ".ko")
	return strings.ReplaceAll(strings.Trim(name, "[] \t"), "-", "_")
}

// Address returns the address of a symbol of the kernel itself.
func (l *Listing) Address(name string) (profile.Address, bool) {
	want := []byte(name)
	for _, s := range l.symbols {
		if s.module == 0 && int(s.size) == len(want) && bytes.EqualFold(l.nameOf(s), want) {
			return s.address, true
		}
	}
	return 0, false
}

// Functions returns the functions of the modules that keep admits, the kernel
// being "", moved by shift. Each runs to the next symbol of any kind.
func (l *Listing) Functions(keep func(module string) bool, shift profile.Address) *symtab.Table {
	kept := make([]bool, len(l.modules))
	for i, module := range l.modules {
		kept[i] = keep(module)
	}
	var b symtab.Builder
	if kept[0] {
		b.Grow(len(l.symbols))
	}
	add, next := b.Refer(l.names), 0
	for _, s := range l.symbols {
		for next < len(l.symbols) && l.symbols[next].address <= s.address {
			next++
		}
		if !s.isCode || !kept[s.module] || !symtab.IsFunctionName(l.nameOf(s)) {
			continue
		}
		size := pageSize - s.address%pageSize
		if next < len(l.symbols) && l.symbols[next].module == s.module && l.symbols[next].address-s.address <= maxFunctionSize {
			size = l.symbols[next].address - s.address
		}
		add(profile.LinkAddress(s.address+shift), uint64(size), s.name)
	}
	return b.Table()
}

// maxFunctionSize is the distance past which the next symbol is taken to be in
// another allocation, as a module's data and each BPF program are. The largest
// functions of a kernel have tens of kilobytes.
const maxFunctionSize = 1 << 20
