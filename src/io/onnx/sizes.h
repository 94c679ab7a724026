/* Sizes and other integers that shape a node. They are followed element by element through the ops that programs spend
 * on them, so that what is known is written as a constant. */
#ifndef PT_IO_ONNX_SIZES_H
#define PT_IO_ONNX_SIZES_H

#include "io/onnx/graph.h"

typedef PT_VEC(pt_size) pt_sizes;

#define KNOWN(value) ((pt_size){.known = (value)})
#define SIZES(...) \
    ((pt_sizes){.at = (pt_size[]){__VA_ARGS__}, .count = sizeof((pt_size[]){__VA_ARGS__}) / sizeof(pt_size)})

static inline bool pt_size_is(pt_size size, int64_t value) {
    return !size.vector && size.known == value;
}

/* As a shape has it. */
static inline int64_t pt_size_dim(pt_size size) {
    return size.vector || size.known < 0 ? PT_UNKNOWN : size.known;
}

pt_sizes pt_onnx_known(pt_onnx *onnx, pt_ints values);
pt_shape pt_onnx_shape_from(pt_onnx *onnx, pt_sizes sizes);

pt_size pt_onnx_dim(pt_edge *x, int axis);
/* Those of the axes from `first` up to `end`, of all axes, and their product. */
pt_sizes pt_onnx_dims_between(pt_edge *x, int first, int end);
pt_sizes pt_onnx_dims(pt_edge *x);
pt_size pt_onnx_span(pt_edge *x, int first, int end);
/* Whether the size was taken from this axis of `x`. */
bool pt_onnx_is_dim(pt_size size, const pt_edge *x, int axis);
/* `op` is Add, Sub, Mul, Div, Mod, Min or Max. */
pt_size pt_onnx_combine(pt_onnx *onnx, pt_onnx_operator op, pt_size a, pt_size b);
pt_size pt_onnx_unless_negative(pt_onnx *onnx, pt_size size, pt_size otherwise);
pt_sizes pt_onnx_joined(pt_onnx *onnx, pt_sizes first, pt_sizes second);

/* Whether the edge is a short list of integers, of a known length. */
bool pt_onnx_is_list(const pt_edge *edge);
/* The elements as integers. It refuses a tensor of unknown size. */
pt_sizes pt_onnx_items(pt_edge *list);
/* The one element. */
pt_size pt_onnx_item(pt_edge *list);
/* Notes what the elements of the list are. If all are known, the result is a constant. */
pt_edge *pt_onnx_with_items(pt_edge *list, const pt_size *items);

/* An int64 vector, and a scalar of any type. */
pt_edge *pt_onnx_vector(pt_onnx *onnx, pt_sizes sizes);
pt_edge *pt_onnx_value_of(pt_onnx *onnx, pt_size size, pt_dtype dtype);

#endif
