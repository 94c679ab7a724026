#include "kernels/dropout.h"

#include "kernels/real.h"
#include "kernels/twister.h"

double pt_dropout_factor(pt_dropout dropout) {
    if (dropout.is_test)
        return dropout.upscales ? 1 : 1 - dropout.rate;
    return dropout.upscales && dropout.rate < 1 ? 1 / (1 - dropout.rate) : 1;
}

void pt_dropout_draw(pt_dropout dropout, uint64_t seed, uint8_t *mask, int64_t count) {
    pt_twister twister;
    pt_twister_seed(&twister, seed);
    for (int64_t i = 0; i < count; i++)
        mask[i] = !pt_dropout_is_random(dropout) || pt_twister_float(&twister) >= (float)dropout.rate;
}

void pt_dropout_apply(pt_dropout dropout, pt_dtype dtype, const uint8_t *mask, const void *x, void *y, int64_t count) {
    double factor = pt_dropout_factor(dropout);
    for (int64_t i = 0; i < count; i++)
        pt_real_put(dtype, y, i, dropout.is_test || mask[i] ? pt_real_get(dtype, x, i) * factor : 0);
}
