/* The plain types that every part of the API shares. */
#ifndef PROGTOOL_TYPES_H
#define PROGTOOL_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define PT_API __attribute__((visibility("default")))
#else
#define PT_API
#endif

/* Element types, numbered as in Paddle's files. */
typedef enum pt_dtype {
    PT_NO_DTYPE = -1,
    PT_BOOL = 0,
    PT_INT16 = 1,
    PT_INT32 = 2,
    PT_INT64 = 3,
    PT_FP16 = 4,
    PT_FP32 = 5,
    PT_FP64 = 6,
    PT_UINT8 = 20,
    PT_INT8 = 21,
    PT_BF16 = 22,
    PT_COMPLEX64 = 23,
    PT_COMPLEX128 = 24,
} pt_dtype;

typedef enum pt_quantization_scheme { PT_PER_TENSOR, PT_PER_CHANNEL } pt_quantization_scheme;

/* A level stands for `level * scale / largest_level`. */
typedef struct pt_quantization {
    pt_quantization_scheme scheme;
    int axis; /* of the channels, or -1 */
    double largest_level;
    size_t count; /* of the scales and of the zero points: one for each channel, or one */
    const double *scales;
    const double *zero_points; /* as the program states them; Paddle's ops do not shift by them */
} pt_quantization;

typedef enum pt_status {
    PT_OK = 0,
    PT_FAILED = 1,    /* the input is wrong, or a check did not hold */
    PT_MISUSED = 2,   /* an option or argument is wrong whatever the input */
    PT_NO_MEMORY = 3, /* the object that was being changed can only be freed */
} pt_status;

/* Filled in by any function that returns false or NULL. It owns nothing. */
typedef struct pt_error {
    pt_status status;
    char message[2048]; /* one line: the place, then the cause */
    char hint[256];     /* what to do about it, or empty */
} pt_error;

/* One row of a table of options. A row with a NULL key ends the table. */
typedef struct pt_option_def {
    const char *key;
    const char *value; /* as help shows it ("fp16|bf16", "PATTERN"), or NULL for a switch */
    const char *help;
} pt_option_def;

#endif
