/* A block of the right factor stays in the second-level cache while each band of rows of the left one, in the
 * first-level cache, passes along it. */
#include "kernels/blocked.h"

#include "base/arena.h"
#include "base/shape.h"
#include "kernels/decode.h"
#include "kernels/packed.h"
#include "kernels/panels.h"
#include "kernels/parallel.h"

enum { BLOCK_FLOATS = 34 * 1024, BLOCK_DEPTH = 512, BLOCK_COLUMNS = 1024, WIDEST_TILE = 4 * PT_PANEL, MANY_ROWS = 512 };
/* Storing and finishing a sum takes as long as this many terms. */
enum { STORE_COST = 16 };

void pt_steps_add(pt_steps *steps, int64_t count, int64_t stride) {
    struct pt_step_axis *outer = steps->rank ? &steps->axes[steps->rank - 1] : NULL;
    if (outer && stride == outer->count * outer->stride)
        outer->count *= count;
    else if (count != 1)
        steps->axes[steps->rank++] = (struct pt_step_axis){count, stride};
}

static int64_t count_of(const pt_steps *steps) {
    int64_t count = 1;
    for (int axis = 0; axis < steps->rank; axis++)
        count *= steps->axes[axis].count;
    return count;
}

typedef struct walk {
    const pt_steps *steps;
    int64_t offset, position[PT_STEP_AXES];
} walk;

static walk walk_from(const pt_steps *steps, int64_t index) {
    walk w = {.steps = steps};
    for (int axis = 0; index && axis < steps->rank; index /= steps->axes[axis++].count) {
        w.position[axis] = index % steps->axes[axis].count;
        w.offset += w.position[axis] * steps->axes[axis].stride;
    }
    return w;
}

/* At most to the end of the innermost loop. */
PT_INLINE void advance(walk *w, int64_t by) {
    for (int axis = 0; axis < w->steps->rank; axis++, by = 1) {
        const struct pt_step_axis *along = &w->steps->axes[axis];
        w->offset += by * along->stride;
        w->position[axis] += by;
        if (w->position[axis] < along->count)
            return;
        w->offset -= along->count * along->stride;
        w->position[axis] = 0;
    }
}

PT_INLINE void take_rows(walk *w, const float *a, const float **rows, int64_t count) {
    const struct pt_step_axis *inner = w->steps->axes;
    if (w->position[0] + count >= inner->count) {
        for (int64_t row = 0; row < count; row++, advance(w, 1))
            rows[row] = a + w->offset;
        return;
    }
    for (int64_t row = 0; row < count; row++, w->offset += inner->stride)
        rows[row] = a + w->offset;
    w->position[0] += count;
}

/* One thread's part of the product. */
typedef struct share {
    const pt_blocked_product *product;
    int64_t first_row, rows, first_column, end_column;
    int64_t depth, block_depth, block_columns;
} share;

/* Returns the end of the runs. */
static pt_run *find_runs(const pt_steps *depth, const pt_panels *block, pt_run *runs) {
    walk w = walk_from(depth, block->first_row);
    for (int64_t left = block->rows; left > 0; left -= runs++->length) {
        bool is_contiguous = depth->rank && depth->axes[0].stride == 1;
        *runs = (pt_run){w.offset, is_contiguous ? PT_MIN(left, depth->axes[0].count - w.position[0]) : 1};
        advance(&w, runs->length);
    }
    return runs;
}

/* Of a row of a panel of `b`, as it is stored. */
static int64_t row_bytes(const pt_blocked_product *p) {
    return p->words == PT_PAIRS ? 2 * PT_PANEL : pt_panel_row_bytes(pt_matrix_dtype(&p->b, PT_FP32));
}

static const void *packed_at(const share *s, const pt_panels *block) {
    return (const char *)s->product->b.data +
           (block->first_column / PT_PANEL * s->depth + block->first_row) * row_bytes(s->product);
}

