/* Splitting a loop over threads. OpenBLAS shares these threads, and runs serially when called from a part. */
#ifndef PT_KERNELS_PARALLEL_H
#define PT_KERNELS_PARALLEL_H

#include <stdint.h>

/* `worker` is below pt_thread_count(), and no two parts that run at once share it. */
typedef void pt_loop_part(void *context, int64_t first, int64_t end, int worker);

/* Covers [0, count). `cost` is roughly the arithmetic operations in one index; a small loop stays on this thread. */
void pt_parallel_for(int64_t count, int64_t cost, pt_loop_part *part, void *context);

/* Both concern the calling thread only. */
int pt_thread_count(void);
void pt_set_thread_count(int count);

#endif
