/* Counted blocks of memory for tensor data, and a pool that reuses them. Neither is shared between threads. */
#ifndef PT_IR_BUFFER_H
#define PT_IR_BUFFER_H

#include "base/arena.h"

typedef struct pt_pool pt_pool;
typedef struct pt_buffer pt_buffer;

/* It goes when the arena does, and takes all its buffers along, whether they were released or not. */
pt_pool *pt_pool_new(pt_arena *arena);
/* Large buffers then lie in one region for as long as they fit in this much, which wastes less than several would. */
void pt_pool_reserve(pt_pool *pool, size_t bytes);
/* The most that was in use at once. */
size_t pt_pool_peak_bytes(const pt_pool *pool);

/* Uninitialised, aligned for any vector, and with one reference. NULL on failure. With a NULL pool it stands alone. */
pt_buffer *pt_buffer_new(pt_pool *pool, size_t bytes, pt_error *error);
void *pt_buffer_data(pt_buffer *buffer);
/* Has `drop(data)` called when the last reference is released: for a buffer that holds references itself. */
void pt_buffer_on_drop(pt_buffer *buffer, void (*drop)(void *data));
size_t pt_buffer_references(const pt_buffer *buffer);
/* Both take NULL. */
pt_buffer *pt_buffer_retain(pt_buffer *buffer);
void pt_buffer_release(pt_buffer *buffer);

#endif
