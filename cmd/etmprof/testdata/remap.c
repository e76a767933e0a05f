// Moves the text of spin.c to an anonymous huge page before main, in either of
// the ways that runtimes do. Build it with -fno-toplevel-reorder.
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE 0x200000

asm(".text\n.balign 0x200000\ntext:");
#include "spin.c"
asm(".text\n.balign 0x200000");

extern char text[] __attribute__((visibility("hidden")));

static char *anonymous(char *at, int flags) {
	char *page = mmap(at, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
	if (page == MAP_FAILED) abort();
	madvise(page, HUGE_PAGE, MADV_HUGEPAGE);
	return page;
}

__attribute__((constructor)) static void remap(void) {
	char *copy = memcpy(anonymous(0, 0), text, HUGE_PAGE);
#ifdef MREMAP
	if (mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text) abort();
#else
	memcpy(anonymous(text, MAP_FIXED), copy, HUGE_PAGE);
#endif
	if (mprotect(text, HUGE_PAGE, PROT_READ | PROT_EXEC)) abort();
}
