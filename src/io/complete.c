#include "io/complete.h"

#include "base/text.h"
#include "ops/all.gen.h"
#include "ops/call.h"
#include "ops/mirror.h"

enum { UNLISTED = -1, SET_VALUE_WITH_SCALARS = 4 };

/* Whether a result is complex is left to the file, since only the records with a complex kernel can tell. */
static void settle(pt_var *var, const pt_tensor *inferred) {
    if (inferred->dtype != PT_NO_DTYPE && pt_dtype_is_complex(inferred->dtype) == pt_dtype_is_complex(var->dtype))
        pt_var_set_dtype(var, inferred->dtype);
    pt_shape declared = pt_var_shape(var), shape = inferred->shape;
    if (shape.rank < 0)
        return;
    if (pt_shapes_agree(&declared, &shape))
        for (int axis = 0; axis < declared.rank; axis++)
            shape.dims[axis] = PT_MAX(shape.dims[axis], declared.dims[axis]);
    pt_var_set_shape(var, &shape);
}

void pt_op_settle_results(pt_arena *scratch, const pt_op *op, uint32_t first_id) {
    pt_error ignored; /* the verifier reports it */
    pt_call call;
    if (!pt_call_bind(&call, op, scratch, &ignored))
        return;
    call.scratch = scratch;
    pt_call_describe_inputs(&call);
    if (!pt_call_infer(&call))
        return;
    PT_EACH(output, call.outputs) {
        pt_var *var = output->var;
        if (var->block && var->id >= first_id && var->kind == PT_VAR_TENSOR && !pt_var_is(var, PT_PERSISTABLE))
            settle(var, output->value);
    }
}

/* Paddle registers neither slots nor attributes for gradient ops. */
static bool is_registered(const pt_op *op) {
    return op->def && !op->def->forward;
}

static bool lacks_attr(const pt_op *op, const pt_attr_def *def) {
    return !(def->flags & (PT_ATTR_REQUIRED | PT_ATTR_EXTRA | PT_ATTR_CONSTANT)) && !pt_op_attr(op, def->fallback.name);
}

static bool lacks_variable(const pt_op *op, const pt_slot_def *output) {
    bool is_always_written = output->role == PT_SLOT_SHAPE || (output->flags & PT_SLOT_SIDE);
    return is_always_written && !(output->flags & PT_SLOT_LIST) && !pt_op_output(op, output->name);
}

/* Without it, Paddle 3 looks for the numbers in the older attributes, and silently computes nonsense. */
static bool lacks_version(const pt_op *op) {
    const pt_attr *values = op->def == &pt_op_set_value ? pt_op_attr(op, "values") : NULL;
    return values && values->count && pt_program_op_version(op->block->program, op->type, UNLISTED) == UNLISTED;
}

bool pt_op_is_complete(const pt_op *op) {
    if (!is_registered(op))
        return true;
    PT_EACH(attr, op->def->attrs)
        if (lacks_attr(op, attr))
            return false;
    PT_EACH(input, op->def->inputs)
        if (!pt_slots_find(&op->inputs, input->name))
            return false;
    PT_EACH(output, op->def->outputs)
        if (!pt_slots_find(&op->outputs, output->name) || lacks_variable(op, output))
            return false;
    return !lacks_version(op);
}

static void add_empty_slots(pt_op *op, pt_slot_list *slots, pt_slot_defs defs) {
    PT_EACH(def, defs)
        if (!pt_slots_find(slots, def->name))
            pt_op_set_slot(op, slots, def->name, NULL, 0);
}

void pt_op_complete(pt_arena *scratch, pt_op *op) {
    if (!is_registered(op))
        return;
    pt_program *program = op->block->program;
    uint32_t first_new = (uint32_t)program->vars.count;
    PT_EACH(attr, op->def->attrs)
        if (lacks_attr(op, attr))
            pt_op_set_attr(op, &attr->fallback);
    PT_EACH(output, op->def->outputs)
        if (lacks_variable(op, output))
            pt_op_set_output(op, output->name,
                             pt_var_new(op->block, pt_join(scratch, op->type, ".", output->name), PT_FP32, NULL));
    add_empty_slots(op, &op->inputs, op->def->inputs);
    add_empty_slots(op, &op->outputs, op->def->outputs);
    if (program->vars.count > first_new)
        pt_op_settle_results(scratch, op, first_new);
    if (lacks_version(op)) {
        program->has_op_versions = true;
        PT_PUSH(program->arena, &program->op_versions, (pt_op_version){op->def->type, SET_VALUE_WITH_SCALARS});
    }
}

/* Paddle's clone(for_test=True) removes the ops that have any of these roles. */
enum { TRAINING_ROLES = PT_ROLE_BACKWARD | PT_ROLE_OPTIMIZE | PT_ROLE_LR_SCHEDULE };

bool pt_op_lacks_role(const pt_op *op) {
    return !pt_op_attr(op, "op_role");
}

/* An op has to go wherever one goes whose result it reads. `writers` has the role of each temporary's last writer. */
static int role_for(const pt_op *op, const int *writers) {
    int roles = pt_op_has(op, PT_TRAIT_OPTIMIZER) ? PT_ROLE_OPTIMIZE : pt_op_is_backward(op) ? PT_ROLE_BACKWARD : 0;
    PT_EACH(slot, op->inputs)
        PT_EACH(var, *slot)
            roles |= writers[(*var)->id];
    PT_EACH(slot, op->outputs)
        PT_EACH(var, *slot)
            roles |= pt_var_primal(*var) ? PT_ROLE_BACKWARD : 0;
    return roles & PT_ROLE_OPTIMIZE ? PT_ROLE_OPTIMIZE : roles & PT_ROLE_BACKWARD ? PT_ROLE_BACKWARD : roles;
}

/* The ops of a sub-block share the role of the op that runs it, which stands in an earlier block. */
static void give_roles(pt_arena *scratch, pt_program *program) {
    int *writers = PT_ARRAY(scratch, int, program->vars.count);
    int *runners = PT_ARRAY(scratch, int, program->blocks.count);
    PT_EACH(block, program->blocks) {
        int index = (*block)->index;
        PT_EACH(op, (*block)->ops) {
            if (!(*op)->is_verbatim && pt_op_lacks_role(*op))
                pt_op_set_int(*op, "op_role", PT_ATTR_INT, index ? runners[index] : role_for(*op, writers));
            int role = pt_op_role(*op) & TRAINING_ROLES;
            if (pt_op_sub_block(*op))
                runners[pt_op_sub_block(*op)->index] = role;
            PT_EACH(slot, (*op)->outputs)
                PT_EACH(var, *slot)
                    writers[(*var)->id] = (*var)->block && !pt_var_is(*var, PT_PERSISTABLE) ? role : 0;
        }
    }
}

static bool needs_completing(const pt_program *program, bool is_job) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if (!(*op)->is_verbatim && (!pt_op_is_complete(*op) || (is_job && pt_op_lacks_role(*op))))
                return true;
    return false;
}

const pt_program *pt_program_completed(pt_arena *arena, const pt_program *program) {
    bool is_job = pt_program_has_backward(program);
    if (!needs_completing(program, is_job))
        return program;
    pt_program *copy = pt_program_clone(arena, program);
    pt_arena *scratch = pt_arena_new(arena);
    PT_EACH(block, copy->blocks) {
        PT_EACH(op, (*block)->ops) {
            if (!(*op)->is_verbatim)
                pt_op_complete(scratch, *op);
            pt_arena_clear(scratch);
        }
    }
    if (is_job)
        give_roles(scratch, copy);
    pt_arena_free(scratch);
    return copy;
}
