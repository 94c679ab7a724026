/* Loss scaling. The seed of the backward pass is scaled, not the loss, which so keeps its name and value. Gradients are
 * unscaled after the last reduction over ranks, so that all ranks see the same overflow, and before clipping or decay.
 */
#include "ir/weight.h"
#include "kernels/convert.h"
#include "ops/mirror.h"
#include "passes/amp/report.h"
#include "passes/amp/training.h"

/* Low enough that few first steps are lost to overflow; it doubles from there. */
static const double default_scale = 1024;
enum { GOOD_STEPS_TO_GROW = 1000 };

typedef struct scaler {
    const pt_pass_run *run;
    pt_block *block;
    size_t seed, last; /* positions of the backward pass's first op, and of the last that makes a gradient */
    pt_var_list gradients;
    pt_var *scale;
    pt_builder builder;
} scaler;

static bool refuse(const scaler *s, const pt_op *op, const char *why) {
    pt_error_set(s->run->error, PT_FAILED, "the loss cannot be scaled: %s", why);
    pt_error_hint(s->run->error, "use --dtype bf16, which needs no scaling, or --loss-scale none");
    return op && pt_failed_in_op(s->run->error, op);
}

static bool makes_gradient(const scaler *s, const pt_op *op) {
    const pt_var *moved = pt_op_has(op, PT_TRAIT_COLLECTIVE) ? pt_op_input(op, "X") : NULL;
    return pt_op_is_backward(op) || (moved && pt_var_primal(moved, s->run->scratch));
}

static bool find_backward_pass(scaler *s) {
    size_t seeds = 0;
    for (size_t i = 0; i < s->block->ops.count; i++) {
        const pt_op *op = s->block->ops.at[i];
        if (pt_op_role(op) == (PT_ROLE_BACKWARD | PT_ROLE_LOSS) && pt_op_output(op, "Out") && !pt_op_input(op, "X")) {
            s->seed = i;
            seeds++;
        }
        s->last = makes_gradient(s, op) ? i : s->last;
    }
    for (size_t i = 0; i < s->last; i++)
        if (pt_op_is_update(s->block->ops.at[i]) && !makes_gradient(s, s->block->ops.at[i]) && i > s->seed)
            return refuse(s, s->block->ops.at[i], "the update begins before the backward pass ends");
    return seeds == 1 || refuse(s, NULL, seeds ? "there are several losses" : "no op seeds the gradient of a loss");
}

static void mark_outputs(const pt_op *op, bool *is_scaled) {
    PT_EACH(slot, op->outputs) {
        const pt_slot_def *def = pt_output_def(op->def, slot->name);
        PT_EACH(var, *slot)
            is_scaled[(*var)->id] = pt_dtype_is_float((*var)->dtype) && !(def && def->flags & PT_SLOT_STATISTIC);
    }
}

/* Those of the weights, and whatever else the update reads. */
static bool find_gradients(scaler *s) {
    pt_arena *scratch = s->run->scratch;
    bool *is_scaled = PT_ARRAY(scratch, bool, s->run->program->vars.count);
    bool *is_wanted = PT_ARRAY(scratch, bool, s->run->program->vars.count);
    for (size_t i = s->seed; i < s->block->ops.count; i++) {
        const pt_op *op = s->block->ops.at[i];
        if (i <= s->last && makes_gradient(s, op))
            mark_outputs(op, is_scaled);
        for (size_t j = 0; i > s->last && j < op->inputs.count; j++)
            PT_EACH(var, op->inputs.at[j])
                is_wanted[(*var)->id] = true;
    }
    PT_EACH(var, s->block->vars) {
        const pt_var *primal = is_scaled[(*var)->id] ? pt_var_primal(*var, scratch) : NULL;
        bool is_of_weight = primal && pt_var_is(primal, PT_PERSISTABLE) && pt_ends_with((*var)->name, PT_GRAD_SUFFIX);
        if (!is_scaled[(*var)->id] || !(is_wanted[(*var)->id] || is_of_weight))
            continue;
        if ((*var)->kind != PT_VAR_TENSOR)
            return refuse(s, NULL,
                          pt_format(scratch, "Paddle cannot unscale the sparse gradient \"%s\"", (*var)->name));
        PT_PUSH(scratch, &s->gradients, *var);
    }
    return s->gradients.count || refuse(s, NULL, "no weight has a gradient");
}

static pt_var *add_state(const scaler *s, const char *name, pt_dtype dtype, double value) {
    pt_program *program = s->run->program;
    pt_var *var = pt_var_declare(s->block, &(pt_var){.name = pt_fresh_name(program, name),
                                                     .kind = PT_VAR_TENSOR,
                                                     .dtype = dtype,
                                                     .dims = PT_INTS(1),
                                                     .flags = PT_PERSISTABLE | PT_STOP_GRADIENT});
    double element;
    pt_convert(dtype, &element, PT_FP64, &value, 1);
    if (!program->lacks_weights)
        var->weight = pt_weight_new(
            program, &(pt_tensor){.kind = PT_VALUE_TENSOR, .dtype = dtype, .shape = PT_SHAPE(1), .data = &element});
    return var;
}

