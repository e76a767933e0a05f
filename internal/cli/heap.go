package cli

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/etmprof/etmprof/internal/bulk"
)

// firstHeap is what most recordings need in all.
const firstHeap = 128 << 20

// prepareHeap makes the first part of the heap cheap to fill. It gets huge pages,
// since faults on small ones would take a tenth of a run. And it is not collected
// until it is full, since the collections of a growing heap free next to nothing.
func prepareHeap() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const runtimeGoal = 4 << 20 // which the percentage scales
	usual := debug.SetGCPercent(100 * firstHeap / runtimeGoal)
	bulk.Make[byte](0, firstHeap) // its addresses keep the advice when they are used again
	runtime.GC()
	runtime.AddCleanup(new([64]byte), func(usual int) { debug.SetGCPercent(usual) }, usual)
}
