/* Attention written out, for the rules of the ops that have it inside. Operands are [batch, steps, heads, depth]. */
#ifndef PT_OPS_ATTENDING_H
#define PT_OPS_ATTENDING_H

#include "ops/dropping.h"

typedef struct pt_qkv_vars {
    pt_var *q, *k, *v;
} pt_qkv_vars;

typedef struct pt_attending {
    pt_qkv_vars in;
    int64_t depth, key_heads;
    int64_t sharing; /* how many heads share a key head */
    pt_var *mask;    /* may be NULL */
    bool causal;
    pt_dropout dropout;
    int64_t fixed_seed;
    pt_var *kept; /* drawn if it is NULL */

    pt_qkv_vars by_head; /* from here on, what pt_attend() leaves for the gradient */
    pt_var *weights, *dropped;
} pt_attending;

pt_var *pt_attend(pt_rewrite *r, pt_attending *attending);
pt_qkv_vars pt_attend_backward(pt_rewrite *r, const pt_attending *attending, pt_var *out_grad);

#endif
