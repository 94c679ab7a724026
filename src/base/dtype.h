/* Facts about element types. A file may hold a number that is none of pt_dtype's, and every function here takes it. */
#ifndef PT_BASE_DTYPE_H
#define PT_BASE_DTYPE_H

#include "progtool/types.h"

/* A set of element types. */
typedef uint64_t pt_dtypes;
#define PT_DTYPES(dtype) ((pt_dtypes)1 << (dtype))
#define PT_ANY_DTYPE (~(pt_dtypes)0)

static inline bool pt_dtypes_have(pt_dtypes set, pt_dtype dtype) {
    return dtype >= 0 && dtype < 64 && (set >> dtype & 1);
}

static inline bool pt_dtype_is_low(pt_dtype dtype) {
    return dtype == PT_FP16 || dtype == PT_BF16;
}

static inline bool pt_dtype_is_float(pt_dtype dtype) {
    return dtype == PT_FP32 || dtype == PT_FP64 || pt_dtype_is_low(dtype);
}

static inline bool pt_dtype_is_integer(pt_dtype dtype) {
    return dtype == PT_INT64 || dtype == PT_INT32 || dtype == PT_INT16 || dtype == PT_INT8 || dtype == PT_UINT8;
}

static inline bool pt_dtype_is_complex(pt_dtype dtype) {
    return dtype == PT_COMPLEX64 || dtype == PT_COMPLEX128;
}

/* Whether a variable of this type can have a gradient. */
static inline bool pt_dtype_is_continuous(pt_dtype dtype) {
    return pt_dtype_is_float(dtype) || pt_dtype_is_complex(dtype);
}

/* The type of a complex number's parts. Any other type stays. */
static inline pt_dtype pt_real_dtype(pt_dtype dtype) {
    return dtype == PT_COMPLEX64 ? PT_FP32 : dtype == PT_COMPLEX128 ? PT_FP64 : dtype;
}

/* The complex type whose parts can hold this floating one. Any other type stays. */
static inline pt_dtype pt_complex_dtype(pt_dtype dtype) {
    return dtype == PT_FP64 ? PT_COMPLEX128 : pt_dtype_is_float(dtype) ? PT_COMPLEX64 : dtype;
}

/* Whether all of the interpreter can compute with it. */
static inline bool pt_dtype_is_real(pt_dtype dtype) {
    return dtype == PT_BOOL || pt_dtype_is_integer(dtype) || pt_dtype_is_float(dtype);
}

static inline bool pt_dtype_is_number(pt_dtype dtype) {
    return pt_dtype_is_real(dtype) || pt_dtype_is_complex(dtype);
}

/* Bytes of an element, or 0 for an unknown type. */
size_t pt_dtype_size(pt_dtype dtype);
/* As Paddle spells it ("float16"), or "unknown". */
const char *pt_dtype_name(pt_dtype dtype);
/* As flags spell it ("fp16"). */
const char *pt_dtype_short_name(pt_dtype dtype);
/* Takes either spelling in any case. PT_NO_DTYPE if it is neither. */
pt_dtype pt_dtype_parse(const char *name);

typedef struct pt_float_limits {
    double largest, least_normal;
    double epsilon; /* the gap above 1 */
} pt_float_limits;

pt_float_limits pt_dtype_limits(pt_dtype floating);

#endif
