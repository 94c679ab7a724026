/* Symmetric quantization of fp32 or fp64 arrays. Levels are whole numbers held in the same floating type. */
#ifndef PT_KERNELS_QUANTIZE_H
#define PT_KERNELS_QUANTIZE_H

#include "base/dtype.h"
#include "kernels/axis.h"

/* Numbered as Paddle's `round_type`. The first may also give the level `-largest - 1`. */
typedef enum pt_rounding { PT_ROUND_TO_EVEN, PT_ROUND_AWAY } pt_rounding;

typedef struct pt_levels {
    pt_dtype dtype;
    pt_lanes channels;  /* each position along the lanes has a scale */
    double largest;     /* level */
    const void *scales; /* what the largest level stands for */
} pt_levels;

void pt_largest_magnitudes(pt_dtype dtype, pt_lanes channels, const void *x, void *magnitudes);
double pt_factor_to_levels(const pt_levels *levels, int64_t channel);
/* Each step rounds to `dtype` where Paddle's does, so that values near a tie fall on the same side. */
void pt_quantize(const pt_levels *levels, pt_rounding rounding, const void *x, void *y);
/* The result may overwrite `x`. */
void pt_dequantize(const pt_levels *levels, const void *x, void *y);

/* A weight as Paddle's `weight_quantize` packs it for a GPU: 8 or 4 bits a level, in the order that its cores read. */
typedef struct pt_packed_weight {
    const uint8_t *bytes;
    int bits;
    bool interleaved; /* for compute capability 7.5 and later; `inputs` is then a multiple of 64 */
    int64_t inputs, outputs;
} pt_packed_weight;

int pt_packed_level(const pt_packed_weight *weight, int64_t input, int64_t output);

#endif
