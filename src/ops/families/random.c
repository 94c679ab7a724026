#include "ops/random.gen.h"

#include "kernels/twister.h"
#include "ops/moves.h"

static bool infer_drawing(pt_call *call, const drawing_args *a) {
    return pt_shape_from(&a->out->shape, a->shape, call->error);
}

static bool infer_batch_drawing(pt_call *call, const drawing_args *a) {
    return pt_infer_batch_like(call, a->out, a->shape, a->output_dim_idx, a->input, a->input_dim_idx);
}

static void seed(pt_twister *twister, pt_call *call, const drawing_args *a) {
    pt_twister_seed(twister, a->seed ? (uint64_t)a->seed : pt_rng_next(call->rng));
}

static double draw_fraction(pt_twister *twister, const drawing_args *a) {
    return a->dtype == PT_FP64 ? pt_twister_double(twister) : pt_twister_float(twister);
}

static bool run_uniform(pt_call *call, const drawing_args *a) {
    double *out = a->out->data;
    int64_t count = pt_tensor_count(a->out), spacing = a->diag_step + 1;
    if (a->diag_num > 0 && (spacing <= 0 || pt_dim_mul(a->diag_num - 1, spacing) >= count))
        return pt_call_fail(call, "the diagonal does not fit within %lld elements", (long long)count);
    pt_twister twister;
    seed(&twister, call, a);
    for (int64_t i = 0; i < count; i++)
        out[i] = a->min + (a->max - a->min) * draw_fraction(&twister, a);
    for (int64_t i = 0; i < a->diag_num; i++)
        out[i * spacing] = a->diag_val;
    return true;
}

/* Marsaglia's polar method, which gives two numbers at a time. */
static bool run_gaussian(pt_call *call, const drawing_args *a) {
    double *out = a->out->data;
    pt_twister twister;
    seed(&twister, call, a);
    for (int64_t i = 0, count = pt_tensor_count(a->out); i < count;) {
        double x = 2 * draw_fraction(&twister, a) - 1, y = 2 * draw_fraction(&twister, a) - 1, square = x * x + y * y;
        if (square > 1 || square == 0)
            continue;
        double scale = a->std * sqrt(-2 * log(square) / square);
        out[i++] = a->mean + y * scale;
        if (i < count)
            out[i++] = a->mean + x * scale;
    }
    return true;
}

/* Halley's iteration, which is exact to rounding after four steps for |y| up to erf(sqrt(2)). */
static double inverse_erf(double y) {
    double x = y / M_2_SQRTPI;
    for (int step = 0; step < 4; step++) {
        double miss = erf(x) - y;
        x -= miss / (M_2_SQRTPI * exp(-x * x) + x * miss);
    }
    return x;
}

static bool run_truncated_gaussian(pt_call *call, const drawing_args *a) {
    double *out = a->out->data, within_two = erf(M_SQRT2);
    pt_twister twister;
    seed(&twister, call, a);
    for (int64_t i = 0, count = pt_tensor_count(a->out); i < count; i++)
        out[i] = a->mean + a->std * M_SQRT2 * inverse_erf(within_two * (2 * draw_fraction(&twister, a) - 1));
    return true;
}

static bool run_randint(pt_call *call, const drawing_args *a) {
    int64_t *out = a->out->data;
    if (a->low >= a->high)
        return pt_call_fail(call, "no integer is in [%lld, %lld)", (long long)a->low, (long long)a->high);
    pt_twister twister;
    seed(&twister, call, a);
    for (int64_t i = 0, count = pt_tensor_count(a->out); i < count; i++)
        out[i] = a->low + (int64_t)pt_twister_below(&twister, (uint64_t)(a->high - a->low));
    return true;
}

static bool infer_randperm(pt_call *call, const drawing_args *a) {
    a->out->shape = PT_SHAPE(a->n);
    return a->n >= 0 || pt_call_fail(call, "n is %lld", (long long)a->n);
}

static bool run_randperm(pt_call *call, const drawing_args *a) {
    double *out = a->out->data;
    for (int64_t i = 0; i < a->n; i++) {
        int64_t other = pt_rng_below(call->rng, i + 1);
        out[i] = other < i ? out[other] : 0;
        out[other] = (double)i;
    }
    return true;
}

static bool run_bernoulli(pt_call *call, const bernoulli_args *a) {
    const double *chance = a->x->data;
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++) {
        if (!(chance[i] >= 0 && chance[i] <= 1))
            return pt_call_fail(call, "%g is not a probability", chance[i]);
        pt_doubles(a->out)[i] = pt_rng_uniform(call->rng) < chance[i];
    }
    return true;
}

static bool infer_multinomial(pt_call *call, const multinomial_args *a) {
    if (!pt_expect_rank(call, a->x, 1, 2))
        return false;
    a->out->shape = a->x->shape;
    a->out->shape.dims[a->x->shape.rank - 1] = a->num_samples;
    return a->num_samples > 0 || pt_call_fail(call, "num_samples is %lld", (long long)a->num_samples);
}

/* `sums` is a binary tree whose leaves, from `count` on, are the weights. Each other node is the sum of its two. */
static int64_t draw_leaf(pt_rng *rng, const double *sums, int64_t count) {
    int64_t node = 1;
    for (double place = pt_rng_uniform(rng) * sums[1]; node < count;) {
        node *= 2;
        if (place >= sums[node] && sums[node + 1] > 0)
            place -= sums[node++];
    }
    return node;
}

static bool draw_row(pt_call *call, const multinomial_args *a, double *sums, int64_t count, int64_t *out) {
    for (int64_t node = 2 * count - 1; node > 0; node--) {
        sums[node] = node < count ? sums[2 * node] + sums[2 * node + 1] : sums[node];
        if (!(sums[node] >= 0 && sums[node] < INFINITY))
            return pt_call_fail(call, "%g is no weight to draw by", sums[node]);
    }
    for (int64_t i = 0; i < a->num_samples; i++) {
        if (!count || sums[1] == 0)
            return pt_call_fail(call, "a row has only %lld positive weights", (long long)i);
        int64_t node = draw_leaf(call->rng, sums, count);
        out[i] = node - count;
        for (; !a->replacement && node; node /= 2)
            sums[node] = node < count ? sums[2 * node] + sums[2 * node + 1] : 0;
    }
    return true;
}

static bool run_multinomial(pt_call *call, const multinomial_args *a) {
    int64_t count = a->x->shape.dims[a->x->shape.rank - 1];
    double *sums = pt_call_workspace(call, 2 * count, sizeof *sums);
    for (int64_t row = 0; sums && row < pt_tensor_count(a->out) / a->num_samples; row++) {
        memcpy(sums + count, pt_doubles(a->x) + row * count, (size_t)count * sizeof *sums);
        if (!draw_row(call, a, sums, count, (int64_t *)a->out->data + row * a->num_samples))
            return false;
    }
    return sums;
}

static bool infer_seed(pt_call *call, const seed_args *a) {
    a->out->shape = PT_SHAPE(1);
    return true;
}

/* `deterministic` asks for a number from a named generator, and the run has only one. To dropout, 0 is no seed. */
static bool run_seed(pt_call *call, const seed_args *a) {
    *(int64_t *)a->out->data = a->seed && !a->deterministic ? a->seed : 1 + pt_rng_below(call->rng, INT32_MAX);
    return true;
}
