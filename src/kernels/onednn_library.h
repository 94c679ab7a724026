/* The C interface of oneDNN 3, loaded at run time. */
#ifndef PT_KERNELS_ONEDNN_LIBRARY_H
#define PT_KERNELS_ONEDNN_LIBRARY_H

#include <dnnl.h>
#include <stdbool.h>

typedef const_dnnl_memory_desc_t pt_dnnl_layout;

// clang-format off
#define PT_DNNL_FUNCTIONS(X)                                                                                    \
    X(engine_create) X(engine_destroy) X(stream_create) X(stream_destroy) X(stream_wait) X(version)             \
    X(memory_create) X(memory_destroy) X(memory_desc_equal) X(memory_desc_get_size)                             \
    X(primitive_attr_create) X(primitive_attr_destroy)                                                          \
    X(primitive_attr_set_fpmath_mode) X(primitive_attr_set_scratchpad_mode)                                     \
    X(primitive_desc_destroy) X(primitive_desc_query) X(primitive_desc_query_md)                                \
    X(primitive_create) X(primitive_destroy) X(primitive_execute) X(reorder_primitive_desc_create)              \
    X(convolution_forward_primitive_desc_create) X(matmul_primitive_desc_create)                                \
    X(memory_desc_create_with_tag) X(memory_desc_destroy)
// clang-format on

typedef struct pt_dnnl {
#define PT_DNNL_POINTER(name) __typeof__(dnnl_##name) *(name);
    PT_DNNL_FUNCTIONS(PT_DNNL_POINTER)
#undef PT_DNNL_POINTER
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_primitive_attr_t attributes; /* exact arithmetic, and a scratchpad from the caller */
} pt_dnnl;

/* Fills a zeroed struct, which needs pt_dnnl_close() even after a failure. */
bool pt_dnnl_open(pt_dnnl *dnnl);
void pt_dnnl_close(pt_dnnl *dnnl);

typedef struct pt_dnnl_array {
    dnnl_dims_t dims;
    int64_t rank;
    dnnl_data_type_t type;
    dnnl_format_tag_t order;
} pt_dnnl_array;

/* NULL on failure. The layout lives in `storage`, which starts zeroed, until pt_dnnl_forget(). */
pt_dnnl_layout pt_dnnl_describe(const pt_dnnl *dnnl, const pt_dnnl_array *array, dnnl_memory_desc_t *storage);
void pt_dnnl_forget(const pt_dnnl *dnnl, dnnl_memory_desc_t *storage);

/* A product if the source has two axes, and otherwise a convolution. */
typedef struct pt_dnnl_problem {
    pt_dnnl_array source, weight, result;
    dnnl_dims_t strides, gaps, padding, padding_after;
} pt_dnnl_problem;

/* oneDNN's best implementation, with the weight in any order that suits it. NULL if there is none. */
dnnl_primitive_desc_t pt_dnnl_choose(const pt_dnnl *dnnl, const pt_dnnl_problem *problem);

#endif
