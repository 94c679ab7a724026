#include "measure/metric.h"

#include <math.h>

static double relative_l2(const pt_output_pair *pair) {
    return pair->distance.relative_l2;
}

static double largest_error(const pt_output_pair *pair) {
    return pair->distance.max_abs;
}

static double root_of_lost_cosine(const pt_output_pair *pair) {
    return sqrt(1 - pair->distance.cosine);
}

static double share_of_changed_rows(const pt_output_pair *pair) {
    return 1 - pair->distance.top1;
}

const pt_metric pt_metric_l2 = {"l2", relative_l2}, pt_metric_max_abs = {"max-abs", largest_error},
                pt_metric_angle = {"angle", root_of_lost_cosine}, pt_metric_top1 = {"top1", share_of_changed_rows};

double pt_excess(pt_limits limits, const pt_output_pair *pair) {
    double excess = 0;
    PT_EACH(limit, limits) /* fmax() passes over the 0 / 0 of exact agreement under a limit of 0 */
        excess = fmax(excess, limit->metric->disagreement(pair) / limit->most);
    return excess;
}

const pt_limit *pt_limit_on(pt_limits limits, const pt_metric *metric) {
    PT_EACH(limit, limits)
        if (limit->metric == metric)
            return limit;
    return NULL;
}
