/* Ops that give elements another shape or order, repeat them, or join and part them. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/forms/shared.h"

bool pt_onnx_form_reshape(pt_export *e, const reshaping_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    pt_sizes sizes = pt_onnx_list_attr(e, "shape", a->shape);
    for (int axis = 0; axis < x->shape.rank && (size_t)axis < sizes.count; axis++)
        if (pt_size_is(sizes.at[axis], 0))
            sizes.at[axis] = pt_onnx_dim(x, axis);
    return pt_onnx_give(e, a->out, pt_onnx_reshape(x, sizes));
}

/* The sizes that are left at run time, so that the rank is not known. */
static pt_edge *squeezed_later(pt_edge *x, pt_ints axes) {
    pt_edge *sizes = pt_onnx_vector(x->onnx, pt_onnx_dims(x));
    int64_t doomed[PT_MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        doomed[axis] = -1;
    PT_EACH(axis, axes)
        doomed[*axis] = 1;
    pt_edge *goes = NODE(Equal, sizes, pt_onnx_integers(x->onnx, (pt_ints){doomed, (size_t)x->shape.rank}));
    return NODE(Reshape, x, pt_onnx_compress(sizes, NODE(Not, goes)));
}

/* Paddle removes a named axis only if its size is 1. Where later ops need the rank, its declaration tells whether a
 * free size was meant to be. */
bool pt_onnx_form_squeeze(pt_export *e, const reshaping_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    int rank = x->shape.rank;
    pt_ints named = a->axes.count ? pt_onnx_axis_set(e, a->axes, rank) : pt_onnx_axes(e->onnx, 0, rank);
    PT_VEC(int64_t) ones = {0}, possible = {0};
    PT_EACH(axis, named) {
        if (x->shape.dims[*axis] == 1)
            PT_PUSH(e->call.scratch, &ones, *axis);
        if (pt_dims_agree(x->shape.dims[*axis], 1))
            PT_PUSH(e->call.scratch, &possible, *axis);
    }
    if (ones.count < possible.count && !pt_onnx_needs_rank(e, a->out))
        return pt_onnx_give(e, a->out, squeezed_later(x, (pt_ints){possible.at, possible.count}));
    int declared = pt_onnx_declared_rank(e).rank;
    bool takes_free = a->axes.count ? declared != rank - (int)ones.count : declared == rank - (int)possible.count;
    pt_ints axes = takes_free ? (pt_ints){possible.at, possible.count} : (pt_ints){ones.at, ones.count};
    return pt_onnx_give(e, a->out, pt_onnx_squeeze(x, axes));
}

/* Paddle inserts the axes one by one, each into the result so far. */
bool pt_onnx_form_unsqueeze(pt_export *e, const reshaping_args *a) {
    pt_shape is_new = {.rank = a->x->shape.rank};
    PT_EACH(axis, a->axes)
        pt_shape_insert(&is_new, pt_onnx_axis(e, *axis, is_new.rank + 1), true, e->call.error);
    PT_VEC(int64_t) axes = {0};
    for (int axis = 0; axis < is_new.rank; axis++)
        if (is_new.dims[axis])
            PT_PUSH(e->call.scratch, &axes, axis);
    return pt_onnx_give(e, a->out, pt_onnx_unsqueeze(pt_onnx_take(e, a->x), (pt_ints){axes.at, axes.count}));
}

bool pt_onnx_form_flatten(pt_export *e, const reshaping_args *a) {
    return pt_onnx_give(e, a->out, pt_onnx_as_matrix(pt_onnx_take(e, a->x), (int)a->axis));
}

bool pt_onnx_form_flatten_range(pt_export *e, const reshaping_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    int rank = x->shape.rank, first = pt_onnx_axis(e, a->start_axis, rank),
        end = pt_onnx_axis(e, a->stop_axis, rank) + 1;
    return pt_onnx_give(e, a->out, rank ? pt_onnx_merge_axes(x, first, end) : pt_onnx_flat(x));
}

bool pt_onnx_form_transpose(pt_export *e, const permuting_args *a) {
    int64_t order[PT_MAX_RANK];
    for (size_t i = 0; i < a->axis.count; i++)
        order[i] = pt_onnx_axis(e, a->axis.at[i], a->x->shape.rank);
    return pt_onnx_give(e, a->out, pt_onnx_transpose(pt_onnx_take(e, a->x), (pt_ints){order, a->axis.count}));
}

bool pt_onnx_form_flip(pt_export *e, const permuting_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    pt_ints axes = pt_onnx_axis_set(e, a->axis, x->shape.rank);
    PT_EACH(axis, axes)
        x = pt_onnx_reversed(x, (int)*axis);
    return pt_onnx_give(e, a->out, x);
}

bool pt_onnx_form_roll(pt_export *e, const permuting_args *a) {
    pt_edge *whole = pt_onnx_take(e, a->x), *x = a->axis.count && whole->shape.rank ? whole : pt_onnx_flat(whole);
    pt_sizes shifts = pt_onnx_list_attr(e, "shifts", a->shifts);
    if (shifts.count != PT_MAX(a->axis.count, 1))
        return pt_onnx_decline(e, "there are %zu shifts for %zu axes", shifts.count, a->axis.count);
    for (size_t i = 0; i < shifts.count; i++) {
        int axis = a->axis.count ? pt_onnx_axis(e, a->axis.at[i], x->shape.rank) : 0;
        pt_size length = pt_onnx_combine(e->onnx, PT_ONNX_Max, pt_onnx_dim(x, axis), KNOWN(1));
        pt_size back = pt_onnx_combine(e->onnx, PT_ONNX_Sub, KNOWN(0), shifts.at[i]);
        pt_size cut = pt_onnx_combine(e->onnx, PT_ONNX_Mod, back, length);
        pt_edges parts = EDGES(pt_onnx_slice(x, axis, cut, KNOWN(INT64_MAX)), pt_onnx_slice(x, axis, KNOWN(0), cut));
        x = pt_onnx_shaped(pt_onnx_concat(parts, axis), x->shape);
    }
    return pt_onnx_give(e, a->out, pt_onnx_reshape(x, pt_onnx_dims(whole)));
}

static pt_edge *split_axis(pt_edge *x, int axis, int64_t inner) {
    pt_size outer = pt_onnx_combine(x->onnx, PT_ONNX_Div, pt_onnx_dim(x, axis), KNOWN(inner));
    return pt_onnx_replace_axes(x, axis, axis + 1, SIZES(outer, KNOWN(inner)));
}

bool pt_onnx_form_pixel_shuffle(pt_export *e, const permuting_args *a) {
    pt_edge *x = pt_onnx_channels_first(pt_onnx_take(e, a->x), a->channels_last);
    if (a->unshuffles) {
        x = pt_onnx_transpose(split_axis(split_axis(x, 3, a->factor), 2, a->factor), PT_INTS(0, 1, 3, 5, 2, 4));
        x = pt_onnx_merge_axes(x, 1, 4);
    } else {
        x = NODE_WITH(DepthToSpace, (PT_INT("blocksize", a->factor), PT_STRING("mode", "CRD")), x);
        pt_onnx_shaped(x, PT_SHAPE(PT_UNKNOWN, PT_UNKNOWN, PT_UNKNOWN, PT_UNKNOWN));
    }
    return pt_onnx_give(e, a->out, pt_onnx_channels_back(x, a->channels_last));
}

bool pt_onnx_form_channel_shuffle(pt_export *e, const permuting_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    int axis = a->channels_last ? 3 : 1;
    pt_size members = pt_onnx_combine(e->onnx, PT_ONNX_Div, pt_onnx_dim(x, axis), KNOWN(a->factor));
    x = pt_onnx_move_axis(pt_onnx_replace_axes(x, axis, axis + 1, SIZES(KNOWN(a->factor), members)), axis, axis + 1);
    return pt_onnx_give(e, a->out, pt_onnx_merge_axes(x, axis, axis + 2));
}

bool pt_onnx_form_temporal_shift(pt_export *e, const permuting_args *a) {
    int axis = a->channels_last ? 4 : 2;
    if (a->x->shape.dims[axis - 1] < 0)
        return pt_onnx_decline(e, "the number of channels has to be known");
    float shifted = (float)a->x->shape.dims[axis - 1] * (float)a->shift_ratio;
    const int64_t bounds[] = {0, (int64_t)shifted, (int64_t)(2 * shifted), INT64_MAX}, frames[] = {0, 2, 1};
    pt_edge *x = split_axis(pt_onnx_take(e, a->x), 0, a->seg_num), *parts[PT_COUNT(frames)];
    x = pt_onnx_pad(x, pt_onnx_known(e->onnx, PT_INTS(0, 1, 0, 0, 0, 0, 1, 0, 0, 0)), "constant", NULL);
    for (size_t i = 0; i < PT_COUNT(frames); i++)
        parts[i] = pt_onnx_slice_axes(x, PT_INTS(1, axis), SIZES(KNOWN(frames[i]), KNOWN(bounds[i])),
                                      SIZES(KNOWN(frames[i] + a->seg_num), KNOWN(bounds[i + 1])), (pt_sizes){0});
    return pt_onnx_give(e, a->out, pt_onnx_merge_axes(pt_onnx_concat(EDGES(parts[0], parts[1], parts[2]), axis), 0, 2));
}

/* A size of -1 keeps that of X, as 1 does in ONNX. */
bool pt_onnx_form_expand(pt_export *e, const repeating_args *a) {
    pt_sizes sizes = a->y ? pt_onnx_dims(pt_onnx_take(e, a->y)) : pt_onnx_list_attr(e, "shape", a->shape);
    PT_EACH(size, sizes)
        *size = pt_onnx_unless_negative(e->onnx, *size, KNOWN(1));
    return pt_onnx_give(e, a->out, pt_onnx_expand(pt_onnx_take(e, a->x), sizes));
}

bool pt_onnx_form_tile(pt_export *e, const repeating_args *a) {
    const char *name = pt_attr_def_find(e->call.def, "expand_times") ? "expand_times" : "repeat_times";
    pt_sizes times = pt_onnx_list_attr(e, name, a->repeat_times);
    pt_edge *x =
        pt_onnx_unsqueeze(pt_onnx_take(e, a->x), pt_onnx_axes(e->onnx, 0, (int)times.count - a->x->shape.rank));
    while ((int)times.count < x->shape.rank)
        times = pt_onnx_joined(e->onnx, SIZES(KNOWN(1)), times);
    pt_shape shape = pt_onnx_shape_from(e->onnx, times);
    bool repeats = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        repeats |= shape.dims[axis] != 1;
        shape.dims[axis] = pt_dim_mul(shape.dims[axis], x->shape.dims[axis]);
    }
    return pt_onnx_give(e, a->out, repeats ? pt_onnx_shaped(NODE(Tile, x, pt_onnx_vector(e->onnx, times)), shape) : x);
}

