/* The backward pass is what follows from a seed, and the update what follows from the gradient of a weight. An op that
 * follows from neither belongs to the part that reads its results. */
#include "io/pir/backward.h"

enum { READ_FORWARD = 1 << 2, BOTH_PARTS = PT_ROLE_BACKWARD | PT_ROLE_OPTIMIZE };

typedef struct var_roles {
    int made_in;    /* the role of its last writer so far */
    int read_in;    /* those of its later readers, where READ_FORWARD stands for the forward role */
    bool is_primal; /* so its writer is a forward op, even if only the backward pass reads it */
} var_roles;

static bool is_of_weight(const pt_var *var) {
    return var->gradient == PT_WHOLE_GRADIENT && pt_var_primal(var) && pt_var_is(pt_var_primal(var), PT_PERSISTABLE);
}

static int role_by_inputs(const var_roles *vars, const pt_step *step) {
    if (pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_FETCH))
        return PT_ROLE_FORWARD;
    if (pt_op_has(step->op, PT_TRAIT_OPTIMIZER | PT_TRAIT_UNSCALES))
        return PT_ROLE_OPTIMIZE;
    bool is_backward = pt_pir_is_gradient_op(step->op) || (step->op->role & PT_ROLE_BACKWARD);
    PT_EACH(use, step->outputs)
        is_backward |= (*use->place)->gradient && !vars[(*use->place)->id].made_in;
    if (is_backward)
        return PT_ROLE_BACKWARD;
    int roles = 0;
    PT_EACH(use, step->inputs)
        roles |= is_of_weight(*use->place) ? PT_ROLE_OPTIMIZE : vars[(*use->place)->id].made_in;
    return roles & PT_ROLE_OPTIMIZE && !pt_pir_is_collective(step->op) ? PT_ROLE_OPTIMIZE
           : roles                                                     ? PT_ROLE_BACKWARD
                                                                       : 0;
}

/* Returns the first step of an update. */
static size_t follow_gradients(const pt_flow *flow, var_roles *vars, int *roles) {
    size_t first_update = flow->steps.count;
    for (size_t index = 0; index < flow->steps.count; index++) {
        const pt_step *step = &flow->steps.at[index];
        roles[index] = role_by_inputs(vars, step);
        if (roles[index] == PT_ROLE_OPTIMIZE)
            first_update = PT_MIN(first_update, index);
        PT_EACH(use, step->outputs) {
            const pt_var *var = *use->place, *primal = pt_var_primal(var);
            vars[var->id].made_in = pt_var_is(var, PT_PERSISTABLE) ? PT_ROLE_FORWARD : roles[index];
            if (primal)
                vars[primal->id].is_primal = true;
        }
    }
    return first_update;
}

/* State that changes after an update has begun, such as a power of Adamax, is part of that. */
static int role_by_readers(const var_roles *vars, const pt_step *step, bool follows_update) {
    int roles = step->op->role & PT_ROLE_LOSS ? READ_FORWARD : 0;
    PT_EACH(use, step->outputs) {
        const pt_var *var = *use->place;
        if (pt_var_is(var, PT_PERSISTABLE))
            roles |= follows_update && var->kind == PT_VAR_TENSOR ? PT_ROLE_OPTIMIZE : READ_FORWARD;
        else
            roles |= vars[var->id].is_primal ? READ_FORWARD : vars[var->id].read_in;
    }
    return roles & READ_FORWARD ? PT_ROLE_FORWARD : roles & PT_ROLE_BACKWARD ? PT_ROLE_BACKWARD : roles;
}

static void follow_readers(const pt_flow *flow, var_roles *vars, int *roles, size_t first_update) {
    size_t first = 0;
    while (first < flow->steps.count && !roles[first])
        first++;
    for (size_t index = flow->steps.count; index-- > first;) {
        const pt_step *step = &flow->steps.at[index];
        if (!roles[index])
            roles[index] = role_by_readers(vars, step, index > first_update);
        if (step->parent != PT_NO_STEP && roles[index] && !(roles[step->parent] & PT_ROLE_BACKWARD))
            roles[step->parent] = roles[index];
        PT_EACH(use, step->inputs)
            vars[(*use->place)->id].read_in |= roles[index] ? roles[index] : READ_FORWARD;
    }
}

void pt_pir_give_roles(pt_arena *arena, pt_program *program) {
    pt_flow flow = pt_flow_of(arena, program);
    var_roles *vars = PT_ARRAY(arena, var_roles, program->vars.count);
    int *roles = PT_ARRAY(arena, int, flow.steps.count);
    follow_readers(&flow, vars, roles, follow_gradients(&flow, vars, roles));
    for (size_t index = 0; index < flow.steps.count; index++) {
        const pt_step *step = &flow.steps.at[index];
        if (!roles[index] && step->parent != PT_NO_STEP)
            roles[index] = roles[step->parent];
        if (roles[index] && !(step->op->role & BOTH_PARTS))
            pt_op_set_int(step->op, "op_role", PT_ATTR_INT, roles[index]);
    }
}
