/* Ops that read or write part of a tensor, and padding. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/forms/shared.h"

typedef struct box {
    PT_VEC(int64_t) axes;
    pt_sizes starts, ends, steps;
    pt_ints decreased;
} box;

static bool lists(pt_ints list, int64_t value) {
    PT_EACH(each, list)
        if (*each == value)
            return true;
    return false;
}

/* Going down, Paddle's end of -1 is the place before the first element. x[i] is x[i : i + 1], even if i is -1. */
static pt_size end_for_onnx(pt_export *e, pt_size start, pt_size end, pt_size step, bool is_decreased) {
    if (is_decreased && !start.vector && !step.vector && step.known > 0)
        return KNOWN(start.known == -1 ? INT64_MAX : start.known + 1);
    if (!is_decreased && !step.vector && step.known > 0)
        return end;
    pt_edge *stated = pt_onnx_vector(e->onnx, SIZES(end)), *zero = pt_onnx_integer(e->onnx, 0);
    pt_edge *is_down = NODE(Less, pt_onnx_vector(e->onnx, SIZES(step)), zero);
    pt_edge *is_open = NODE(Equal, stated, pt_onnx_number(stated, -1));
    if (!pt_onnx_is_all(is_down, false))
        stated = NODE(Where, NODE(And, is_down, is_open), pt_onnx_integer(e->onnx, -PT_MAX_ELEMENTS), stated);
    if (is_decreased)
        stated = NODE(Where, NODE(And, NODE(Not, is_down), NODE(Equal, stated, zero)),
                      pt_onnx_integer(e->onnx, PT_MAX_ELEMENTS), stated);
    return pt_onnx_item(stated);
}

static bool read_box(pt_export *e, const slicing_args *a, const char *steps, box *b) {
    int rank = a->input->shape.rank;
    *b = (box){.starts = pt_onnx_list_attr(e, "starts", a->starts),
               .ends = pt_onnx_list_attr(e, "ends", a->ends),
               .steps = pt_onnx_list_attr(e, steps, a->steps),
               .decreased = pt_onnx_axis_set(e, a->decrease_axis, rank)};
    size_t count = a->axes.count;
    if (b->starts.count != count || b->ends.count != count || (b->steps.count && b->steps.count != count) ||
        pt_onnx_axis_set(e, a->axes, rank).count != count)
        return pt_onnx_decline(e, "its axes, starts, ends and steps do not match");
    for (size_t i = 0; i < count; i++) {
        PT_PUSH(e->onnx->arena, &b->axes, pt_onnx_axis(e, a->axes.at[i], rank));
        if (b->steps.count == i)
            PT_PUSH(e->onnx->arena, &b->steps, KNOWN(1));
        b->ends.at[i] =
            end_for_onnx(e, b->starts.at[i], b->ends.at[i], b->steps.at[i], lists(b->decreased, b->axes.at[i]));
    }
    return true;
}

static pt_edge *within(pt_edge *x, const box *b) {
    return pt_onnx_slice_axes(x, (pt_ints){b->axes.at, b->axes.count}, b->starts, b->ends, b->steps);
}

bool pt_onnx_form_slice(pt_export *e, const slicing_args *a) {
    pt_edge *x = pt_onnx_take(e, a->input);
    box b;
    if (x->is_sequence) {
        pt_sizes starts = pt_onnx_list_attr(e, "starts", a->starts);
        return a->decrease_axis.count && starts.count == 1 ? pt_onnx_give_item(e, a->out, x, starts.at[0])
                                                           : pt_onnx_decline(e, "it takes several items of an array");
    }
    if (!read_box(e, a, "strides", &b))
        return false;
    if (b.axes.count == 1 && b.decreased.count == 1 && b.decreased.at[0] == b.axes.at[0] &&
        pt_size_is(b.steps.at[0], 1))
        return pt_onnx_give(e, a->out,
                            pt_onnx_gather(x, (int)b.axes.at[0], pt_onnx_value_of(e->onnx, b.starts.at[0], PT_INT64)));
    return pt_onnx_give(e, a->out, pt_onnx_squeeze(within(x, &b), b.decreased));
}

