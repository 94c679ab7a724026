#include "kernels/dropout.h"

#include "base/arena.h"
#include "kernels/real.h"
#include "kernels/twister.h"

#include <string.h>

double pt_dropout_factor(pt_dropout dropout) {
    if (dropout.is_test)
        return dropout.upscales ? 1 : 1 - dropout.rate;
    return dropout.upscales && dropout.rate < 1 ? 1 / (1 - dropout.rate) : 1;
}

/* The largest number whose fraction is below a positive rate. */
static uint64_t last_dropped(float rate) {
    uint64_t number = 0;
    for (uint64_t bit = (uint64_t)1 << 63; bit; bit >>= 1)
        number |= pt_twister_fraction(number | bit) < rate ? bit : 0;
    return number;
}

PT_VECTORIZED(keep_above, (uint8_t * mask, const uint64_t *numbers, uint64_t limit, int64_t count),
              (mask, numbers, limit, count)) {
    PT_SIMD for (int64_t i = 0; i < count; i++) mask[i] = numbers[i] > limit;
}

void pt_dropout_draw(pt_dropout dropout, uint64_t seed, uint8_t *mask, int64_t count) {
    if (!pt_dropout_is_random(dropout) || (float)dropout.rate == 0) {
        memset(mask, 1, (size_t)count);
        return;
    }
    const uint64_t limit = last_dropped((float)dropout.rate);
    pt_twister twister;
    pt_twister_seed(&twister, seed);
    for (int64_t done = 0; done < count; done += PT_TWISTER_WORDS)
        keep_above[pt_best_isa()](mask + done, pt_twister_batch(&twister), limit,
                                  PT_MIN(PT_TWISTER_WORDS, count - done));
}

PT_VECTORIZED(scale_kept, (const uint8_t *mask, const float *x, float *y, double factor, int64_t count),
              (mask, x, y, factor, count)) {
    PT_SIMD for (int64_t i = 0; i < count; i++) {
        float scaled = (float)(x[i] * factor);
        y[i] = mask[i] ? scaled : 0;
    }
}

void pt_dropout_apply(pt_dropout dropout, pt_dtype dtype, const uint8_t *mask, const void *x, void *y, int64_t count) {
    double factor = pt_dropout_factor(dropout);
    if (dtype == PT_FP32 && !dropout.is_test) {
        scale_kept[pt_best_isa()](mask, x, y, factor, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        pt_real_put(dtype, y, i, dropout.is_test || mask[i] ? pt_real_get(dtype, x, i) * factor : 0);
}
