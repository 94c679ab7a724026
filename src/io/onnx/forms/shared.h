/* What the forms of several families have in common. */
#ifndef PT_IO_ONNX_FORMS_SHARED_H
#define PT_IO_ONNX_FORMS_SHARED_H

#include "io/onnx/form.h"

bool pt_onnx_give_item(pt_export *e, pt_tensor *output, pt_edge *array, pt_size position);

/* ONNX's images have their channels first. */
static inline pt_edge *pt_onnx_channels_first(pt_edge *x, bool are_last) {
    return are_last ? pt_onnx_move_axis(x, x->shape.rank - 1, 1) : x;
}

static inline pt_edge *pt_onnx_channels_back(pt_edge *x, bool were_last) {
    return were_last ? pt_onnx_move_axis(x, 1, x->shape.rank - 1) : x;
}

/* `margins` has what goes before each axis, and then what goes after each. */
pt_edge *pt_onnx_pad(pt_edge *x, pt_sizes margins, const char *mode, pt_edge *value);
/* Halves go away from zero, where ONNX's Round takes them to the even neighbour. */
pt_edge *pt_onnx_round_away(pt_edge *x);
/* Where(condition, x, value). */
pt_edge *pt_onnx_unless(pt_edge *condition, pt_edge *x, double value);
/* Along a new last axis of that size, whether each place is the position. */
pt_edge *pt_onnx_one_hot(pt_edge *positions, pt_size count);

/* Each position of the vector, as often as it says. */
pt_edge *pt_onnx_repeated_positions(pt_edge *counts);

#endif
