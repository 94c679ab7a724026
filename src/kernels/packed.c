#include "kernels/packed.h"

#include "base/arena.h"
#include "base/shape.h"
#include "kernels/convert.h"
#include "kernels/parallel.h"
#include "kernels/square.h"
#include "kernels/strided.h"

#include <string.h>

enum { PORTION_ELEMENTS = 64 * 1024 };

bool pt_same_packing(const pt_packing *a, const pt_packing *b) {
    return a->matrices == b->matrices && a->depth == b->depth && a->columns == b->columns &&
           a->transposed == b->transposed && a->taps == b->taps;
}

static int64_t panels_of(const pt_packing *packing) {
    return pt_divide_up(packing->columns, PT_PANEL);
}

int64_t pt_packed_elements(const pt_packing *packing) {
    return pt_dim_mul(pt_dim_mul(packing->matrices, panels_of(packing) * PT_PANEL), packing->depth);
}

/* Whole stored rows; of a transposed matrix, whole panels. */
pt_portion pt_next_portion(const pt_packing *p, pt_portion portion) {
    int64_t first = portion.first + portion.count, matrix = p->depth * p->columns;
    if (first == p->matrices * matrix)
        return (pt_portion){first, 0};
    int64_t unit = p->transposed ? PT_PANEL * p->depth : p->columns;
    return (pt_portion){first, PT_MIN(pt_divide_up(PORTION_ELEMENTS, unit) * unit, matrix - first % matrix)};
}

PT_INLINE void pack_rows(const pt_packing *p, int64_t size, char *packed, const char *in, pt_portion portion) {
    const int64_t rows = portion.count / p->columns, columns = p->columns;
    for (int64_t column = 0; column < columns; column += PT_PANEL) {
        char *out = packed + (column * p->depth + portion.first / columns * PT_PANEL) * size;
        for (int64_t row = 0; row < rows; row++, out += PT_PANEL * size) {
            const char *from = in + (row * columns + column) * size;
            if (column + PT_PANEL <= columns)
                memcpy(out, from, (size_t)(PT_PANEL * size));
            else
                memcpy(memset(out, 0, (size_t)(PT_PANEL * size)), from, (size_t)((columns - column) * size));
        }
    }
}

/* Stored elements come channel by channel, and the rows of a panel tap by tap. */
typedef struct row_order {
    int64_t taps, channels, tap, channel;
} row_order;

PT_INLINE int64_t next_row(row_order *order) {
    int64_t row = order->tap * order->channels + order->channel;
    order->tap = order->tap + 1 == order->taps ? 0 : order->tap + 1;
    order->channel += order->tap == 0;
    return row;
}

#ifdef __x86_64__
/* For a full panel of floats. Returns how much of the depth it has done. */
PT_TARGET_AVX2 static int64_t pack_squares(float *panel, const char *in, int64_t depth, row_order *order) {
    int64_t done = 0;
    for (; done + PT_SQUARE <= depth; done += PT_SQUARE) {
        float *rows[PT_SQUARE];
        PT_UNROLLED(i, PT_SQUARE)
            rows[i] = panel + next_row(order) * PT_PANEL;
        for (int64_t column = 0; column < PT_PANEL; column += PT_SQUARE) {
            __m256 square[PT_SQUARE];
            PT_UNROLLED(i, PT_SQUARE)
                memcpy(&square[i], in + (size_t)((column + i) * depth + done) * sizeof(float), sizeof *square);
            pt_turn_square(square);
            PT_UNROLLED(i, PT_SQUARE)
                _mm256_storeu_ps(rows[i] + column, square[i]);
        }
    }
    return done;
}
#endif

PT_INLINE void pack_columns(const pt_packing *p, int64_t size, char *packed, const char *in, pt_portion portion) {
    const int64_t depth = p->depth, taps = PT_MAX(p->taps, 1), first = portion.first / depth;
    const int64_t panel_bytes = PT_PANEL * depth * size;
    char *panel = packed + (first / p->columns * panels_of(p) * PT_PANEL + first % p->columns) * depth * size;
    for (int64_t left = portion.count / depth; left > 0; left -= PT_PANEL, panel += panel_bytes) {
        const int64_t columns = PT_MIN(left, PT_PANEL);
        row_order order = {.taps = taps, .channels = depth / taps};
        int64_t done = 0;
        if (columns < PT_PANEL)
            memset(panel, 0, (size_t)panel_bytes);
#ifdef __x86_64__
        else if (size == sizeof(float) && pt_best_isa() != PT_ISA_PORTABLE)
            done = pack_squares((float *)panel, in, depth, &order);
#endif
        for (; done < depth; done++) {
            char *out = panel + next_row(&order) * PT_PANEL * size;
            for (int64_t column = 0; column < columns; column++)
                memcpy(out + column * size, in + (column * depth + done) * size, (size_t)size);
        }
        in += columns * depth * size;
    }
}

PT_INLINE void pack_sized(const pt_packing *p, int64_t size, char *packed, const char *in, pt_portion portion) {
    if (p->transposed)
        pack_columns(p, size, packed, in, portion);
    else
        pack_rows(p, size, packed, in, portion);
}

/* A constant size makes each copy an instruction. */
void pt_pack_portion(const pt_packing *packing, pt_dtype dtype, void *packed, const void *in, pt_portion portion) {
    switch (pt_dtype_size(dtype)) {
    case sizeof(float): pack_sized(packing, sizeof(float), packed, in, portion); break;
    case sizeof(uint16_t): pack_sized(packing, sizeof(uint16_t), packed, in, portion); break;
    default: pack_sized(packing, sizeof(uint8_t), packed, in, portion); break;
    }
}

typedef struct pack_job {
    const pt_packing *packing;
    pt_dtype dtype;
    void *packed;
    const char *in;
} pack_job;

/* Takes the portions that start in its range. */
static void pack_part(void *context, int64_t first, int64_t end, int worker) {
    const pack_job *job = context;
    for (pt_portion portion = {0}; (portion = pt_next_portion(job->packing, portion)).count && portion.first < end;)
        if (portion.first >= first)
            pt_pack_portion(job->packing, job->dtype, job->packed,
                            job->in + (size_t)portion.first * pt_dtype_size(job->dtype), portion);
}

void pt_pack(const pt_packing *packing, pt_dtype dtype, void *packed, const void *in) {
    pt_parallel_for(packing->matrices * packing->depth * packing->columns, 1, pack_part,
                    &(pack_job){packing, dtype, packed, in});
}

void pt_unpack_column(const pt_packing *packing, pt_dtype dtype, void *out, const void *packed, int64_t column) {
    pt_view view = {.rank = 1,
                    .offset = column / PT_PANEL * PT_PANEL * packing->depth + column % PT_PANEL,
                    .axes = {{packing->depth, PT_PANEL}}};
    pt_view_read(pt_dtype_size(dtype), out, packed, &view);
}

const float *pt_packed_floats(const pt_matrix *packed, int64_t first, int64_t count, float *room) {
    pt_dtype dtype = pt_matrix_dtype(packed, PT_FP32);
    if (dtype == PT_FP32)
        return (const float *)packed->data + first;
    pt_convert_here(PT_FP32, room, dtype, (const uint16_t *)packed->data + first, count);
    return room;
}
