/* Running a clone of the program on a sample, as calibration and the search both do. */
#ifndef PT_AMP_RUNS_H
#define PT_AMP_RUNS_H

#include "measure/seats.h"
#include "passes/amp/evidence.h"

/* A copy for the runs at a seat, with its error, arena and pool. */
const pt_evidence *pt_evidence_at(const pt_evidence *evidence, const pt_seat *seat);

/* Takes the weight update out of a clone, so that every sample meets the same weights. The ops of `spared` stay. */
void pt_drop_update(const pt_amp_graph *graph, pt_program *clone, pt_op_list spared);
/* A clone of the original without its update. */
pt_program *pt_clone_to_run(const pt_amp_graph *graph, pt_arena *arena);
/* On made-up inputs, an op that the interpreter lacks becomes one that fails when it is reached. */
pt_session *pt_start_session(const pt_evidence *evidence, pt_arena *arena, pt_program *clone);

bool pt_load_sample(const pt_evidence *evidence, const pt_reference *reference, pt_arena *arena, pt_sample *sample);
/* For the evidence's `fetched`, and then the reference's stand-ins. */
pt_run_request pt_request_for(const pt_evidence *evidence, const pt_reference *reference, pt_arena *arena,
                              const pt_sample *sample);

/* The tensors, one for each fetched variable, under those names. */
const pt_named_tensor *pt_named_results(const pt_evidence *evidence, pt_arena *arena, const pt_tensor *results);

/* One run: what to do along the way, and what was seen. */
typedef struct pt_watch {
    const pt_evidence *evidence;
    const pt_reference *reference;
    pt_observer *observe; /* may be NULL */
    void *context;
    float *peaks;           /* for the run to raise, or NULL. With them, `observe` reads no floats */
    pt_reference *recorded; /* gets the checkpoints, or is NULL */
    bool replays;           /* or the run takes over those of `reference` */
    bool digests_choices;
    double loss_scale; /* that `amp` gave the program, which made-up gradients need too; or 0 */

    uint64_t choices;
    size_t checkpoints, failures; /* passed so far */
    pt_distance distance;         /* the worst of the checkpoints' inputs */
    bool is_broken;
    const char *first_failure;
} pt_watch;

/* Errors name the sample. */
bool pt_run_sample(pt_watch *watch, pt_session *session, const pt_sample *sample, pt_named_tensors *results);

/* watch.c: the interpreter's two hooks, whose context is a pt_watch. */
bool pt_watch_op(void *watch, const pt_call *call, pt_error *error);
bool pt_make_up_outputs(void *watch, const pt_call *call, pt_error *error);

#endif
