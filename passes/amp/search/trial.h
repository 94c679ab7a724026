/* A trial applies an assignment to a clone, and runs that on the samples as the target would. */
#ifndef PT_AMP_TRIAL_H
#define PT_AMP_TRIAL_H

#include "passes/amp/search.h"

/* What lasts from one trial to the next. */
typedef struct pt_trials {
    const pt_evidence *evidence;
    size_t count;
    pt_miss miss;     /* of the last one */
    bool has_flipped; /* a choice differed in a run that missed the limits */
} pt_trials;

/* It ends at the first sample that misses. */
bool pt_try(pt_trials *trials, const pt_assignment *assignment, pt_trial *trial);
/* Whether there are limits on real samples, and the assignment computes in 16 bits on the way to a choice. */
bool pt_rounds_before_choice(const pt_evidence *evidence, const pt_assignment *assignment);

#endif
