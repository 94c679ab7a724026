#include "io/pir/irregular.h"

#include "io/pir/writer.h"

#include <errno.h>
#include <stdlib.h>

static int rank_of(const pt_var *var) {
    return pt_var_shape(var).rank;
}

static bool keep(pt_builder *builder, pt_op *op) {
    pt_builder_emit(builder, op);
    return true;
}

static void set_ints(pt_op *op, const char *name, pt_ints ints) {
    pt_op_set_attr(op, &(pt_attr){.name = name, .type = PT_ATTR_LONGS, .count = (uint32_t)ints.count, .ints = ints.at});
}

static void set_string(pt_op *op, const char *name, const char *string) {
    pt_op_set_attr(op, &(pt_attr){.name = name, .type = PT_ATTR_STRING, .count = 1, .strings = &string});
}

/* NULL unless it is there with at least one number. */
static const pt_attr *numbers_of(const pt_op *op, const char *name) {
    const pt_attr *attr = pt_op_attr(op, name);
    return attr && attr->count && pt_attr_is_numeric(attr) ? attr : NULL;
}

static pt_arg passed_on(const pt_attr *attr, const char *name) {
    pt_arg arg = {PT_ARG_ATTR, *attr};
    arg.item.name = name;
    return arg;
}

static void copy_attr(pt_op *op, const pt_attr *attr, const char *name) {
    pt_arg renamed = passed_on(attr, name);
    pt_op_set_attr(op, &renamed.item);
}

/* Emits the op with a new variable in the place of "Out", and returns that for further work. */
static pt_var *keep_with_temporary(pt_builder *builder, pt_op *op) {
    const pt_var *out = pt_op_output(op, "Out");
    pt_op_set_output(op, "Out", pt_var_new(op->block, out->name, out->dtype, out));
    pt_builder_emit(builder, op);
    return pt_op_output(op, "Out");
}

/* PIR always lines up the last axes, so the shorter operand gets trailing ones. */
static bool lower_broadcast(pt_builder *builder, pt_op *op) {
    int x_rank = rank_of(pt_op_input(op, "X")), y_rank = rank_of(pt_op_input(op, "Y"));
    int64_t axis = pt_op_int(op, "axis", -1), missing = abs(x_rank - y_rank) - axis, axes[PT_MAX_RANK];
    if (axis < -1 || missing < 0 || x_rank < 0 || y_rank < 0)
        return keep(builder, op);
    if (axis >= 0 && missing > 0 && x_rank && y_rank) {
        const char *shorter = x_rank < y_rank ? "X" : "Y";
        for (int i = 0; i < missing; i++)
            axes[i] = PT_MIN(x_rank, y_rank) + i;
        pt_op_set_input(op, shorter,
                        PT_BUILD(builder, unsqueeze2, PT_IN("X", pt_op_input(op, shorter)),
                                 PT_INT_LIST("axes", ((pt_ints){axes, (size_t)missing}))));
    }
    pt_op_remove_attr(op, "axis");
    return keep(builder, op);
}

static bool lower_reduction(pt_builder *builder, pt_op *op) {
    if (pt_op_int(op, "reduce_all", false)) {
        set_ints(op, "dim", (pt_ints){0});
        pt_op_remove_attr(op, "reduce_all");
    }
    return keep(builder, op);
}

/* The old matmul transposes a vector as a one-row or one-column matrix, and scales its result. */
static bool lower_matmul(pt_builder *builder, pt_op *op) {
    if ((rank_of(pt_op_input(op, "X")) < 2 && pt_op_int(op, "transpose_X", false)) ||
        (rank_of(pt_op_input(op, "Y")) < 2 && pt_op_int(op, "transpose_Y", false)))
        return pt_fail(builder->error, "with a transposed vector");
    const pt_attr *alpha = numbers_of(op, "alpha");
    if (!alpha || pt_attr_double(alpha, 0) == 1)
        return keep(builder, op);
    pt_var *out = pt_op_output(op, "Out"), *product = keep_with_temporary(builder, op);
    return PT_BUILD(builder, scale, PT_IN("X", product), PT_OUT("Out", out), passed_on(alpha, "scale"));
}

static pt_var *merge_axes(pt_builder *builder, pt_var *x, int64_t first, int64_t last) {
    if (!x || first == last)
        return x;
    return PT_BUILD(builder, flatten_contiguous_range, PT_IN("X", x), PT_INT("start_axis", first),
                    PT_INT("stop_axis", last));
}

