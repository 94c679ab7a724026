#include "passes/decompose/expand.h"

#include "base/text.h"
#include "ops/interface.h"
#include "ops/rewrite.h"
#include "ops/types.h"
#include "passes/decompose/leftovers.h"
#include "passes/support/orphans.h"

typedef struct expansion {
    pt_arena *arena;
    pt_program *program;
    const pt_target *target;
    pt_op_choice *is_chosen; /* decides instead, if there is no back end */
    const void *context;
    const bool *is_read; /* in the program as it came */
    size_t old_vars, applied;
    pt_var_list optional;  /* outputs of decomposed ops that only a gradient op would read */
    pt_var_list unwritten; /* those among them that no rule computes */
    pt_outcomes *outcomes;
    pt_error *error;
} expansion;

/* The rules that led to an op, innermost first. */
typedef struct lineage {
    const pt_op_def *def;
    const struct lineage *outer;
} lineage;

static void note(expansion *e, const pt_op *op, const char *reason) {
    if (reason && pt_equal(reason, PT_IS_PRIMITIVE))
        return;
    PT_EACH(old, *e->outcomes) {
        if (old->type == op->def->type &&
            (old->reason && reason ? pt_equal(old->reason, reason) : old->reason == reason)) {
            old->count++;
            return;
        }
    }
    PT_PUSH(e->arena, e->outcomes, (pt_outcome){op->def->type, reason ? pt_format(e->arena, "%s", reason) : NULL, 1});
}

static pt_var **find_in(const pt_slot_list *slots, const pt_var *var) {
    PT_EACH(slot, *slots)
        PT_EACH(each, *slot)
            if (*each == var)
                return each;
    return NULL;
}

/* Where the rule's ops write the value, if none of them reads it. */
static pt_var **sole_mention(pt_op_list ops, const pt_var *value) {
    pt_var **written = NULL;
    PT_EACH(op, ops) {
        if (find_in(&(*op)->inputs, value))
            return NULL;
        written = written ? written : find_in(&(*op)->outputs, value);
    }
    return written;
}

static size_t times_given(const pt_rewrite *r, const pt_var *value) {
    size_t count = 0;
    PT_EACH(result, r->results)
        count += result->value == value;
    return count;
}

static bool is_side(const pt_operand *output) {
    return (output->slot->flags & (PT_SLOT_SIDE | PT_SLOT_GRADIENT)) == PT_SLOT_SIDE;
}

/* The op that computes a value writes the output itself, unless that would overwrite an input too early. */
static void deliver(pt_rewrite *r, const pt_operand *output, pt_var *value) {
    pt_var *var = output->var;
    if (value == var)
        return;
    if (is_side(output)) { /* so far nothing depended on its declaration */
        pt_shape shape = pt_var_shape(value);
        pt_var_set_dtype(var, output->value->dtype);
        pt_var_set_shape(var, &shape);
    }
    bool is_free = times_given(r, value) == 1 && !find_in(&r->call->op->inputs, var);
    pt_var **mention = is_free ? sole_mention(*r->builder.ops, value) : NULL;
    if (value->dtype != output->value->dtype)
        pt_build_cast(&r->builder, value, var);
    else if (mention)
        *mention = var;
    else
        PT_BUILD(&r->builder, assign, PT_IN("X", value), PT_OUT("Out", var));
}

static void deliver_outputs(expansion *e, pt_rewrite *r) {
    PT_EACH(output, r->call->outputs) {
        pt_var *value = NULL;
        PT_EACH(result, r->results)
            value = result->output == output->var ? result->value : value;
        if (value)
            deliver(r, output, value);
        else
            PT_PUSH(e->arena, &e->unwritten, output->var);
        if (!value || is_side(output))
            PT_PUSH(e->arena, &e->optional, output->var);
    }
}

/* op_role_var holds pairs of a parameter and its gradient, and belongs on the op that writes the gradient. */
static void pass_on_role_vars(const pt_op *old, pt_op *op) {
    const pt_attr *pairs = pt_op_attr(old, "op_role_var");
    for (size_t i = 0; pairs && pairs->type == PT_ATTR_STRINGS && i + 1 < pairs->count; i += 2)
        if (find_in(&op->outputs, pt_block_find(old->block, pairs->strings[i + 1])))
            pt_op_set_attr(op, &(pt_attr){pairs->name, PT_ATTR_STRINGS, 2, .strings = pairs->strings + i});
}

static void pass_on_roles(const pt_rewrite *r) {
    const pt_op *old = r->call->op;
    PT_EACH(op, *r->builder.ops) {
        pass_on_role_vars(old, *op);
        PT_EACH(output, r->call->outputs)
            if (pt_op_role(old) & PT_ROLE_LOSS && find_in(&(*op)->outputs, output->var))
                pt_op_set_int(*op, "op_role", PT_ATTR_INT, pt_op_role(old));
    }
}

