/* Scaled dot-product attention on fp32 or fp64 arrays of [batch, steps, heads, depth]. */
#ifndef PT_KERNELS_ATTENTION_H
#define PT_KERNELS_ATTENTION_H

#include "base/shape.h"
#include "kernels/dropout.h"

/* The operands, or their gradients. */
typedef struct pt_qkv {
    void *q, *k, *v;
} pt_qkv;

typedef struct pt_attention {
    pt_dtype dtype;
    int64_t batch, queries, keys, depth;
    int64_t heads, key_heads;    /* neighbouring heads share a key head */
    int64_t q_stride, kv_stride; /* from one step to the next; the result's steps are packed */
    pt_qkv in;
    const void *mask;    /* added to the scores; may be NULL */
    pt_shape mask_shape; /* broadcasts to [batch, heads, queries, keys] */
    bool causal;         /* the last query sees all keys, and each earlier one a key less */
    pt_dropout dropout;
    const uint8_t *kept; /* [batch, heads, queries, keys], unless the dropout is in test mode */
    void *workspace;     /* pt_attention_workspace() elements */
} pt_attention;

int64_t pt_attention_workspace(const pt_attention *attention);
void pt_attention_forward(const pt_attention *attention, void *out);
/* Adds to the gradients, which are laid out like the operands. Any may be NULL. */
void pt_attention_backward(const pt_attention *attention, const void *out_grad, const pt_qkv *grads);

#endif