static pt_edge *assigned_value(pt_export *e, const slicing_args *a) {
    pt_dtype dtype = a->input->dtype;
    if (a->value_tensor)
        return pt_onnx_take_as(e, a->value_tensor, dtype);
    const pt_floats reals[] = {a->values, a->fp32_values, a->fp64_values, a->fp16_values};
    const pt_ints integers[] = {a->int32_values, a->int64_values, a->bool_values};
    pt_edge *list = pt_onnx_reals(e->onnx, dtype, a->values);
    for (size_t i = 0; i < PT_COUNT(reals) && !list->shape.dims[0]; i++)
        list = pt_onnx_reals(e->onnx, dtype, reals[i]);
    for (size_t i = 0; i < PT_COUNT(integers) && !list->shape.dims[0]; i++)
        list = pt_onnx_cast(pt_onnx_integers(e->onnx, integers[i]), dtype);
    return pt_onnx_reshape(list, pt_onnx_known(e->onnx, a->shape));
}

/* The value is shaped for the slice as the user indexed it: without the decreased axes, and with one for each None. */
static pt_edge *fitted_value(pt_export *e, const slicing_args *a, const box *b, pt_edge *value) {
    pt_sizes sizes = {0};
    int left = value->shape.rank;
    for (int axis = a->input->shape.rank; axis >= 0; axis--) {
        bool takes = axis < a->input->shape.rank && !lists(b->decreased, axis) && left > 0;
        left -= takes;
        if (axis < a->input->shape.rank)
            sizes = pt_onnx_joined(e->onnx, SIZES(takes ? pt_onnx_dim(value, left) : KNOWN(1)), sizes);
        PT_EACH(none, a->none_axes)
            left -= PT_MAX(0, PT_MIN(*none, a->input->shape.rank)) == axis;
    }
    return pt_onnx_reshape(value, sizes);
}

/* Along each axis in turn, innermost first, the new part goes back into the slice that it came from. */
bool pt_onnx_form_set_value(pt_export *e, const slicing_args *a) {
    box b;
    if (!read_box(e, a, "steps", &b))
        return false;
    pt_edge *slices[PT_MAX_RANK + 1] = {pt_onnx_take(e, a->input)}, *positions[PT_MAX_RANK];
    for (size_t i = 0; i < b.axes.count; i++) {
        int axis = (int)b.axes.at[i];
        pt_edge *all = pt_onnx_range(e->onnx, pt_onnx_dim(slices[0], axis), PT_INT64);
        positions[i] =
            pt_onnx_slice_axes(all, PT_INTS(0), SIZES(b.starts.at[i]), SIZES(b.ends.at[i]), SIZES(b.steps.at[i]));
        slices[i + 1] = pt_onnx_gather(slices[i], axis, positions[i]);
    }
    if (pt_shape_count(&slices[b.axes.count]->shape) == 0)
        return pt_onnx_give(e, a->out, slices[0]);
    pt_edge *part = pt_onnx_expand(fitted_value(e, a, &b, assigned_value(e, a)), pt_onnx_dims(slices[b.axes.count]));
    for (size_t i = b.axes.count; i-- > 0;) {
        pt_edge *places = pt_onnx_along(positions[i], (int)b.axes.at[i], part->shape.rank);
        part = pt_onnx_by_element(PT_ONNX_ScatterElements, slices[i], (int)b.axes.at[i],
                                  pt_onnx_expand(places, pt_onnx_dims(part)), part);
    }
    return pt_onnx_give(e, a->out, part);
}

bool pt_onnx_form_crop(pt_export *e, const slicing_args *a) {
    pt_edge *x = pt_onnx_take(e, a->input);
    pt_sizes starts = pt_onnx_list_attr(e, "offsets", a->offsets);
    pt_sizes ends = a->y ? pt_onnx_dims(pt_onnx_take(e, a->y)) : pt_onnx_list_attr(e, "shape", a->shape);
    while ((int)starts.count < x->shape.rank)
        PT_PUSH(e->onnx->arena, &starts, KNOWN(0));
    if (ends.count != starts.count || (int)ends.count != x->shape.rank)
        return pt_onnx_decline(e, "its shape and offsets do not match its input");
    for (int axis = 0; axis < x->shape.rank; axis++)
        ends.at[axis] = pt_onnx_combine(e->onnx, PT_ONNX_Add, starts.at[axis],
                                        pt_onnx_unless_negative(e->onnx, ends.at[axis], pt_onnx_dim(x, axis)));
    return pt_onnx_give(e, a->out,
                        pt_onnx_slice_axes(x, pt_onnx_axes(e->onnx, 0, x->shape.rank), starts, ends, (pt_sizes){0}));
}

