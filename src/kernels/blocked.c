/* A block of the right factor stays in the second-level cache while each band of rows of the left one, in the
 * first-level cache, passes along it. */
#include "kernels/blocked.h"

#include "base/arena.h"
#include "base/shape.h"
#include "kernels/parallel.h"

#include <string.h>

enum { BLOCK_FLOATS = 34 * 1024, CACHE_LINE = 64, MOST_PANELS = PT_BLOCK_COLUMNS / PT_PANEL };

/* One thread's part of the product. */
typedef struct share {
    const pt_blocked_product *product;
    int64_t first_row, rows, first_column, end_column;
    int64_t block_depth, block_columns;
} share;

/* Fetches a region into the cache in small steps, so that waiting for memory overlaps with arithmetic. */
typedef struct lookahead {
    pt_region left;
    int64_t offset, lines_per_step;
} lookahead;

static lookahead look_ahead(pt_region region, int64_t steps) {
    region.bytes += (int64_t)((uintptr_t)region.at % CACHE_LINE);
    return (lookahead){region, 0,
                       pt_divide_up(region.count * pt_divide_up(region.bytes, CACHE_LINE), PT_MAX(steps, 1))};
}

PT_INLINE void fetch_some(lookahead *ahead) {
    for (int64_t line = 0; line < ahead->lines_per_step && ahead->left.count > 0; line++) {
        __builtin_prefetch(ahead->left.at + ahead->offset, 0, 2);
        ahead->offset += CACHE_LINE;
        if (ahead->offset >= ahead->left.bytes) {
            ahead->offset = 0;
            ahead->left.at += --ahead->left.count ? ahead->left.stride : 0;
        }
    }
}

/* The columns of a block that one call of a kernel covers. */
typedef struct strip {
    pt_tile_kernel *kernel;
    const float *b;
    int64_t column, columns, out_offset;
    bool is_ragged; /* it is narrower than its kernel, or lies in several sheets */
} strip;

static int64_t out_offset(const pt_blocked_product *p, int64_t column) {
    return column / p->sheet_columns * p->sheet_stride + column % p->sheet_columns;
}

static int64_t cut_strips(const pt_blocked_product *p, const pt_panels *block, strip *strips) {
    const pt_tile_kernels *kernels = &pt_tile_kernels_for[pt_best_isa()];
    int64_t count = 0;
    for (int64_t done = 0; done < block->columns; done += strips[count++].columns) {
        int64_t column = block->first_column + done, left = block->columns - done;
        int64_t whole = PT_MIN(left, p->sheet_columns - column % p->sheet_columns);
        int64_t width = kernels->two && whole >= 2 * PT_PANEL ? 2 * PT_PANEL
                        : left > PT_PANEL / 2                 ? PT_PANEL
                                                              : PT_PANEL / 2;
        pt_tile_kernel *kernel = width > PT_PANEL ? kernels->two : width == PT_PANEL ? kernels->one : kernels->half;
        strips[count] = (strip){kernel,
                                pt_panel_at(block, 0, done),
                                column,
                                PT_MIN(width, left),
                                out_offset(p, column),
                                .is_ragged = whole < width};
    }
    return count;
}

static void multiply_ragged(const pt_blocked_product *p, const strip *s, pt_tile tile, float *out) {
    float sums[PT_TILE_ROWS][PT_PANEL], beta = tile.beta;
    tile.out = sums[0];
    tile.out_stride = PT_PANEL;
    tile.beta = 0;
    s->kernel(&tile);
    for (int64_t done = 0, run; done < s->columns; done += run) {
        run = PT_MIN(s->columns - done, p->sheet_columns - (s->column + done) % p->sheet_columns);
        float *to = out + out_offset(p, s->column + done);
        for (int64_t row = 0; row < tile.rows; row++, to += p->out_stride)
            for (int64_t i = 0; i < run; i++)
                to[i] = beta == 0 ? sums[row][done + i] : sums[row][done + i] + beta * to[i];
    }
}

