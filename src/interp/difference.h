/* How far tensors are from those expected. */
#ifndef PT_INTERP_DIFFERENCE_H
#define PT_INTERP_DIFFERENCE_H

#include "ir/tensor.h"

/* Start from zero, and add any number of pairs to judge them as one. Where the expected element is infinite or NaN,
 * the other must be the same, and then neither counts. */
typedef struct pt_difference {
    double error_squares, expected_squares, got_squares, products;
    double max_abs;
    int64_t rows, agreeing_rows; /* along the last axis; a row agrees if its largest element stands in the same place */
    int64_t broken;              /* elements that are infinite or NaN in only one */
    bool shapes_differ;
} pt_difference;

/* The types may differ. */
void pt_difference_add(pt_difference *difference, const pt_tensor *got, const pt_tensor *expected);

typedef struct pt_distance {
    double relative_l2; /* absolute where all that is expected is zero */
    double max_abs, cosine, top1;
} pt_distance;

#define PT_NO_DISTANCE ((pt_distance){0, 0, 1, 1})

/* As bad as can be if an element is broken or the shapes differ. */
pt_distance pt_distance_of(const pt_difference *difference);
/* The worse in each measure. */
pt_distance pt_distance_worse(pt_distance a, pt_distance b);

#endif