/* Old programs have a column of positions. */
static pt_edge *take_positions(pt_export *e, const pt_tensor *index) {
    return index->shape.rank > 1 ? pt_onnx_flat(pt_onnx_take(e, index)) : pt_onnx_take(e, index);
}

bool pt_onnx_form_gather(pt_export *e, const gathering_args *a) {
    int axis = pt_onnx_axis(e, a->axis, a->x->shape.rank);
    return pt_onnx_give(e, a->out, pt_onnx_gather(pt_onnx_take(e, a->x), axis, take_positions(e, a->index)));
}

bool pt_onnx_form_gather_nd(pt_export *e, const gathering_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x), *index = pt_onnx_take_as(e, a->index, PT_INT64);
    int last = index->shape.rank - 1;
    if (a->out->shape.rank < 0)
        return pt_onnx_decline(e, "the number of coordinates has to be known");
    if (index->shape.dims[last] == 0)
        return pt_onnx_give(
            e, a->out,
            pt_onnx_expand(x, pt_onnx_joined(e->onnx, pt_onnx_dims_between(index, 0, last), pt_onnx_dims(x))));
    return pt_onnx_give(e, a->out, NODE(GatherND, x, index));
}

bool pt_onnx_form_take_along_axis(pt_export *e, const gathering_args *a) {
    int axis = pt_onnx_axis(e, a->axis, a->x->shape.rank);
    return pt_onnx_give(
        e, a->out,
        pt_onnx_by_element(PT_ONNX_GatherElements, pt_onnx_take(e, a->x), axis, pt_onnx_take(e, a->index), NULL));
}

bool pt_onnx_form_masked_select(pt_export *e, const masked_select_args *a) {
    pt_edge *mask = pt_onnx_take(e, a->mask), *x = pt_onnx_expand(pt_onnx_take(e, a->x), pt_onnx_dims(mask));
    return pt_onnx_give(e, a->y,
                        pt_onnx_compress(pt_onnx_flat(x), pt_onnx_flat(pt_onnx_expand(mask, pt_onnx_dims(x)))));
}

bool pt_onnx_form_nonzero(pt_export *e, const where_index_args *a) {
    int rank = a->condition->shape.rank;
    if (!rank)
        return pt_onnx_decline(e, "its condition is a scalar");
    pt_edge *columns = pt_onnx_shaped(NODE(NonZero, pt_onnx_take(e, a->condition)), PT_SHAPE(rank, PT_UNKNOWN));
    return pt_onnx_give(e, a->out, pt_onnx_transpose(columns, PT_INTS(1, 0)));
}

static pt_edge *take_ids(pt_export *e, const pt_tensor *ids, bool has_unit_axis) {
    return has_unit_axis ? pt_onnx_squeeze(pt_onnx_take(e, ids), PT_INTS(ids->shape.rank - 1)) : pt_onnx_take(e, ids);
}

static bool has_zero_row(const pt_edge *table, int64_t row) {
    if (!table->constant || row < 0 || row >= table->shape.dims[0])
        return false;
    int64_t width = table->shape.dims[1];
    size_t bytes = (size_t)width * pt_dtype_size(table->dtype);
    char *elements = pt_allocate(table->onnx->arena, 2, bytes);
    pt_weight_read(table->constant, row * width, width, elements);
    return memcmp(elements, elements + bytes, bytes) == 0;
}

