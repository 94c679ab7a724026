/* An fp32 plane, copied with its padding into one smaller plane for each phase of a window's stride. What a tap sees
 * along a line of positions is then contiguous, and at a fixed offset from what the first tap sees. */
#ifndef PT_KERNELS_PHASES_H
#define PT_KERNELS_PHASES_H

#include "kernels/window.h"

enum { PT_MOST_PHASED_TAPS = 1024 };

typedef struct pt_phases {
    pt_window window; /* its patches are the phases */
    int64_t elements; /* of all phases of one plane */
    int64_t pitch;    /* from one line of positions to the next */
    int64_t taps, offsets[PT_MOST_PHASED_TAPS];
} pt_phases;

/* False for a window that is deep or empty, or whose phases would be much larger than its patches. */
bool pt_phases_of(pt_phases *phases, const pt_window *window);
/* Of one plane. The padding is left as it is, so `out` has to start as zeros. */
void pt_phases_fill(const pt_phases *phases, float *out, const float *plane);

#endif
