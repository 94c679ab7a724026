/* A trial applies an assignment to a clone, and runs that on the samples as the target would. */
#ifndef PT_AMP_TRIAL_H
#define PT_AMP_TRIAL_H

#include "passes/amp/search.h"

/* What lasts from one trial to the next. */
typedef struct pt_trials {
    const pt_evidence *evidence;
    size_t count;
    pt_miss miss;      /* of the last one */
    size_t hardest;    /* the reference on which it missed. The next starts there, since it would end there too */
    bool has_flipped;  /* a choice differed in a run that missed the limits */
    bool only_reports; /* a trial runs each sample once, whatever comes of it */
} pt_trials;

/* It ends as soon as it is sure to miss. */
bool pt_try(pt_trials *trials, const pt_assignment *assignment, pt_trial *trial);
/* Whether there are limits on real samples, and the assignment computes in 16 bits on the way to a choice. */
bool pt_rounds_before_choice(const pt_evidence *evidence, const pt_assignment *assignment);

/* search.c: pt_amp_search() on the evidence's `references` alone. */
const pt_assignment *pt_search_on(const pt_constraints *constraints, const pt_evidence *evidence, pt_verdict *verdict);

#endif
