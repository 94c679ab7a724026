#include "kernels/convert.h"

#include "base/half.h"
#include "kernels/convert_each.h"
#include "kernels/halves.h"
#include "kernels/isa.h"
#include "kernels/parallel.h"

#define CONVERSION(name, to, from, formula)                                             \
    PT_VECTORIZED(name, (void *out, const void *in, int64_t count), (out, in, count)) { \
        PT_CONVERT_EACH(to, from, formula);                                             \
    }

CONVERSION(float_to_double, double, float, x)
CONVERSION(double_to_float, float, double, x)

/* NOLINTBEGIN(readability-function-cognitive-complexity): each case is one line of a table */
static void load_integers(int64_t *out, pt_dtype from, const void *in, int64_t count) {
    switch (from) {
    case PT_BOOL: PT_CONVERT_EACH(int64_t, uint8_t, x != 0); break;
    case PT_UINT8: PT_CONVERT_EACH(int64_t, uint8_t, x); break;
    case PT_INT8: PT_CONVERT_EACH(int64_t, int8_t, x); break;
    case PT_INT16: PT_CONVERT_EACH(int64_t, int16_t, x); break;
    case PT_INT32: PT_CONVERT_EACH(int64_t, int32_t, x); break;
    default: PT_CONVERT_EACH(int64_t, int64_t, x); break;
    }
}

static void load_doubles(double *out, pt_dtype from, const void *in, int64_t count) {
    switch (from) {
    case PT_FP16: PT_CONVERT_EACH(double, uint16_t, pt_fp16_to_float(x)); break;
    case PT_BF16: PT_CONVERT_EACH(double, uint16_t, pt_bf16_to_float(x)); break;
    case PT_FP32: PT_CONVERT_EACH(double, float, x); break;
    default: PT_CONVERT_EACH(double, double, x); break;
    }
}

static void store_integers(pt_dtype to, void *out, const int64_t *in, int64_t count) {
    switch (to) {
    case PT_BOOL: PT_CONVERT_EACH(uint8_t, int64_t, x != 0); break;
    case PT_UINT8:
    case PT_INT8: PT_CONVERT_EACH(uint8_t, int64_t, x); break;
    case PT_INT16: PT_CONVERT_EACH(int16_t, int64_t, x); break;
    case PT_INT32: PT_CONVERT_EACH(int32_t, int64_t, x); break;
    case PT_INT64: PT_CONVERT_EACH(int64_t, int64_t, x); break;
    case PT_FP16: PT_CONVERT_EACH(uint16_t, int64_t, pt_float_to_fp16((float)x)); break;
    case PT_BF16: PT_CONVERT_EACH(uint16_t, int64_t, pt_float_to_bf16(pt_double_to_sticky_float((double)x))); break;
    case PT_FP32: PT_CONVERT_EACH(float, int64_t, x); break;
    default: PT_CONVERT_EACH(double, int64_t, x); break;
    }
}

static void store_doubles(pt_dtype to, void *out, const double *in, int64_t count) {
    switch (to) {
    case PT_BOOL: PT_CONVERT_EACH(uint8_t, double, x != 0); break;
    case PT_UINT8:
    case PT_INT8: PT_CONVERT_EACH(uint8_t, double, pt_truncated(x)); break;
    case PT_INT16: PT_CONVERT_EACH(int16_t, double, pt_truncated(x)); break;
    case PT_INT32: PT_CONVERT_EACH(int32_t, double, x > -0x1p31 && x < 0x1p31 ? (int32_t)x : INT32_MIN); break;
    case PT_INT64: PT_CONVERT_EACH(int64_t, double, pt_truncated(x)); break;
    case PT_FP16: PT_CONVERT_EACH(uint16_t, double, pt_float_to_fp16(pt_double_to_sticky_float(x))); break;
    case PT_BF16: PT_CONVERT_EACH(uint16_t, double, pt_float_to_bf16(pt_double_to_sticky_float(x))); break;
    case PT_FP32: PT_CONVERT_EACH(float, double, x); break;
    default: PT_CONVERT_EACH(double, double, x); break;
    }
}
/* NOLINTEND(readability-function-cognitive-complexity) */