static pt_var_list gradients_of_type(const scaler *s, pt_dtype dtype) {
    pt_var_list found = {0};
    PT_EACH(var, s->gradients)
        if ((*var)->dtype == dtype)
            PT_PUSH(s->run->scratch, &found, *var);
    return found;
}

/* One op takes gradients of one type. Returns whether any overflowed. */
static pt_var *unscale(scaler *s, double initial) {
    static const pt_dtype dtypes[] = {PT_FP32, PT_FP64, PT_FP16, PT_BF16};
    pt_builder *b = &s->builder;
    pt_var *overflowed = NULL;
    for (size_t i = 0; i < PT_COUNT(dtypes); i++) {
        pt_var_list group = gradients_of_type(s, dtypes[i]);
        if (!group.count)
            continue;
        pt_var *scale = s->scale, *found = pt_var_new(s->block, "found_overflow", PT_BOOL, s->scale);
        if (dtypes[i] == PT_FP64)
            pt_build_cast(b, s->scale, scale = pt_var_new(s->block, "loss_scaling.cast_fp64", PT_FP64, s->scale));
        PT_BUILD(b, check_finite_and_unscale, PT_INS("X", group.at, group.count), PT_IN("Scale", scale),
                 PT_OUTS("Out", group.at, group.count), PT_OUT("FoundInfinite", found),
                 PT_FLOAT(PT_INITIAL_SCALE_ATTR, initial));
        overflowed = overflowed ? PT_BUILD(b, logical_or, PT_IN("X", overflowed), PT_IN("Y", found)) : found;
    }
    return overflowed;
}

/* The op would also zero the gradients, but no one reads them in a bad step, so it gets a token to zero instead. */
static void adjust_scale(scaler *s, pt_var *overflowed) {
    pt_var *good = add_state(s, "num_good_steps_0", PT_INT32, 0), *bad = add_state(s, "num_bad_steps_0", PT_INT32, 0);
    pt_var *token = PT_BUILD(&s->builder, fill_constant, PT_INT_LIST("shape", PT_INTS(1)), PT_INT("dtype", PT_FP32));
    PT_BUILD(&s->builder, update_loss_scaling, PT_IN("X", token), PT_IN("FoundInfinite", overflowed),
             PT_IN("PrevLossScaling", s->scale), PT_IN("InGoodSteps", good), PT_IN("InBadSteps", bad),
             PT_OUT("Out", token), PT_OUT("LossScaling", s->scale), PT_OUT("OutGoodSteps", good),
             PT_OUT("OutBadSteps", bad), PT_INT("incr_every_n_steps", GOOD_STEPS_TO_GROW),
             PT_INT("decr_every_n_nan_or_inf", 1), PT_FLOAT("incr_ratio", 2), PT_FLOAT("decr_ratio", 0.5));
}

static void copy_ops(scaler *s, size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        pt_builder_emit(&s->builder, s->block->ops.at[i]);
}

pt_op *pt_amp_scale_loss(const pt_pass_run *run, const pt_amp_training *training, pt_var **is_finite) {
    pt_op_list ops = {0};
    pt_block *block = run->program->blocks.at[0];
    scaler s = {run, block, .builder = {.block = block, .ops = &ops, .stem = "loss_scaling", .error = run->error}};
    if (!find_backward_pass(&s) || !find_gradients(&s))
        return NULL;
    double initial = training->initial_scale > 0 ? training->initial_scale : default_scale;
    bool is_dynamic = training->scaling != PT_SCALE_FIXED;
    s.scale = add_state(&s, "loss_scaling_0", PT_FP32, initial);

    copy_ops(&s, 0, s.seed + 1);
    pt_var *seed = pt_op_output(block->ops.at[s.seed], "Out");
    s.builder.role = PT_ROLE_BACKWARD;
    PT_BUILD(&s.builder, scale, PT_IN("X", seed), PT_IN("ScaleTensor", s.scale), PT_OUT("Out", seed));
    copy_ops(&s, s.seed + 1, s.last + 1);
    s.builder.role = PT_ROLE_OPTIMIZE;
    pt_var *overflowed = unscale(&s, initial);
    if (is_dynamic)
        adjust_scale(&s, overflowed);
    *is_finite = PT_BUILD(&s.builder, logical_not, PT_IN("X", overflowed));
    pt_op *checked = s.builder.last;
    copy_ops(&s, s.last + 1, block->ops.count);
    block->ops = ops;

    json_object_set_new(
        run->json, "loss_scale",
        json_pack("{sb,sf,so}", "dynamic", is_dynamic, "initial", initial, "variable", pt_json_string(s.scale->name)));
    pt_amp_note(run, "the loss is scaled by %s%g, which \"%s\" holds; a step that overflows is skipped",
                is_dynamic ? "a factor that starts at " : "", initial, s.scale->name);
    if (run->program->lacks_weights && !training->has_startup)
        pt_amp_note(run, "nothing initializes that variable yet: give the startup program with --startup");
    return s.builder.failed ? NULL : checked;
}
