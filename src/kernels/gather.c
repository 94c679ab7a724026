#include "kernels/gather.h"

#include "kernels/parallel.h"

#include <string.h>

typedef void row_mover(void *to, const void *from, size_t bytes);

typedef struct move {
    const pt_picks *picks;
    char *to;
    const char *from;
    size_t row_bytes;
    row_mover *move_row;
} move;

static inline void copy_row(void *to, const void *from, size_t bytes) {
    if (bytes == sizeof(float)) /* single elements are common, and a constant size spares the call */
        memcpy(to, from, sizeof(float));
    else
        memcpy(to, from, bytes);
}

#define ADD_ROW(name, type)                                      \
    static void name(void *to, const void *from, size_t bytes) { \
        for (size_t i = 0; i < bytes / sizeof(type); i++)        \
            ((type *)to)[i] += ((const type *)from)[i];          \
    }
ADD_ROW(add_fp32_row, float)
ADD_ROW(add_fp64_row, double)
ADD_ROW(add_int64_row, int64_t)

static void gather_rows(void *context, int64_t first, int64_t end, int worker) {
    const move *m = context;
    const pt_picks *picks = m->picks;
    int64_t outer = first / picks->count, pick = first % picks->count;
    for (int64_t row = first; row < end; row++) {
        if (picks->index[pick] != PT_NO_ROW)
            copy_row(m->to + (size_t)row * m->row_bytes,
                     m->from + (size_t)(outer * picks->rows + picks->index[pick]) * m->row_bytes, m->row_bytes);
        if (++pick == picks->count)
            pick = 0, outer++;
    }
}

static void scatter_planes(void *context, int64_t first, int64_t end, int worker) {
    const move *m = context;
    const pt_picks *picks = m->picks;
    for (int64_t outer = first; outer < end; outer++)
        for (int64_t pick = 0; pick < picks->count; pick++)
            if (picks->index[pick] != PT_NO_ROW)
                m->move_row(m->to + (size_t)(outer * picks->rows + picks->index[pick]) * m->row_bytes,
                            m->from + (size_t)(outer * picks->count + pick) * m->row_bytes, m->row_bytes);
}

static bool is_empty(const pt_picks *picks) {
    return !picks->outer || !picks->count || !picks->inner;
}

void pt_gather(size_t size, void *picked, const void *array, const pt_picks *picks) {
    move m = {.picks = picks, .to = picked, .from = array, .row_bytes = (size_t)picks->inner * size};
    if (!is_empty(picks))
        pt_parallel_for(picks->outer * picks->count, picks->inner, gather_rows, &m);
}

static void scatter(row_mover *move_row, size_t size, void *array, const pt_picks *picks, const void *picked) {
    move m = {picks, array, picked, (size_t)picks->inner * size, move_row};
    if (!is_empty(picks))
        pt_parallel_for(picks->outer, picks->count * picks->inner, scatter_planes, &m);
}

void pt_scatter(size_t size, void *array, const pt_picks *picks, const void *picked) {
    scatter(copy_row, size, array, picks, picked);
}

void pt_scatter_add(pt_dtype dtype, void *array, const pt_picks *picks, const void *picked) {
    row_mover *add_row = dtype == PT_FP32 ? add_fp32_row : dtype == PT_FP64 ? add_fp64_row : add_int64_row;
    scatter(add_row, pt_dtype_size(dtype), array, picks, picked);
}
