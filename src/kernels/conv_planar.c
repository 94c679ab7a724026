/* Each group of each image is a product of the filter with the matrix of patches, which is made a tile at a time. */
#include "kernels/conv_methods.h"

#include "base/arena.h"
#include "kernels/gemm.h"
#include "kernels/parallel.h"
#include "kernels/real.h"
#include "kernels/strided.h"

#include <string.h>

enum {
    TILE_ELEMENTS = 64 * 1024, /* a tile should stay in the cache until it has been multiplied */
    TILE_COLUMNS = 384,        /* but each one makes BLAS pack the filter again */
};

typedef struct conv_job {
    const pt_convolution *conv;
    int64_t depth, positions;
    int64_t lines, tiles, tile_elements;
    int64_t bundled; /* images whose planes are so small that a gradient takes them in one product; else at most 1 */
    bool pointwise;  /* the image is its own matrix of patches */
} conv_job;

static conv_job plan(const pt_convolution *conv) {
    conv_job job = {conv, pt_dim_mul(conv->channels, pt_window_taps(&conv->window)), pt_window_positions(&conv->window),
                    pt_window_lines(&conv->window), .pointwise = pt_window_is_pointwise(&conv->window)};
    if (job.positions == 0)
        return job;
    int64_t threads = pt_thread_count();
    job.bundled = conv->groups == 1 && job.depth ? PT_MIN(conv->batch, TILE_COLUMNS / job.positions) : 1;
    job.tiles = pt_divide_up(job.positions, PT_MAX(TILE_COLUMNS, TILE_ELEMENTS / PT_MAX(job.depth, 1)));
    if (job.tiles > 1)
        job.tiles = PT_MIN(job.lines, pt_divide_up(job.tiles, threads) * threads);
    if (!job.pointwise)
        job.tile_elements =
            pt_dim_mul(job.depth, pt_divide_up(job.lines, job.tiles) * conv->window.axes[PT_WIDTH].positions);
    return job;
}

int64_t pt_planar_conv_response_workspace(const pt_convolution *conv) {
    return pt_dim_mul(plan(conv).tile_elements, pt_thread_count());
}

int64_t pt_planar_conv_gradient_workspace(const pt_convolution *conv) {
    conv_job job = plan(conv);
    return job.bundled > 1 ? pt_dim_mul(pt_dim_add(job.depth, conv->features), job.bundled * job.positions)
                           : pt_planar_conv_response_workspace(conv);
}

/* The three matrices of one product. */
typedef struct tile {
    pt_patches patches;
    int64_t columns, patch_stride;
    void *image, *filter, *response;
} tile;

/* `unit` counts groups through the whole batch. */
static tile tile_at(const conv_job *job, int64_t unit, int64_t index, int worker) {
    const pt_convolution *c = job->conv;
    int64_t first = job->lines * index / job->tiles, end = job->lines * (index + 1) / job->tiles;
    int64_t width = c->window.axes[PT_WIDTH].positions;
    tile t = {.patches = {c->dtype, &c->window, c->channels, first, .end_line = end},
              .columns = (end - first) * width,
              .patch_stride = job->pointwise ? job->positions : 0,
              .image = pt_real_at(c->dtype, c->image, unit * c->channels * pt_window_elements(&c->window)),
              .filter = pt_real_at(c->dtype, c->filter, unit % c->groups * c->features * job->depth),
              .response = pt_real_at(c->dtype, c->response, unit * c->features * job->positions + first * width)};
    t.patches.matrix = job->pointwise ? pt_real_at(c->dtype, t.image, first * width)
                                      : pt_real_at(c->dtype, c->workspace, worker * job->tile_elements);
    return t;
}

static tile gathered_tile_at(const conv_job *job, int64_t unit, int64_t index, int worker) {
    tile t = tile_at(job, unit, index, worker);
    if (!job->pointwise)
        pt_patches_gather(&t.patches, t.image);
    return t;
}

/* With fewer tasks than threads, the steps within each task are threaded instead. */
static void share_out(conv_job *job, int64_t tasks, pt_loop_part *part) {
    const pt_convolution *c = job->conv;
    int64_t work = pt_dim_mul(pt_dim_mul(c->batch * c->groups, c->features), pt_dim_mul(job->depth, job->positions));
    if (tasks == 0 || tasks < pt_thread_count())
        part(job, 0, tasks, 0);
    else
        pt_parallel_for(tasks, work / tasks, part, job);
}

static void respond_tiles(void *context, int64_t first, int64_t end, int worker) {
    const conv_job *job = context;
    for (int64_t task = first; task < end; task++) {
        tile t = gathered_tile_at(job, task / job->tiles, task % job->tiles, worker);
        pt_gemm(&(pt_product){job->conv->dtype, job->conv->features, t.columns, job->depth, .a.data = t.filter,
                              .b = {t.patches.matrix, .stride = t.patch_stride}, .out = t.response,
                              .out_stride = job->positions, .alpha = 1});
    }
}

