/* Ops and attributes that Paddle 3 no longer has, written with those that it has. */
#include "io/pir/irregular.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>

/* PIR always lines up the last axes, so the shorter operand gets trailing ones. */
static bool lower_broadcast(pt_builder *builder, pt_op *op) {
    int x_rank = pt_pir_rank(pt_op_input(op, "X")), y_rank = pt_pir_rank(pt_op_input(op, "Y"));
    int64_t axis = pt_op_int(op, "axis", -1), missing = abs(x_rank - y_rank) - axis, axes[PT_MAX_RANK];
    if (axis < -1 || missing < 0 || x_rank < 0 || y_rank < 0)
        return pt_pir_keep(builder, op);
    if (axis >= 0 && missing > 0 && x_rank && y_rank) {
        const char *shorter = x_rank < y_rank ? "X" : "Y";
        for (int i = 0; i < missing; i++)
            axes[i] = PT_MIN(x_rank, y_rank) + i;
        pt_op_set_input(op, shorter,
                        PT_BUILD(builder, unsqueeze2, PT_IN("X", pt_op_input(op, shorter)),
                                 PT_INT_LIST("axes", ((pt_ints){axes, (size_t)missing}))));
    }
    pt_op_remove_attr(op, "axis");
    return pt_pir_keep(builder, op);
}

/* The old matmul transposes a vector as a one-row or one-column matrix, and scales its result. */
static bool lower_matmul(pt_builder *builder, pt_op *op) {
    if ((pt_pir_rank(pt_op_input(op, "X")) < 2 && pt_op_int(op, "transpose_X", false)) ||
        (pt_pir_rank(pt_op_input(op, "Y")) < 2 && pt_op_int(op, "transpose_Y", false)))
        return pt_fail(builder->error, "with a transposed vector");
    const pt_attr *alpha = pt_pir_numbers(op, "alpha");
    if (!alpha || pt_attr_double(alpha, 0) == 1)
        return pt_pir_keep(builder, op);
    pt_var *out = pt_op_output(op, "Out"), *product = pt_pir_keep_with_temporary(builder, op);
    return PT_BUILD(builder, scale, PT_IN("X", product), PT_OUT("Out", out), pt_pir_passed_on(alpha, "scale"));
}

static pt_var *merge_axes(pt_builder *builder, pt_var *x, int64_t first, int64_t last) {
    if (!x || first == last)
        return x;
    return PT_BUILD(builder, flatten_contiguous_range, PT_IN("X", x), PT_INT("start_axis", first),
                    PT_INT("stop_axis", last));
}

static pt_var *as_matrix(pt_builder *builder, pt_var *x, int64_t row_axes) {
    if (row_axes == 0 || row_axes == pt_pir_rank(x))
        return PT_BUILD(builder, reshape2, PT_IN("X", x),
                        PT_INT_LIST("shape", row_axes ? PT_INTS(-1, 1) : PT_INTS(1, -1)));
    return merge_axes(builder, merge_axes(builder, x, row_axes, pt_pir_rank(x) - 1), 0, row_axes - 1);
}

static bool lower_flatten(pt_builder *builder, pt_op *op) {
    pt_var *matrix = as_matrix(builder, pt_op_input(op, "X"), pt_op_int(op, "axis", 1));
    return PT_BUILD(builder, assign, PT_IN("X", matrix), PT_OUT("Out", pt_op_output(op, "Out")));
}

static bool lower_mul(pt_builder *builder, pt_op *op) {
    pt_var *x = pt_op_input(op, "X"), *y = pt_op_input(op, "Y"), *out = pt_op_output(op, "Out");
    int64_t x_axes = pt_op_int(op, "x_num_col_dims", 1), y_axes = pt_op_int(op, "y_num_col_dims", 1);
    if (x_axes < 1 || x_axes >= pt_pir_rank(x) || y_axes < 1 || y_axes >= pt_pir_rank(y))
        return pt_fail(builder->error, "the ranks of its operands are not known");
    pt_var *rows = merge_axes(builder, x, x_axes, pt_pir_rank(x) - 1), *matrix = as_matrix(builder, y, y_axes);
    if (y_axes == pt_pir_rank(y) - 1)
        return PT_BUILD(builder, matmul_v2, PT_IN("X", rows), PT_IN("Y", matrix), PT_OUT("Out", out));
    int64_t shape[2 * PT_MAX_RANK] = {0}; /* 0 keeps a size */
    size_t rank = (size_t)x_axes;
    for (int64_t axis = y_axes; axis < pt_pir_rank(y); axis++)
        shape[rank++] = y->dims.at[axis];
    pt_var *product = PT_BUILD(builder, matmul_v2, PT_IN("X", rows), PT_IN("Y", matrix));
    return PT_BUILD(builder, reshape2, PT_IN("X", product), PT_OUT("Out", out),
                    PT_INT_LIST("shape", ((pt_ints){shape, rank})));
}

