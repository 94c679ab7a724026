#include "ops/coding.h"

#include "kernels/convert.h"

enum { LONGEST_RUN = 256, HALF_GROUP = PT_LEVEL_GROUP / 2 };

static void read_floats(const pt_weight *weight, int64_t first, int64_t count, float *out) {
    float stored[LONGEST_RUN];
    pt_weight_read(weight, first, count, stored);
    pt_convert_here(PT_FP32, out, weight->dtype, stored, count);
}

static void read_nibbles(const pt_coding *c, int64_t first, int64_t count, float *out) {
    const int64_t half = HALF_GROUP * c->inner, shift = first / half % 2 * 4;
    uint8_t bytes[LONGEST_RUN];
    pt_weight_read(c->elements, first / half / 2 * half + first % half, count, bytes);
    for (int64_t i = 0; i < count; i++)
        out[i] = (float)((bytes[i] >> shift & 15) - PT_NIBBLE_OFFSET);
}

void pt_coding_read(const pt_coding *c, int64_t first, int64_t count, float *out) {
    const bool has_nibbles = c->elements->dtype == PT_UINT8, has_one_scale = c->inner == 1;
    const int64_t unbroken = !c->scales ? LONGEST_RUN : !has_one_scale ? c->inner : has_nibbles ? HALF_GROUP : c->span;
    for (int64_t end = first + count, run; first < end; first += run, out += run) {
        float scales[LONGEST_RUN];
        run = PT_MIN(PT_MIN(end - first, LONGEST_RUN), unbroken - first % unbroken);
        if (has_nibbles)
            read_nibbles(c, first, run, out);
        else
            read_floats(c->elements, first, run, out);
        if (!c->scales)
            continue;
        read_floats(c->scales, first / (c->span * c->inner) * c->inner + first % c->inner, has_one_scale ? 1 : run,
                    scales);
        for (int64_t i = 0; i < run; i++)
            out[i] = out[i] * scales[has_one_scale ? 0 : i] / c->divisor;
    }
}

bool pt_coding_scales_columns(const pt_coding *c, const pt_packing *packing) {
    return c->scales && packing->matrices == 1 && c->inner == (packing->transposed ? 1 : packing->columns) &&
           (c->span == packing->depth || (c->span == PT_LEVEL_GROUP && packing->depth % c->span == 0));
}