static pt_var *as_matrix(pt_builder *builder, pt_var *x, int64_t row_axes) {
    if (row_axes == 0 || row_axes == rank_of(x))
        return PT_BUILD(builder, reshape2, PT_IN("X", x),
                        PT_INT_LIST("shape", row_axes ? PT_INTS(-1, 1) : PT_INTS(1, -1)));
    return merge_axes(builder, merge_axes(builder, x, row_axes, rank_of(x) - 1), 0, row_axes - 1);
}

static bool lower_flatten(pt_builder *builder, pt_op *op) {
    pt_var *matrix = as_matrix(builder, pt_op_input(op, "X"), pt_op_int(op, "axis", 1));
    return PT_BUILD(builder, assign, PT_IN("X", matrix), PT_OUT("Out", pt_op_output(op, "Out")));
}

static bool lower_mul(pt_builder *builder, pt_op *op) {
    pt_var *x = pt_op_input(op, "X"), *y = pt_op_input(op, "Y"), *out = pt_op_output(op, "Out");
    int64_t x_axes = pt_op_int(op, "x_num_col_dims", 1), y_axes = pt_op_int(op, "y_num_col_dims", 1);
    if (x_axes < 1 || x_axes >= rank_of(x) || y_axes < 1 || y_axes >= rank_of(y))
        return pt_fail(builder->error, "the ranks of its operands are not known");
    pt_var *rows = merge_axes(builder, x, x_axes, rank_of(x) - 1), *matrix = as_matrix(builder, y, y_axes);
    if (y_axes == rank_of(y) - 1)
        return PT_BUILD(builder, matmul_v2, PT_IN("X", rows), PT_IN("Y", matrix), PT_OUT("Out", out));
    int64_t shape[2 * PT_MAX_RANK] = {0}; /* 0 keeps a size */
    size_t rank = (size_t)x_axes;
    for (int64_t axis = y_axes; axis < rank_of(y); axis++)
        shape[rank++] = y->dims.at[axis];
    pt_var *product = PT_BUILD(builder, matmul_v2, PT_IN("X", rows), PT_IN("Y", matrix));
    return PT_BUILD(builder, reshape2, PT_IN("X", product), PT_OUT("Out", out),
                    PT_INT_LIST("shape", ((pt_ints){shape, rank})));
}

/* The first versions of these ops want indices with a last axis of one. */
static bool lower_index_column(pt_builder *builder, pt_op *op) {
    const char *slot = pt_op_input(op, "Ids") ? "Ids" : "X";
    pt_op_set_input(op, slot,
                    PT_BUILD(builder, squeeze2, PT_IN("X", pt_op_input(op, slot)), PT_INT_LIST("axes", PT_INTS(-1))));
    return keep(builder, op);
}

static bool lower_zeros_like(pt_builder *builder, pt_op *op) {
    return PT_BUILD(builder, fill_any_like, PT_IN("X", pt_op_input(op, "X")), PT_OUT("Out", pt_op_output(op, "Out")));
}

/* pad2d lists top, bottom, left and right; pad3d goes from the last axis to the first. */
static bool lower_pad2d(pt_builder *builder, pt_op *op) {
    const pt_attr *sides = numbers_of(op, "paddings"), *layout = pt_op_attr(op, "data_format");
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
        set_string(builder->last, "mode", pt_equal(mode->strings[0], "edge") ? "replicate" : mode->strings[0]);
    if (padded && numbers_of(op, "pad_value"))
        copy_attr(builder->last, numbers_of(op, "pad_value"), "value");
    return PT_BUILD(builder, squeeze2, PT_IN("X", padded), PT_OUT("Out", pt_op_output(op, "Out")),
                    PT_INT_LIST("axes", depth));
}

static bool lower_strided_slice(pt_builder *builder, pt_op *op) {
    if (!numbers_of(op, "decrease_axis"))
        return keep(builder, op);
    pt_arg axes = passed_on(numbers_of(op, "decrease_axis"), "axes");
    pt_op_remove_attr(op, "decrease_axis");
    pt_var *out = pt_op_output(op, "Out"), *sliced = keep_with_temporary(builder, op);
    return PT_BUILD(builder, squeeze2, PT_IN("X", sliced), PT_OUT("Out", out), axes);
}

