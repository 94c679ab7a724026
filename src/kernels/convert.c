#include "kernels/convert.h"

#include "base/half.h"

#define LOAD(type, in, index) \
    (*(type *)memcpy(&(type){0}, (const char *)(in) + (index) * (int64_t)sizeof(type), sizeof(type)))

static int64_t truncated(double value) {
    return value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : INT64_MIN;
}

static double load_float(pt_dtype dtype, const void *in, int64_t index) {
    switch (dtype) {
    case PT_FP16: return pt_fp16_to_float(LOAD(uint16_t, in, index));
    case PT_BF16: return pt_bf16_to_float(LOAD(uint16_t, in, index));
    case PT_FP32: return LOAD(float, in, index);
    default: return LOAD(double, in, index);
    }
}

int64_t pt_load_integer(pt_dtype dtype, const void *in, int64_t index) {
    switch (dtype) {
    case PT_BOOL: return LOAD(uint8_t, in, index) != 0;
    case PT_UINT8: return LOAD(uint8_t, in, index);
    case PT_INT8: return LOAD(int8_t, in, index);
    case PT_INT16: return LOAD(int16_t, in, index);
    case PT_INT32: return LOAD(int32_t, in, index);
    case PT_INT64: return LOAD(int64_t, in, index);
    default: return truncated(load_float(dtype, in, index));
    }
}

double pt_load_double(pt_dtype dtype, const void *in, int64_t index) {
    return pt_dtype_is_float(dtype) ? load_float(dtype, in, index) : (double)pt_load_integer(dtype, in, index);
}

static void convert_one(pt_dtype to, void *out, pt_dtype from, const void *in, int64_t i) {
    double real = pt_load_double(from, in, i);
    int64_t whole = pt_load_integer(from, in, i);
    bool overflows = pt_dtype_is_float(from) && whole != (int32_t)whole;
    switch (to) {
    case PT_BOOL: ((uint8_t *)out)[i] = real != 0; break;
    case PT_UINT8:
    case PT_INT8: ((uint8_t *)out)[i] = (uint8_t)whole; break;
    case PT_INT16: ((int16_t *)out)[i] = (int16_t)whole; break;
    case PT_INT32: ((int32_t *)out)[i] = overflows ? INT32_MIN : (int32_t)whole; break;
    case PT_INT64: ((int64_t *)out)[i] = whole; break;
    case PT_FP16: ((uint16_t *)out)[i] = pt_float_to_fp16(pt_double_to_sticky_float(real)); break;
    case PT_BF16: ((uint16_t *)out)[i] = pt_float_to_bf16(pt_double_to_sticky_float(real)); break;
    case PT_FP32: ((float *)out)[i] = (float)real; break;
    default: ((double *)out)[i] = real; break;
    }
}

void pt_convert(pt_dtype to, void *out, pt_dtype from, const void *in, int64_t count) {
    if (to == from && count > 0)
        memcpy(out, in, (size_t)count * pt_dtype_size(to));
    for (int64_t i = 0; to != from && i < count; i++)
        convert_one(to, out, from, in, i);
}
