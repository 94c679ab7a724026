#include "ops/gather.gen.h"

#include "kernels/convert.h"
#include "ops/moves.h"
#include "ops/stored.h"

#include <string.h>

static bool infer_gather(pt_call *call, const gathering_args *a) {
    pt_shape shape = a->x->shape;
    int axis;
    if (!pt_expect_rank(call, a->x, 1, PT_MAX_RANK) || !pt_axis(&axis, a->axis, shape.rank, call->error) ||
        !pt_expect_index_list(call, a->index))
        return false;
    if (a->index->shape.rank == 0)
        pt_shape_remove(&shape, axis);
    else
        shape.dims[axis] = a->index->shape.dims[0];
    pt_output_shape(a->out, shape);
    return true;
}

static bool run_gather(pt_call *call, const gathering_args *a) {
    pt_picks picks;
    int axis;
    return pt_axis(&axis, a->axis, a->x->shape.rank, call->error) &&
           pt_pick_rows(call, &picks, &a->x->shape, axis, a->index) && pt_run_picks(call, &picks);
}

static bool infer_gather_nd(pt_call *call, const gathering_args *a) {
    return pt_coordinates_shape(call, &a->out->shape, &a->x->shape, a->index);
}

static bool run_gather_nd(pt_call *call, const gathering_args *a) {
    pt_picks picks;
    return pt_pick_coordinates(call, &picks, &a->x->shape, a->index) && pt_run_picks(call, &picks);
}

static bool infer_take_along_axis(pt_call *call, const gathering_args *a) {
    pt_output_shape(a->out, a->index->shape);
    return pt_axis(&(int){0}, a->axis, a->x->shape.rank, call->error) &&
           pt_expect_rank(call, a->index, a->x->shape.rank, a->x->shape.rank);
}

static bool infer_index_sample(pt_call *call, const gathering_args *a) {
    return pt_expect_rank(call, a->x, 2, 2) &&
           pt_expect_shape(call, a->index, PT_SHAPE(a->x->shape.dims[0], PT_UNKNOWN)) && infer_take_along_axis(call, a);
}

static bool run_take_along_axis(pt_call *call, const gathering_args *a) {
    pt_picks picks;
    int axis;
    return pt_axis(&axis, a->axis, a->x->shape.rank, call->error) &&
           pt_pick_along_axis(call, &picks, &a->x->shape, axis, a->index) && pt_run_picks(call, &picks);
}

static int64_t count_true(const uint8_t *flags, int64_t count) {
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++)
        found += flags[i] != 0;
    return found;
}

static bool infer_masked_select(pt_call *call, const masked_select_args *a) {
    if (a->mask->dtype != PT_BOOL)
        return pt_call_fail(call, "Mask is %s, not bool", pt_dtype_name(a->mask->dtype));
    pt_output_shape(a->y, PT_SHAPE(PT_UNKNOWN));
    return pt_shape_broadcast(&(pt_shape){0}, &a->x->shape, &a->mask->shape, call->error);
}

static bool run_masked_select(pt_call *call, const masked_select_args *a) {
    pt_shape shape;
    if (!pt_shape_broadcast(&shape, &a->x->shape, &a->mask->shape, call->error))
        return false;
    int64_t count = pt_shape_count(&shape), position[PT_MAX_RANK] = {0};
    pt_view x = pt_view_broadcast(&a->x->shape, &shape), mask = pt_view_broadcast(&a->mask->shape, &shape);
    uint8_t *flags = pt_call_workspace(call, count, sizeof *flags);
    if (!flags)
        return false;
    pt_view_read(sizeof *flags, flags, a->mask->data, &mask);
    pt_picks picks;
    if (!pt_picks_init(call, &picks, &a->x->shape, 0, a->x->shape.rank, count_true(flags, count)))
        return false;
    for (int64_t i = 0, pick = 0; i < count; i++, pt_next_position(position, &shape))
        if (flags[i])
            picks.index[pick++] = pt_view_element(&x, position);
    return (!a->y || pt_call_allocate(call, a->y, PT_SHAPE(picks.count))) && pt_run_picks(call, &picks);
}

static bool infer_where_index(pt_call *call, const where_index_args *a) {
    pt_output_shape(a->out, PT_SHAPE(PT_UNKNOWN, a->condition->shape.rank));
    return true;
}

