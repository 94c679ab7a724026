/* The formats that a tensor of real numbers can be given. docs/architecture.md tells how to add one. */
#ifndef PT_TARGET_FORMAT_H
#define PT_TARGET_FORMAT_H

#include "base/dtype.h"

typedef enum pt_number_format {
    PT_FORMAT_FP32,
    PT_FORMAT_FP16,
    PT_FORMAT_BF16,
    PT_FORMAT_INT16,
    PT_FORMAT_INT8,
    PT_FORMAT_INT8G, /* in groups, as int4 is */
    PT_FORMAT_INT4,
    PT_FORMAT_A8, /* of activations: 8 bits, and one scale for the whole tensor */
    PT_FORMAT_COUNT
} pt_number_format;

typedef struct pt_format_info {
    const char *name;
    pt_dtype dtype; /* of the stored elements */
    int bits;
    bool is_scaled;       /* the elements are levels, which a scale turns into values */
    pt_dtype scale_dtype; /* as it is stored */
    int group;            /* how many elements of a channel share a scale, or 0 for all */
} pt_format_info;

const pt_format_info *pt_format_info_of(pt_number_format format);
/* PT_FORMAT_COUNT if there is none of this name. */
pt_number_format pt_format_named(const char *name);

static inline pt_dtype pt_format_dtype(pt_number_format format) {
    return pt_format_info_of(format)->dtype;
}

#endif
