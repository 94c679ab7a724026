/* NumPy's archives of named arrays. The offsets of a ragged `x` are the arrays `x.lod0`, `x.lod1` and so on,
 * and the table of a nested one is `x.sizes`. */
#ifndef PT_IO_NPZ_H
#define PT_IO_NPZ_H

#include "ir/tensor.h"

/* Appends the arrays of an .npz, in its order, or that of a lone .npy under the name "". Their data is row-major, in
 * this machine's byte order, and lasts as long as `arena`. Errors start with the path. */
bool pt_npz_load(pt_arena *arena, const char *path, pt_named_tensors *tensors, pt_error *error);
bool pt_npz_parse(pt_arena *arena, pt_bytes bytes, pt_named_tensors *tensors, pt_error *error);

/* bf16 is written as float32, and a repeated name once. A path that ends in .npy takes exactly one dense tensor. A
 * failure leaves an earlier file as it was. Nothing stays in `scratch`. */
bool pt_npz_save(pt_arena *scratch, const char *path, const pt_named_tensor *tensors, size_t count, pt_error *error);
/* What that would write. */
bool pt_npz_print(pt_arena *arena, const char *path, const pt_named_tensor *tensors, size_t count, pt_bytes *out,
                  pt_error *error);

#endif