static void convert_in_two_steps(pt_dtype to, char *out, pt_dtype from, const char *in, int64_t count) {
    enum { CHUNK = 512 };
    union {
        double reals[CHUNK];
        int64_t integers[CHUNK];
    } wide;
    size_t out_step = CHUNK * pt_dtype_size(to), in_step = CHUNK * pt_dtype_size(from);
    for (size_t chunk = 0; count > 0; chunk++, count -= CHUNK) {
        int64_t length = count < CHUNK ? count : CHUNK;
        if (pt_dtype_is_float(from)) {
            load_doubles(wide.reals, from, in + chunk * in_step, length);
            store_doubles(to, out + chunk * out_step, wide.reals, length);
        } else {
            load_integers(wide.integers, from, in + chunk * in_step, length);
            store_integers(to, out + chunk * out_step, wide.integers, length);
        }
    }
}

/* For the pairs that weights and activations take. All others pass through double or int64. */
static pt_conversion_loop *direct_loop(pt_dtype to, pt_dtype from) {
    if (from == PT_FP32 && (to == PT_FP16 || to == PT_BF16))
        return pt_half_loops_for(to)->narrow;
    if (to == PT_FP32 && (from == PT_FP16 || from == PT_BF16))
        return pt_half_loops_for(from)->widen;
    if (from == PT_FP32 && to == PT_FP64)
        return float_to_double[pt_best_isa()];
    return to == PT_FP32 && from == PT_FP64 ? double_to_float[pt_best_isa()] : NULL;
}

/* One side is complex, and the other may be. */
static void convert_parts(pt_dtype to, char *out, pt_dtype from, const char *in, int64_t count) {
    for (int64_t i = 0; i < count; i++, out += pt_dtype_size(to), in += pt_dtype_size(from)) {
        double parts[2] = {pt_load_double(pt_real_dtype(from), in, 0),
                           pt_dtype_is_complex(from) ? pt_load_double(pt_real_dtype(from), in, 1) : 0};
        if (to == PT_BOOL && parts[0] == 0)
            parts[0] = parts[1];
        store_doubles(pt_real_dtype(to), out, parts, pt_dtype_is_complex(to) ? 2 : 1);
    }
}

void pt_convert_here(pt_dtype to, void *out, pt_dtype from, const void *in, int64_t count) {
    pt_conversion_loop *loop = direct_loop(to, from);
    if (loop)
        loop(out, in, count);
    else if (to == from)
        memcpy(out, in, (size_t)count * pt_dtype_size(to));
    else if (pt_dtype_is_complex(to) || pt_dtype_is_complex(from))
        convert_parts(to, out, from, in, count);
    else
        convert_in_two_steps(to, out, from, in, count);
}

typedef struct conversion {
    pt_dtype to, from;
    char *out;
    const char *in;
} conversion;

static void convert_part(void *context, int64_t first, int64_t end, int worker) {
    const conversion *job = context;
    pt_convert_here(job->to, job->out + (size_t)first * pt_dtype_size(job->to), job->from,
                    job->in + (size_t)first * pt_dtype_size(job->from), end - first);
}

void pt_convert(pt_dtype to, void *out, pt_dtype from, const void *in, int64_t count) {
    pt_parallel_for(count, 1, convert_part, &(conversion){to, from, out, in});
}

int64_t pt_load_integer(pt_dtype dtype, const void *in, int64_t index) {
    int64_t value;
    if (pt_dtype_is_float(dtype))
        return pt_truncated(pt_load_double(dtype, in, index));
    load_integers(&value, dtype, (const char *)in + (size_t)index * pt_dtype_size(dtype), 1);
    return value;
}

double pt_load_double(pt_dtype dtype, const void *in, int64_t index) {
    const char *element = (const char *)in + (size_t)index * pt_dtype_size(dtype);
    double real;
    int64_t whole;
    if (pt_dtype_is_float(dtype)) {
        load_doubles(&real, dtype, element, 1);
        return real;
    }
    load_integers(&whole, dtype, element, 1);
    return (double)whole;
}
