#include "kernels/softmax.h"

#include "kernels/parallel.h"
#include "kernels/real.h"
#include "kernels/vector_math.h"

typedef struct job {
    pt_dtype dtype;
    pt_lanes lanes;
    bool logarithm;
    const void *in, *y_grad;
    void *result;
} job;

/* A NaN is not the peak, but it spoils the sum and so the whole lane. */
static void softmax_lane(pt_dtype dtype, int64_t length, int64_t stride, bool logarithm, const void *x, void *y) {
    double peak = -INFINITY, sum = 0;
    for (int64_t i = 0; i < length * stride; i += stride)
        peak = pt_real_get(dtype, x, i) > peak ? pt_real_get(dtype, x, i) : peak;
    for (int64_t i = 0; i < length * stride; i += stride) {
        double shifted = pt_real_get(dtype, x, i) - peak;
        double power = dtype == PT_FP32 ? pt_expf((float)shifted) : exp(shifted);
        pt_real_put(dtype, y, i, logarithm ? shifted : power);
        sum += power;
    }
    double by = logarithm ? log(sum) : 1 / sum;
    for (int64_t i = 0; i < length * stride; i += stride)
        pt_real_put(dtype, y, i, logarithm ? pt_real_get(dtype, y, i) - by : pt_real_get(dtype, y, i) * by);
}

PT_VECTORIZED(softmax_row, (int64_t length, const float *x, float *y), (length, x, y)) {
    float peak = -INFINITY;
    double sum = 0;
#pragma omp simd reduction(max : peak)
    for (int64_t i = 0; i < length; i++)
        peak = x[i] > peak ? x[i] : peak;
    PT_SIMD for (int64_t i = 0; i < length; i++) y[i] = pt_expf(x[i] - peak);
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < length; i++)
        sum += y[i];
    float inverse = (float)(1 / sum);
    PT_SIMD for (int64_t i = 0; i < length; i++) y[i] *= inverse;
}

static void forward_lanes(void *context, int64_t first, int64_t end, int worker) {
    const job *work = context;
    pt_lanes lanes = work->lanes;
    pt_isa isa = pt_best_isa();
    for (int64_t lane = first; lane < end; lane++) {
        int64_t at = pt_lane_element(lanes, lane, 0);
        const void *x = pt_real_at(work->dtype, work->in, at);
        void *y = pt_real_at(work->dtype, work->result, at);
        if (work->dtype == PT_FP32 && lanes.inner == 1 && !work->logarithm)
            softmax_row[isa](lanes.length, x, y);
        else
            softmax_lane(work->dtype, lanes.length, lanes.inner, work->logarithm, x, y);
    }
}

void pt_softmax(pt_dtype dtype, pt_lanes lanes, bool logarithm, const void *x, void *y) {
    if (lanes.length)
        pt_parallel_for(pt_lane_count(lanes), 20 * lanes.length, forward_lanes,
                        &(job){dtype, lanes, logarithm, x, NULL, y});
}

static void backward_lanes(void *context, int64_t first, int64_t end, int worker) {
    const job *work = context;
    for (int64_t lane = first; lane < end; lane++) {
        int64_t start = pt_lane_element(work->lanes, lane, 0), step = work->lanes.inner;
        int64_t stop = start + work->lanes.length * step;
        double sum = 0;
        for (int64_t at = start; at < stop; at += step)
            sum += pt_real_get(work->dtype, work->y_grad, at) *
                   (work->logarithm ? 1 : pt_real_get(work->dtype, work->in, at));
        for (int64_t at = start; at < stop; at += step) {
            double y = pt_real_get(work->dtype, work->in, at), grad = pt_real_get(work->dtype, work->y_grad, at);
            pt_real_put(work->dtype, work->result, at, work->logarithm ? grad - exp(y) * sum : (grad - sum) * y);
        }
    }
}

void pt_softmax_backward(pt_dtype dtype, pt_lanes lanes, bool logarithm, const void *y, const void *y_grad,
                         void *x_grad) {
    if (lanes.length)
        pt_parallel_for(pt_lane_count(lanes), 8 * lanes.length, backward_lanes,
                        &(job){dtype, lanes, logarithm, y, y_grad, x_grad});
}
