#include "kernels/normalize.h"

#include "kernels/parallel.h"
#include "kernels/real.h"

#include <math.h>

typedef struct job {
    const pt_norm *norm;
    const void *y_grad;
    void *result;
    double *scale_grad, *bias_grad;
} job;

/* A set is the elements that share statistics. It lies in `outer` contiguous runs. */
static int64_t run_length(const pt_norm_view *view) {
    return view->width * view->inner;
}

static int64_t run_start(const pt_norm_view *view, int64_t set, int64_t run) {
    return ((set / view->groups * view->outer + run) * view->groups + set % view->groups) * run_length(view);
}

static int64_t set_size(const pt_norm_view *view) {
    return view->outer * run_length(view);
}

/* The mean over a set of the elements' distances from `centre`, or of their squares. */
PT_INLINE double moment(pt_dtype dtype, const pt_norm *norm, int64_t set, double centre, bool squared) {
    int64_t length = run_length(&norm->view), size = set_size(&norm->view);
    double sum = 0;
    for (int64_t run = 0; run < norm->view.outer; run++) {
        const void *x = pt_real_at(dtype, norm->x, run_start(&norm->view, set, run));
#pragma omp simd reduction(+ : sum) simdlen(16)
        for (int64_t i = 0; i < length; i++) {
            double distance = pt_real_get(dtype, x, i) - centre;
            sum += squared ? distance * distance : distance;
        }
    }
    return size ? sum / (double)size : 0;
}

PT_INLINE void measure_set(pt_dtype dtype, const pt_norm *norm, int64_t set) {
    norm->mean[set] = norm->uncentred ? 0 : moment(dtype, norm, set, 0, false);
    norm->variance[set] = moment(dtype, norm, set, norm->mean[set], true);
}

PT_VECTORIZED(measure_sets, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    const pt_norm *norm = ((const job *)context)->norm;
    for (int64_t set = first; set < end; set++) {
        if (norm->dtype == PT_FP32)
            measure_set(PT_FP32, norm, set);
        else
            measure_set(PT_FP64, norm, set);
    }
}

void pt_norm_measure(const pt_norm *norm) {
    int64_t sets = norm->view.samples * norm->view.groups;
    if (!norm->frozen)
        pt_parallel_for(sets, 2 * set_size(&norm->view), measure_sets[pt_best_isa()], &(job){.norm = norm});
    for (int64_t set = 0; set < sets; set++)
        norm->inverse_sd[set] = 1 / sqrt(norm->variance[set] + norm->epsilon);
}

/* For channels of one element that each have their own statistics: all the groups at one position. */
PT_INLINE void apply_across_groups(pt_dtype dtype, const pt_norm *norm, void *result, int64_t row) {
    int64_t groups = norm->view.groups, set = row / norm->view.outer * groups;
    const void *x = pt_real_at(dtype, norm->x, row * groups);
    void *y = pt_real_at(dtype, result, row * groups);
    const double *mean = norm->mean + set, *inverse_sd = norm->inverse_sd + set;
    const double *scale = norm->scale, *bias = norm->bias;
    PT_SIMD
    for (int64_t c = 0; c < groups; c++)
        pt_real_put(dtype, y, c, (pt_real_get(dtype, x, c) - mean[c]) * inverse_sd[c] * scale[c] + bias[c]);
}

PT_INLINE void apply_along_run(pt_dtype dtype, const pt_norm *norm, void *result, int64_t run) {
    pt_norm_view view = norm->view;
    int64_t group = run % view.groups, set = run / view.groups / view.outer * view.groups + group;
    const void *x = pt_real_at(dtype, norm->x, run * run_length(&view));
    void *y = pt_real_at(dtype, result, run * run_length(&view));
    const double *scale = norm->scale + group * view.width, *bias = norm->bias + group * view.width;
    double mean = norm->mean[set], inverse_sd = norm->inverse_sd[set];
    if (view.inner == 1) {
        PT_SIMD
        for (int64_t c = 0; c < view.width; c++)
            pt_real_put(dtype, y, c, (pt_real_get(dtype, x, c) - mean) * inverse_sd * scale[c] + bias[c]);
        return;
    }
    for (int64_t c = 0; c < view.width; c++) {
        double factor = inverse_sd * scale[c], shift = bias[c];
        PT_SIMD
        for (int64_t i = c * view.inner; i < (c + 1) * view.inner; i++)
            pt_real_put(dtype, y, i, (pt_real_get(dtype, x, i) - mean) * factor + shift);
    }
}