pt_edge *pt_onnx_repeated_positions(pt_edge *counts) {
    counts = pt_onnx_cast(pt_onnx_flat(counts), PT_INT64);
    pt_edge *all = pt_onnx_range(counts->onnx, pt_onnx_item(pt_onnx_reduce_all(PT_ONNX_ReduceSum, counts)), PT_INT64);
    pt_edge *is_past = NODE(GreaterOrEqual, pt_onnx_along(all, 0, 2), pt_onnx_running_sum(counts, 0));
    return pt_onnx_reduce(PT_ONNX_ReduceSum, pt_onnx_cast(is_past, PT_INT64), PT_INTS(1), false);
}

bool pt_onnx_form_repeat_interleave(pt_export *e, const repeating_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    int axis = pt_onnx_axis(e, a->dim, x->shape.rank);
    if (a->repeats_tensor)
        return pt_onnx_give(e, a->out,
                            pt_onnx_gather(x, axis, pt_onnx_repeated_positions(pt_onnx_take(e, a->repeats_tensor))));
    x = pt_onnx_unsqueeze(x, PT_INTS(axis + 1));
    x = pt_onnx_expand(
        x, pt_onnx_joined(e->onnx, SIZES(KNOWN(a->repeats)), pt_onnx_dims_between(x, axis + 2, x->shape.rank)));
    return pt_onnx_give(e, a->out, pt_onnx_merge_axes(x, axis, axis + 2));
}

