/* Dropout on fp32 or fp64 arrays. It is linear, so the same call gives its gradient. */
#ifndef PT_KERNELS_DROPOUT_H
#define PT_KERNELS_DROPOUT_H

#include "base/dtype.h"

typedef struct pt_dropout {
    double rate;
    bool is_test;
    bool upscales; /* what is kept grows in training, instead of everything shrinking in inference */
} pt_dropout;

/* What the kept elements are multiplied by. */
double pt_dropout_factor(pt_dropout dropout);
static inline bool pt_dropout_is_random(pt_dropout dropout) {
    return !dropout.is_test && dropout.rate > 0;
}

/* 1 keeps an element. For one seed, these are the elements at which Paddle's uniform numbers reach the rate. */
void pt_dropout_draw(pt_dropout dropout, uint64_t seed, uint8_t *mask, int64_t count);
/* The mask is not read in inference. The result may overwrite `x`. */
void pt_dropout_apply(pt_dropout dropout, pt_dtype dtype, const uint8_t *mask, const void *x, void *y, int64_t count);

#endif
