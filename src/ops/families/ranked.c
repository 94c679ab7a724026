#include "ops/ranked.gen.h"

#include "ops/array.h"
#include "ops/pieces.h"

#include <stdlib.h>

typedef struct rank {
    int64_t position, length;
} rank;

typedef struct ranks {
    const rank *at;
    size_t count;
} ranks;

static int longest_first(const void *a, const void *b) {
    const rank *x = a, *y = b;
    return x->length != y->length ? (x->length < y->length) - (x->length > y->length)
                                  : (x->position > y->position) - (x->position < y->position);
}

static bool run_rank(pt_call *call, const lod_rank_table_args *a) {
    if (!pt_tensor_lod_levels(a->x))
        return pt_call_fail(call, "input X has no sequences");
    int64_t count = pt_item_count(a->x, 0);
    if (!pt_call_allocate(call, a->out, PT_SHAPE(count, 2)))
        return false;
    const int64_t *offsets = pt_tensor_lod(a->x, 0).at;
    rank *table = a->out->data;
    for (int64_t i = 0; i < count; i++)
        table[i] = (rank){i, offsets[i + 1] - offsets[i]};
    qsort(table, (size_t)count, sizeof *table, longest_first);
    return true;
}

/* A program can put any tensor in the slot. */
static bool read_table(pt_call *call, const pt_tensor *table, ranks *out) {
    bool is_sound = table->dtype == PT_INT64 && table->shape.rank == 2 && table->shape.dims[1] == 2;
    *out = (ranks){table->data, is_sound ? (size_t)table->shape.dims[0] : 0};
    bool *seen = PT_ARRAY(call->scratch, bool, out->count);
    for (const rank *r = out->at; is_sound && r < out->at + out->count; r++) {
        is_sound = (size_t)r->position < out->count && !seen[r->position] && r->length >= 0 &&
                   (r == out->at || r->length <= r[-1].length);
        if (is_sound)
            seen[r->position] = true;
    }
    return (is_sound && out->count) || pt_call_fail(call, "input RankTable is empty, or is no rank table");
}

static bool infer_longest(pt_call *call, const max_sequence_len_args *a) {
    a->out->shape = PT_SHAPE(1);
    return true;
}

static bool run_longest(pt_call *call, const max_sequence_len_args *a) {
    ranks table;
    if (!read_table(call, a->rank_table, &table))
        return false;
    *(int64_t *)a->out->data = table.at[0].length;
    return true;
}

static bool expect_lengths(pt_call *call, const pt_tensor *x, ranks table) {
    bool agree = pt_tensor_lod_levels(x) && pt_item_count(x, 0) == (int64_t)table.count;
    PT_EACH(r, table)
        agree = agree && pt_tensor_lod(x, 0).at[r->position + 1] - pt_tensor_lod(x, 0).at[r->position] == r->length;
    return agree || pt_call_fail(call, "input X has other sequences than the rank table");
}

static bool run_to_steps(pt_call *call, const by_rank_args *a) {
    ranks table;
    if (!read_table(call, a->rank_table, &table) || !expect_lengths(call, a->x, table))
        return false;
    a->out->kind = PT_VALUE_LIST;
    const int64_t *starts = pt_tensor_lod(a->x, 0).at;
    bool done = true;
    for (int64_t step = 0; done && step < table.at[0].length; step++) {
        pt_pieces pieces = {0};
        for (const rank *r = table.at; r < table.at + table.count && r->length > step; r++)
            PT_PUSH(call->scratch, &pieces,
                    (pt_piece){a->x, starts[r->position] + step, starts[r->position] + step + 1});
        pt_tensor item = {0};
        done = pt_join_pieces(call, &item, pieces, 1, (pt_ints){0}) && pt_array_put(call, a->out, (size_t)step, &item);
        pt_tensor_release(&item);
    }
    return done;
}

static bool run_from_steps(pt_call *call, const by_rank_args *a) {
    ranks table;
    if (!read_table(call, a->rank_table, &table))
        return false;
    if (!table.at[0].length || (size_t)table.at[0].length > pt_array_count(a->x))
        return pt_call_fail(call, "input X is not an array with an item for each step");
    int64_t *rank_of = PT_ARRAY(call->scratch, int64_t, table.count);
    int64_t *offsets = PT_ARRAY(call->scratch, int64_t, table.count + 1);
    PT_EACH(r, table)
        rank_of[r->position] = r - table.at;
    pt_pieces pieces = {0};
    for (size_t position = 0; position < table.count; position++) {
        int64_t place = rank_of[position];
        for (int64_t step = 0; step < table.at[place].length; step++)
            PT_PUSH(call->scratch, &pieces, (pt_piece){pt_array_item(a->x, (size_t)step), place, place + 1});
        offsets[position + 1] = (int64_t)pieces.count;
    }
    return pt_join_pieces(call, a->out, pieces, 0, (pt_ints){offsets, table.count + 1});
}

static bool invert_with(pt_gradient *gradient, const pt_op_def *inverse) {
    pt_arg args[] = {PT_IN("X", pt_output_grad(gradient, "Out", 0)),
                     PT_IN("RankTable", pt_op_input(gradient->op, "RankTable")),
                     PT_OUT("Out", pt_input_grad(gradient, "X", 0))};
    if (args[2].item.vars[0])
        pt_build(gradient->builder, inverse, args, PT_COUNT(args));
    return !gradient->builder->failed;
}

