/* The two 16-bit floats, one value at a time. Narrowing rounds to nearest even. Arrays go through pt_convert(). */
#ifndef PT_BASE_HALF_H
#define PT_BASE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t pt_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float pt_float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float pt_bf16_to_float(uint16_t half) {
    return pt_float_of_bits((uint32_t)half << 16);
}

static inline uint16_t pt_float_to_bf16(float value) {
    uint32_t bits = pt_float_bits(value);
    uint32_t quiet = bits | 0x400000U; /* rounding could carry a NaN's payload into infinity */
    return (uint16_t)(((bits & 0x7fffffffU) > 0x7f800000U ? quiet : bits + 0x7fffU + (bits >> 16 & 1)) >> 16);
}

static inline float pt_fp16_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000U) << 16, rest = half & 0x7fffU;
    uint32_t bits = rest >= 0x7c00U  ? 0x7f800000U | rest << 13
                    : rest >= 0x400U ? (rest << 13) + ((127U - 15U) << 23)
                                     : pt_float_bits((float)rest * 0x1p-24F);
    return pt_float_of_bits(sign | bits);
}

static inline uint16_t pt_float_to_fp16(float value) {
    uint32_t sign = pt_float_bits(value) >> 16 & 0x8000U, bits = pt_float_bits(value) & 0x7fffffffU;
    if (bits >= pt_float_bits(65520.0F))
        return (uint16_t)(sign | (bits > 0x7f800000U ? 0x7e00U | (bits >> 13 & 0x3ffU) : 0x7c00U));
    if (bits < pt_float_bits(0x1p-14F)) /* floats just above 0.5 are spaced as fp16's subnormals, so adding rounds */
        return (uint16_t)(sign | (pt_float_bits(pt_float_of_bits(bits) + 0.5F) - pt_float_bits(0.5F)));
    return (uint16_t)(sign | (bits - ((127U - 15U) << 23) + 0xfffU + (bits >> 13 & 1)) >> 13);
}

/* Rounds to odd, so that rounding the result to 16 bits equals rounding the double once. */
static inline float pt_double_to_sticky_float(double value) {
    float nearest = (float)value;
    uint32_t bits = pt_float_bits(nearest);
    if ((double)nearest == value || value != value)
        return nearest;
    return pt_float_of_bits((bits - ((value < 0) == ((double)nearest < value))) | 1);
}

#endif