/* Points the band at the block, which is made first unless it lies ready. */
static void provide(const share *s, const pt_panels *block, pt_band *band) {
    const pt_matrix *b = &s->product->b;
    band->b = block->at;
    band->panel_stride = block->stride;
    if (!b->is_packed) {
        pt_fill_panels(block, b);
    } else if (s->product->words == PT_PAIRS) {
        pt_widen_pairs(block, b, s->depth);
    } else if (pt_matrix_dtype(b, PT_FP32) != PT_FP32) {
        pt_decode_panels(block, b, s->depth);
    } else {
        band->b = packed_at(s, block);
        band->panel_stride = s->depth * PT_PANEL;
    }
}

/* The bands share the fetching of the next block. Where there is nothing to fetch, they ask for what they have. */
static pt_lookahead next_block_ahead(const share *s, const pt_panels *next, int64_t bands, const pt_band *band) {
    const pt_blocked_product *p = s->product;
    const uintptr_t step = (uintptr_t)PT_MIN(pt_divide_up(row_bytes(p) * PT_LOOKAHEAD_DEPTH, bands), PT_CACHE_LINE);
    if (p->b.is_packed && next->columns > 0)
        return (pt_lookahead){(uintptr_t)packed_at(s, next), step, (uintptr_t)(s->depth * row_bytes(p))};
    if (p->then_read)
        return (pt_lookahead){(uintptr_t)p->then_read, step, (uintptr_t)p->then_stride};
    return (pt_lookahead){.at = (uintptr_t)band};
}

/* With many rows it is the left factor that comes from afar. The panels share the fetching of the next band. */
static pt_lookahead next_band_ahead(const pt_steps *rows, int64_t columns) {
    uintptr_t rows_each = (uintptr_t)pt_divide_up(PT_BAND_ROWS, pt_divide_up(columns, PT_PANEL));
    return (pt_lookahead){.step = PT_MIN(rows_each * PT_LOOKAHEAD_DEPTH * sizeof(float), PT_CACHE_LINE),
                          .stride = rows_each * (uintptr_t)rows->axes[0].stride * sizeof(float)};
}

static void multiply_block(const share *s, const pt_panels *block, const pt_panels *next) {
    const pt_blocked_product *p = s->product;
    const pt_isa isa = pt_best_isa();
    pt_run runs[BLOCK_DEPTH];
    pt_band band = {.columns = block->columns,
                    .runs = runs,
                    .end_run = find_runs(&p->depth, block, runs),
                    .out = p->out + s->first_row * p->out_stride + block->first_column,
                    .out_stride = p->out_stride,
                    .alpha = p->alpha,
                    .beta = block->first_row ? 1 : p->beta};
    provide(s, block, &band);
    /* Rows are dealt out evenly, since a thin band keeps too few sums going. */
    const int64_t bands = pt_divide_up(s->rows, PT_BAND_ROWS), least = s->rows / bands, fuller = s->rows % bands;
    const bool is_tall = s->rows > MANY_ROWS;
    band.ahead = is_tall ? next_band_ahead(&p->rows, block->columns) : next_block_ahead(s, next, bands, &band);
    walk rows = walk_from(&p->rows, s->first_row);
    const pt_epilogue *then = block->first_row + block->rows == s->depth ? p->then : NULL;
    const int64_t column = then ? p->out - then->sums + block->first_column : 0;
    int64_t summed = s->first_row, finished = summed;
    for (int64_t index = 0; index < bands; index++) {
        band.out += band.rows * p->out_stride;
        band.rows = least + (index < fuller);
        take_rows(&rows, p->a, band.a, band.rows);
        if (is_tall)
            band.ahead.at = (uintptr_t)(p->a + rows.offset + runs->start);
        pt_multiply_band(isa, p->words, &band);
        summed += band.rows;
        if (then)
            finished = pt_finish_some_sums(then, finished, summed, column, block->columns);
        band.ahead.at += band.ahead.step * (uintptr_t)(block->rows / PT_LOOKAHEAD_DEPTH);
    }
    pt_finish_sums(then, finished, summed - finished, column, block->columns);
}

/* Goes down, and then across. Past the end it has no columns. A spare row keeps panels out of each other's sets of the
 * cache. */