static const char *why_kept(const expansion *e, const pt_op *op) {
    if (e->is_chosen)
        return e->is_chosen(e->context, op) ? NULL : "it is not chosen";
    if (pt_dtypes_have(pt_target_native_dtypes(e->target, op->def), pt_op_precision(op)))
        return "the back end has it";
    if (!pt_target_takes(e->target, pt_rule_name(op->def)))
        return "its rule is not taken";
    return pt_dtype_is_float(pt_op_precision(op)) ? NULL : "it is not of a floating type";
}

static bool describe(pt_call *call, const pt_op *op, pt_arena *scratch, pt_error *why) {
    if (!pt_op_is_runnable(op, why) || !pt_call_bind(call, op, scratch, why))
        return false;
    if (call->has_tensor_attrs)
        return pt_fail(why, "an attribute comes from a tensor");
    call->scratch = scratch;
    pt_call_describe_inputs(call);
    PT_EACH(input, call->inputs)
        if (input->value->shape.rank < 0)
            return pt_fail(why, "the rank of an input is not known");
    return pt_call_infer(call);
}

/* Fills `parts` with what the op's rule makes of it, or says why there is nothing. */
static bool apply_rule(expansion *e, const pt_op *op, pt_op_list *parts, pt_arena *scratch, pt_error *why) {
    pt_call call;
    if (!describe(&call, op, scratch, why))
        return false;
    const char *stem = pt_format(scratch, "%s.%zu", op->type, e->applied++);
    pt_rewrite r = {.builder = {op->block, parts, stem, pt_op_role(op) & ~PT_ROLE_LOSS, .error = why},
                    .call = &call,
                    .dtype = pt_dtype_is_low(call.dtype) ? PT_FP32 : call.dtype,
                    .is_read = e->is_read,
                    .known_vars = e->old_vars};
    if (!op->def->decompose(&r, call.args))
        return pt_fail(why, "%s", r.declined);
    if (r.builder.failed)
        return false;
    deliver_outputs(e, &r);
    pass_on_roles(&r);
    return true;
}

static bool decomposes(expansion *e, const pt_op *op, pt_op_list *parts) {
    if (!pt_rule_name(op->def))
        return false;
    pt_error why;
    const char *reason = why_kept(e, op);
    if (!reason) {
        pt_arena *scratch = pt_arena_new(e->arena);
        reason = apply_rule(e, op, parts, scratch, &why) ? NULL : why.message;
        pt_arena_free(scratch);
    }
    note(e, op, reason);
    return !reason;
}

/* It recurses along rules, of which none may lead back to itself, and not along the graph. */
static bool expand(expansion *e, pt_op *op, const lineage *outer, pt_op_list *ops) {
    pt_op_list parts = {0};
    if (!decomposes(e, op, &parts)) {
        PT_PUSH(e->program->arena, ops, op);
        return true;
    }
    for (const lineage *at = outer; at; at = at->outer)
        if (at->def == op->def)
            return pt_fail(e->error, "the rule for %s leads back to itself", op->type);
    PT_EACH(part, parts)
        if (!expand(e, *part, &(lineage){op->def, outer}, ops))
            return false;
    return true;
}

static bool check_unwritten(const expansion *e) {
    const bool *is_read = pt_find_read_vars(e->arena, e->program);
    PT_EACH(var, e->unwritten) {
        if (is_read[(*var)->id]) {
            pt_error_set(e->error, PT_FAILED, "\"%s\" is still read, but the rule for its op does not compute it",
                         (*var)->name);
            pt_error_hint(e->error, "leave that op whole with --exclude");
            return false;
        }
    }
    return true;
}

static bool expand_program(expansion e) {
    pt_program *program = e.program;
    *e.outcomes = (pt_outcomes){0};
    e.is_read = pt_find_read_vars(e.arena, program);
    e.old_vars = program->vars.count;
    PT_EACH(block, program->blocks) {
        pt_op_list ops = {0};
        PT_EACH(op, (*block)->ops)
            if (!expand(&e, *op, NULL, &ops))
                return pt_failed_in_op(e.error, *op);
        (*block)->ops = ops;
    }
    pt_remove_leftovers(e.arena, program, e.old_vars, e.optional);
    if (pt_program_outputs(e.arena, program).count) /* otherwise any variable may be asked for */
        pt_remove_orphans(e.arena, program, e.is_read, e.old_vars);
    return check_unwritten(&e);
}

bool pt_decompose(pt_arena *arena, pt_program *program, const pt_target *target, pt_outcomes *outcomes,
                  pt_error *error) {
    return expand_program((expansion){arena, program, .target = target, .outcomes = outcomes, .error = error});
}

bool pt_decompose_chosen(pt_arena *arena, pt_program *program, pt_op_choice *is_chosen, const void *context,
                         pt_outcomes *outcomes, pt_error *error) {
    return expand_program(
        (expansion){arena, program, .is_chosen = is_chosen, .context = context, .outcomes = outcomes, .error = error});
}
