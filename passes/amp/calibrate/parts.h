/* What the parts of calibration share. */
#ifndef PT_AMP_CALIBRATE_PARTS_H
#define PT_AMP_CALIBRATE_PARTS_H

#include "passes/amp/runs.h"

/* results.c: these fill in `fetched`, and `is_choice` with `leads_to_choice`. */
void pt_choose_results(pt_evidence *evidence);
void pt_find_choices(pt_evidence *evidence);

/* made_up.c */

typedef struct pt_given_shape {
    const pt_var *input;
    pt_shape shape;
} pt_given_shape;

typedef PT_VEC(pt_given_shape) pt_given_shapes;

/* From the options `shape`. */
bool pt_read_given_shapes(const pt_evidence *evidence, pt_given_shapes *shapes);
/* For the sizes that nobody gave: along the first axis, and along the others. */
typedef struct pt_guess {
    int64_t batch, size;
} pt_guess;

/* Whether there are such sizes. */
bool pt_has_free_sizes(const pt_evidence *evidence, pt_given_shapes shapes);
bool pt_make_up_inputs(const pt_evidence *evidence, pt_given_shapes shapes, pt_guess guess, pt_named_tensors *inputs);

/* directions.c */

/* Overwrites a result with a gradient for it: random signs, or the unit vector towards `missed` if that is not NULL,
 * divided by the result's norm. */
void pt_turn_into_direction(const pt_tensor *result, const pt_tensor *missed, pt_rng *rng);

#endif
