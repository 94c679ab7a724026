/* Appending a backward pass to a program, in Paddle's conventions. */
#ifndef PT_PASSES_GRAD_BACKWARD_H
#define PT_PASSES_GRAD_BACKWARD_H

#include "ir/op.h"

typedef struct pt_var_gradient {
    pt_var *var, *gradient;
} pt_var_gradient;

/* All variables are of block 0. */
typedef struct pt_backward_request {
    pt_var *loss;                 /* a single number, or NULL if `seeds` says where to start */
    const pt_var_gradient *seeds; /* results, each with a variable that the caller has filled with its gradient */
    size_t seed_count;
    pt_var *const *wanted; /* whether or not they stop gradients; none means the trainable parameters */
    size_t wanted_count;
} pt_backward_request;

typedef struct pt_ignored_input {
    const pt_op *op;
    const pt_var *var;
} pt_ignored_input;

typedef struct pt_backward_result {
    /* For each wanted variable in order: NAME@GRAD, or NULL if the results do not depend on it. Of a variable that is
     * overwritten, it is the gradient of its first value that counts. */
    PT_VEC(pt_var_gradient) gradients;
    /* Inputs that depend on a wanted variable, but that Paddle's gradient op takes for constants. */
    PT_VEC(pt_ignored_input) ignored;
} pt_backward_result;

pt_var_list pt_wanted_variables(pt_arena *arena, const pt_program *program, const pt_backward_request *request);
/* The result lives in `scratch`. After a failure the program can only be freed. */
bool pt_append_backward(pt_arena *scratch, pt_program *program, const pt_backward_request *request,
                        pt_backward_result *result, pt_error *error);

#endif
