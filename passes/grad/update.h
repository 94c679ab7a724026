/* Appending an optimizer, with its state, to a program that has its gradients. */
#ifndef PT_PASSES_GRAD_UPDATE_H
#define PT_PASSES_GRAD_UPDATE_H

#include "passes/grad/backward.h"

#define PT_OPTIMIZER_NAMES "sgd|momentum|adam|adamw"

/* What is NaN takes the optimizer's default. */
typedef struct pt_update_request {
    int optimizer; /* its position in PT_OPTIMIZER_NAMES */
    double learning_rate, weight_decay;
    double clip_norm; /* of all gradients together */
} pt_update_request;

/* Every variable must have a weight and a gradient. */
bool pt_append_update(pt_arena *scratch, const pt_var_gradient *parameters, size_t count, pt_update_request request,
                      pt_error *error);

#endif
