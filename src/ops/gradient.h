/* What a record's `gradient` function works with. It builds, for each input that wants one, an op that writes the
 * input's gradient, and returns `!gradient->builder->failed`. In its arguments, tensors are only descriptions. */
#ifndef PT_OPS_GRADIENT_H
#define PT_OPS_GRADIENT_H

#include "ops/builder.h"

/* The pass that differentiates answers these. */
typedef struct pt_gradient_source {
    pt_var *(*output_grad)(pt_gradient *gradient, const char *slot, size_t index);
    pt_var *(*input_grad)(pt_gradient *gradient, const char *slot, size_t index);
    pt_var *(*array_grad)(pt_gradient *gradient, const char *slot);
    bool (*may_be_unset)(pt_gradient *gradient, const char *slot, size_t index);
} pt_gradient_source;

struct pt_gradient {
    pt_builder *builder;
    const pt_op *op; /* the forward op, with a saved copy in place of each operand that is overwritten later */
    const pt_gradient_source *source;
};

/* The gradient of the output at `index` of the slot: zeros if nothing depends on it, NULL if there is no such output.
 */
static inline pt_var *pt_output_grad(pt_gradient *gradient, const char *slot, size_t index) {
    return gradient->source->output_grad(gradient, slot, index);
}

/* The variable to write that input's gradient to, or NULL if none is wanted. Whoever gets one must write it. */
static inline pt_var *pt_input_grad(pt_gradient *gradient, const char *slot, size_t index) {
    return gradient->source->input_grad(gradient, slot, index);
}

/* For ops on one item of a tensor array: the array of gradients, to update in place. A missing item is zero. */
static inline pt_var *pt_array_grad(pt_gradient *gradient, const char *slot) {
    return gradient->source->array_grad(gradient, slot);
}

/* Whether only a branch writes that input. */
static inline bool pt_input_may_be_unset(pt_gradient *gradient, const char *slot, size_t index) {
    return gradient->source->may_be_unset(gradient, slot, index);
}

#endif
