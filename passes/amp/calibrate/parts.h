/* What the parts of calibration share. */
#ifndef PT_AMP_CALIBRATE_PARTS_H
#define PT_AMP_CALIBRATE_PARTS_H

#include "passes/amp/runs.h"

/* results.c: these fill in `fetched`, and `is_choice` with `leads_to_choice`. */
void pt_choose_results(pt_evidence *evidence);
void pt_find_choices(pt_evidence *evidence);

/* record.c */

/* Runs of the original, and what they showed. */
typedef struct pt_recorder {
    const pt_evidence *evidence;
    pt_arena *arena;
    pt_session *session;

    /* Of the last run. */
    pt_named_tensors results;
    float *peaks;     /* by variable */
    int64_t elements; /* that it computed */
    const char *first_failure;

    /* Of any. */
    int64_t *bytes;  /* by variable */
    bool *block_ran; /* by block */
    bool has_float_inputs;
} pt_recorder;

/* `clone` is from pt_clone_to_run(). */
bool pt_start_recorder(pt_recorder *recorder, const pt_evidence *evidence, pt_arena *arena, pt_program *clone);
/* Fills in the reference, but for its results. On real samples it changes nothing else outside the recorder. */
bool pt_run_original(pt_recorder *recorder, pt_reference *reference, pt_arena *scratch);
/* Gives the reference the last run's results, and adds the rest to the evidence. */
bool pt_add_record(pt_evidence *evidence, const pt_recorder *recorder, pt_reference *reference);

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