static bool run_where_index(pt_call *call, const where_index_args *a) {
    const pt_shape *shape = &a->condition->shape;
    int64_t count = pt_shape_count(shape), position[PT_MAX_RANK] = {0};
    if (!pt_dtype_is_real(a->condition->dtype))
        return pt_call_fail(call, "where_index has no kernel for %s", pt_dtype_name(a->condition->dtype));
    uint8_t *flags = pt_call_workspace(call, count, sizeof *flags);
    if (!flags)
        return false;
    pt_convert(PT_BOOL, flags, a->condition->dtype, a->condition->data, count);
    if (!pt_call_allocate(call, a->out, PT_SHAPE(count_true(flags, count), shape->rank)))
        return false;
    int64_t *row = a->out->data;
    for (int64_t i = 0; i < count; i++, pt_next_position(position, shape))
        if (flags[i])
            row = (int64_t *)memcpy(row, position, (size_t)shape->rank * sizeof *row) + shape->rank;
    return true;
}

/* The shape of `ids` with an axis of `width` added, or put in place of the unit axis that older ops expect. */
static bool infer_rows(pt_call *call, pt_tensor *out, const pt_tensor *ids, bool has_unit_axis, int64_t width) {
    pt_shape shape = ids->shape;
    if (has_unit_axis && (shape.rank == 0 || !pt_dims_agree(shape.dims[--shape.rank], 1)))
        return pt_call_fail(call, "the indices have the shape %s, which does not end in 1",
                            pt_shape_text(&ids->shape).text);
    if (!pt_shape_insert(&shape, shape.rank, width, call->error))
        return false;
    pt_output_shape(out, shape);
    return true;
}

static bool infer_lookup(pt_call *call, const lookup_table_v2_args *a) {
    return pt_expect_rank(call, a->w, 2, 2) && infer_rows(call, a->out, a->ids, a->has_unit_axis, a->w->shape.dims[1]);
}

/* A constant table stays in its file, of which a run touches little. */
static void read_stored_rows(const pt_call *call, const pt_tensor *table, const pt_picks *picks, pt_tensor *out) {
    size_t row_bytes = (size_t)picks->inner * pt_dtype_size(out->dtype);
    for (int64_t i = 0; i < picks->count; i++) {
        char *row = (char *)out->data + (size_t)i * row_bytes;
        if (picks->index[i] == PT_NO_ROW)
            memset(row, 0, row_bytes);
        else
            pt_stored_row(call, table, picks->index[i], row);
    }
}

static bool run_lookup(pt_call *call, const lookup_table_v2_args *a) {
    const int64_t *ids = a->ids->data;
    pt_picks picks;
    if (!pt_picks_init(call, &picks, &a->w->shape, 0, 1, pt_tensor_count(a->ids)))
        return false;
    for (int64_t i = 0; i < picks.count; i++) {
        bool is_padding = a->padding_idx != -1 && ids[i] == a->padding_idx;
        if (!is_padding && (ids[i] < 0 || ids[i] >= picks.rows))
            return pt_call_fail(call, "the id %lld is outside a table of %lld rows", (long long)ids[i],
                                (long long)picks.rows);
        picks.index[i] = is_padding ? PT_NO_ROW : ids[i];
    }
    if (!pt_is_stored(a->w))
        return pt_run_picks(call, &picks);
    read_stored_rows(call, a->w, &picks, a->out);
    return true;
}

static bool infer_one_hot(pt_call *call, const one_hot_v2_args *a) {
    if (a->depth < 0 || !pt_dtype_is_real(a->dtype))
        return pt_call_fail(call, "there is no one-hot form of depth %lld in %s", (long long)a->depth,
                            pt_dtype_name(a->dtype));
    return infer_rows(call, a->out, a->x, a->has_unit_axis, a->depth);
}

static bool run_one_hot(pt_call *call, const one_hot_v2_args *a) {
    const int64_t *ids = a->x->data, size = (int64_t)pt_dtype_size(a->out->dtype);
    pt_tensor_zero(a->out);
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++) {
        if (ids[i] >= 0 && ids[i] < a->depth)
            pt_convert(a->out->dtype, (char *)a->out->data + (i * a->depth + ids[i]) * size, PT_INT64, &(int64_t){1},
                       1);
        else if (!a->allow_out_of_range)
            return pt_call_fail(call, "the index %lld is outside the depth %lld", (long long)ids[i],
                                (long long)a->depth);
    }
    return true;
}
