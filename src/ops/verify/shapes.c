/* Paddle ignores the declared shapes of intermediate variables, and files have wrong ones. So shapes are inferred from
 * the inputs and weights, and only a misfit among those is an error. Declarations fill the gaps, as guesses. */
#include "ir/weight.h"
#include "ops/verify/verifier.h"

static const pt_rule bad_shapes = {"bad-shapes", true, NULL};
static const pt_rule doubtful_shapes = {"doubtful-shapes", false, NULL};
static const pt_rule false_shape = {"false-shape", false, NULL};

/* Corrects the declared shape where better is known, and tells whether it can be relied on. */
static bool settle_shape(const pt_verifier *v, const pt_var *var, pt_shape *shape) {
    const pt_var_facts *facts = &v->facts[var->id];
    const pt_usage *usage = &v->usage.vars[var->id];
    bool is_given = pt_var_is(var, PT_PERSISTABLE) || !usage->writes;
    bool may_vary = usage->is_written_afar || (usage->writes > 1 && var->block != v->block);
    if (var->weight || (facts->shape && !may_vary)) {
        *shape = var->weight ? var->weight->shape : *facts->shape;
        return true;
    }
    if ((facts->is_as_declared && !may_vary) || pt_var_is(var, PT_NEED_CHECK_FEED) || (is_given && shape->rank > 0))
        return true;
    if (shape->rank == 0) /* a scalar, or never inferred */
        shape->rank = PT_UNKNOWN;
    return false;
}

static bool are_identical(const pt_shape *a, const pt_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

static void note_output(pt_verifier *v, const pt_operand *output, bool is_certain) {
    pt_var_facts *facts = &v->facts[output->var->id];
    const pt_shape *inferred = &output->value->shape;
    facts->is_as_declared = false;
    facts->shape = NULL;
    if (!is_certain || inferred->rank < 0 || output->var->kind != PT_VAR_TENSOR)
        return;
    pt_shape declared = pt_var_shape(output->var);
    facts->is_as_declared = are_identical(inferred, &declared);
    if (facts->is_as_declared)
        return;
    facts->shape = pt_duplicate(v->scratch, inferred, 1, sizeof *inferred);
    bool both_single = pt_shape_count(inferred) == 1 && pt_shape_count(&declared) == 1;
    bool matters = output->slot->role != PT_SLOT_SHAPE && !(output->slot->flags & PT_SLOT_SIDE);
    if (v->finds_oddities && matters && declared.rank > 0 && !both_single && !pt_shapes_agree(inferred, &declared))
        pt_verifier_note(v, &false_shape, output->var, "output %s (\"%s\") is declared as %s, but will be %s",
                         output->slot->name, output->var->name, pt_shape_text(&declared).text,
                         pt_shape_text(inferred).text);
}

void pt_verify_shapes(pt_verifier *v, pt_call *call) {
    bool is_certain = true;
    pt_call_describe_inputs(call);
    PT_EACH(input, call->inputs)
        if (input->value->kind == PT_VALUE_TENSOR && input->slot && input->slot->role != PT_SLOT_LISTED)
            is_certain &= settle_shape(v, input->var, &input->value->shape) || input->slot->overridden;
    bool fits = pt_call_infer(call);
    if (!fits)
        pt_verifier_note(v, is_certain ? &bad_shapes : &doubtful_shapes, NULL, "%s%s",
                         is_certain ? "" : "going by the declared shapes, ", call->error->message);
    PT_EACH(output, call->outputs) {
        note_output(v, output, is_certain && fits);
        if (pt_op_has(call->op, PT_TRAIT_FEED))
            v->facts[output->var->id].is_as_declared = output->var->dims.count > 0;
    }
}
