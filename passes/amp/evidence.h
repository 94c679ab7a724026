/* Stage 2: what the original program does on samples. docs/measurement.md tells how and why. */
#ifndef PT_AMP_EVIDENCE_H
#define PT_AMP_EVIDENCE_H

#include "interp/session.h"
#include "measure/samples.h"
#include "passes/amp/graph.h"

/* What the original gives on one sample. */
typedef struct pt_reference {
    size_t index;        /* among the samples */
    int64_t size;        /* of its inputs, in elements */
    pt_tensor *expected; /* for each fetched variable */
    uint64_t choices;    /* a digest of the choices that it makes */
} pt_reference;

typedef struct pt_evidence {
    const pt_amp_graph *graph;
    const pt_pass_run *run; /* for progress and errors */
    pt_pool *pool;
    const char *unchecked; /* why nothing was run, or NULL */

    const pt_samples *samples;
    bool is_made_up, has_float_inputs;
    PT_VEC(pt_reference) references; /* largest first, so that the later ones fit the buffers that the first left */

    /* The outputs and then the parameters' gradients. A result is one output, or all those gradients together. */
    pt_var_list fetched;
    size_t output_count;

    float *peaks;          /* by variable: its largest finite magnitude, or -1 if no run saw it */
    bool *is_choice;       /* by variable: an index or a condition that floats decide */
    bool *leads_to_choice; /* by step */
} pt_evidence;

/* NULL if the user's samples do not run. */
const pt_evidence *pt_amp_calibrate(const pt_amp_graph *graph, const pt_pass_run *run);

static inline size_t pt_result_count(const pt_evidence *evidence) {
    return evidence->output_count + (evidence->fetched.count > evidence->output_count);
}

/* An output that was too far off. */
typedef struct pt_miss {
    const pt_reference *reference;
    const pt_var *output;
    pt_tensor got; /* nothing if there is none, or its error is not finite */
} pt_miss;

/* Raises each variable's sensitivity, which is what rounding it adds to the outputs' squared relative error. These cost
 * a backward pass, so the search asks for them only once it has missed. `*unranked` says why, if no such pass could
 * run. */
bool pt_estimate_sensitivities(const pt_evidence *evidence, double *sensitivities, const char **unranked);
/* The same along the error of one miss. */
void pt_estimate_sensitivities_to(const pt_evidence *evidence, const pt_miss *miss, double *sensitivities);

#endif