static void multiply_block(const share *s, const pt_panels *block, pt_region next_block) {
    const pt_blocked_product *p = s->product;
    strip strips[MOST_PANELS];
    int64_t count = cut_strips(p, block, strips), bands = pt_divide_up(s->rows, PT_TILE_ROWS);
    lookahead right = look_ahead(next_block, bands * count);
    pt_tile tile = {.depth = block->rows,
                    .a_stride = p->a_stride,
                    .a_step = p->a_step,
                    .panel_stride = block->stride,
                    .out_stride = p->out_stride,
                    .alpha = p->alpha,
                    .beta = block->first_row ? 1 : p->beta};
    bool left_is_cached = p->a_step != 1 || s->rows * p->depth < 4 * BLOCK_FLOATS;
    for (int64_t row = s->first_row, end = row + s->rows; bands > 0; row += tile.rows) {
        tile.rows = pt_divide_up(end - row, bands--); /* evenly, since a thin band keeps too few sums going */
        tile.a = p->a + row * p->a_stride + block->first_row * p->a_step;
        lookahead left = {0};
        if (bands && !left_is_cached)
            left = look_ahead((pt_region){(const char *)(tile.a + tile.rows * p->a_stride),
                                          block->rows * (int64_t)sizeof(float), p->a_stride * (int64_t)sizeof(float),
                                          PT_MIN(tile.rows, end - row - tile.rows)},
                              count);
        float *out = p->out + row * p->out_stride;
        for (const strip *each = strips; each < strips + count; each++) {
            fetch_some(&left);
            fetch_some(&right);
            tile.b = each->b;
            tile.out = out + each->out_offset;
            if (each->is_ragged)
                multiply_ragged(p, each, tile, out);
            else
                each->kernel(&tile);
        }
    }
}

/* Goes down, and then across. Past the end it has no columns. */
static pt_panels block_at(const share *s, int64_t row, int64_t column, float *memory) {
    if (row == s->product->depth) {
        row = 0;
        column += s->block_columns;
    }
    return (pt_panels){row,    PT_MIN(s->block_depth, s->product->depth - row),
                       column, PT_MIN(s->block_columns, s->end_column - column),
                       memory, (s->block_depth + 1) * PT_PANEL};
}

/* Leftovers in the unused columns could be subnormal, which is slow. */
static void clear_margin(const pt_panels *block) {
    for (int64_t row = 0, used = block->columns % PT_PANEL; used && row < block->rows; row++)
        memset(pt_panel_at(block, row, block->columns), 0, (size_t)(PT_PANEL - used) * sizeof(float));
}

/* The size of the fewest equal pieces, in whole `unit`s, of at most `most`. */
static int64_t even_piece(int64_t total, int64_t most, int64_t unit) {
    int64_t units = pt_divide_up(total, unit);
    return pt_divide_up(units, pt_divide_up(units, most / unit)) * unit;
}

static void multiply_share(share s) {
    _Alignas(CACHE_LINE) float memory[BLOCK_FLOATS];
    const pt_right_factor *b = &s.product->b;
    s.block_depth = even_piece(s.product->depth, b->block_depth, 8);
    s.block_columns = even_piece(s.end_column - s.first_column,
                                 PT_MIN(PT_BLOCK_COLUMNS, BLOCK_FLOATS / (s.block_depth + 1)), PT_PANEL);
    for (pt_panels block = block_at(&s, 0, s.first_column, memory), next; block.columns > 0; block = next) {
        next = block_at(&s, block.first_row + block.rows, block.first_column, memory);
        b->pack(b->source, &block);
        clear_margin(&block);
        multiply_block(&s, &block, b->locate && next.columns > 0 ? b->locate(b->source, &next) : (pt_region){0});
    }
}

static void multiply_columns(void *context, int64_t first, int64_t end, int worker) {
    const pt_blocked_product *p = context;
    multiply_share((share){p, 0, p->rows, first * PT_PANEL, .end_column = PT_MIN(end * PT_PANEL, p->columns)});
}

static void multiply_rows(void *context, int64_t first, int64_t end, int worker) {
    const pt_blocked_product *p = context;
    multiply_share((share){p, first, end - first, 0, .end_column = p->columns});
}

void pt_multiply_blocks(const pt_blocked_product *product) {
    pt_blocked_product p = *product;
    /* Threads that divide the rows each pack all of `b`, and those that divide the columns each read all of `a`. */
    if (p.rows > 2 * p.columns)
        pt_parallel_for(p.rows, pt_dim_mul(p.columns, p.depth) / PT_PANEL, multiply_rows, &p);
    else
        pt_parallel_for(pt_divide_up(p.columns, PT_PANEL), pt_dim_mul(p.rows, p.depth), multiply_columns, &p);
}
