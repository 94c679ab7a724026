/* Ops that the two releases spell or compute differently. */
#include "io/pir/irregular.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>

static bool lower_reduction(pt_builder *builder, pt_op *op) {
    if (pt_op_int(op, "reduce_all", false)) {
        pt_pir_set_ints(op, "dim", (pt_ints){0});
        pt_op_remove_attr(op, "reduce_all");
    }
    return pt_pir_keep(builder, op);
}

/* Its items, or NULL if they come from tensors. */
static const pt_attr *constant_list(const pt_op *op, const char *name) {
    PT_EACH(slot, op->def->inputs)
        if (slot->overridden && pt_equal(slot->overridden, name) && pt_op_input(op, slot->name))
            return NULL;
    return pt_pir_numbers(op, name);
}

/* Going down, an end of -1 is the place before the first element in Paddle 2, and the last element in Paddle 3. */
static int64_t end_for_paddle_3(int64_t end, int64_t size) {
    return end == -1 ? INT32_MIN : end;
}

static int64_t end_for_paddle_2(int64_t end, int64_t size) {
    int64_t first = size < 0 ? INT32_MIN / 2 : -size; /* counted from the end */
    if (end == -1)
        return INT32_MAX;
    return end < first ? -1 : end;
}

/* The gradient op of set_value has only the gradient of that. */
static const pt_var *sliced_whole(const pt_op *op) {
    return pt_op_input(op, "Input") ? pt_op_input(op, "Input") : pt_op_input(op, "Out@GRAD");
}

/* False if the answer depends on what tensors will hold. */
static bool translate_ends(pt_op *op, const char *steps_name, int64_t (*translate)(int64_t end, int64_t size)) {
    const pt_attr *axes = pt_pir_numbers(op, "axes"), *ends = constant_list(op, "ends"),
                  *steps = constant_list(op, steps_name);
    size_t count = axes ? axes->count : 0;
    int64_t *translated = PT_ARRAY(op->block->program->arena, int64_t, count);
    pt_shape shape = pt_var_shape(sliced_whole(op));
    if ((ends && ends->count != count) || (steps && steps->count != count))
        return false;
    for (size_t i = 0; i < count; i++) {
        int64_t axis = pt_attr_integer(axes, i), size = axis >= 0 && axis < shape.rank ? shape.dims[axis] : PT_UNKNOWN;
        int64_t end = ends ? pt_attr_integer(ends, i) : -1;
        translated[i] = steps && pt_attr_integer(steps, i) > 0 ? end : translate(end, size);
        if (translated[i] != end && !(ends && steps))
            return false;
    }
    if (ends)
        pt_pir_set_ints(op, "ends", (pt_ints){translated, count});
    return true;
}

static bool lower_ends(pt_builder *builder, pt_op *op, const char *steps_name) {
    return translate_ends(op, steps_name, end_for_paddle_3) ||
           pt_fail(builder->error, "with computed bounds and a step that may be negative");
}

static bool lower_strided_slice(pt_builder *builder, pt_op *op) {
    if (!lower_ends(builder, op, "strides"))
        return false;
    if (!pt_pir_numbers(op, "decrease_axis"))
        return pt_pir_keep(builder, op);
    pt_arg axes = pt_pir_passed_on(pt_pir_numbers(op, "decrease_axis"), "axes");
    pt_op_remove_attr(op, "decrease_axis");
    pt_var *out = pt_op_output(op, "Out"), *sliced = pt_pir_keep_with_temporary(builder, op);
    return PT_BUILD(builder, squeeze2, PT_IN("X", sliced), PT_OUT("Out", out), axes);
}

/* Paddle 2 wants a flag for each axis. Unless that is -1, it takes the axis's bounds from the attributes. */
static bool raise_slice(pt_op *op) {
    size_t count = pt_op_attr(op, "axes")->count;
    int64_t *flags = PT_ARRAY(op->block->program->arena, int64_t, count);
    bool is_computed = false;
    PT_EACH(slot, op->inputs)
        is_computed |= pt_input_def(op->def, slot->name) && pt_input_def(op->def, slot->name)->overridden;
    for (size_t i = 0; i < count; i++)
        flags[i] = is_computed ? -1 : 1;
    pt_pir_set_ints(op, "infer_flags", (pt_ints){flags, count});
    return true;
}

