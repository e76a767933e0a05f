// Spends its time under main > outer > inner, a good part of it in a PLT stub.
// Build it with -fno-builtin.
#include <stdlib.h>

volatile long sink;

static inline __attribute__((always_inline)) long distance(long i) { return labs(i - 1000); }

__attribute__((noinline)) void inner(void) {
	for (long i = 0; i < 40000000; i++) sink += distance(i);
}

__attribute__((noinline)) void outer(void) { inner(); }

int main(void) { outer(); }
