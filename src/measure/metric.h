/* Measures of how far a program's outputs are from those of a reference, and limits on them. */
#ifndef PT_MEASURE_METRIC_H
#define PT_MEASURE_METRIC_H

#include "interp/difference.h"

/* One output of one sample. */
typedef struct pt_output_pair {
    const pt_tensor *got, *expected; /* NULL where several tensors are judged as one */
    pt_distance distance;
} pt_output_pair;

typedef struct pt_metric {
    const char *name;
    /* 0 for equal outputs. While the error is small it grows in proportion to it, which is what a search assumes. */
    double (*disagreement)(const pt_output_pair *pair);
} pt_metric;

extern const pt_metric pt_metric_l2, pt_metric_max_abs, pt_metric_angle, pt_metric_top1;

typedef struct pt_limit {
    const pt_metric *metric;
    double most;
} pt_limit;

typedef PT_VEC(pt_limit) pt_limits;

/* The disagreement as a multiple of its limit, for the limit that is nearest to being missed. 0 without limits. */
double pt_excess(pt_limits limits, const pt_output_pair *pair);
/* NULL if this metric is not limited. */
const pt_limit *pt_limit_on(pt_limits limits, const pt_metric *metric);

#endif
