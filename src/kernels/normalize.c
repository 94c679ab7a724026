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

PT_VECTORIZED(invert_roots, (double *out, const double *variances, double epsilon, int64_t count),
              (out, variances, epsilon, count)) {
    PT_SIMD for (int64_t i = 0; i < count; i++) out[i] = 1 / sqrt(variances[i] + epsilon);
}

void pt_norm_measure(const pt_norm *norm) {
    int64_t sets = norm->view.samples * norm->view.groups;
    if (!norm->frozen)
        pt_parallel_for(sets, 2 * set_size(&norm->view), measure_sets[pt_best_isa()], &(job){.norm = norm});
    invert_roots[pt_best_isa()](norm->inverse_sd, norm->variance, norm->epsilon, sets);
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

/* One run of a set. Its elements are `width` channels of `inner` each. */
typedef struct stretch {
    const void *x, *y_grad;
    int64_t start, first_channel;
    double mean, inverse_sd;
} stretch;

PT_INLINE stretch stretch_of(pt_dtype dtype, const job *work, int64_t set, int64_t run) {
    const pt_norm *norm = work->norm;
    int64_t start = run_start(&norm->view, set, run);
    return (stretch){pt_real_at(dtype, norm->x, start),
                     pt_real_at(dtype, work->y_grad, start),
                     start,
                     set % norm->view.groups * norm->view.width,
                     norm->mean[set],
                     norm->inverse_sd[set]};
}

PT_INLINE double standardised(pt_dtype dtype, stretch s, int64_t i) {
    return (pt_real_get(dtype, s.x, i) - s.mean) * s.inverse_sd;
}

PT_INLINE sums channel_sums(pt_dtype dtype, stretch s, int64_t first, int64_t count) {
    enum { LANES = 16 };
    double plain = 0, weighted = 0;
    int64_t whole = count / LANES * LANES;
    if (whole) {
#pragma omp simd reduction(+ : plain, weighted) simdlen(16)
        for (int64_t i = first; i < first + whole; i++) {
            plain += pt_real_get(dtype, s.y_grad, i);
            weighted += pt_real_get(dtype, s.y_grad, i) * standardised(dtype, s, i);
        }
    }
    for (int64_t i = first + whole; i < first + count; i++) {
        plain += pt_real_get(dtype, s.y_grad, i);
        weighted += pt_real_get(dtype, s.y_grad, i) * standardised(dtype, s, i);
    }
    return (sums){plain, weighted};
}

PT_INLINE sums accumulate_set(pt_dtype dtype, const job *work, int64_t set) {
    const pt_norm_view view = work->norm->view;
    sums total = {0};
    for (int64_t run = 0; run < view.outer; run++) {
        const stretch s = stretch_of(dtype, work, set, run);
        for (int64_t own = 0, c = s.first_channel; own < view.width; own++, c++) {
            sums channel = channel_sums(dtype, s, own * view.inner, view.inner);
            total.plain += channel.plain * work->norm->scale[c];
            total.weighted += channel.weighted * work->norm->scale[c];
            if (work->bias_grad)
                work->bias_grad[c] += channel.plain;
            if (work->scale_grad)
                work->scale_grad[c] += channel.weighted;
        }
    }
    return total;
}

/* `through` is what reaches each element by way of the statistics, unless they are frozen. */
PT_INLINE void propagate(pt_dtype dtype, bool frozen, stretch s, sums through, double scale, void *x_grad, int64_t i) {
    double grad = pt_real_get(dtype, s.y_grad, i) * scale;
    if (!frozen)
        grad -= through.plain + standardised(dtype, s, i) * through.weighted;
    pt_real_put(dtype, x_grad, i, grad * s.inverse_sd);
}

PT_INLINE void propagate_set(pt_dtype dtype, bool frozen, const job *work, int64_t set, sums total) {
    const pt_norm_view view = work->norm->view;
    const double size = (double)set_size(&view);
    const sums through = {work->norm->uncentred ? 0 : total.plain / size, total.weighted / size};
    for (int64_t run = 0; run < view.outer; run++) {
        const stretch s = stretch_of(dtype, work, set, run);
        const double *scale = work->norm->scale + s.first_channel;
        void *x_grad = pt_real_at(dtype, work->result, s.start);
        if (view.inner == 1) {
            PT_SIMD for (int64_t c = 0; c < view.width; c++) propagate(dtype, frozen, s, through, scale[c], x_grad, c);
            continue;
        }
        for (int64_t c = 0; c < view.width; c++) {
            const double own = scale[c];
            PT_SIMD
            for (int64_t i = c * view.inner; i < (c + 1) * view.inner; i++)
                propagate(dtype, frozen, s, through, own, x_grad, i);
        }
    }
}

PT_INLINE void backward_set(pt_dtype dtype, const job *work, int64_t set) {
    sums total = accumulate_set(dtype, work, set);
    if (work->result && work->norm->frozen)
        propagate_set(dtype, true, work, set, total);
    else if (work->result)
        propagate_set(dtype, false, work, set, total);
}

/* Threads divide the groups, so that each channel's sums have one writer and one order. */
PT_VECTORIZED(backward_groups, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    const job *work = context;
    const pt_norm_view *view = &work->norm->view;
    for (int64_t sample = 0; sample < view->samples; sample++)
        for (int64_t set = sample * view->groups + first; set < sample * view->groups + end; set++) {
            if (work->norm->dtype == PT_FP32)
                backward_set(PT_FP32, work, set);
            else
                backward_set(PT_FP64, work, set);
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
    pt_parallel_for(view->groups, 4 * view->samples * set_size(view), backward_groups[pt_best_isa()], &work);
}
