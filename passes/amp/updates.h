/* Which ops of a training program make up the weight update. */
#ifndef PT_AMP_UPDATES_H
#define PT_AMP_UPDATES_H

#include "ops/flow.h"

/* The schedule of the learning rate is no part of the model either, but it goes on when a step is skipped. */
typedef enum pt_update_scope { PT_WITHOUT_SCHEDULE, PT_WITH_SCHEDULE } pt_update_scope;

/* By step: optimizers, ops that have their role or add a gradient to state, and the ops whose blocks hold any. */
const bool *pt_amp_find_updates(pt_arena *arena, const pt_flow *flow, pt_update_scope scope);

#endif
