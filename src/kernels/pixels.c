#include "kernels/pixels.h"

#include "base/arena.h"
#include "kernels/parallel.h"
#include "kernels/square.h"
#include "kernels/strided.h"

#ifdef __x86_64__
typedef struct turn_job {
    float *out;
    const float *in;
    int64_t rows, columns, tiles_down, tiles_across;
} turn_job;

enum { TILE = 4 * PT_SQUARE };

/* The last tile of an axis takes what is left over, and its last square overlaps the one before. */
static int64_t tile_end(int64_t tile, int64_t tiles, int64_t size) {
    return tile + 1 == tiles ? size : (tile + 1) * TILE;
}

PT_TARGET_AVX2 static void turn_tiles(void *context, int64_t first, int64_t end, int worker) {
    const turn_job job = *(const turn_job *)context;
    for (int64_t tile = first; tile < end; tile++) {
        const int64_t across = tile % job.tiles_across, down = tile / job.tiles_across % job.tiles_down;
        const int64_t matrix = tile / job.tiles_across / job.tiles_down * job.rows * job.columns;
        for (int64_t left = across * TILE; left < tile_end(across, job.tiles_across, job.columns); left += PT_SQUARE)
            for (int64_t top = down * TILE; top < tile_end(down, job.tiles_down, job.rows); top += PT_SQUARE) {
                const int64_t row = PT_MIN(top, job.rows - PT_SQUARE), column = PT_MIN(left, job.columns - PT_SQUARE);
                __m256 square[PT_SQUARE];
                PT_UNROLLED(i, PT_SQUARE)
                    square[i] = _mm256_loadu_ps(job.in + matrix + (row + i) * job.columns + column);
                pt_turn_square(square);
                PT_UNROLLED(i, PT_SQUARE)
                    _mm256_storeu_ps(job.out + matrix + (column + i) * job.rows + row, square[i]);
            }
    }
}
#endif

typedef struct colour_job {
    float *out;
    const float *in;
    int64_t area;
} colour_job;

PT_VECTORIZED(interleave_colours, (void *context, int64_t first, int64_t end, int worker),
              (context, first, end, worker)) {
    const colour_job job = *(const colour_job *)context;
    PT_SIMD for (int64_t i = first; i < end; i++) {
        job.out[3 * i] = job.in[i];
        job.out[3 * i + 1] = job.in[job.area + i];
        job.out[3 * i + 2] = job.in[2 * job.area + i];
    }
}

static void transpose(size_t size, void *out, const void *in, pt_shape matrices) {
#ifdef __x86_64__
    const int64_t rows = matrices.dims[1], columns = matrices.dims[2];
    if (size == sizeof(float) && rows >= PT_SQUARE && columns >= PT_SQUARE && pt_best_isa() != PT_ISA_PORTABLE) {
        turn_job job = {out, in, rows, columns, PT_MAX(rows / TILE, 1), PT_MAX(columns / TILE, 1)};
        pt_parallel_for(matrices.dims[0] * job.tiles_down * job.tiles_across, TILE * TILE / 2, turn_tiles, &job);
        return;
    }
#endif
    pt_view view = pt_view_of(&matrices);
    pt_view_permute(&view, (const int[]){0, 2, 1});
    pt_view_read(size, out, in, &view);
}

void pt_planes_to_pixels(size_t size, void *pixels, const void *planes, const pt_shape *shape) {
    const int64_t area = pt_shape_span(shape, 2, shape->rank);
    if (size != sizeof(float) || shape->dims[1] != 3) {
        transpose(size, pixels, planes, PT_SHAPE(shape->dims[0], shape->dims[1], area));
        return;
    }
    for (int64_t first = 0; first < shape->dims[0] * 3 * area; first += 3 * area)
        pt_parallel_for(area, 3, interleave_colours[pt_best_isa()],
                        &(colour_job){(float *)pixels + first, (const float *)planes + first, area});
}

void pt_pixels_to_planes(size_t size, void *planes, const void *pixels, const pt_shape *shape) {
    transpose(size, planes, pixels, PT_SHAPE(shape->dims[0], pt_shape_span(shape, 2, shape->rank), shape->dims[1]));
}

pt_shape pt_pixels_shape(pt_shape planes) {
    int64_t channels = planes.dims[1];
    pt_shape_remove(&planes, 1);
    planes.dims[planes.rank++] = channels;
    return planes;
}

pt_shape pt_planes_shape(pt_shape pixels) {
    pt_shape planes = {pixels.rank, {pixels.dims[0], pixels.dims[pixels.rank - 1]}};
    for (int axis = 2; axis < pixels.rank; axis++)
        planes.dims[axis] = pixels.dims[axis - 1];
    return planes;
}
