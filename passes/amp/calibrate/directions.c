/* The gradients that a ranking run starts from. */
#include "kernels/convert.h"
#include "passes/amp/calibrate/parts.h"

void pt_turn_into_direction(const pt_tensor *result, const pt_tensor *missed, pt_rng *rng) {
    enum { CHUNK = 512 };
    pt_difference sums = {0};
    pt_difference_add(&sums, missed ? missed : result, result);
    double length = sqrt(sums.expected_squares) * (missed ? sqrt(sums.error_squares) : 1);
    size_t size = pt_dtype_size(result->dtype);
    for (int64_t first = 0, count = pt_tensor_count(result); first < count; first += CHUNK) {
        double elements[CHUNK];
        char *at = (char *)result->data + (size_t)first * size;
        int64_t chunk = PT_MIN(count - first, CHUNK);
        pt_convert(PT_FP64, elements, result->dtype, at, chunk);
        for (int64_t i = 0; i < chunk; i++) {
            double step = 0;
            if (!missed)
                step = pt_rng_next(rng) & 2 ? 1 : -1;
            else if (length > 0) /* so the shapes agree */
                step = pt_load_double(missed->dtype, missed->data, first + i) - elements[i];
            elements[i] = length > 0 && isfinite(step) ? step / length : 0;
        }
        pt_convert(result->dtype, at, PT_FP64, elements, chunk);
    }
}
