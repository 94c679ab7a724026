/* One block of a right factor at a time, as the fp32 panels that a band reads. */
#ifndef PT_KERNELS_PANELS_H
#define PT_KERNELS_PANELS_H

#include "kernels/band.h"
#include "kernels/matrix.h"

typedef struct pt_panels {
    int64_t first_row, rows, first_column, columns;
    float *at;
    int64_t stride;
} pt_panels;

/* From a matrix that is not packed, and that states its stride. */
void pt_fill_panels(const pt_panels *block, const pt_matrix *matrix);

#endif
