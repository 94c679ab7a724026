/* A product with a number costs what a copy does, and tools that stop at a 16-bit copy take it. */
#include "ir/usage.h"
#include "ops/call.h"
#include "ops/types.h"
#include "passes/amp/apply/steps.h"

static bool is_low_copy(const pt_op *op) {
    return pt_op_has(op, PT_TRAIT_COPIES) && pt_dtype_is_low(pt_op_precision(op)) &&
           (!pt_op_has(op, PT_TRAIT_RANDOM) || pt_op_int(op, "is_test", false));
}

/* A copy that carries a value around a loop or out of a branch stays, since runtimes know it by its type. */
static bool holds_one_tensor(const pt_usage *usage, const pt_var *var) {
    return var->kind == PT_VAR_TENSOR && usage[var->id].writes == !var->weight && !usage[var->id].is_written_afar;
}

static bool is_plain(const pt_call *call, const pt_usage *usage) {
    for (size_t i = 1; i < call->outputs.count; i++)
        if (usage[call->outputs.at[i].var->id].reads)
            return false;
    return call->inputs.count == 1 && holds_one_tensor(usage, call->inputs.at[0].var) &&
           holds_one_tensor(usage, call->outputs.at[0].var);
}

/* What the op's own kernel makes of 1. */
static bool find_factor(pt_call *call, double *factor) {
    double one = 1;
    *call->inputs.at[0].value = (pt_tensor){.kind = PT_VALUE_TENSOR, .dtype = PT_FP64, .shape = {1, {1}}, .data = &one};
    if (!pt_call_run(call))
        return false;
    *factor = *pt_doubles(call->outputs.at[0].value);
    pt_call_release(call);
    return true;
}

static bool replace(const pt_application *run, const pt_usage *usage, pt_pool *pool, pt_op **op) {
    pt_error ignored;
    pt_call call;
    double factor;
    if (!pt_call_bind(&call, *op, run->scratch, &ignored) || !is_plain(&call, usage))
        return true;
    call.scratch = run->scratch;
    call.pool = pool;
    call.rng = &(pt_rng){0};
    if (!find_factor(&call, &factor))
        return true;
    pt_builder builder = {.block = (*op)->block, .ops = &(pt_op_list){0}, .error = run->error};
    PT_BUILD(&builder, scale, PT_IN("X", call.inputs.at[0].var), PT_OUT("Out", call.outputs.at[0].var),
             PT_FLOAT("scale", factor));
    *op = builder.failed ? *op : builder.last;
    return !builder.failed;
}

bool pt_replace_low_copies(const pt_application *run) {
    if (!run->settings->target->avoids_low_copies)
        return true;
    const pt_usage *usage = NULL;
    pt_pool *pool = pt_pool_new(run->scratch);
    PT_EACH(block, run->program->blocks) {
        PT_EACH(op, (*block)->ops) {
            if (!is_low_copy(*op))
                continue;
            usage = usage ? usage : pt_usage_of(run->scratch, run->program).vars;
            if (!replace(run, usage, pool, op))
                return false;
        }
    }
    return true;
}
