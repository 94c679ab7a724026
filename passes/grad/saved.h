/* Copies of the operands that are overwritten before the gradient ops can read them. */
#ifndef PT_PASSES_GRAD_SAVED_H
#define PT_PASSES_GRAD_SAVED_H

#include "passes/grad/sweep.h"

typedef struct pt_saved_operand {
    pt_var **place; /* in the forward op */
    pt_var *copy;
    bool is_output, is_read;
    bool stands_in; /* the forward op uses the copy too, so that it shares its operands with its gradient op */
} pt_saved_operand;

typedef struct pt_saved {
    const pt_op *view; /* the op with the copies for operands */
    PT_VEC(pt_saved_operand) operands;
} pt_saved;

/* Declares a copy for each operand that is overwritten from `position` on. */
pt_saved pt_offer_copies(pt_sweep *sweep, pt_op *op, size_t position);
/* Adds to `reversed`, last first, the op and the ops that make those copies that `readers` use. */
void pt_keep_copies(pt_sweep *sweep, pt_op *op, pt_saved *saved, pt_op_list readers, pt_op_list *reversed);

#endif
