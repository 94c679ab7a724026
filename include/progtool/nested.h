/* Nested tensors: lists of components that have one type and rank, and may differ in the size of any dimension.
 *
 * The components lie back to back in one buffer. Their first `ragged_rank` dimensions are folded into its rows, so
 * pt_value_dims() and pt_value_data() give the packed values: [2, 3, 8] and [3, 1, 8] make [9, 8]. A value that only
 * has offsets is nested too, with its innermost sequences as components. */
#ifndef PROGTOOL_NESTED_H
#define PROGTOOL_NESTED_H

#include "progtool/progtool.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pt_component_list {
    pt_dtype dtype;
    size_t count;
    int rank;
    const int64_t *dims;     /* `rank` sizes for each component */
    const void *const *data; /* an empty component's may be NULL */
    int ragged_rank;         /* 0 for the least that serves; a program needs the one that it was written for */
} pt_component_list;

/* These three add a copy, or replace the value of that name. The source may be in the same set. */
PT_API bool pt_values_set_nested(pt_values *values, const char *name, const pt_component_list *list, pt_error *error);
/* Dense: the list, and then the largest size in each dimension. */
PT_API bool pt_values_set_padded(pt_values *values, const char *name, const pt_value *nested, double padding,
                                 pt_error *error);
/* Nested, from a corner of each item of `padded`. `sizes` has `ragged_rank` numbers for each item. */
PT_API bool pt_values_set_unpadded(pt_values *values, const char *name, const pt_value *padded, const int64_t *sizes,
                                   int ragged_rank, pt_error *error);

/* These three give 0 for a dense value. */
PT_API int pt_value_ragged_rank(const pt_value *value);
PT_API int pt_value_component_rank(const pt_value *value);
PT_API size_t pt_value_component_count(const pt_value *value);
/* The data of a component, in place, and in `dims` its row of the table of sizes: one for each of its dimensions. NULL
 * after the last. */
PT_API const void *pt_value_component(const pt_value *value, size_t index, int64_t *dims);
/* Dimension 0 of a nested value is the list, and a negative one counts from the end. Fails with "dimension 1 is
 * irregular and has no size" where components differ. */
PT_API bool pt_value_size(const pt_value *value, int dimension, int64_t *size, pt_error *error);

#ifdef __cplusplus
}
#endif

#endif
