#include "ops/pieces.h"

typedef PT_VEC(int64_t) offset_list;

int64_t pt_item_count(const pt_tensor *tensor, size_t level) {
    if (level < pt_tensor_lod_levels(tensor))
        return (int64_t)pt_tensor_lod(tensor, level).count - 1;
    return tensor->shape.rank > 0 ? tensor->shape.dims[0] : 0;
}

static pt_piece one_level_in(pt_piece piece, size_t level) {
    const int64_t *offsets = pt_tensor_lod(piece.source, level).at;
    return (pt_piece){piece.source, offsets[piece.first], offsets[piece.end]};
}

static bool check_piece(pt_call *call, pt_piece piece, const pt_tensor *model, size_t level) {
    const pt_tensor *source = piece.source;
    if (source->kind != PT_VALUE_TENSOR || !source->data || source->shape.rank < 1 ||
        pt_tensor_lod_levels(source) < level || piece.first < 0 || piece.end > pt_item_count(source, level))
        return pt_call_fail(call, "an input has fewer sequences or rows than it should");
    pt_shape shape = source->shape;
    shape.dims[0] = PT_UNKNOWN;
    return (source->dtype == model->dtype && pt_shapes_agree(&shape, &model->shape) &&
            pt_tensor_lod_levels(source) == pt_tensor_lod_levels(model)) ||
           pt_call_fail(call, "its inputs differ in type, in nesting or in the shape of a row");
}

/* Moves each piece one level in, and gives the offsets of the level that it leaves. */
static pt_ints join_offsets(pt_arena *arena, pt_pieces pieces, size_t level) {
    offset_list offsets = {0};
    int64_t total = 0;
    PT_PUSH(arena, &offsets, 0);
    PT_EACH(piece, pieces) {
        const int64_t *own = pt_tensor_lod(piece->source, level).at;
        for (int64_t item = piece->first; item < piece->end; item++)
            PT_PUSH(arena, &offsets, total += own[item + 1] - own[item]);
        *piece = one_level_in(*piece, level);
    }
    return (pt_ints){offsets.at, offsets.count};
}

static bool join_rows(pt_call *call, pt_tensor *out, pt_pieces rows) {
    pt_shape shape = rows.at[0].source->shape;
    shape.dims[0] = 0;
    PT_EACH(piece, rows)
        shape.dims[0] = pt_dim_add(shape.dims[0], piece->end - piece->first);
    out->dtype = rows.at[0].source->dtype;
    if (!pt_call_allocate(call, out, shape))
        return false;
    size_t width = (size_t)pt_shape_span(&shape, 1, shape.rank) * pt_dtype_size(out->dtype);
    char *place = out->data;
    PT_EACH(piece, rows) {
        size_t bytes = (size_t)(piece->end - piece->first) * width;
        memcpy(place, (const char *)piece->source->data + (size_t)piece->first * width, bytes);
        place += bytes;
    }
    return true;
}

bool pt_join_pieces(pt_call *call, pt_tensor *out, pt_pieces pieces, size_t level, pt_ints outer) {
    const pt_tensor *model = pieces.at[0].source;
    PT_EACH(piece, pieces)
        if (!check_piece(call, *piece, model, level))
            return false;
    pieces.at = pt_duplicate(call->scratch, pieces.at, pieces.count, sizeof(pt_piece));
    PT_VEC(pt_ints) levels = {0};
    if (outer.count)
        PT_PUSH(call->scratch, &levels, outer);
    for (; level < pt_tensor_lod_levels(model); level++)
        PT_PUSH(call->scratch, &levels, join_offsets(call->scratch, pieces, level));
    return join_rows(call, out, pieces) && pt_tensor_set_lod(out, call->pool, levels.at, levels.count, call->error);
}
