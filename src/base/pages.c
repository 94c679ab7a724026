#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

void pt_prefer_huge_pages(void *at, size_t bytes) {
#ifdef MADV_HUGEPAGE
    const size_t huge = PT_HUGE_PAGE, skipped = -(uintptr_t)at % huge;
    if (bytes >= skipped + huge)
        madvise((char *)at + skipped, (bytes - skipped) / huge * huge, MADV_HUGEPAGE);
#endif
}

void pt_drop_file_pages(const void *at, size_t bytes) {
    size_t before = (uintptr_t)at % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)at - before, bytes + before, MADV_DONTNEED);
}