static bool raise_strided_slice(pt_op *op) {
    return raise_slice(op) && translate_ends(op, "strides", end_for_paddle_2);
}

/* The exact value is in str_value, since the attribute is only a float. */
static bool lower_fill(pt_builder *builder, pt_op *op) {
    const pt_attr *text = pt_op_attr(op, "str_value");
    if (!text || !text->count || !*text->strings[0])
        return pt_pir_keep(builder, op);
    char *end;
    double real;
    errno = 0;
    int64_t whole = strtoll(text->strings[0], &end, 10);
    if (!*end && !errno && pt_dtype_is_integer(pt_op_output(op, "Out")->dtype))
        pt_op_set_int(op, "value", PT_ATTR_LONG, whole);
    else if (pt_parse_real(text->strings[0], &real))
        pt_op_set_attr(op, &(pt_attr){.name = "value", .type = PT_ATTR_DOUBLE, .count = 1, .floats = &real});
    else
        return pt_pir_keep(builder, op);
    pt_op_remove_attr(op, "str_value");
    return pt_pir_keep(builder, op);
}

static bool raise_fill(pt_op *op) {
    const pt_attr *value = pt_pir_numbers(op, "value");
    pt_dtype dtype = (pt_dtype)pt_op_int(op, "dtype", PT_FP32);
    pt_text text = {.arena = op->block->program->arena};
    if (value && pt_dtype_is_integer(dtype))
        pt_text_printf(&text, "%lld", (long long)pt_attr_integer(value, 0));
    else if (value && dtype == PT_FP64)
        pt_text_add_real(&text, pt_attr_double(value, 0));
    pt_pir_set_string(op, "str_value", pt_text_string(&text));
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
        const pt_attr *list = pt_pir_numbers(op, typed_lists[i].name);
        if (list && !pt_pir_numbers(op, "values"))
            pt_pir_copy_attr(op, list, "values");
        pt_op_remove_attr(op, typed_lists[i].name);
    }
    return pt_pir_keep(builder, op);
}

static bool raise_assign_value(pt_op *op) {
    if (!pt_op_attr(op, "shape")) /* full_int_array */
        pt_pir_set_ints(op, "shape", PT_INTS(pt_op_attr(op, "values")->count));
    for (size_t i = 0; i < PT_COUNT(typed_lists); i++) {
        if (typed_lists[i].dtype == pt_op_int(op, "dtype", PT_NO_DTYPE) &&
            pt_attr_def_find(op->def, typed_lists[i].name)) {
            pt_pir_copy_attr(op, pt_op_attr(op, "values"), typed_lists[i].name);
            pt_op_remove_attr(op, "values");
            return true;
        }
    }
    return false;
}

static bool lower_set_value(pt_builder *builder, pt_op *op) {
    return lower_ends(builder, op, "steps") && lower_values(builder, op);
}

static bool raise_set_value(pt_op *op) {
    pt_op_set_int(op, "dtype", PT_ATTR_INT, sliced_whole(op)->dtype);
    return translate_ends(op, "steps", end_for_paddle_2);
}

static bool lower_tolerances(pt_builder *builder, pt_op *op) {
    static const char *const names[][2] = {{"rtol", "Rtol"}, {"atol", "Atol"}};
    for (size_t i = 0; i < PT_COUNT(names); i++) {
        const pt_attr *text = pt_op_attr(op, names[i][0]);
        if (!pt_op_input(op, names[i][1]))
            pt_op_set_input(op, names[i][1],
                            PT_BUILD(builder, fill_constant, PT_INT_LIST("shape", PT_INTS(1)), PT_INT("dtype", PT_FP64),
                                     pt_pir_passed_on(text ? text : &pt_attr_def_find(op->def, names[i][0])->fallback,
                                                      "str_value")));
    }
    return pt_pir_keep(builder, op);
}

static int64_t positive_axis(const pt_op *op, const char *slot, const char *name, int64_t fallback) {
    int64_t axis = pt_op_int(op, name, fallback);
    return axis < 0 ? axis + pt_pir_rank(pt_op_input(op, slot)) : axis;
}

/* Both releases take an axis of -1 for one that is not known yet. */
static bool raise_split(pt_op *op) {
    if (pt_pir_numbers(op, "axis"))
        pt_op_set_int(op, "axis", PT_ATTR_INT, positive_axis(op, "X", "axis", 0));
    return true;
}

