/* Dropout on fp32 or fp64 arrays. It is linear, so the same call gives its gradient. */
#ifndef PT_KERNELS_DROPOUT_H
#define PT_KERNELS_DROPOUT_H

#include "base/dtype.h"
#include "base/rng.h"

typedef struct pt_dropout {
    double rate;
    bool is_test;
    bool upscales; /* what is kept grows in training, instead of everything shrinking in inference */
} pt_dropout;

/* What the kept elements are multiplied by. */
double pt_dropout_factor(pt_dropout dropout);
/* 1 keeps an element. In inference all are kept, and nothing is drawn. */
void pt_dropout_draw(pt_dropout dropout, pt_rng *rng, uint8_t *mask, int64_t count);
/* The mask is not read in inference. The result may overwrite `x`. */
void pt_dropout_apply(pt_dropout dropout, pt_dtype dtype, const uint8_t *mask, const void *x, void *y, int64_t count);

#endif