/* A copy of the op as TYPE_v2, or TYPE_v2_grad. */
static pt_op *second_version(const pt_op *op) {
    pt_op *second = pt_op_copy(op->block, op);
    const pt_op_def *first = op->def->forward ? op->def->forward : op->def;
    second->def =
        pt_op_def_find(pt_format(op->block->program->arena, "%s_v2%s", first->type, op->def->forward ? "_grad" : ""));
    second->type = second->def->type;
    return second;
}

/* The first versions of these ops want indices with a last axis of one. */
static bool lower_index_column(pt_builder *builder, pt_op *op) {
    const char *slot = pt_op_input(op, "Ids") ? "Ids" : "X";
    pt_op_set_input(op, slot,
                    PT_BUILD(builder, squeeze2, PT_IN("X", pt_op_input(op, slot)), PT_INT_LIST("axes", PT_INTS(-1))));
    return pt_pir_keep(builder, second_version(op));
}

static bool lower_zeros_like(pt_builder *builder, pt_op *op) {
    return PT_BUILD(builder, fill_any_like, PT_IN("X", pt_op_input(op, "X")), PT_OUT("Out", pt_op_output(op, "Out")));
}

/* pad2d lists top, bottom, left and right; pad3d goes from the last axis to the first. */
static bool lower_pad2d(pt_builder *builder, pt_op *op) {
    const pt_attr *sides = pt_pir_numbers(op, "paddings"), *layout = pt_op_attr(op, "data_format");
    if (!sides || sides->count != 4 || pt_op_input(op, "Paddings"))
        return pt_fail(builder->error, "its paddings are not constant");
    bool channels_last = layout && layout->count && pt_equal(layout->strings[0], "NHWC");
    pt_ints depth = PT_INTS(channels_last ? 1 : 2);
    pt_var *volume = PT_BUILD(builder, unsqueeze2, PT_IN("X", pt_op_input(op, "X")), PT_INT_LIST("axes", depth));
    pt_ints paddings = PT_INTS(pt_attr_integer(sides, 2), pt_attr_integer(sides, 3), pt_attr_integer(sides, 0),
                               pt_attr_integer(sides, 1), 0, 0);
    pt_var *padded = PT_BUILD(builder, pad3d, PT_IN("X", volume), PT_INT_LIST("paddings", paddings),
                              PT_STRING("data_format", channels_last ? "NDHWC" : "NCDHW"));
    const pt_attr *mode = pt_op_attr(op, "mode");
    if (padded && mode && mode->count)
        pt_pir_set_string(builder->last, "mode", pt_equal(mode->strings[0], "edge") ? "replicate" : mode->strings[0]);
    if (padded && pt_pir_numbers(op, "pad_value"))
        pt_pir_copy_attr(builder->last, pt_pir_numbers(op, "pad_value"), "value");
    return PT_BUILD(builder, squeeze2, PT_IN("X", padded), PT_OUT("Out", pt_op_output(op, "Out")),
                    PT_INT_LIST("axes", depth));
}

/* The second versions step by the factor, not by the ratio of the sizes, which is the same for a whole factor. */
static bool lower_interpolation(pt_builder *builder, pt_op *op) {
    const pt_attr *given = pt_pir_numbers(op, "scale");
    double scale = given ? pt_attr_double(given, 0) : 0, scales[] = {scale, scale, scale};
    int axes = pt_pir_rank(pt_op_input(op, "X")) - 2;
    if (pt_op_input(op, "Scale") || scale != floor(scale) || axes < 1 || axes > (int)PT_COUNT(scales))
        return pt_fail(builder->error, "unless its factor is a whole constant");
    pt_op *second = second_version(op);
    pt_op_set_attr(
        second,
        &(pt_attr){.name = "scale", .type = PT_ATTR_FLOATS, .count = scale > 0 ? (uint32_t)axes : 0, .floats = scales});
    return pt_pir_keep(builder, second);
}

static bool lower_einsum(pt_builder *builder, pt_op *op) {
    if (pt_slots_find(&op->inputs, "Operands")->count > 2)
        return pt_fail(builder->error, "with more than two operands");
    return pt_pir_keep(builder, op);
}

const pt_pir_irregular pt_pir_via_broadcast = {.lower = lower_broadcast};
const pt_pir_irregular pt_pir_via_einsum = {.lower = lower_einsum};
const pt_pir_irregular pt_pir_via_flatten = {.lower = lower_flatten};
const pt_pir_irregular pt_pir_via_index_column = {.lower = lower_index_column, .serves_gradient = true};
const pt_pir_irregular pt_pir_via_interpolation = {.lower = lower_interpolation, .serves_gradient = true};
const pt_pir_irregular pt_pir_via_matmul = {.lower = lower_matmul};
const pt_pir_irregular pt_pir_via_mul = {.lower = lower_mul};
const pt_pir_irregular pt_pir_via_pad2d = {.lower = lower_pad2d};
const pt_pir_irregular pt_pir_via_zeros_like = {.lower = lower_zeros_like};
