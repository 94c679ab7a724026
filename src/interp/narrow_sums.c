#include "interp/narrow_sums.h"

#include "kernels/convert.h"
#include "kernels/isa.h"

enum { CHUNK = 1024, DRAWS_IN_A_WORD = 8 };

PT_VECTORIZED(move_by_draws, (float *values, const uint8_t *draws, float reach, int64_t count),
              (values, draws, reach, count)) {
    PT_SIMD for (int64_t i = 0; i < count; i++) values[i] *= 1 + reach * ((float)draws[i] / 127.5F - 1);
}

/* A rounding's relative error has a mean square of about epsilon^2 / 24, and a uniform draw from -1 to 1 of 1 / 3. */
static void add_error(const pt_tensor *sums, double terms, pt_rng *rng) {
    float reach = (float)(pt_dtype_limits(sums->dtype).epsilon * sqrt((pt_narrow_sum_gain(terms) - 1) / 8));
    for (int64_t first = 0, count = pt_tensor_count(sums); first < count; first += CHUNK) {
        float values[CHUNK];
        uint64_t words[CHUNK / DRAWS_IN_A_WORD];
        char *at = (char *)sums->data + (size_t)first * pt_dtype_size(sums->dtype);
        int64_t length = PT_MIN(count - first, CHUNK);
        for (size_t i = 0; i < PT_COUNT(words); i++)
            words[i] = pt_rng_next(rng);
        pt_convert_here(PT_FP32, values, sums->dtype, at, length);
        move_by_draws[pt_best_isa()](values, (const uint8_t *)words, reach, length);
        pt_convert_here(sums->dtype, at, PT_FP32, values, length);
    }
}

void pt_add_error_of_narrow_sums(const pt_call *call, double terms) {
    PT_EACH(output, call->outputs)
        if (output->value->kind == PT_VALUE_TENSOR && output->value->data && pt_dtype_is_low(output->value->dtype))
            add_error(output->value, terms, &(pt_rng){output->var->id});
}
