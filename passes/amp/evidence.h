/* Stage 2: what the original program does on samples. docs/measurement.md tells how and why. */
#ifndef PT_AMP_EVIDENCE_H
#define PT_AMP_EVIDENCE_H

#include "interp/session.h"
#include "measure/samples.h"
#include "measure/scoring.h"
#include "passes/amp/graph.h"

typedef PT_VEC(pt_tensor) pt_tensor_list;

/* Where a run on made-up inputs chose by floats, or came to an op that cannot run. What follows such a place is only
 * comparable if every run goes on alike, so later runs take over the outputs, and are judged by the inputs. */
typedef struct pt_checkpoint {
    pt_tensor_list inputs, outputs; /* an item is empty where it does not count */
} pt_checkpoint;

/* What the original gives on one sample. */
typedef struct pt_reference {
    size_t index;           /* among the samples */
    int64_t size;           /* of its inputs, in elements */
    pt_tensor *expected;    /* for each fetched variable, and then for each stand-in; NULL if it was not kept */
    uint64_t choices;       /* a digest of the choices that it makes */
    bool is_empty, is_zero; /* an input has no rows, or all its inputs are zero */

    /* The rest is for made-up inputs. */
    bool is_for_ranges;    /* it shows how large values get, but is too unlike real data to judge an error on */
    const bool *flips;     /* by variable, or NULL: conditions that are negated, so that their other branch runs */
    pt_var_list stand_ins; /* none, or for each output the value that is judged: itself, unless it is all but zero */
    PT_VEC(pt_checkpoint) checkpoints;
} pt_reference;

typedef PT_VEC(pt_reference) pt_references;

typedef struct pt_evidence {
    const pt_amp_graph *graph;
    const pt_pass_run *run; /* for progress and errors */
    pt_pool *pool;
    pt_arena *weights_arena;
    pt_shared shared;      /* by all runs; the weights last until the search frees that arena */
    const char *unchecked; /* why nothing was run, or NULL */

    const pt_samples *samples;
    bool is_made_up, has_float_inputs, has_checkpoints;
    const char *first_failure; /* of an op whose outputs were made up, or NULL */
    pt_references references;  /* largest first, so that the later ones fit the buffers that the first left */
    pt_references held_out;    /* samples that the search does not see, so that they can judge its result */
    float *peaks_of_all;       /* like `peaks`, but with those */
    pt_scoring scoring;        /* of the outputs; empty for made-up inputs */

    /* The outputs and then the parameters' gradients. A result is one output, all those gradients together, or the
     * inputs of all checkpoints. */
    pt_var_list fetched;
    size_t output_count;

    float *peaks;          /* by variable: its largest finite magnitude, or -1 if no run saw it */
    int64_t *bytes;        /* by variable: the most that it took in fp32 */
    bool *is_choice;       /* by variable: an index, a condition or a selection that floats decide */
    bool *leads_to_choice; /* by step */
} pt_evidence;

/* NULL if the user's samples do not run, or show nothing. */
const pt_evidence *pt_amp_calibrate(const pt_amp_graph *graph, const pt_pass_run *run);

static inline bool pt_has_gradients(const pt_evidence *evidence) {
    return evidence->fetched.count > evidence->output_count;
}

static inline size_t pt_result_count(const pt_evidence *evidence) {
    return evidence->output_count + pt_has_gradients(evidence) + evidence->has_checkpoints;
}

/* What is compared for a fetched variable on this sample. */
static inline const pt_var *pt_judged_var(const pt_evidence *evidence, const pt_reference *reference, size_t fetched) {
    return fetched < reference->stand_ins.count ? reference->stand_ins.at[fetched] : evidence->fetched.at[fetched];
}

/* An output that was too far off. */
typedef struct pt_miss {
    const pt_reference *reference;
    const pt_var *output;
    pt_tensor got; /* nothing if there is none, or its error is not finite */
} pt_miss;

/* Raises the sensitivities, which go by rung of the ladder and then by variable. One is what rounding it adds to the
 * outputs' squared relative error. These cost a backward pass, so the search asks for them only once it has missed.
 * `*unranked` says why, if no such pass could run. */
bool pt_estimate_sensitivities(const pt_evidence *evidence, const pt_miss *miss, double *sensitivities,
                               const char **unranked);
/* The same along the error of a later miss alone. */
void pt_estimate_sensitivities_to(const pt_evidence *evidence, const pt_miss *miss, double *sensitivities);

#endif
