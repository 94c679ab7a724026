/* Lets AddressSanitizer see into memory that we divide up ourselves. Without it, all of this is nothing. */
#ifndef PT_BASE_POISON_H
#define PT_BASE_POISON_H

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
enum { PT_RED_ZONE = 16 }; /* the least gap after an allocation, in which an overrun shows */
#else
#define ASAN_POISON_MEMORY_REGION(at, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(at, size) ((void)0)
enum { PT_RED_ZONE = 0 };
#endif

#endif
