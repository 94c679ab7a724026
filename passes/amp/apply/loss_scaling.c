/* Loss scaling. The seed of the backward pass is scaled, not the loss, which so keeps its name and value. Gradients are
 * unscaled after the last reduction over ranks, so that all ranks see the same overflow, and before clipping or decay.
 */
#include "ir/weight.h"
#include "kernels/convert.h"
#include "passes/amp/apply/phases.h"
#include "passes/amp/apply/steps.h"

enum { GOOD_STEPS_TO_GROW = 1000, GOOD_STEPS_TO_LEAP = 8, LEAP = 4 };

typedef struct scaler {
    const pt_application *run;
    pt_block *block;
    double initial;
    pt_var *scale;
    pt_var *good_steps, *bad_steps; /* NULL if the scale is fixed */
    pt_builder builder;
} scaler;

static bool can_unscale(pt_phases phases, pt_error *error) {
    PT_EACH(phase, phases)
        PT_EACH(var, phase->gradients)
            if ((*var)->kind != PT_VAR_TENSOR && ((*var)->kind != PT_VAR_SELECTED_ROWS || (*var)->dtype != PT_FP32))
                return pt_fail(error, "the gradient \"%s\" is neither a tensor nor sparse fp32", (*var)->name);
    return true;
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

static void unscale_unchecked(scaler *s, pt_var *gradient) {
    pt_var *inverse = PT_BUILD(&s->builder, reciprocal, PT_IN("X", s->scale));
    PT_BUILD(&s->builder, scale, PT_IN("X", gradient), PT_IN("ScaleTensor", inverse), PT_OUT("Out", gradient));
}

/* Paddle's check takes no sparse gradient, so it gets a copy of the rows, and the gradient is unscaled here. */
static pt_var *unscale_sparse(scaler *s, pt_var *gradient) {
    pt_builder *b = &s->builder;
    pt_var *rows = pt_var_new(s->block, "loss_scaling.rows", gradient->dtype, gradient);
    pt_shape shape = pt_var_shape(gradient);
    shape.dims[0] = PT_UNKNOWN;
    pt_var_set_shape(rows, &shape);
    PT_BUILD(b, get_tensor_from_selected_rows, PT_IN("X", gradient), PT_OUT("Out", rows));
    unscale_unchecked(s, gradient);
    return rows;
}

/* One op takes gradients of one type. Returns whether any overflowed. */
static pt_var *unscale(scaler *s, pt_var_list gradients) {
    static const pt_dtype dtypes[] = {PT_FP32, PT_FP64, PT_FP16, PT_BF16};
    pt_builder *b = &s->builder;
    pt_var *overflowed = NULL;
    for (size_t i = 0; i < PT_COUNT(dtypes); i++) {
        pt_var_list group = {0};
        PT_EACH(var, gradients) {
            if ((*var)->dtype != dtypes[i])
                continue;
            pt_var *dense = (*var)->kind == PT_VAR_TENSOR ? *var : unscale_sparse(s, *var);
            PT_PUSH(s->run->scratch, &group, dense);
        }
        if (!group.count)
            continue;
        pt_var *scale = s->scale, *found = pt_var_new(s->block, "found_overflow", PT_BOOL, s->scale);
        if (dtypes[i] == PT_FP64)
            pt_build_cast(b, s->scale, scale = pt_var_new(s->block, "loss_scaling.cast_fp64", PT_FP64, s->scale));
        PT_BUILD(b, check_finite_and_unscale, PT_INS("X", group.at, group.count), PT_IN("Scale", scale),
                 PT_OUTS("Out", group.at, group.count), PT_OUT("FoundInfinite", found),
                 PT_FLOAT(PT_INITIAL_SCALE_ATTR, s->initial));
        overflowed = overflowed ? PT_BUILD(b, logical_or, PT_IN("X", overflowed), PT_IN("Y", found)) : found;
    }
    return overflowed;
}

static pt_var *build_number(scaler *s, pt_dtype dtype, double value) {
    return PT_BUILD(&s->builder, fill_constant, PT_INT_LIST("shape", PT_INTS(1)), PT_INT("dtype", dtype),
                    PT_FLOAT("value", value));
}

/* Whether the scaled gradients together are shorter than 1, and so use none of the upper half of fp16's range. */
static pt_var *are_faint(scaler *s, pt_var_list gradients) {
    pt_builder *b = &s->builder;
    pt_var_list squares = {0};
    PT_EACH(var, gradients) {
        pt_var *wide = *var;
        if (wide->kind != PT_VAR_TENSOR)
            continue;
        if (wide->dtype != PT_FP32)
            pt_build_cast(b, *var, wide = pt_var_new(s->block, "loss_scaling.wide", PT_FP32, *var));
        pt_var *square = PT_BUILD(b, squared_l2_norm, PT_IN("X", wide));
        PT_PUSH(s->run->scratch, &squares, square);
    }
    if (!squares.count || b->failed)
        return NULL;
    pt_var *total = PT_BUILD(b, sum, PT_INS("X", squares.at, squares.count)), *one = build_number(s, PT_FP32, 1);
    return PT_BUILD(b, less_than, PT_IN("X", total), PT_IN("Y", one));
}

/* Doubling after a thousand steps would leave a job with tiny gradients standing still for most of its life. The wait
 * after an overflow bounds the steps that are lost where only the weights' gradients are faint. */
static pt_var *build_leap(scaler *s, pt_var *faint) {
    pt_builder *b = &s->builder;
    pt_var *wait = build_number(s, PT_INT32, GOOD_STEPS_TO_LEAP),
           *ceiling = build_number(s, PT_FP32, PT_LARGEST_LOSS_SCALE);
    pt_var *is_calm = PT_BUILD(b, greater_equal, PT_IN("X", s->good_steps), PT_IN("Y", wait));
    pt_var *has_room = PT_BUILD(b, less_than, PT_IN("X", s->scale), PT_IN("Y", ceiling));
    pt_var *may_leap = PT_BUILD(b, logical_and, PT_IN("X", is_calm), PT_IN("Y", has_room));
    pt_var *leaps = PT_BUILD(b, logical_and, PT_IN("X", may_leap), PT_IN("Y", faint));
    pt_var *count = pt_var_new(s->block, "loss_scaling.leaps", PT_FP32, s->scale);
    pt_build_cast(b, leaps, count);
    return PT_BUILD(b, scale, PT_IN("X", count), PT_FLOAT("scale", LEAP - 1), PT_FLOAT("bias", 1));
}

/* Paddle's op never goes below 1, so it works on the scale in units of the least one. It would also zero the gradients,
 * but no one reads them in a bad step, so it gets a token to zero instead. */
static void adjust_scale(scaler *s, pt_var *overflowed, pt_var *faint) {
    pt_builder *b = &s->builder;
    pt_var *token = build_number(s, PT_FP32, 0);
    pt_var *units = PT_BUILD(b, scale, PT_IN("X", s->scale), PT_FLOAT("scale", 1 / PT_LEAST_LOSS_SCALE));
    PT_BUILD(b, update_loss_scaling, PT_IN("X", token), PT_IN("FoundInfinite", overflowed),
             PT_IN("PrevLossScaling", units), PT_IN("InGoodSteps", s->good_steps), PT_IN("InBadSteps", s->bad_steps),
             PT_OUT("Out", token), PT_OUT("LossScaling", units), PT_OUT("OutGoodSteps", s->good_steps),
             PT_OUT("OutBadSteps", s->bad_steps), PT_INT("incr_every_n_steps", GOOD_STEPS_TO_GROW),
             PT_INT("decr_every_n_nan_or_inf", 1), PT_FLOAT("incr_ratio", 2), PT_FLOAT("decr_ratio", 0.5));
    if (faint) {
        pt_var *leap = build_leap(s, faint);
        units = PT_BUILD(b, elementwise_mul, PT_IN("X", units), PT_IN("Y", leap));
    }
    PT_BUILD(b, scale, PT_IN("X", units), PT_FLOAT("scale", PT_LEAST_LOSS_SCALE), PT_OUT("Out", s->scale));
}

static void copy_ops(scaler *s, size_t first, size_t end) {
    s->builder.role = PT_ROLE_BACKWARD;
    for (size_t i = first; i < end; i++) {
        pt_op *op = s->block->ops.at[i];
        pt_builder_emit(&s->builder, op);
        pt_var *seed = pt_op_is_seed(op) ? pt_op_output(op, "Out") : NULL;
        if (seed)
            PT_BUILD(&s->builder, scale, PT_IN("X", seed), PT_IN("ScaleTensor", s->scale), PT_OUT("Out", seed));
    }
}

static pt_overflow_check scale_phase(scaler *s, const pt_phase *phase) {
    copy_ops(s, phase->first, phase->last + 1);
    s->builder.role = PT_ROLE_OPTIMIZE;
    pt_var *faint = s->good_steps ? are_faint(s, phase->agreed) : NULL;
    size_t first = s->builder.ops->count;
    PT_EACH(gradient, phase->of_inputs) /* each rank has its own, so these must not decide on skipping */
        unscale_unchecked(s, *gradient);
    pt_var *overflowed = unscale(s, phase->gradients);
    for (size_t i = first; i < s->builder.ops->count; i++)
        PT_PUSH(s->run->program->arena, &s->run->changes->unscaling, s->builder.ops->at[i]);
    if (s->good_steps)
        adjust_scale(s, overflowed, faint);
    pt_overflow_check check = {.is_finite = PT_BUILD(&s->builder, logical_not, PT_IN("X", overflowed))};
    check.after = s->builder.last;
    check.before = phase->end < s->block->ops.count ? s->block->ops.at[phase->end] : NULL;
    copy_ops(s, phase->last + 1, phase->end);
    return check;
}

static double initial_scale(const pt_application *run) {
    if (run->settings->scaling == PT_SCALE_FIXED)
        return run->settings->fixed_scale;
    return run->assignment->loss_scale > 0 ? run->assignment->loss_scale : PT_USUAL_LOSS_SCALE;
}

bool pt_scale_loss(const pt_application *run, pt_overflow_checks *checks) {
    pt_phases phases;
    if (!pt_find_phases(run->scratch, run->program, &phases, run->error) || !can_unscale(phases, run->error)) {
        pt_error_hint(run->error, "use --dtype bf16, which needs no scaling, or --loss-scale none");
        return pt_failed_at(run->error, "the loss cannot be scaled");
    }
    pt_op_list ops = {0};
    pt_block *block = run->program->blocks.at[0];
    scaler s = {.run = run,
                .block = block,
                .initial = initial_scale(run),
                .builder = {.block = block, .ops = &ops, .stem = "loss_scaling", .error = run->error}};
    s.scale = add_state(&s, "loss_scaling_0", PT_FP32, s.initial);
    if (run->changes->scaling == PT_LOSS_HAS_DYNAMIC_SCALE) {
        s.good_steps = add_state(&s, "num_good_steps_0", PT_INT32, 0);
        s.bad_steps = add_state(&s, "num_bad_steps_0", PT_INT32, 0);
    }
    copy_ops(&s, 0, phases.at[0].first);
    PT_EACH(phase, phases) {
        pt_overflow_check check = scale_phase(&s, phase);
        PT_PUSH(run->scratch, checks, check);
    }
    block->ops = ops;
    run->changes->scale = s.scale;
    run->changes->initial_scale = s.initial;
    return !s.builder.failed;
}
