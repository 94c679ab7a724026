/* What the functions of builder.h share. An eager net builds each op as any net does, and then runs it. */
#ifndef PT_API_NET_H
#define PT_API_NET_H

#include "api/api.h"
#include "ops/builder.h"
#include "progtool/builder.h"

typedef struct pt_casts {
    pt_term *fp16, *bf16, *fp32;
} pt_casts;

struct pt_term {
    pt_net *net;
    pt_var *var;
    pt_value value; /* in an eager net */
    pt_casts casts; /* until it is overwritten */
    bool keeps_its_name, is_output;
};

typedef struct pt_autocast pt_autocast;

struct pt_net {
    pt_arena *arena; /* which the model takes over */
    pt_model *model;
    pt_builder builder;
    PT_VEC(pt_term *) terms; /* by variable id */
    pt_var_list inputs, outputs;
    PT_VEC(pt_autocast *) scopes;
    pt_error error; /* the first, if its status is not PT_OK */

    pt_pool *pool; /* NULL unless it is eager */
    pt_rng rng;
    const pt_values *given;
};

/* Does the job in the net's arena, unless the net has failed. Its failure becomes the net's. */
bool pt_net_do(pt_net *net, pt_job job);
pt_term *pt_term_of(pt_net *net, pt_var *var);
/* Fails on NULL and on a term of another net. */
bool pt_net_owns(const pt_net *net, const pt_term *term, pt_error *error);
/* Checks the types of the op that was built last and, in an eager net, runs it. */
bool pt_net_commit(pt_net *net, pt_arena *scratch);
/* Replaces the variables of the input arguments by the copies that the innermost scope wants. */
bool pt_autocast_apply(pt_net *net, const pt_op_def *def, pt_arg *args, size_t count, pt_arena *scratch);
/* Gives the op that was then built the attributes that select its kernel on the scope's target. */
void pt_autocast_finish(const pt_net *net, pt_op *op);

#endif