bool pt_onnx_form_lookup(pt_export *e, const lookup_table_v2_args *a) {
    pt_edge *table = pt_onnx_take(e, a->w), *ids = take_ids(e, a->ids, a->has_unit_axis);
    if (a->padding_idx == -1 || has_zero_row(table, a->padding_idx))
        return pt_onnx_give(e, a->out, pt_onnx_gather(table, 0, ids));
    pt_edge *counts = NODE(Not, NODE(Equal, ids, pt_onnx_number(ids, (double)a->padding_idx)));
    pt_edge *rows = pt_onnx_gather(table, 0, pt_onnx_unless(counts, ids, 0));
    return pt_onnx_give(e, a->out, pt_onnx_unless(pt_onnx_unsqueeze(counts, PT_INTS(ids->shape.rank)), rows, 0));
}

bool pt_onnx_form_one_hot(pt_export *e, const one_hot_v2_args *a) {
    pt_sizes depth = pt_onnx_list_attr(e, "depth", PT_INTS(a->depth));
    if (depth.count != 1)
        return pt_onnx_decline(e, "its depth is not one number");
    return pt_onnx_give(e, a->out, pt_onnx_one_hot(take_ids(e, a->x, a->has_unit_axis), depth.at[0]));
}

pt_edge *pt_onnx_pad(pt_edge *x, pt_sizes margins, const char *mode, pt_edge *value) {
    pt_shape shape = x->shape;
    bool pads = false;
    for (size_t i = 0; i < margins.count && shape.rank > 0; i++) {
        int64_t *size = &shape.dims[i % (size_t)shape.rank];
        *size = *size < 0 || margins.at[i].vector || *size + margins.at[i].known < 0 ? PT_UNKNOWN
                                                                                     : *size + margins.at[i].known;
        pads |= !pt_size_is(margins.at[i], 0);
    }
    if (!pads)
        return x;
    value = value && !pt_onnx_is_all(value, 0) ? value : NULL;
    return pt_onnx_shaped(NODE_WITH(Pad, (PT_STRING("mode", mode)), x, pt_onnx_vector(x->onnx, margins), value), shape);
}

/* Reads each position from where it falls when the axis repeats. */
static pt_edge *wrapped(pt_edge *x, int axis, pt_size before, pt_size after) {
    pt_onnx *onnx = x->onnx;
    pt_size size = pt_onnx_dim(x, axis);
    pt_size padded = pt_onnx_combine(onnx, PT_ONNX_Add, size, pt_onnx_combine(onnx, PT_ONNX_Add, before, after));
    pt_edge *at = NODE(Sub, pt_onnx_range(onnx, padded, PT_INT64), pt_onnx_value_of(onnx, before, PT_INT64));
    return pt_onnx_gather(x, axis, NODE(Mod, at, pt_onnx_value_of(onnx, size, PT_INT64)));
}

bool pt_onnx_form_pad(pt_export *e, const padding_args *a) {
    enum { CONSTANT, REFLECT, REPLICATE, CIRCULAR };
    static const char *const modes[] = {"constant", "reflect", "edge"};
    pt_edge *x = pt_onnx_take(e, a->x);
    pt_sizes stated = pt_onnx_list_attr(e, "paddings", a->paddings);
    int rank = x->shape.rank, padded = a->spatial_rank ? (int)a->spatial_rank : rank, end = rank - a->channels_last;
    if (stated.count != 2 * (size_t)padded || (a->spatial_rank && rank != padded + 2))
        return pt_onnx_decline(e, "its paddings do not match its input");
    pt_size margins[2 * PT_MAX_RANK] = {0};
    for (int i = 0; i < padded; i++) {
        int axis = a->lists_last_first ? end - 1 - i : end - padded + i;
        margins[axis] = stated.at[2 * i];
        margins[rank + axis] = stated.at[2 * i + 1];
        if (a->mode == CIRCULAR && !(pt_size_is(margins[axis], 0) && pt_size_is(margins[rank + axis], 0)))
            x = wrapped(x, axis, margins[axis], margins[rank + axis]);
    }
    if (a->mode != CIRCULAR)
        x = pt_onnx_pad(x, (pt_sizes){margins, .count = 2 * (size_t)rank}, modes[a->mode],
                        a->mode == CONSTANT
                            ? pt_onnx_scalar_attr(e, a->spatial_rank == 3 ? "value" : "pad_value", a->value, x->dtype)
                            : NULL);
    return pt_onnx_give(e, a->out, x);
}