void pt_planar_conv_response(const pt_convolution *conv) {
    conv_job job = plan(conv);
    share_out(&job, conv->batch * conv->groups * job.tiles, respond_tiles);
}

/* The patches and the responses of several images side by side, in the workspace. */
typedef struct bundle {
    int64_t first_image, images, columns;
    void *patches, *response;
} bundle;

static bundle bundle_from(const conv_job *job, int64_t first_image) {
    const pt_convolution *c = job->conv;
    int64_t images = PT_MIN(job->bundled, c->batch - first_image), columns = images * job->positions;
    bundle b = {first_image, images, columns, c->workspace, pt_real_at(c->dtype, c->workspace, job->depth * columns)};
    pt_view view = pt_view_of(&PT_SHAPE(images, c->features, job->positions));
    pt_view_permute(&view, (const int[]){1, 0, 2});
    pt_view_read(pt_dtype_size(c->dtype), b.response,
                 pt_real_at(c->dtype, c->response, first_image * c->features * job->positions), &view);
    return b;
}

static void move_bundle(const conv_job *job, const bundle *b, bool gathers) {
    const pt_convolution *c = job->conv;
    for (int64_t i = 0; i < b->images; i++) {
        void *image =
            pt_real_at(c->dtype, c->image, (b->first_image + i) * c->channels * pt_window_elements(&c->window));
        pt_patches patches = {c->dtype,
                              &c->window,
                              c->channels,
                              .end_line = job->lines,
                              .matrix = pt_real_at(c->dtype, b->patches, i * job->positions),
                              .stride = b->columns};
        if (gathers)
            pt_patches_gather(&patches, image);
        else
            pt_patches_scatter(&patches, image);
    }
}

static void spread_bundles(const conv_job *job) {
    const pt_convolution *c = job->conv;
    for (int64_t image = 0; image < c->batch; image += job->bundled) {
        bundle b = bundle_from(job, image);
        pt_gemm(&(pt_product){c->dtype, job->depth, b.columns, c->features, .a = {c->filter, .transposed = true},
                              .b.data = b.response, .out = b.patches, .alpha = 1});
        move_bundle(job, &b, false);
    }
}

static void correlate_bundles(const conv_job *job) {
    const pt_convolution *c = job->conv;
    for (int64_t image = 0; image < c->batch; image += job->bundled) {
        bundle b = bundle_from(job, image);
        move_bundle(job, &b, true);
        pt_gemm(&(pt_product){c->dtype, c->features, job->depth, b.columns, .a.data = b.response,
                              .b = {b.patches, .transposed = true}, .out = c->filter, .alpha = 1, .beta = image > 0});
    }
}

/* Tiles overlap in the image, so a task is a whole group. */
static void spread_groups(void *context, int64_t first, int64_t end, int worker) {
    const conv_job *job = context;
    for (int64_t unit = first; unit < end; unit++)
        for (int64_t index = 0; index < job->tiles; index++) {
            tile t = tile_at(job, unit, index, worker);
            pt_gemm(&(pt_product){job->conv->dtype, job->depth, t.columns, job->conv->features,
                                  .a = {t.filter, .transposed = true}, .b = {t.response, .stride = job->positions},
                                  .out = t.patches.matrix, .out_stride = t.patch_stride, .alpha = 1});
            if (!job->pointwise)
                pt_patches_scatter(&t.patches, t.image);
        }
}

void pt_planar_conv_image(const pt_convolution *conv) {
    conv_job job = plan(conv);
    int64_t units = conv->batch * conv->groups;
    if (!job.pointwise || job.bundled > 1)
        memset(conv->image, 0, pt_real_bytes(conv->dtype, units * conv->channels * pt_window_elements(&conv->window)));
    if (job.bundled > 1)
        spread_bundles(&job);
    else
        share_out(&job, units, spread_groups);
}

static void correlate_groups(void *context, int64_t first, int64_t end, int worker) {
    const conv_job *job = context;
    const pt_convolution *c = job->conv;
    for (int64_t group = first; group < end; group++)
        for (int64_t task = 0; task < c->batch * job->tiles; task++) {
            tile t = gathered_tile_at(job, task / job->tiles * c->groups + group, task % job->tiles, worker);
            pt_gemm(&(pt_product){c->dtype, c->features, job->depth, t.columns,
                                  .a = {t.response, .stride = job->positions},
                                  .b = {t.patches.matrix, .transposed = true, .stride = t.patch_stride},
                                  .out = t.filter, .alpha = 1, .beta = 1});
        }
}

void pt_planar_conv_filter(const pt_convolution *conv) {
    conv_job job = plan(conv);
    if (job.bundled > 1) {
        correlate_bundles(&job);
        return;
    }
    memset(conv->filter, 0, pt_real_bytes(conv->dtype, conv->groups * conv->features * job.depth));
    share_out(&job, conv->groups, correlate_groups);
}
