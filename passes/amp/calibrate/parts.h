/* What the parts of calibration share. */
#ifndef PT_AMP_CALIBRATE_PARTS_H
#define PT_AMP_CALIBRATE_PARTS_H

#include "passes/amp/runs.h"

/* results.c: these fill in `fetched`, and `is_choice` with `leads_to_choice`. */
void pt_choose_results(pt_evidence *evidence);
void pt_find_choices(pt_evidence *evidence);

/* record.c */

/* Runs of the original, which add to the evidence. */
typedef struct pt_recorder {
    pt_evidence *evidence;
    pt_arena *arena;
    pt_session *session;
    float *peaks;     /* by variable, in the last run */
    int64_t elements; /* that the last run computed */
    bool *block_ran;  /* by block, in any */
} pt_recorder;

/* Free it with its arena, also if this fails. */
bool pt_start_recorder(pt_recorder *recorder, pt_evidence *evidence);
/* Fills in what the original gives on the reference's sample. */
bool pt_record(pt_recorder *recorder, pt_reference *reference);

/* Takes back all that has been added to the evidence. */
void pt_forget_records(pt_recorder *recorder);

/* probe/: makes up samples and records them, or sets `unchecked`. Fails only on bad options. */
bool pt_probe(pt_evidence *evidence);

/* statistics.c: fills in the moments and grids of the graph's layers. */
bool pt_gather_statistics(const pt_evidence *evidence);

static inline bool pt_holds_fp32(const pt_tensor *value) {
    return value && value->kind == PT_VALUE_TENSOR && value->dtype == PT_FP32 && value->data;
}

/* noise.c: both take the fp32 value of one of the graph's variables. */

typedef struct pt_noise {
    double rounding_squares, value_squares;
} pt_noise;

/* Adds some of its elements. */
void pt_add_noise(pt_noise *noise, const pt_amp_graph *graph, const pt_var *var, const pt_tensor *value);
/* The sum of (gradient times rounding error) squared. */
double pt_effect_of_rounding(const pt_amp_graph *graph, const pt_var *var, const pt_tensor *value,
                             const float *gradient);

/* weighing.c: a backward pass that shows each activation beside its gradient, in bounded memory. `primals` goes by the
 * id of a gradient, and gives its variable or NULL. */
pt_session *pt_start_weighing(const pt_evidence *evidence, pt_arena *arena, pt_program *program,
                              const pt_var *const *primals);
/* For an observer: the gradient that this op shows, and the activation, or else NULL. */
const pt_operand *pt_weighed_gradient(const pt_call *call, const pt_tensor **activation);

/* directions.c */

/* Overwrites a result with a gradient for it: random signs, or the unit vector towards `missed` if that is not NULL,
 * divided by the result's norm. */
void pt_turn_into_direction(pt_tensor *result, const pt_tensor *missed, pt_rng *rng);

#endif
