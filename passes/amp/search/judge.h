/* Holding the results of one run against the limits on distances. */
#ifndef PT_AMP_JUDGE_H
#define PT_AMP_JUDGE_H

#include "passes/amp/runs.h"
#include "passes/amp/search.h"

/* What the tolerance limits. */
static inline pt_held pt_held_by(const pt_evidence *e, size_t output) {
    return output < e->scoring.count ? e->scoring.outputs[output].held : PT_HELD_BY_DISTANCE;
}

/* Where among the fetched values that stands which is judged for an output. */
size_t pt_judged_place(const pt_evidence *e, const pt_reference *reference, size_t output);
/* Keeps the worst so far. */
void pt_note_result(size_t result, pt_distance distance, double excess, bool is_broken, pt_trial *trial);
void pt_judge_run(const pt_watch *watch, pt_named_tensors got, const pt_tensor *expected, pt_trial *trial);

#endif
