/* Advice to the system about memory. None of it changes what the memory holds. */
#ifndef PT_BASE_PAGES_H
#define PT_BASE_PAGES_H

#include <stddef.h>

enum { PT_HUGE_PAGE = 2 << 20 };

/* For memory that will be used whole, or from its start without gaps. */
void pt_prefer_huge_pages(void *at, size_t bytes);
/* The pages of a read-only mapping of a file that lie around these bytes stop counting as this process's, until they
 * are read again. Bytes outside the mapping are left alone. */
void pt_drop_file_pages(const void *mapping, size_t mapped_bytes, const void *at, size_t bytes);

#endif
