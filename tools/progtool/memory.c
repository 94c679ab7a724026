/* How the process gets memory. Two libraries do not report that it ran out. */
#include "process.h"

#include <errno.h>
#include <jansson.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static _Noreturn void give_up(const char *message) {
    remove_temporary_files();
    fputs(message, stderr);
    _exit(EXIT_FAILURE);
}

static void *allocate_or_give_up(size_t size) {
    void *memory = malloc(size);
    if (!memory)
        give_up("progtool: out of memory\n");
    return memory;
}

void watch_memory(void) {
    json_set_alloc_funcs(allocate_or_give_up, free);
}

void give_back_large_blocks(void) {
#ifdef M_MMAP_THRESHOLD
    enum { LARGE = 4 << 20 };
    mallopt(M_MMAP_THRESHOLD, LARGE);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGE);
#endif
}

#if defined(__GLIBC__) && defined(__LP64__)
/* OpenBLAS asks for its buffers until it gets them, the first ones before main(). Shared libraries call this function
 * for mmap(), whereas ours call mmap64(), so it is the one place from which to see that and to end it. */
__attribute__((visibility("default"))) void *mmap_for_libraries(void *at, size_t size, int access, int flags, int file,
                                                                off_t offset) __asm__("mmap");

void *mmap_for_libraries(void *at, size_t size, int access, int flags, int file, off_t offset) {
    enum { MOST_REFUSALS = 100 };
    static atomic_int refusals;
    void *mapping = mmap64(at, size, access, flags, file, offset);
    if (mapping == MAP_FAILED && errno == ENOMEM && ++refusals == MOST_REFUSALS)
        give_up("progtool: out of memory: OpenBLAS cannot reserve its buffers, of which it wants one for each thread\n"
                "  raise `ulimit -v`, or set OMP_NUM_THREADS=1\n");
    return mapping;
}
#endif
