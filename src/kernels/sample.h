/* Reading a plane of doubles between its elements, linearly along each axis. Outside the plane lie zeros. */
#ifndef PT_KERNELS_SAMPLE_H
#define PT_KERNELS_SAMPLE_H

#include "kernels/window.h"

/* The elements around one point, which are the same in every plane. */
typedef struct pt_sample {
    int count;
    struct pt_sample_corner {
        int64_t element;
        double weight;
        double slopes[PT_PLANE_AXES]; /* of the weight, as the point moves */
    } corners[1 << PT_PLANE_AXES];
} pt_sample;

/* The point may be anywhere, or NaN. */
void pt_sample_locate(pt_sample *sample, const int64_t sizes[PT_PLANE_AXES], const double point[PT_PLANE_AXES]);
double pt_sample_read(const pt_sample *sample, const double *plane);
/* The derivative of that by one of the point's coordinates. */
double pt_sample_slope(const pt_sample *sample, const double *plane, int axis);
/* Adds `gradient` times the derivative of it by each element. */
void pt_sample_spread(const pt_sample *sample, double *plane, double gradient);

#endif
