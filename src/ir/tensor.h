/* The value of a variable while a program runs. Data is contiguous and row-major, and does not change once its op has
 * finished, so tensors share it freely. A zeroed pt_tensor holds nothing, and so does a released one. */
#ifndef PT_IR_TENSOR_H
#define PT_IR_TENSOR_H

#include "base/dtype.h"
#include "base/shape.h"
#include "base/vec.h"
#include "ir/buffer.h"

typedef enum pt_value_kind {
    PT_VALUE_NONE,
    PT_VALUE_TENSOR, /* without `data` it is only a description: during inference, or an XShape */
    PT_VALUE_LIST,   /* a tensor array or the scopes of a loop; `data` is not elements */
} pt_value_kind;

typedef struct pt_tensor {
    pt_value_kind kind;
    pt_dtype dtype;
    pt_shape shape;
    void *data;
    pt_buffer *storage;      /* keeps `data` alive; NULL if it is borrowed */
    pt_buffer *nesting;      /* how the data divides into components; NULL for a dense tensor */
    pt_buffer *quantization; /* see ir/quantization.h; NULL unless the elements are levels */
    bool is_pixels;          /* axis 1 is stored last (kernels/pixels.h). Only slots flagged `pixels` meet this */
} pt_tensor;

typedef struct pt_named_tensor {
    const char *name;
    pt_tensor value;
} pt_named_tensor;

typedef PT_VEC(pt_named_tensor) pt_named_tensors;

/* Gives uninitialised data to a tensor that has a type and a known shape. */
bool pt_tensor_allocate(pt_tensor *tensor, pt_pool *pool, pt_error *error);
/* These three overwrite `out` without releasing it. */
bool pt_tensor_create(pt_tensor *out, pt_pool *pool, pt_dtype dtype, const pt_shape *shape, pt_error *error);
void pt_tensor_share(pt_tensor *out, const pt_tensor *tensor);
/* Shares if the type is already right, and otherwise keeps the nesting. */
bool pt_tensor_convert(pt_tensor *out, const pt_tensor *tensor, pt_dtype dtype, pt_pool *pool, pt_error *error);
/* The same, but the result shares nothing, so it may belong to another pool or thread. */
bool pt_tensor_copy(pt_tensor *out, const pt_tensor *tensor, pt_dtype dtype, pt_pool *pool, pt_error *error);
/* Puts data that lies as pixels into the usual order. */
bool pt_tensor_to_planes(pt_tensor *tensor, pt_pool *pool, pt_error *error);
/* For after its data was written as pixels. */
void pt_tensor_mark_pixels(pt_tensor *tensor);
void pt_tensor_release(pt_tensor *tensor);
/* Takes NULL, which is what an unwanted output is. */
void pt_tensor_zero(pt_tensor *tensor);

static inline int64_t pt_tensor_count(const pt_tensor *tensor) {
    return pt_shape_count(&tensor->shape);
}

static inline size_t pt_tensor_bytes(const pt_tensor *tensor) {
    return (size_t)pt_tensor_count(tensor) * pt_dtype_size(tensor->dtype);
}

static inline bool pt_tensor_is_nested(const pt_tensor *tensor) {
    return tensor->nesting != NULL;
}

/* Paddle's LoD: for each level, outermost first, offsets that rise from 0 to the length of the next level. */
size_t pt_tensor_lod_levels(const pt_tensor *tensor);
pt_ints pt_tensor_lod(const pt_tensor *tensor, size_t level);
/* Checks the offsets against the tensor's rows and copies them. No levels make the tensor dense. */
bool pt_tensor_set_lod(pt_tensor *tensor, pt_pool *pool, const pt_ints *levels, size_t count, pt_error *error);
bool pt_same_lod(const pt_tensor *a, const pt_tensor *b);
void pt_tensor_share_nesting(pt_tensor *tensor, const pt_tensor *source);

/* What a nested tensor has beyond a LoD: each component's sizes in its ragged dimensions. ir/nested.h builds on it. */
typedef struct pt_size_table {
    const int64_t *at; /* [count, ragged_rank] */
    int64_t count;
    int ragged_rank; /* 0 if there is no table */
} pt_size_table;

pt_size_table pt_tensor_sizes(const pt_tensor *tensor);
/* The table that an int64 matrix holds. */
pt_size_table pt_size_table_of(const pt_tensor *matrix);
/* How many rows the components have together. Fails on a negative size. */
bool pt_size_table_rows(pt_size_table table, int64_t *rows, pt_error *error);
/* Checks the table against the tensor's rows and copies it. The tensor gets the one level of offsets that it implies.
 */
bool pt_tensor_set_sizes(pt_tensor *tensor, pt_pool *pool, pt_size_table table, pt_error *error);

static inline bool pt_tensor_has_sizes(const pt_tensor *tensor) {
    return tensor->nesting && pt_tensor_sizes(tensor).ragged_rank;
}

#endif
