/* One array in NumPy's .npy format. */
#ifndef PT_IO_NPY_H
#define PT_IO_NPY_H

#include "ir/tensor.h"

/* The tensor's data is a row-major copy in the pool. */
bool pt_npy_parse(pt_arena *scratch, pt_bytes bytes, pt_pool *pool, pt_tensor *out, pt_error *error);
/* bf16, which NumPy lacks, becomes float32. */
bool pt_npy_print(pt_arena *arena, const pt_tensor *tensor, pt_bytes *out, pt_error *error);

#endif
