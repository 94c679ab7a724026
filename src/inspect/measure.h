/* How large a tensor's elements are, and how many of them a narrow type has lost. */
#ifndef PT_INSPECT_MEASURE_H
#define PT_INSPECT_MEASURE_H

#include "ir/tensor.h"

#include <math.h>

typedef struct pt_extent {
    double least, most; /* of the finite elements; `least` is above `most` if there are none */
    double smallest;    /* the least magnitude but zero, or infinity */
    int64_t nans, infinities;
} pt_extent;

#define PT_NO_EXTENT ((pt_extent){.least = INFINITY, .most = -INFINITY, .smallest = INFINITY})

typedef struct pt_losses {
    int64_t overflows;  /* elements that are not finite, though the reference's are */
    int64_t underflows; /* elements that are zero where the reference's are too small for a normal number of the type */
} pt_losses;

/* The rest take only tensors for which this holds. */
bool pt_is_measurable(const pt_tensor *tensor);
void pt_extent_include(pt_extent *extent, const pt_tensor *tensor);
/* For tensors of equally many elements, of any types. `stored` is the type whose limits count. */
pt_losses pt_losses_of(const pt_tensor *tensor, pt_dtype stored, const pt_tensor *reference);

#endif
