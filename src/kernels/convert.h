/* Conversion between the real and complex element types. Sources may be unaligned, as weights in a file are. */
#ifndef PT_KERNELS_CONVERT_H
#define PT_KERNELS_CONVERT_H

#include "base/dtype.h"

/* Floats round once, to nearest even. Floats become integers by truncation, and NaN or a value out of range becomes
 * the lowest int32 or int64, as on x86. Integers wrap. Anything but zero is true. A complex number otherwise
 * becomes its real part. A type converts to itself by copying, whatever it is. */
void pt_convert(pt_dtype to, void *out, pt_dtype from, const void *in, int64_t count);
/* The same on this thread alone, and with less to do first. */
void pt_convert_here(pt_dtype to, void *out, pt_dtype from, const void *in, int64_t count);

/* What pt_convert() makes of a double as an int64. */
static inline int64_t pt_truncated(double value) {
    return value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : INT64_MIN;
}

/* These take a real type. */
double pt_load_double(pt_dtype dtype, const void *in, int64_t index);
int64_t pt_load_integer(pt_dtype dtype, const void *in, int64_t index);

#endif
