/* Running a clone of the program on a sample, as calibration and the search both do. */
#ifndef PT_AMP_RUNS_H
#define PT_AMP_RUNS_H

#include "passes/amp/evidence.h"

/* Takes the weight update out of a clone, so that every sample meets the same weights. The ops of `spared` stay. */
void pt_drop_update(const pt_amp_graph *graph, pt_program *clone, pt_op_list spared);
/* A clone of the original without its update. */
pt_program *pt_clone_to_run(const pt_amp_graph *graph, pt_arena *arena);

bool pt_load_sample(const pt_evidence *evidence, const pt_reference *reference, pt_arena *arena, pt_sample *sample);
/* For the evidence's `fetched`. */
pt_run_request pt_request_for(const pt_evidence *evidence, pt_arena *arena, const pt_sample *sample);
/* Errors name the sample. */
bool pt_run_sample(const pt_evidence *evidence, pt_session *session, const pt_sample *sample, pt_observer *observe,
                   void *context, pt_named_tensors *results);

/* An observer's context, for the digest of the choices in one run. */
typedef struct pt_choices {
    const pt_evidence *evidence;
    uint64_t digest;
} pt_choices;

bool pt_note_choices(void *choices, const pt_call *call, pt_error *error);

#endif
