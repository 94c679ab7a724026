#include "kernels/sample.h"

#include <math.h>

void pt_sample_locate(pt_sample *sample, const int64_t sizes[PT_PLANE_AXES], const double point[PT_PLANE_AXES]) {
    sample->count = 0;
    for (int corner = 0; corner < 1 << PT_PLANE_AXES; corner++) {
        struct pt_sample_corner c = {.weight = 1, .slopes = {1, 1, 1}};
        int axis = 0;
        for (; axis < PT_PLANE_AXES; axis++) {
            bool above = corner >> axis & 1;
            double below = floor(point[axis]), element = below + above;
            if (!(element >= 0 && element < (double)sizes[axis]))
                break;
            double weight = above ? point[axis] - below : 1 - (point[axis] - below), slope = above ? 1 : -1;
            c.element = c.element * sizes[axis] + (int64_t)element;
            c.weight *= weight;
            for (int moved = 0; moved < PT_PLANE_AXES; moved++)
                c.slopes[moved] *= moved == axis ? slope : weight;
        }
        if (axis == PT_PLANE_AXES)
            sample->corners[sample->count++] = c;
    }
}

double pt_sample_read(const pt_sample *sample, const double *plane) {
    double sum = 0;
    for (int corner = 0; corner < sample->count; corner++)
        sum += sample->corners[corner].weight * plane[sample->corners[corner].element];
    return sum;
}

double pt_sample_slope(const pt_sample *sample, const double *plane, int axis) {
    double sum = 0;
    for (int corner = 0; corner < sample->count; corner++)
        sum += sample->corners[corner].slopes[axis] * plane[sample->corners[corner].element];
    return sum;
}

void pt_sample_spread(const pt_sample *sample, double *plane, double gradient) {
    for (int corner = 0; corner < sample->count; corner++)
        plane[sample->corners[corner].element] += sample->corners[corner].weight * gradient;
}
