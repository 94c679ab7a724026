#include "inspect/measure.h"

#include "base/arena.h"
#include "kernels/convert.h"

enum { CHUNK = 512 };

bool pt_is_measurable(const pt_tensor *tensor) {
    return tensor->kind == PT_VALUE_TENSOR && tensor->data && pt_dtype_is_real(tensor->dtype);
}

/* Loads the elements from `first` on, at most a chunk of them and none from `end`. Returns how many. */
static int64_t load(double chunk[CHUNK], const pt_tensor *tensor, int64_t first, int64_t end) {
    int64_t count = PT_MIN(CHUNK, end - first);
    pt_convert(PT_FP64, chunk, tensor->dtype, (const char *)tensor->data + (size_t)first * pt_dtype_size(tensor->dtype),
               count);
    return count;
}

void pt_extent_include(pt_extent *extent, const pt_tensor *tensor) {
    pt_extent e = *extent;
    double chunk[CHUNK];
    for (int64_t first = 0, end = pt_tensor_count(tensor); first < end; first += CHUNK) {
        for (int64_t i = 0, count = load(chunk, tensor, first, end); i < count; i++) {
            double value = chunk[i], magnitude = value == 0 ? INFINITY : fabs(value);
            if (isfinite(value)) {
                e.least = PT_MIN(e.least, value);
                e.most = PT_MAX(e.most, value);
                e.smallest = PT_MIN(e.smallest, magnitude);
            } else {
                ++*(isnan(value) ? &e.nans : &e.infinities);
            }
        }
    }
    *extent = e;
}

pt_losses pt_losses_of(const pt_tensor *tensor, pt_dtype stored, const pt_tensor *reference) {
    pt_losses losses = {0};
    if (!pt_dtype_is_float(stored))
        return losses;
    double got[CHUNK], wanted[CHUNK], least_normal = pt_dtype_limits(stored).least_normal;
    for (int64_t first = 0, end = pt_tensor_count(reference); first < end; first += CHUNK) {
        load(wanted, reference, first, end);
        for (int64_t i = 0, count = load(got, tensor, first, end); i < count; i++) {
            losses.overflows += !isfinite(got[i]) && isfinite(wanted[i]);
            losses.underflows += got[i] == 0 && wanted[i] != 0 && fabs(wanted[i]) < least_normal;
        }
    }
    return losses;
}
