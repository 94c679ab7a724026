/* A runtime's optimizer finds its fusions by pattern, so a reshape that changes nothing is enough to prevent one. */
#include "ops/interface.h"
#include "ops/types.h"
#include "passes/amp/apply/steps.h"

typedef struct preventer {
    const pt_application *run;
    pt_flow flow;
    bool folds_constants; /* Paddle's predictor does unless a weight is 16-bit, and a hidden weight then shows again */
    pt_builder builder;
} preventer;

static const pt_step *writer_of(const preventer *p, const pt_use *input) {
    uint32_t writer = p->flow.values.at[input->value].writer;
    return writer == PT_NO_STEP ? NULL : &p->flow.steps.at[writer];
}

static bool fits_link(const pt_harmful_fusion *fusion, size_t link, const pt_op *op) {
    PT_EACH(def, fusion->chain.at[link])
        if (op->def == *def)
            return pt_dtypes_have(fusion->dtypes, pt_op_precision(op));
    return false;
}

static bool is_link(const pt_harmful_fusion *fusion, size_t link, const pt_step *step) {
    return step && fits_link(fusion, link, step->op);
}

/* The input through which the links before this one lead to the step, or NULL. */
static pt_use *chained_input(const preventer *p, const pt_harmful_fusion *fusion, size_t link, const pt_step *step) {
    for (size_t i = 0; link > 0 && i < step->inputs.count; i++) {
        const pt_step *writer = writer_of(p, &step->inputs.at[i]);
        if (is_link(fusion, link - 1, writer) && (link == 1 || chained_input(p, fusion, link - 1, writer)))
            return &step->inputs.at[i];
    }
    return NULL;
}

/* Whether the optimizer will take the operand for a weight, as it does what it can compute from one. */
static bool looks_stored(const preventer *p, const pt_use *input) {
    const pt_step *writer = writer_of(p, input);
    while (writer && p->folds_constants && writer->inputs.count == 1 && !pt_op_has(writer->op, PT_TRAIT_FEED)) {
        const pt_step *earlier = writer_of(p, input = &writer->inputs.at[0]);
        writer = earlier && earlier < writer ? earlier : NULL;
    }
    return pt_var_is(*input->place, PT_PERSISTABLE);
}

static pt_use *input_in(const pt_step *step, const char *slot) {
    PT_EACH(input, step->inputs)
        if (input->slot && pt_equal(input->slot->name, slot))
            return input;
    return NULL;
}

static pt_var *declare_like(const preventer *p, const pt_var *var, const char *suffix) {
    return pt_var_new(p->builder.block, pt_join(p->run->scratch, var->name, suffix, ""), var->dtype, var);
}

/* A size of 0 keeps the one that is there. */
static void hide(preventer *p, const pt_use *input) {
    static const int64_t same_sizes[PT_MAX_RANK];
    pt_var *var = *input->place;
    if (!var->dims.count || var->dims.count >= PT_MAX_RANK)
        return;
    *input->place = declare_like(p, var, ".hidden");
    PT_BUILD(&p->builder, reshape2, PT_IN("X", var), PT_OUT("Out", *input->place),
             PT_INT_LIST("shape", ((pt_ints){same_sizes, var->dims.count})));
}

static pt_var *declare_raised(const preventer *p, const pt_var *var) {
    pt_var *raised = declare_like(p, var, ".raised");
    pt_shape shape = pt_var_shape(var);
    if (pt_shape_insert(&shape, 0, 1, &(pt_error){0}))
        pt_var_set_shape(raised, &shape);
    return raised;
}

/* Only a product of equal ranks is mapped to the op that lacks the type. One with a plain matrix of weights is mapped
 * to another, which has it. */
static bool needs_raising(const preventer *p, const pt_step *step, const pt_use *raised) {
    if (!raised || step->inputs.count != 2 || step->outputs.count != 1)
        return false;
    const pt_use *other = &step->inputs.at[raised == &step->inputs.at[0]];
    size_t rank = (*raised->place)->dims.count;
    bool is_plain = !pt_op_int(step->op, "trans_x", false) && !pt_op_int(step->op, "trans_y", false);
    return rank && rank + 1 < PT_MAX_RANK && rank == (*other->place)->dims.count &&
           !(rank == 2 && is_plain && looks_stored(p, other));
}

static void emit_raised(preventer *p, const pt_step *step, const pt_use *raised) {
    pt_var *operand = *raised->place, *result = *step->outputs.at[0].place;
    *raised->place = declare_raised(p, operand);
    *step->outputs.at[0].place = declare_raised(p, result);
    PT_BUILD(&p->builder, unsqueeze2, PT_IN("X", operand), PT_OUT("Out", *raised->place),
             PT_INT_LIST("axes", PT_INTS(0)));
    pt_builder_emit(&p->builder, step->op);
    PT_BUILD(&p->builder, squeeze2, PT_IN("X", *step->outputs.at[0].place), PT_OUT("Out", result),
             PT_INT_LIST("axes", PT_INTS(0)));
}

static void emit_step(preventer *p, const pt_step *step) {
    PT_EACH(fusion, p->run->settings->target->fusions) {
        size_t last = fusion->chain.count - 1;
        const pt_use *chained = is_link(fusion, last, step) ? chained_input(p, fusion, last, step) : NULL;
        if (last ? !chained : !is_link(fusion, last, step))
            continue;
        const pt_use *operand = input_in(step, fusion->raised ? fusion->raised : fusion->hidden);
        if (fusion->raised && needs_raising(p, step, operand)) {
            emit_raised(p, step, operand);
            return;
        }
        if (fusion->hidden && operand && looks_stored(p, operand)) {
            hide(p, p->folds_constants && chained ? chained : operand);
            break;
        }
    }
    pt_builder_emit(&p->builder, step->op);
}

/* Most programs have no such op, and then need no analysis. */
static bool has_end_of_chain(const pt_application *run) {
    PT_EACH(fusion, run->settings->target->fusions)
        for (size_t i = 0; pt_dtypes_have(fusion->dtypes, run->settings->dtype) && i < run->program->blocks.count; i++)
            PT_EACH(op, run->program->blocks.at[i]->ops)
                if (fits_link(fusion, fusion->chain.count - 1, *op))
                    return true;
    return false;
}

bool pt_prevent_fusions(const pt_application *run) {
    if (!has_end_of_chain(run) || !pt_program_outputs(run->scratch, run->program).count)
        return true;
    preventer p = {.run = run, .flow = pt_flow_of(run->scratch, run->program), .folds_constants = true};
    PT_EACH(var, run->program->vars)
        p.folds_constants &= !pt_var_is_stored(*var) || !pt_dtype_is_low((*var)->dtype);
    pt_op_list *lists = PT_ARRAY(run->scratch, pt_op_list, run->program->blocks.count);
    PT_EACH(step, p.flow.steps) {
        pt_block *block = step->op->block;
        p.builder = (pt_builder){.block = block, .ops = &lists[block->index], .error = run->error};
        emit_step(&p, step);
        if (p.builder.failed)
            return false;
    }
    PT_EACH(block, run->program->blocks)
        (*block)->ops = lists[(*block)->index];
    return true;
}
