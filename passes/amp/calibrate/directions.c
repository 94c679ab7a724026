/* The gradients that a ranking run starts from. */
#include "kernels/convert.h"
#include "passes/amp/calibrate/parts.h"

void pt_turn_into_direction(pt_tensor *result, const pt_tensor *missed, pt_rng *rng) {
    enum { CHUNK = 512 };
    pt_difference sums = {0};
    pt_difference_add(&sums, missed ? missed : result, result);
    double length = sqrt(sums.expected_squares) * (missed ? sqrt(sums.error_squares) : 1);
    if (!(length > 0)) { /* as where the shapes differ */
        pt_tensor_zero(result);
        return;
    }
    const double inverse = 1 / length;
    size_t size = pt_dtype_size(result->dtype);
    for (int64_t first = 0, count = pt_tensor_count(result); first < count; first += CHUNK) {
        double elements[CHUNK], targets[CHUNK];
        char *at = (char *)result->data + (size_t)first * size;
        int64_t chunk = PT_MIN(count - first, CHUNK);
        pt_convert(PT_FP64, elements, result->dtype, at, chunk);
        if (missed)
            pt_convert(PT_FP64, targets, missed->dtype,
                       (const char *)missed->data + (size_t)first * pt_dtype_size(missed->dtype), chunk);
        for (int64_t i = 0; i < chunk; i++) {
            const double step = missed ? targets[i] - elements[i] : (double)(pt_rng_next(rng) & 2) - 1;
            elements[i] = isfinite(step) ? step * inverse : 0;
        }
        pt_convert(result->dtype, at, PT_FP64, elements, chunk);
    }
}
