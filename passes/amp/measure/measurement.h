/* What the parts of the measuring stage share. Tables go by variable id, which clones keep. */
#ifndef PT_AMP_MEASUREMENT_H
#define PT_AMP_MEASUREMENT_H

#include "interp/difference.h"
#include "interp/session.h"
#include "passes/amp/measure.h"

/* Other inputs will give larger values than the samples did, so a value must fit 16 bits this many times. */
enum { PT_HEADROOM = 4 };

typedef struct pt_sample {
    const char *name;
    pt_named_tensors inputs;
    pt_tensor *expected; /* for each fetched variable, what the original program gives */
    uint64_t choices;    /* and a digest of the choices that it makes */
} pt_sample;

/* How a rewritten program did. */
typedef struct pt_trial {
    pt_distance *distances; /* by result, the worst over the samples that ran */
    bool is_broken;         /* infinities or NaN that the original lacks */
    double excess;          /* the error as a multiple of the tolerance, so at most 1 if that is met */
    size_t worst_result;
    double loss_scale; /* 0 for none */
} pt_trial;

/* The latest output that was too far off. */
typedef struct pt_miss {
    const pt_sample *sample;
    const pt_var *output;
    pt_tensor got; /* nothing if the last trial had no such output, or its error is not finite */
} pt_miss;

struct pt_measurement {
    pt_amp_plan *plan;
    const pt_pass_run *run;
    const pt_amp_training *training;
    pt_arena *arena;
    pt_pool *pool;

    pt_distance tolerance; /* NaN in each measure that is not limited */
    bool has_tolerance;
    PT_VEC(pt_sample) samples;
    bool is_made_up;

    /* The outputs and then the parameters' gradients. A result is one output, or all those gradients together. */
    pt_var_list fetched;
    size_t output_count;

    bool *is_choice;       /* an index or a condition that floats decide */
    bool *leads_to_choice; /* by step */
    uint64_t choices;      /* a digest of those in the present run */
    bool has_flipped;      /* one differed in a run that missed the tolerance */

    float *peaks;
    pt_trial verdict; /* on the final plan */
    size_t trial_count;
    struct {
        bool exists;
        size_t result;
        double of_original; /* the relative error that rounding only the inputs gives */
    } large_error;          /* the verdict's largest, if it needs explaining */
    pt_miss miss;
    const char *unranked;  /* why no backward pass could rank the ops, or NULL */
    const char *unchecked; /* why there is no verdict, or NULL */
};

static inline size_t pt_result_count(const pt_measurement *m) {
    return m->output_count + (m->fetched.count > m->output_count);
}

/* Whether it is named NAME@GRAD, and so is no mere contribution to that. */
static inline bool pt_is_whole_gradient(const pt_amp_plan *plan, const pt_var *var) {
    const pt_var *primal = plan->vars[var->id].primal;
    return primal && pt_equal(var->name + strlen(primal->name), PT_GRAD_SUFFIX);
}

/* inputs.c */

typedef struct pt_given_shape {
    const pt_var *input;
    pt_shape shape;
} pt_given_shape;

typedef PT_VEC(pt_given_shape) pt_given_shapes;

/* From the options `shape`. */
bool pt_read_given_shapes(const pt_measurement *m, pt_given_shapes *shapes);
/* For the sizes that nobody gave: along the first axis, and along the others. */
typedef struct pt_guess {
    int64_t batch, size;
} pt_guess;

/* Whether there are such sizes. */
bool pt_has_free_sizes(const pt_measurement *m, pt_given_shapes shapes);
bool pt_make_up_inputs(const pt_measurement *m, pt_given_shapes shapes, pt_guess guess, pt_named_tensors *inputs);

/* runs.c */

void pt_choose_results(pt_measurement *m);
/* A clone of the original without its weight update, so that every sample meets the same weights. */
pt_program *pt_clone_to_run(const pt_measurement *m, pt_arena *arena);
/* Fetches `fetched`. Errors name the sample. */
bool pt_run_sample(const pt_measurement *m, pt_session *session, const pt_sample *sample, pt_observer *observe,
                   void *context, pt_named_tensors *results);
/* Runs the original program, to fill in `peaks` and what each sample expects. */
bool pt_run_original(pt_measurement *m);
/* Runs the program that the plan gives now, until a sample misses the tolerance. */
bool pt_try_plan(pt_measurement *m, pt_trial *trial);
/* Runs the original program with its inputs moved as much as 16 bits round them. */
bool pt_try_rounded_inputs(const pt_measurement *m, pt_trial *trial);

/* choices.c */

/* Fills in `is_choice` and `leads_to_choice`. */
void pt_find_choices(pt_measurement *m);
/* Whether there is a tolerance, and the present plan computes in 16 bits on the way to a choice. */
bool pt_rounds_before_choice(const pt_measurement *m);
/* An observer that adds an op's choices to the digest `choices`. */
bool pt_note_choices(void *measurement, const pt_call *call, pt_error *error);

/* How many more times each sample has to pass under the present plan, with its floats moved a little. */
size_t pt_shakes_needed(const pt_measurement *m);
/* Well below a step of either 16-bit type, and so below any tolerance that a 16-bit op can meet. */
#define PT_SLIGHT_SHAKE 0x1p-16
/* Gives the sample inputs, which live in `arena`, whose floats have moved by up to this share. */
bool pt_shake_sample(const pt_measurement *m, pt_arena *arena, uint64_t seed, double size, pt_sample *sample);

/* directions.c */

/* Overwrites a result with a gradient for it: random signs, or the unit vector towards `missed` if that is not NULL,
 * divided by the result's norm. */
void pt_turn_into_direction(const pt_tensor *result, const pt_tensor *missed, pt_rng *rng);

/* sensitivity.c */

/* Raises each variable's harm, which is what rounding it adds to the outputs' squared relative error: from all samples,
 * or along the error of the latest miss. */
bool pt_estimate_harms(pt_measurement *m, double *harms);
void pt_estimate_harms_of_miss(const pt_measurement *m, double *harms);

/* search.c */

/* Pins ops until the tolerance is met and nothing is broken, or as nearly as can be, and sets `verdict`. */
bool pt_meet_tolerance(pt_measurement *m);

/* report.c */

/* Sets an error that says what was reached, and is false. */
bool pt_fail_with_verdict(const pt_measurement *m);

#endif
