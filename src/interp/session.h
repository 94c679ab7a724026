/* Running a program. A session keeps the persistable variables from one run to the next. */
#ifndef PT_INTERP_SESSION_H
#define PT_INTERP_SESSION_H

#include "interp/profile.h"
#include "ops/host.h"
#include "target/target.h"

typedef struct pt_session pt_session;

enum { PT_DEFAULT_LOOP_STEPS = 1000000 };

/* Sees each op's outputs once it has run, and may stop the run by failing. */
typedef bool pt_observer(void *context, const pt_call *call, pt_error *error);

typedef struct pt_run_request {
    /* Converted where no value changes but by rounding. One may replace a weight, and any others are ignored. */
    const pt_named_tensor *inputs;
    size_t input_count;
    const char *const *fetch; /* any variables of block 0; none means those of the fetch ops */
    size_t fetch_count;
    int threads;            /* 0 for all */
    int64_t max_loop_steps; /* of all loops together; 0 for PT_DEFAULT_LOOP_STEPS */
    pt_observer *observe;
    pt_observer *recover; /* sees an op that failed, with its error, and may set its variables and let the run go on */
    void *observer_context;
    bool observes_no_floats; /* the observers read no floating elements, so ops may still be fused */
    float *peaks;            /* or NULL. By variable, raised to the largest finite magnitude of each fp32 result */
    pt_profile *profile;     /* to add this run to, or NULL */
} pt_run_request;

/* Either may be NULL. */
typedef struct pt_shared {
    pt_weights *weights; /* of the program that the session's is a clone of; taken unless another session has them */
    pt_pool *pool;       /* for the values of runs; it keeps the session's last ones until it goes itself */
} pt_shared;

/* The session lives in `arena`, and the program must not change meanwhile. Fails, naming them all, on ops that cannot
 * run. */
pt_session *pt_session_new(pt_arena *arena, pt_program *program, pt_error *error);
/* The same with what sessions of one thread may have in common. */
pt_session *pt_session_sharing(pt_arena *arena, pt_program *program, pt_shared shared, pt_error *error);
/* From now on results have the errors of this target's kernels or, for NULL, only their rounding. */
void pt_session_model(pt_session *session, const pt_target *target);
/* Where the values of its runs lie. */
pt_pool *pt_session_pool(const pt_session *session);
/* Restarts the random numbers, which otherwise go on from run to run. */
void pt_session_seed(pt_session *session, uint64_t seed);
/* The outputs, in the order asked for, belong to the session and last until its next run. */
bool pt_session_run(pt_session *session, const pt_run_request *request, pt_named_tensors *outputs, pt_error *error);
/* The present value of a persistable variable, or NULL if no run has needed or written it. */
const pt_tensor *pt_session_state(const pt_session *session, const pt_var *var);
/* Whether an op has given a persistable variable another value. */
bool pt_session_has_changed_state(const pt_session *session);

#endif