/* Paddle 2 wants a flag for each axis. -1 says that its size shows only in a run. */
static bool raise_strided_slice(pt_op *op) {
    size_t count = pt_op_attr(op, "axes")->count;
    int64_t *flags = PT_ARRAY(op->block->program->arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        flags[i] = op->inputs.count > 1 ? -1 : 1;
    set_ints(op, "infer_flags", (pt_ints){flags, count});
    return true;
}

/* The exact value is in str_value, since the attribute is only a float. */
static bool lower_fill(pt_builder *builder, pt_op *op) {
    const pt_attr *text = pt_op_attr(op, "str_value");
    if (!text || !text->count || !*text->strings[0])
        return keep(builder, op);
    char *end;
    double real;
    errno = 0;
    int64_t whole = strtoll(text->strings[0], &end, 10);
    if (!*end && !errno && pt_dtype_is_integer(pt_op_output(op, "Out")->dtype))
        pt_op_set_int(op, "value", PT_ATTR_LONG, whole);
    else if (pt_parse_real(text->strings[0], &real))
        pt_op_set_attr(op, &(pt_attr){.name = "value", .type = PT_ATTR_DOUBLE, .count = 1, .floats = &real});
    else
        return keep(builder, op);
    pt_op_remove_attr(op, "str_value");
    return keep(builder, op);
}

static bool raise_fill(pt_op *op) {
    const pt_attr *value = numbers_of(op, "value");
    pt_dtype dtype = (pt_dtype)pt_op_int(op, "dtype", PT_FP32);
    pt_text text = {.arena = op->block->program->arena};
    if (value && pt_dtype_is_integer(dtype))
        pt_text_printf(&text, "%lld", (long long)pt_attr_integer(value, 0));
    else if (value && dtype == PT_FP64)
        pt_text_add_real(&text, pt_attr_double(value, 0));
    set_string(op, "str_value", pt_text_string(&text));
    return true;
}

static const struct {
    pt_dtype dtype;
    const char *name;
} typed_lists[] = {{PT_FP32, "fp32_values"},   {PT_FP64, "fp64_values"}, {PT_INT32, "int32_values"},
                   {PT_INT64, "int64_values"}, {PT_BOOL, "bool_values"}, {PT_FP16, "fp16_values"}};

/* Older files keep the numbers in a list for their type. */
static bool lower_values(pt_builder *builder, pt_op *op) {
    for (size_t i = 0; i < PT_COUNT(typed_lists); i++) {
        const pt_attr *list = numbers_of(op, typed_lists[i].name);
        if (list && !numbers_of(op, "values"))
            copy_attr(op, list, "values");
        pt_op_remove_attr(op, typed_lists[i].name);
    }
    return keep(builder, op);
}

static bool raise_assign_value(pt_op *op) {
    for (size_t i = 0; i < PT_COUNT(typed_lists); i++) {
        if (typed_lists[i].dtype == pt_op_int(op, "dtype", PT_NO_DTYPE) &&
            pt_attr_def_find(op->def, typed_lists[i].name)) {
            copy_attr(op, pt_op_attr(op, "values"), typed_lists[i].name);
            pt_op_remove_attr(op, "values");
            return true;
        }
    }
    return false;
}

static bool raise_set_value(pt_op *op) {
    if (pt_op_input(op, "Input"))
        pt_op_set_int(op, "dtype", PT_ATTR_INT, pt_op_input(op, "Input")->dtype);
    return true;
}

static const pt_pir_irregular irregulars[] = {
    {"assign_value", .lower = lower_values, .raise = raise_assign_value},
    {"broadcast", .lower = lower_broadcast},
    {"fill", .lower = lower_fill, .raise = raise_fill},
    {"flatten", .lower = lower_flatten},
    {"if", .write = pt_pir_write_if},
    {"index_column", .lower = lower_index_column},
    {"matmul", .lower = lower_matmul},
    {"mul", .lower = lower_mul},
    {"pad2d", .lower = lower_pad2d},
    {"reduction", .lower = lower_reduction},
    {"select", .write = pt_pir_write_select},
    {"set_value", .lower = lower_values, .raise = raise_set_value},
    {"strided_slice", .lower = lower_strided_slice, .raise = raise_strided_slice},
    {"while", .write = pt_pir_write_while},
    {"zeros_like", .lower = lower_zeros_like},
};

const pt_pir_irregular *pt_pir_irregular_find(const char *name) {
    for (size_t i = 0; i < PT_COUNT(irregulars); i++)
        if (pt_equal(name, irregulars[i].name))
            return &irregulars[i];
    return NULL;
}
