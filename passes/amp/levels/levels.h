/* A weight as integers and scales. The weight is taken for a matrix whose rows lie along its first axis. */
#ifndef PT_AMP_LEVELS_H
#define PT_AMP_LEVELS_H

#include "ir/weight.h"
#include "kernels/matrix.h"
#include "target/format.h"

/* A channel is what one output of a product sums over, or one entry of a table. */
typedef enum pt_channel_axis { PT_ANY_AXIS, PT_BY_ROW, PT_BY_COLUMN } pt_channel_axis;

enum { PT_SKETCH_ROWS = 128 };

/* The second moments of the rows X that a weight is multiplied with. Each row is added, with a random sign, to one row
 * of the sketch S. Then S'S estimates X'X, and equals it while there are no more rows than S has. */
typedef struct pt_moments {
    int64_t count;  /* of rows; 0 if nothing is known */
    float *sketch;  /* [PT_SKETCH_ROWS, depth] */
    float *squares; /* [depth]: the diagonal of X'X */
} pt_moments;

typedef struct pt_levels {
    pt_arena *arena;
    const pt_format_info *format;
    int64_t rows, columns;
    bool by_column;
    void *stored;        /* in the weight's order, but with half as long a channel for 4 bits */
    float *scales;       /* a matrix like the weight, with one element for each group or channel */
    const float *spread; /* or NULL: each element of a channel was first multiplied by its own (smooth.h) */
} pt_levels;

/* The elements of one channel. */
static inline int64_t pt_channel_depth(const pt_weight *weight, pt_channel_axis axis) {
    const pt_shape *shape = &weight->shape;
    return axis == PT_BY_COLUMN ? shape->dims[0] : pt_shape_span(shape, PT_MIN(shape->rank, 1), shape->rank);
}

/* The levels have an arena of their own below `parent`. */
pt_levels *pt_round_weight(pt_arena *parent, const pt_weight *weight, pt_number_format format, pt_channel_axis axis,
                           const pt_moments *moments);
/* fit.c: fills in levels whose arrays are there. */
void pt_fit_levels(pt_levels *levels, const pt_weight *weight, const pt_moments *moments);

/* What the rounding adds to a squared error whose gradient this is. A channel's errors count together, since they may
 * have been made to cancel. Without a gradient, it is the weight's own squared relative error. */
double pt_effect_of_levels(pt_arena *arena, const pt_levels *levels, const pt_weight *weight, const float *gradient);

/* To nearest even, within these bounds. */
static inline __attribute__((always_inline)) float pt_nearest_level(float level, float least, float most) {
    level = level > most ? most : level < least ? least : level;
    return (level + 0x1.8p23F) - 0x1.8p23F;
}

#endif