static bool to_steps_back(pt_gradient *gradient, const by_rank_args *a) {
    return invert_with(gradient, PT_DEF(array_to_lod_tensor));
}

static bool from_steps_back(pt_gradient *gradient, const by_rank_args *a) {
    return invert_with(gradient, PT_DEF(lod_tensor_to_array));
}

static bool reorder(pt_call *call, const by_rank_args *a, bool inverts) {
    ranks table;
    if (!read_table(call, a->rank_table, &table))
        return false;
    if (pt_item_count(a->x, 0) != (int64_t)table.count)
        return pt_call_fail(call, "input X does not have the %zu items of the rank table", table.count);
    pt_pieces pieces = {PT_ARRAY(call->scratch, pt_piece, table.count), table.count, table.count};
    PT_EACH(r, table) {
        int64_t place = r - table.at, from = inverts ? place : r->position;
        pieces.at[inverts ? r->position : place] = (pt_piece){a->x, from, from + 1};
    }
    return pt_join_pieces(call, a->out, pieces, 0, (pt_ints){0});
}

static bool run_reorder(pt_call *call, const by_rank_args *a) {
    return reorder(call, a, false);
}

static bool run_restore_order(pt_call *call, const by_rank_args *a) {
    return reorder(call, a, true);
}

static bool reorder_back(pt_gradient *gradient, const by_rank_args *a) {
    return invert_with(gradient, PT_DEF(reorder_lod_tensor_by_rank_grad));
}

static bool run_shrink(pt_call *call, const by_rank_args *a) {
    ranks table;
    if (!read_table(call, a->rank_table, &table) || !pt_expect_count(call, a->i, 1))
        return false;
    pt_piece running = {.source = a->x};
    PT_EACH(r, table)
        running.end += r->length > *(const int64_t *)a->i->data;
    return pt_join_pieces(call, a->out, (pt_pieces){&running, 1, 1}, 0, (pt_ints){0});
}

static bool run_shrink_grad(pt_call *call, const by_rank_args *a) {
    if (pt_tensor_count(a->out_grad) > pt_tensor_count(a->x))
        return pt_call_fail(call, "input Out@GRAD is larger than X");
    pt_tensor_zero(a->x_grad);
    if (a->x_grad)
        memcpy(a->x_grad->data, a->out_grad->data, pt_tensor_bytes(a->out_grad));
    return true;
}

static bool run_split(pt_call *call, const split_lod_tensor_args *a) {
    if (!pt_expect_count(call, a->mask, pt_item_count(a->x, 0)))
        return false;
    pt_pieces sides[2] = {{0}};
    for (int side = 0; side < 2; side++) /* so that a side without items still has a shape */
        PT_PUSH(call->scratch, &sides[side], (pt_piece){a->x, 0, 0});
    for (int64_t i = 0; i < pt_tensor_count(a->mask); i++) {
        pt_pieces *side = &sides[((const int64_t *)a->mask->data)[i] != 0];
        PT_PUSH(call->scratch, side, (pt_piece){a->x, i, i + 1});
    }
    return pt_join_pieces(call, a->out_false, sides[0], 0, (pt_ints){0}) &&
           pt_join_pieces(call, a->out_true, sides[1], 0, (pt_ints){0});
}

static bool run_merge(pt_call *call, const merge_lod_tensor_args *a) {
    pt_piece next[2] = {{.source = a->in_false}, {.source = a->in_true}};
    pt_pieces pieces = {0};
    for (int64_t i = 0; i < pt_tensor_count(a->mask); i++) {
        pt_piece *piece = &next[((const int64_t *)a->mask->data)[i] != 0];
        piece->first = piece->end++;
        PT_PUSH(call->scratch, &pieces, *piece);
    }
    if (!pieces.count)
        return pt_call_fail(call, "input Mask is empty");
    call->outputs.at[0].dtype = pieces.at[0].source->dtype;
    return pt_join_pieces(call, a->out, pieces, 0, (pt_ints){0});
}

static bool split_back(pt_gradient *gradient, const split_lod_tensor_args *a) {
    pt_var *if_true = pt_output_grad(gradient, "OutTrue", 0), *if_false = pt_output_grad(gradient, "OutFalse", 0);
    PT_BUILD(gradient->builder, merge_lod_tensor, PT_IN("X", pt_op_input(gradient->op, "X")),
             PT_IN("Mask", pt_op_input(gradient->op, "Mask")), PT_IN("InTrue", if_true), PT_IN("InFalse", if_false),
             PT_OUT("Out", pt_input_grad(gradient, "X", 0)));
    return !gradient->builder->failed;
}

static pt_var *side_gradient(pt_gradient *gradient, const char *slot, const pt_var *like) {
    pt_var *wanted = pt_input_grad(gradient, slot, 0);
    return wanted ? wanted : pt_var_new(gradient->builder->block, "unwanted", like->dtype, like);
}

static bool merge_back(pt_gradient *gradient, const merge_lod_tensor_args *a) {
    pt_var *out_grad = pt_output_grad(gradient, "Out", 0);
    pt_var *if_true = side_gradient(gradient, "InTrue", out_grad),
           *if_false = side_gradient(gradient, "InFalse", out_grad);
    PT_BUILD(gradient->builder, split_lod_tensor, PT_IN("X", out_grad),
             PT_IN("Mask", pt_op_input(gradient->op, "Mask")), PT_OUT("OutTrue", if_true),
             PT_OUT("OutFalse", if_false));
    return !gradient->builder->failed;
}