static bool lower_split(pt_builder *builder, pt_op *op) {
    return raise_split(op) && pt_pir_keep(builder, op);
}

/* Paddle 2 takes the two axes in rising order whatever the op says. True if that swaps them. */
static bool sort_trace_axes(pt_op *op) {
    int64_t first = positive_axis(op, "Input", "axis1", 0), second = positive_axis(op, "Input", "axis2", 1);
    pt_op_set_int(op, "axis1", PT_ATTR_INT, PT_MIN(first, second));
    pt_op_set_int(op, "axis2", PT_ATTR_INT, PT_MAX(first, second));
    return first > second;
}

static bool lower_trace(pt_builder *builder, pt_op *op) {
    sort_trace_axes(op);
    return pt_pir_keep(builder, op);
}

static bool raise_trace(pt_op *op) {
    if (sort_trace_axes(op))
        pt_op_set_int(op, "offset", PT_ATTR_INT, -pt_op_int(op, "offset", 0));
    return true;
}

static pt_var *scaled(pt_builder *builder, pt_var *x, double factor) {
    return PT_BUILD(builder, scale, PT_IN("X", x), PT_FLOAT("scale", factor));
}

/* Paddle 2 rounds halves away from zero and Paddle 3.3 to even, so each direction gives them their own value. */
static bool round_halves_to(pt_builder *builder, pt_op *op, pt_var *value) {
    pt_var *x = pt_op_input(op, "X"), *out = pt_op_output(op, "Out"),
           *nearest = pt_pir_keep_with_temporary(builder, op);
    pt_var *step = PT_BUILD(builder, elementwise_sub, PT_IN("X", x), PT_IN("Y", nearest));
    pt_var *distance = PT_BUILD(builder, abs, PT_IN("X", step));
    pt_var *half = PT_BUILD(builder, fill_any_like, PT_IN("X", x), PT_FLOAT("value", 0.5), PT_INT("dtype", x->dtype));
    pt_var *is_half = PT_BUILD(builder, equal, PT_IN("X", distance), PT_IN("Y", half));
    return PT_BUILD(builder, where, PT_IN("Condition", is_half), PT_IN("X", value), PT_IN("Y", nearest),
                    PT_OUT("Out", out));
}

static bool lower_round(pt_builder *builder, pt_op *op) {
    pt_var *x = pt_op_input(op, "X");
    if (!pt_dtype_is_float(x->dtype) || pt_op_attr(op, PT_PIR_TO_EVEN_ATTR))
        return pt_pir_keep(builder, op);
    pt_var *outward = scaled(builder, PT_BUILD(builder, sign, PT_IN("X", x)), 0.5);
    return round_halves_to(builder, op, PT_BUILD(builder, elementwise_add, PT_IN("X", x), PT_IN("Y", outward)));
}

static bool complete_round(pt_builder *builder, pt_op *op) {
    pt_var *x = pt_op_input(op, "X");
    if (!pt_dtype_is_float(x->dtype))
        return pt_pir_keep(builder, op);
    pt_var *halved = scaled(builder, x, 0.5);
    return round_halves_to(builder, op, scaled(builder, PT_BUILD(builder, round, PT_IN("X", halved)), 2));
}

const pt_pir_irregular pt_pir_via_slice = {.raise = raise_slice, .serves_gradient = true};
const pt_pir_irregular pt_pir_via_assign_value = {.lower = lower_values, .raise = raise_assign_value};
const pt_pir_irregular pt_pir_via_fill = {.lower = lower_fill, .raise = raise_fill};
const pt_pir_irregular pt_pir_via_reduction = {.lower = lower_reduction, .serves_gradient = true};
const pt_pir_irregular pt_pir_via_round = {.lower = lower_round, .complete = complete_round};
const pt_pir_irregular pt_pir_via_set_value = {
    .lower = lower_set_value, .raise = raise_set_value, .serves_gradient = true};
const pt_pir_irregular pt_pir_via_split = {.lower = lower_split, .raise = raise_split};
const pt_pir_irregular pt_pir_via_strided_slice = {
    .lower = lower_strided_slice, .raise = raise_strided_slice, .serves_gradient = true};
const pt_pir_irregular pt_pir_via_tolerances = {.lower = lower_tolerances};
const pt_pir_irregular pt_pir_via_trace = {.lower = lower_trace, .raise = raise_trace, .serves_gradient = true};
