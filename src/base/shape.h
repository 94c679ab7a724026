/* Shapes, in which a size may be unknown until the program runs. */
#ifndef PT_BASE_SHAPE_H
#define PT_BASE_SHAPE_H

#include "base/error.h"

enum {
    PT_MAX_RANK = 10, /* Paddle's nine, and the leading 0 of an XShape */
    PT_UNKNOWN = -1,  /* as a size or as a rank */
};

/* No tensor has more elements, so sizes, strides and byte counts within it cannot overflow. */
#define PT_MAX_ELEMENTS ((int64_t)1 << 40)

typedef struct pt_shape {
    int rank;
    int64_t dims[PT_MAX_RANK];
} pt_shape;

typedef struct pt_ints {
    const int64_t *at;
    size_t count;
} pt_ints;

typedef struct pt_floats {
    const double *at;
    size_t count;
} pt_floats;

#define PT_SHAPE(...) ((pt_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define PT_INTS(...) ((pt_ints){(const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})

/* Arithmetic on sizes: unknown if either is, and saturating just above PT_MAX_ELEMENTS. */
static inline int64_t pt_dim_mul(int64_t a, int64_t b) {
    int64_t product;
    if (a < 0 || b < 0)
        return PT_UNKNOWN;
    return __builtin_mul_overflow(a, b, &product) || product > PT_MAX_ELEMENTS ? PT_MAX_ELEMENTS + 1 : product;
}

static inline int64_t pt_dim_add(int64_t a, int64_t b) {
    if (a < 0 || b < 0)
        return PT_UNKNOWN;
    return a > PT_MAX_ELEMENTS - b ? PT_MAX_ELEMENTS + 1 : a + b;
}

/* False only if both are known and differ. */
static inline bool pt_dims_agree(int64_t a, int64_t b) {
    return a == b || a < 0 || b < 0;
}

/* The product of the sizes from axis `first` up to, but not including, `end`. */
int64_t pt_shape_span(const pt_shape *shape, int first, int end);
int64_t pt_shape_count(const pt_shape *shape);
bool pt_shape_is_known(const pt_shape *shape);
bool pt_shapes_agree(const pt_shape *a, const pt_shape *b);
/* Row-major, in elements. */
void pt_shape_strides(const pt_shape *shape, int64_t strides[PT_MAX_RANK]);

/* These fail on a rank above PT_MAX_RANK. Any negative size becomes PT_UNKNOWN. */
bool pt_shape_from(pt_shape *shape, pt_ints dims, pt_error *error);
bool pt_shape_insert(pt_shape *shape, int axis, int64_t size, pt_error *error);
void pt_shape_remove(pt_shape *shape, int axis);
/* As numpy does it. `result` may be `a` or `b`. */
bool pt_shape_broadcast(pt_shape *result, const pt_shape *a, const pt_shape *b, pt_error *error);
/* Turns an axis in [-rank, rank) into one in [0, rank). As in Paddle, a scalar has the axes 0 and -1. */
bool pt_axis(int *result, int64_t axis, int rank, pt_error *error);

/* For messages: `pt_fail(error, "... %s", pt_shape_text(&shape).text)` gives "[2, ?, 8]". */
typedef struct pt_shape_words {
    char text[PT_MAX_RANK * sizeof "-9223372036854775808, "];
} pt_shape_words;

pt_shape_words pt_shape_text(const pt_shape *shape);

static inline int64_t pt_divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

#endif
