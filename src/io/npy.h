/* One array in NumPy's .npy format. */
#ifndef PT_IO_NPY_H
#define PT_IO_NPY_H

#include "ir/tensor.h"

/* The tensor's data is a row-major copy in the pool. */
bool pt_npy_parse(pt_arena *scratch, pt_bytes bytes, pt_pool *pool, pt_tensor *out, pt_error *error);
/* bf16, which NumPy lacks, becomes float32. */
bool pt_npy_print(pt_arena *arena, const pt_tensor *tensor, pt_bytes *out, pt_error *error);

/* A code is "f4", "b1" and so on. These give PT_NO_DTYPE and NULL for what the other side lacks. */
pt_dtype pt_numpy_dtype(const char *code);
const char *pt_numpy_code(pt_dtype dtype);
/* Fills the tensor from elements whose first axis varies fastest. */
void pt_copy_from_fortran_order(pt_tensor *out, const uint8_t *source);

#endif
