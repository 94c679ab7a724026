/* Nodes that forms use again and again. Each notes its result's shape, and is left out where it would change nothing.
 * Axes count from the front. */
#ifndef PT_IO_ONNX_TENSORS_H
#define PT_IO_ONNX_TENSORS_H

#include "io/onnx/sizes.h"

/* Types and arithmetic. */

pt_edge *pt_onnx_cast(pt_edge *x, pt_dtype dtype);
/* To fp32, if it has 16 bits. */
pt_edge *pt_onnx_widened(pt_edge *x);
/* x * factor + term, in fp32 if 16 bits would spoil the factor. */
pt_edge *pt_onnx_affine(pt_edge *x, double factor, double term);
/* The result has a shape if the operands have at least two axes each. */
pt_edge *pt_onnx_matmul(pt_edge *x, pt_edge *y);
/* `op` is one of the Reduce operators. Over no axes it gives `x`. */
pt_edge *pt_onnx_reduce(pt_onnx_operator op, pt_edge *x, pt_ints axes, bool keep);
pt_edge *pt_onnx_reduce_all(pt_onnx_operator op, pt_edge *x);
/* `op` is ArgMax or ArgMin. */
pt_edge *pt_onnx_arg(pt_onnx_operator op, pt_edge *x, int axis, bool keep);
/* The values, and then their indices. Equal ones keep their order. */
pt_edges pt_onnx_top(pt_edge *x, int axis, pt_size count, bool largest);
pt_edge *pt_onnx_running_sum(pt_edge *x, int axis);

/* New tensors. */

pt_edge *pt_onnx_filled(pt_edge *value, pt_sizes sizes);
/* 0, 1, 2... */
pt_edge *pt_onnx_range(pt_onnx *onnx, pt_size count, pt_dtype dtype);
/* The axes from `first` up to `end`. */
pt_ints pt_onnx_axes(pt_onnx *onnx, int first, int end);

/* Shapes. */

/* One size may be -1, and takes the rest. */
pt_edge *pt_onnx_reshape(pt_edge *x, pt_sizes sizes);
#define RESHAPE(x, ...) pt_onnx_reshape(x, pt_onnx_known((x)->onnx, PT_INTS(__VA_ARGS__)))
/* Puts these sizes, or their product, in place of the axes from `first` up to `end`. */
pt_edge *pt_onnx_replace_axes(pt_edge *x, int first, int end, pt_sizes sizes);
pt_edge *pt_onnx_merge_axes(pt_edge *x, int first, int end);
/* With a row for each position of the axes before `split`. */
pt_edge *pt_onnx_as_matrix(pt_edge *x, int split);
pt_edge *pt_onnx_flat(pt_edge *x);
pt_edge *pt_onnx_as_scalar(pt_edge *x);
/* The axes are those of the result, in rising order. */
pt_edge *pt_onnx_unsqueeze(pt_edge *x, pt_ints axes);
pt_edge *pt_onnx_squeeze(pt_edge *x, pt_ints axes);
/* A vector as a tensor that broadcasts along this axis of one of that rank. */
pt_edge *pt_onnx_along(pt_edge *vector, int axis, int rank);
pt_edge *pt_onnx_transpose(pt_edge *x, pt_ints order);
pt_edge *pt_onnx_move_axis(pt_edge *x, int from, int to);
/* Broadcasts both ways. */
pt_edge *pt_onnx_expand(pt_edge *x, pt_sizes sizes);

/* Parts. */

pt_edge *pt_onnx_concat(pt_edges parts, int axis);
pt_edge *pt_onnx_stack(pt_edges parts, int axis);
/* Bounds are as in Python. Without steps, all are 1. */
pt_edge *pt_onnx_slice_axes(pt_edge *x, pt_ints axes, pt_sizes starts, pt_sizes ends, pt_sizes steps);
pt_edge *pt_onnx_slice(pt_edge *x, int axis, pt_size start, pt_size end);
pt_edge *pt_onnx_reversed(pt_edge *x, int axis);
pt_edge *pt_onnx_gather(pt_edge *x, int axis, pt_edge *indices);
/* One position, without its axis. */
pt_edge *pt_onnx_pick(pt_edge *x, int axis, int64_t index);
/* `op` is GatherElements or ScatterElements, which takes the updates. */
pt_edge *pt_onnx_by_element(pt_onnx_operator op, pt_edge *x, int axis, pt_edge *indices, pt_edge *updates);
/* The rows at which the vector is true. */
pt_edge *pt_onnx_compress(pt_edge *x, pt_edge *wanted);

#endif