static pt_panels block_at(const share *s, int64_t row, int64_t column, float *memory) {
    if (row == s->depth) {
        row = 0;
        column += s->block_columns;
    }
    return (pt_panels){.first_row = row,
                       .rows = PT_MIN(s->block_depth, s->depth - row),
                       .first_column = column,
                       .columns = PT_MIN(s->block_columns, s->end_column - column),
                       .at = memory,
                       .stride = (s->block_depth + 1) * PT_PANEL};
}

/* The size of the fewest equal pieces, in whole `unit`s, of at most `most`. */
static int64_t even_piece(int64_t total, int64_t most, int64_t unit) {
    int64_t units = pt_divide_up(total, unit);
    return pt_divide_up(units, pt_divide_up(units, most / unit)) * unit;
}

static bool can_stream(const pt_blocked_product *p) {
    return pt_blocks_are_fast() && p->b.is_packed && p->words == PT_FLOATS && p->alpha == 1 &&
           (p->beta == 0 || p->beta == 1) && p->depth.rank == 1 && p->depth.axes[0].stride == 1;
}

/* A block that so few rows pass is not worth making. */
static void stream_share(const share *s) {
    const pt_blocked_product *p = s->product;
    pt_few_rows few = {.rows = s->rows,
                       .b = p->b,
                       .depth = s->depth,
                       .block_depth = s->block_depth,
                       .first_column = s->first_column,
                       .end_column = s->end_column,
                       .out = p->out + s->first_row * p->out_stride,
                       .out_stride = p->out_stride,
                       .adds = p->beta != 0};
    walk rows = walk_from(&p->rows, s->first_row);
    take_rows(&rows, p->a, few.a, s->rows);
    pt_multiply_few_rows(&few);
    if (p->then)
        pt_finish_sums(p->then, s->first_row, s->rows, p->out - p->then->sums + s->first_column,
                       s->end_column - s->first_column);
}

static void multiply_share(share s) {
    _Alignas(PT_CACHE_LINE) float memory[BLOCK_FLOATS];
    s.depth = count_of(&s.product->depth);
    s.block_depth = even_piece(s.depth, BLOCK_DEPTH, PT_LEVEL_GROUP);
    if (s.rows <= PT_FEW_ROWS && can_stream(s.product)) {
        stream_share(&s);
        return;
    }
    s.block_columns = even_piece(s.end_column - s.first_column,
                                 PT_MIN(BLOCK_COLUMNS, BLOCK_FLOATS / (s.block_depth + 1)), WIDEST_TILE);
    for (pt_panels block = block_at(&s, 0, s.first_column, memory), next; block.columns > 0; block = next) {
        next = block_at(&s, block.first_row + block.rows, block.first_column, memory);
        multiply_block(&s, &block, &next);
    }
}

static void multiply_columns(void *context, int64_t first, int64_t end, int worker) {
    const pt_blocked_product *p = context;
    multiply_share((share){p, .rows = count_of(&p->rows), .first_column = first * PT_PANEL,
                           .end_column = PT_MIN(end * PT_PANEL, p->columns)});
}

static void multiply_rows(void *context, int64_t first, int64_t end, int worker) {
    const pt_blocked_product *p = context;
    multiply_share((share){p, .first_row = first, .rows = end - first, .end_column = p->columns});
}

void pt_multiply_blocks(const pt_blocked_product *product) {
    pt_blocked_product p = *product;
    int64_t rows = count_of(&p.rows), depth = count_of(&p.depth);
    /* Threads that divide the rows each read all of `b`, and those that divide the columns all of `a`. */
    if (rows > p.columns)
        pt_parallel_for(rows, pt_divide_up(pt_dim_mul(p.columns, depth + STORE_COST), PT_PANEL), multiply_rows, &p);
    else
        pt_parallel_for(pt_divide_up(p.columns, PT_PANEL), pt_dim_mul(PT_MAX(rows, PT_FEW_ROWS), depth),
                        multiply_columns, &p);
}
