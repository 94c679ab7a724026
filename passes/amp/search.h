/* Stage 3: an assignment that obeys the constraints and, on the samples, stays within the limits. */
#ifndef PT_AMP_SEARCH_H
#define PT_AMP_SEARCH_H

#include "passes/amp/assignment.h"
#include "passes/amp/evidence.h"

/* How the program that an assignment gives did. */
typedef struct pt_trial {
    pt_distance *distances; /* by result, the worst over the samples that ran */
    pt_tally *tallies;      /* by result, over those samples, where it has a metric */
    bool is_broken;         /* infinities or NaN that the original lacks */
    double excess;          /* the error as a multiple of the limits, so at most 1 if they are met */
    size_t worst_result;
} pt_trial;

typedef struct pt_verdict {
    const pt_evidence *evidence;
    const char *unchecked; /* why there was no trial, or NULL */
    pt_trial trial;        /* of the assignment that was chosen, on all samples */
    pt_trial held_out;     /* on the evidence's held-out samples, if it has any */
    bool searched_again;   /* they missed, so that trial is of an earlier assignment, and a second search saw them */
    size_t trial_count;
    const char *unranked; /* why no backward pass could rank the ops, or NULL */
} pt_verdict;

/* NULL if the limits cannot be met, or the user's samples do not run in the narrow format. */
const pt_assignment *pt_amp_search(const pt_constraints *constraints, const pt_evidence *evidence, pt_verdict *verdict);
/* Adds "NAME: relative error ...". */
void pt_text_add_result(pt_text *text, const pt_evidence *evidence, const pt_trial *trial, size_t result);

#endif