bool pt_onnx_form_spread(pt_export *e, const spreading_args *a) {
    pt_edges parts = pt_onnx_take_all(e, a->x);
    for (size_t i = 0; a->is_grid && i < parts.count; i++)
        parts.at[i] = pt_onnx_along(parts.at[i], (int)i, (int)parts.count);
    pt_edge *widest = NULL;
    PT_EACH(part, parts)
        widest = widest ? pt_onnx_expand(widest, pt_onnx_dims(*part)) : *part;
    for (size_t i = 0; i < parts.count; i++)
        pt_onnx_give(e, &a->out.at[i], i ? pt_onnx_expand(parts.at[i], pt_onnx_dims(widest)) : widest);
    return true;
}

bool pt_onnx_form_join(pt_export *e, const joining_args *a) {
    int axis = pt_onnx_axis(e, a->axis, a->whole->shape.rank);
    pt_edges parts = pt_onnx_take_all(e, a->parts);
    return pt_onnx_give(e, a->whole, (a->stacks ? pt_onnx_stack : pt_onnx_concat)(parts, axis));
}

/* The sizes of the parts. One section may be -1, and none means that all are equal. */
static pt_sizes sections_of(pt_export *e, const joining_args *a, pt_size length) {
    pt_sizes sections = pt_onnx_list_attr(e, "sections", a->sections);
    pt_size rest = length;
    if (!sections.count) {
        rest = pt_onnx_combine(e->onnx, PT_ONNX_Div, length, KNOWN((int64_t)a->parts.count));
        while (sections.count < a->parts.count)
            PT_PUSH(e->onnx->arena, &sections, rest);
        return sections;
    }
    PT_EACH(section, sections)
        rest = pt_onnx_combine(e->onnx, PT_ONNX_Sub, rest, pt_onnx_combine(e->onnx, PT_ONNX_Max, *section, KNOWN(0)));
    PT_EACH(section, sections)
        *section = pt_onnx_unless_negative(e->onnx, *section, rest);
    return sections;
}

bool pt_onnx_form_split(pt_export *e, const joining_args *a) {
    pt_edge *whole = pt_onnx_take(e, a->whole);
    int axis = pt_onnx_axis(e, a->axis, whole->shape.rank);
    for (size_t i = 0; a->stacks && i < a->parts.count; i++)
        pt_onnx_give(e, &a->parts.at[i], pt_onnx_pick(whole, axis, (int64_t)i));
    if (a->stacks)
        return true;
    pt_sizes sizes = sections_of(e, a, pt_onnx_dim(whole, axis));
    if (sizes.count != a->parts.count)
        return pt_onnx_decline(e, "there are %zu sections for %zu outputs", sizes.count, a->parts.count);
    pt_edges parts = pt_onnx_apply(PT_ONNX_Split, ATTRS(PT_INT("axis", axis)),
                                   EDGES(whole, pt_onnx_vector(e->onnx, sizes)), a->parts.count);
    for (size_t i = 0; i < parts.count; i++) {
        pt_shape shape = whole->shape;
        shape.dims[axis] = pt_size_dim(sizes.at[i]);
        pt_onnx_give(e, &a->parts.at[i], pt_onnx_shaped(parts.at[i], shape));
    }
    return true;
}
