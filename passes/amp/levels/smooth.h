/* A factor for each element of an activation's rows, which evens out their peaks before they are rounded. */
#ifndef PT_AMP_SMOOTH_H
#define PT_AMP_SMOOTH_H

#include "passes/amp/levels/levels.h"

typedef struct pt_smoothed_reader {
    const pt_weight *weight; /* a matrix */
    pt_channel_axis axis;
} pt_smoothed_reader;

typedef struct pt_smoothing {
    int64_t depth;
    double room;               /* how much wider a range has to be once it is smoothed */
    const float *least, *most; /* by element */
    const pt_moments *moments;
    const pt_smoothed_reader *readers;
    size_t reader_count;
} pt_smoothing;

/* What to divide each element by, or NULL if that would gain little. */
const float *pt_choose_spread(pt_arena *arena, const pt_smoothing *smoothing);
/* Like pt_round_weight() to int8, for a weight whose input is so divided. */
pt_levels *pt_round_spread_weight(pt_arena *parent, const pt_weight *weight, pt_channel_axis axis,
                                  const pt_moments *moments, const float *spread);

#endif
