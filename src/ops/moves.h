/* Templates for ops that only move elements. Such an op says which elements of its input make its output, as a strided
 * selection or as picked rows, and that one description serves both the op and its gradient op. */
#ifndef PT_OPS_MOVES_H
#define PT_OPS_MOVES_H

#include "kernels/gather.h"
#include "kernels/strided.h"
#include "ops/call.h"

typedef struct pt_selection {
    pt_view view;   /* of the input; meaningless while a size is unknown */
    pt_shape shape; /* of the output, which holds the view's elements in order */
} pt_selection;

/* All of a tensor of that shape, in the call's scratch memory. */
pt_selection *pt_select_all(pt_call *call, const pt_shape *shape);
/* Keeps `count` positions of an axis of both the view and the shape. */
void pt_select_range(pt_selection *selection, int axis, int64_t first, int64_t count, int64_t step);

/* The other axes, and then the diagonal of the two that are named. NULL, with the error set, on bad axes. */
pt_selection *pt_select_diagonal(pt_call *call, const pt_shape *shape, int64_t offset, pt_ints named);
/* These three fail on a NULL selection, whose maker has set the error. */
bool pt_infer_selection(pt_tensor *output, const pt_selection *selection);
/* Reads the selection of the first compute input into the first compute output. */
bool pt_run_selection(pt_call *call, const pt_selection *selection);
/* The same, but in a gradient op it runs backward, and must do so in fp64 if the selection repeats. */
bool pt_run_selection_or_grad(pt_call *call, const pt_selection *selection);

/* Makes room for `count` picks among the rows that the axes [first, end) of `shape` form. */
bool pt_picks_init(pt_call *call, pt_picks *picks, const pt_shape *shape, int first, int end, int64_t count);
/* Picks the rows that `index` names along an axis. */
bool pt_pick_rows(pt_call *call, pt_picks *picks, const pt_shape *shape, int axis, const pt_tensor *index);
/* Picks the blocks whose leading coordinates are the rows of `index`, as pt_coordinates_shape() describes them. */
bool pt_pick_coordinates(pt_call *call, pt_picks *picks, const pt_shape *shape, const pt_tensor *index);
bool pt_coordinates_shape(pt_call *call, pt_shape *picked, const pt_shape *shape, const pt_tensor *index);
/* Picks, for each element of `index`, the element at its position but for one axis, along which it gives the place. */
bool pt_pick_along_axis(pt_call *call, pt_picks *picks, const pt_shape *shape, int axis, const pt_tensor *index);
/* Gathers from the first compute input into the first compute output, with zeros for PT_NO_ROW. In a gradient op it
 * runs backward. */
bool pt_run_picks(pt_call *call, const pt_picks *picks);

/* A tensor that lists positions: a scalar, a vector or, from old programs, a column. */
bool pt_expect_index_list(pt_call *call, const pt_tensor *index);
/* Puts the axes in `result` as pt_axis() does, and refuses one that is named twice. */
bool pt_distinct_axes(pt_call *call, int result[PT_MAX_RANK], pt_ints axes, int rank);
/* Gives `output` the shape `dims`, but with one size that of an axis of `input`. */
bool pt_infer_batch_like(pt_call *call, pt_tensor *output, pt_ints dims, int64_t output_axis, const pt_tensor *input,
                         int64_t input_axis);
/* Steps through the positions of a shape in row-major order. */
void pt_next_position(int64_t position[PT_MAX_RANK], const pt_shape *shape);
/* Sets every element, rounding the value to the tensor's type. */
void pt_fill_tensor(pt_tensor *tensor, double value);

#endif
