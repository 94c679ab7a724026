#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>

void pt_prefer_huge_pages(void *at, size_t bytes) {
#ifdef MADV_HUGEPAGE
    const size_t huge = PT_HUGE_PAGE, skipped = -(uintptr_t)at % huge;
    if (bytes >= skipped + huge)
        madvise((char *)at + skipped, (bytes - skipped) / huge * huge, MADV_HUGEPAGE);
#endif
}

/* Touching one page of a file maps its neighbours too, up to a huge page. */
void pt_drop_file_pages(const void *mapping, size_t mapped_bytes, const void *at, size_t bytes) {
    const size_t huge = PT_HUGE_PAGE, offset = (uintptr_t)at - (uintptr_t)mapping;
    if (offset >= mapped_bytes || !bytes)
        return;
    size_t first = offset / huge * huge, end = (offset + bytes + huge - 1) / huge * huge;
    madvise((char *)mapping + first, (end < mapped_bytes ? end : mapped_bytes) - first, MADV_DONTNEED);
}
