/* Runs the ops whose operands are all constant, and stores their results as weights. */
#include "ir/weight.h"
#include "passes/grad/activity.h"
#include "passes/grad/parameters.h"
#include "passes/support/cleanup.h"
#include "passes/support/evaluate.h"

/* A result may be larger than the operands that it makes needless by this much. */
enum { MOST_GROWTH = 4096 };

typedef struct folder {
    pt_outline outline;
    pt_evaluator *evaluator;
    bool weights_are_constant; /* not in a program that trains, or that may yet be differentiated */
    bool marks_parameters;
    bool *is_trainable; /* by id: a gradient would flow from it to a parameter */
} folder;

static bool is_constant(const folder *f, const pt_var *var) {
    return f->evaluator->values[var->id].kind == PT_VALUE_TENSOR ||
           (f->weights_are_constant && var->weight && !pt_uses_of(&f->outline, var)->usage.writes);
}

static bool evaluate(folder *f, const pt_item *item) {
    uint64_t budget = MOST_GROWTH;
    PT_EACH(var, item->reads) {
        if (!is_constant(f, *var))
            return false;
        if (pt_uses_of(&f->outline, *var)->usage.reads == 1)
            budget +=
                (*var)->weight ? pt_weight_bytes((*var)->weight) : pt_tensor_bytes(&f->evaluator->values[(*var)->id]);
    }
    PT_EACH(var, item->writes)
        if (!pt_is_written_once(&f->outline, *var))
            return false;
    pt_call call;
    if (!pt_item_is_pure(item) || !pt_evaluator_bind(f->evaluator, item->op, &call))
        return false;
    bool supplied = true;
    PT_EACH(input, call.inputs)
        supplied = supplied && pt_evaluator_supply(f->evaluator, input);
    if (!supplied)
        pt_call_release(&call);
    return supplied && pt_evaluator_run(f->evaluator, &call, budget);
}

/* A result stands in for the parameters behind it. One of statistics or literals alone must not become a parameter. */
static void note_trainable(const folder *f, const pt_item *item) {
    bool is_trainable = false;
    PT_EACH(slot, item->op->inputs)
        PT_EACH(var, *slot)
            is_trainable |= pt_passes_gradient(item->op, slot->name) &&
                            (f->is_trainable[(*var)->id] || pt_is_trainable(*var, f->marks_parameters));
    PT_EACH(var, item->writes)
        f->is_trainable[(*var)->id] =
            is_trainable && pt_dtype_is_float((*var)->dtype) && !pt_var_is(*var, PT_STOP_GRADIENT);
}

static bool can_store_results(const folder *f, const pt_item *item) {
    PT_EACH(var, item->writes) {
        const pt_tensor *value = &f->evaluator->values[(*var)->id];
        bool is_storable = value->kind == PT_VALUE_TENSOR && value->dtype == (*var)->dtype;
        if (!pt_is_replaceable(&f->outline, *var) || (pt_uses_of(&f->outline, *var)->usage.reads && !is_storable))
            return false;
    }
    return true;
}

static void store_results(const folder *f, const pt_item *item) {
    PT_EACH(each, item->writes) {
        pt_var *var = *each;
        if (!var->block) /* only other folded ops read it */
            continue;
        const pt_tensor *value = &f->evaluator->values[var->id];
        for (pt_var *declaration = var; declaration; declaration = declaration->twin)
            declaration->flags |= pt_weight_flags(f->is_trainable[var->id], f->marks_parameters);
        pt_var_set_shape(var, &value->shape);
        var->weight = pt_weight_new(f->outline.program, value);
    }
}

static bool fold_constants(pt_pass_run *run) {
    folder f = {.evaluator = pt_evaluator_new(run->scratch, run->program),
                .marks_parameters = pt_marks_parameters(run->program),
                .is_trainable = PT_ARRAY(run->scratch, bool, run->program->vars.count)};
    if (!pt_cleanup_begin(run, &f.outline))
        return false;
    if (run->program->lacks_weights)
        return pt_fail(run->error, "the results would be weights, and the program's other weights were not found");
    f.weights_are_constant = f.outline.has_fetches && !f.outline.has_backward;
    PT_VEC(const pt_item *) folded = {0};
    PT_EACH(item, f.outline.items) {
        /* An op without operands is as good as a weight, so its value only serves others. */
        item->is_dropped = evaluate(&f, item) && item->reads.count && can_store_results(&f, item);
        note_trainable(&f, item);
        if (item->is_dropped)
            PT_PUSH(run->scratch, &folded, item);
    }
    pt_cleanup_finish(run, &f.outline, "folded", folded.count, "constant op");
    PT_EACH(item, folded)
        store_results(&f, *item);
    return true;
}

const pt_pass pt_pass_fold_constants = {"fold-constants", "compute what is constant, and store it as weights",
                                        pt_cleanup_options, fold_constants};
