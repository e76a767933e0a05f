package sampling

import (
	"context"
	"sync"

	"github.com/etmprof/etmprof/internal/addrspace"
	"github.com/etmprof/etmprof/internal/perfdata"
	"github.com/etmprof/etmprof/profile"
)

const (
	// batchSize makes the hand-over between goroutines cheap beside the work.
	batchSize = 64

	// batchesPerWorker lets the others go on while one waits for a binary.
	batchesPerWorker = 16
)

// A sample is one that is on its way to the tally.
type sample struct {
	perfdata.Sample
	thread profile.Thread
	space  *addrspace.Space
	echo   bool // it is another event's share of the sample before it

	outcome
}

// An outcome is what a worker found out about a sample.
type outcome struct {
	end          int // of its frames in the batch
	kernelFrames int
	ending       ending
	hasDump      bool // and registers by which to unwind it
	guessed      bool
	skipsCaller  bool

	// For an unwound stack, the stack pointers of its first and last frames.
	sp, top uint64
}

type batch struct {
	samples []sample
	frames  []Frame
	number  int // in the order of filling
}

// A queue passes a fixed number of batches round, so that memory does not grow
// with the file. No send can block, since each channel has room for them all.
type queue struct {
	ctx          context.Context
	free, toWork chan *batch
	filling      *batch
	filled       int

	mu       sync.Mutex
	finished []*batch // by number, modulo how many there are
	counted  int
	counting bool
}

func newQueue(ctx context.Context, workers int) *queue {
	n := batchesPerWorker * workers
	q := &queue{ctx: ctx, free: make(chan *batch, n), toWork: make(chan *batch, n), finished: make([]*batch, n)}
	for range n {
		q.free <- &batch{}
	}
	return q
}

func (q *queue) add(s *sample) error {
	if q.filling == nil {
		select {
		case q.filling = <-q.free:
		case <-q.ctx.Done():
			return q.ctx.Err()
		}
	}
	if q.filling.samples = append(q.filling.samples, *s); len(q.filling.samples) == batchSize {
		q.flush()
	}
	return nil
}

func (q *queue) flush() {
	if q.filling != nil {
		q.filling.number = q.filled
		q.toWork <- q.filling
		q.filling, q.filled = nil, q.filled+1
	}
}

func (q *queue) close() { close(q.toWork) }

// work takes batches as they come, and passes them to count one at a time, in the
// order that they were filled. That is done by whichever worker finds the next
// one ready, because it mostly has that batch in its cache.
func (q *queue) work(find func(*batch), count func(*batch) error) error {
	for b := range q.toWork {
		find(b)
		for b = q.takeTurn(b); b != nil; b = q.keepTurn(b) {
			if err := count(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeTurn hands in a finished batch, and returns the next to count, if any.
func (q *queue) takeTurn(finished *batch) *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.finished[finished.number%len(q.finished)] = finished; q.counting {
		return nil
	}
	return q.next()
}

// keepTurn frees a batch that has been counted, and returns the next, if any.
func (q *queue) keepTurn(counted *batch) *batch {
	counted.samples, counted.frames = counted.samples[:0], counted.frames[:0]
	q.free <- counted
	q.mu.Lock()
	defer q.mu.Unlock()
	q.counted++
	return q.next()
}

func (q *queue) next() (b *batch) {
	slot := &q.finished[q.counted%len(q.finished)]
	b, *slot = *slot, nil
	q.counting = b != nil
	return b
}
