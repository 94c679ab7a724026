#include "kernels/quantize.h"

#include "kernels/real.h"
#include "kernels/vector_math.h"

static double narrow(pt_dtype dtype, double value) {
    return dtype == PT_FP32 ? (float)value : value;
}

void pt_largest_magnitudes(pt_dtype dtype, pt_lanes channels, const void *x, void *magnitudes) {
    for (int64_t c = 0; c < channels.length; c++) {
        double largest = 0;
        for (int64_t run = c; run < channels.outer * channels.length; run += channels.length)
            for (int64_t at = run * channels.inner; at < (run + 1) * channels.inner; at++)
                largest = fabs(pt_real_get(dtype, x, at)) > largest ? fabs(pt_real_get(dtype, x, at)) : largest;
        pt_real_put(dtype, magnitudes, c, largest);
    }
}

double pt_factor_to_levels(const pt_levels *levels, int64_t channel) {
    double scale = pt_real_get(levels->dtype, levels->scales, channel);
    return narrow(levels->dtype, levels->largest * narrow(levels->dtype, 1 / (scale <= 1e-30 ? scale + 1e-6 : scale)));
}

void pt_quantize(const pt_levels *levels, pt_rounding rounding, const void *x, void *y) {
    pt_dtype dtype = levels->dtype;
    pt_lanes channels = levels->channels;
    for (int64_t run = 0; run < channels.outer * channels.length; run++) {
        double scale = pt_real_get(dtype, levels->scales, run % channels.length);
        double factor = pt_factor_to_levels(levels, run % channels.length);
        for (int64_t at = run * channels.inner; at < (run + 1) * channels.inner; at++) {
            double value = pt_real_get(dtype, x, at);
            double level = rounding == PT_ROUND_AWAY
                               ? round(narrow(dtype, factor * pt_clamp(value, -scale, scale)))
                               : pt_clamp(rint(narrow(dtype, factor * value)), -levels->largest - 1, levels->largest);
            pt_real_put(dtype, y, at, level);
        }
    }
}

void pt_dequantize(const pt_levels *levels, const void *x, void *y) {
    pt_dtype dtype = levels->dtype;
    pt_lanes channels = levels->channels;
    for (int64_t run = 0; run < channels.outer * channels.length; run++) {
        double scale = pt_real_get(dtype, levels->scales, run % channels.length);
        for (int64_t at = run * channels.inner; at < (run + 1) * channels.inner; at++)
            pt_real_put(dtype, y, at, narrow(dtype, pt_real_get(dtype, x, at) * scale) / levels->largest);
    }
}

/* Neighbouring outputs alternate in tiles of 64 inputs, and within a tile inputs eight apart are neighbours. */
static int64_t interleaved_position(const pt_packed_weight *weight, int64_t input, int64_t output) {
    int64_t together = 16 / weight->bits, shuffled = 8 * together, in_tile = input % 64;
    int64_t tile = output / together * (weight->inputs / 64) + input / 64;
    return (tile * together + output % together) * 64 + in_tile / shuffled * shuffled + in_tile % 8 * together +
           in_tile % shuffled / 8;
}

/* Rows are in order, but the levels of each 32-bit word are not: the even ones come first. */
static int64_t row_major_position(const pt_packed_weight *weight, int64_t input, int64_t output) {
    int64_t at = input * weight->outputs + output, word = 32 / weight->bits;
    return at / word * word + at % 2 * (word / 2) + at % word / 2;
}

int pt_packed_level(const pt_packed_weight *weight, int64_t input, int64_t output) {
    int64_t at = (weight->interleaved ? interleaved_position : row_major_position)(weight, input, output);
    return weight->bits == 8 ? weight->bytes[at] - 128 : (weight->bytes[at / 2] >> (at % 2 * 4) & 15) - 8;
}
