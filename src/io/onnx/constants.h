/* Constants, which become initializers. Small ones that are equal are one edge. */
#ifndef PT_IO_ONNX_CONSTANTS_H
#define PT_IO_ONNX_CONSTANTS_H

#include "io/onnx/graph.h"

/* Nothing larger is worked out while exporting, so weights stay in their file and are stored once. */
enum { PT_ONNX_SMALL_BYTES = 1 << 16 };

/* The weight's bytes are not copied. */
pt_edge *pt_onnx_weight(pt_onnx *onnx, const pt_weight *weight);
/* Copies the elements, which are of type `from`. */
pt_edge *pt_onnx_constant(pt_onnx *onnx, pt_dtype dtype, pt_shape shape, pt_dtype from, const void *elements);
pt_edge *pt_onnx_scalar(pt_onnx *onnx, pt_dtype dtype, double value);
/* A scalar of the same type as `like`. */
pt_edge *pt_onnx_number(const pt_edge *like, double value);
/* An int64 scalar, and a vector. */
pt_edge *pt_onnx_integer(pt_onnx *onnx, int64_t value);
pt_edge *pt_onnx_integers(pt_onnx *onnx, pt_ints values);
pt_edge *pt_onnx_reals(pt_onnx *onnx, pt_dtype dtype, pt_floats values);
#define PT_REALS(...) ((pt_floats){(const double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)})

/* Whether it is a constant of at most PT_ONNX_SMALL_BYTES. Its elements are then aligned, and of its own type. */
bool pt_onnx_is_small(const pt_edge *edge);
double pt_onnx_element(const pt_edge *small, int64_t index);
/* Whether it is a small constant, all of whose elements are this. */
bool pt_onnx_is_all(const pt_edge *edge, double value);

/* The result of simple arithmetic on small constants, or NULL. */
pt_edge *pt_onnx_fold(pt_onnx_operator op, pt_edges inputs);

#endif