PT_INLINE void apply_piece(pt_dtype dtype, const job *work, int64_t piece) {
    if (run_length(&work->norm->view) == 1)
        apply_across_groups(dtype, work->norm, work->result, piece);
    else
        apply_along_run(dtype, work->norm, work->result, piece);
}

PT_VECTORIZED(apply_pieces, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    const job *work = context;
    for (int64_t piece = first; piece < end; piece++) {
        if (work->norm->dtype == PT_FP32)
            apply_piece(PT_FP32, work, piece);
        else
            apply_piece(PT_FP64, work, piece);
    }
}

void pt_norm_apply(const pt_norm *norm, void *y) {
    const pt_norm_view *view = &norm->view;
    int64_t piece = run_length(view) == 1 ? view->groups : run_length(view);
    int64_t count = view->samples * view->groups * set_size(view);
    if (count)
        pt_parallel_for(count / piece, 2 * piece, apply_pieces[pt_best_isa()], &(job){.norm = norm, .result = y});
}

/* Sums over a set of the gradient of the standardised elements, alone and times those elements. */
typedef struct sums {
    double plain, weighted;
} sums;

static double standardised(const pt_norm *norm, int64_t set, int64_t index) {
    return (pt_real_get(norm->dtype, norm->x, index) - norm->mean[set]) * norm->inverse_sd[set];
}

static sums accumulate_set(const job *work, int64_t set) {
    const pt_norm *norm = work->norm;
    const pt_norm_view *view = &norm->view;
    int64_t first_channel = set % view->groups * view->width;
    sums total = {0};
    for (int64_t run = 0; run < view->outer; run++) {
        int64_t at = run_start(view, set, run);
        for (int64_t c = first_channel; c < first_channel + view->width; c++) {
            sums channel = {0};
            for (int64_t i = 0; i < view->inner; i++, at++) {
                double grad = pt_real_get(norm->dtype, work->y_grad, at);
                channel.plain += grad;
                channel.weighted += grad * standardised(norm, set, at);
            }
            total.plain += channel.plain * norm->scale[c];
            total.weighted += channel.weighted * norm->scale[c];
            if (work->bias_grad)
                work->bias_grad[c] += channel.plain;
            if (work->scale_grad)
                work->scale_grad[c] += channel.weighted;
        }
    }
    return total;
}

static void propagate_set(const job *work, int64_t set, sums total) {
    const pt_norm *norm = work->norm;
    const pt_norm_view *view = &norm->view;
    int64_t first_channel = set % view->groups * view->width;
    double size = (double)set_size(view);
    double through_mean = norm->uncentred ? 0 : total.plain / size, through_variance = total.weighted / size;
    for (int64_t run = 0; run < view->outer; run++) {
        int64_t at = run_start(view, set, run);
        for (int64_t c = first_channel; c < first_channel + view->width; c++)
            for (int64_t i = 0; i < view->inner; i++, at++) {
                double grad = pt_real_get(norm->dtype, work->y_grad, at) * norm->scale[c];
                if (!norm->frozen)
                    grad -= through_mean + standardised(norm, set, at) * through_variance;
                pt_real_put(norm->dtype, work->result, at, grad * norm->inverse_sd[set]);
            }
    }
}

/* Threads divide the groups, so that each channel's sums have one writer and one order. */
static void backward_groups(void *context, int64_t first, int64_t end, int worker) {
    const job *work = context;
    const pt_norm_view *view = &work->norm->view;
    for (int64_t sample = 0; sample < view->samples; sample++)
        for (int64_t set = sample * view->groups + first; set < sample * view->groups + end; set++) {
            sums total = accumulate_set(work, set);
            if (work->result)
                propagate_set(work, set, total);
        }
}

void pt_norm_backward(const pt_norm *norm, const void *y_grad, void *x_grad, double *scale_grad, double *bias_grad) {
    const pt_norm_view *view = &norm->view;
    for (int64_t c = 0; c < view->groups * view->width; c++) {
        if (scale_grad)
            scale_grad[c] = 0;
        if (bias_grad)
            bias_grad[c] = 0;
    }
    job work = {norm, y_grad, x_grad, scale_grad, bias_grad};
    pt_parallel_for(view->groups, 12 * view->samples * set_size(view), backward_groups, &work);
}
