#include "passes/grad/update.h"

#include "base/text.h"
#include "ir/weight.h"
#include "kernels/convert.h"
#include "ops/all.gen.h"
#include "ops/builder.h"

#include <float.h>
#include <math.h>

enum { MOST_STATES = 4, MOST_ARGS = 2 * MOST_STATES + 10 };

/* A variable that the optimizer keeps for each parameter, under Paddle's name for it. */
typedef struct state {
    const char *slot, *name;
    const char *power_of; /* one number that starts at this attribute's default; if NULL, zeros like the parameter */
} state;

typedef struct optimizer {
    const pt_op_def *def;
    double learning_rate, weight_decay;
    bool decays_by_itself; /* rather than through the gradient */
    state states[MOST_STATES];
} optimizer;

#define ADAM_STATES                                                                                         \
    {                                                                                                       \
        {"Moment1", "moment1", NULL}, {"Moment2", "moment2", NULL}, {"Beta1Pow", "beta1_pow_acc", "beta1"}, \
            {"Beta2Pow", "beta2_pow_acc", "beta2"},                                                         \
    }

/* In the order of PT_OPTIMIZER_NAMES. */
static const optimizer optimizers[] = {
    {&pt_op_sgd, .learning_rate = 0.01},
    {&pt_op_momentum, .learning_rate = 0.01, .states = {{"Velocity", "velocity", NULL}}},
    {&pt_op_adam, .learning_rate = 0.001, .states = ADAM_STATES},
    {&pt_op_adamw, .learning_rate = 0.001, .weight_decay = 0.01, .decays_by_itself = true, .states = ADAM_STATES},
};

static const double momentum = 0.9;

typedef struct updater {
    pt_arena *arena;
    pt_builder builder;
    const optimizer *optimizer;
    double weight_decay;
    pt_var *learning_rate;
} updater;

static pt_var *new_state(updater *u, const char *name, pt_dtype dtype, const pt_shape *shape, double value) {
    pt_program *program = u->builder.block->program;
    pt_var fields = {.name = pt_fresh_name(program, name),
                     .kind = PT_VAR_TENSOR,
                     .dtype = dtype,
                     .flags = PT_PERSISTABLE | PT_STOP_GRADIENT,
                     .dims = {shape->dims, (size_t)shape->rank}};
    pt_var *var = pt_var_declare(u->builder.block, &fields);
    size_t count = (size_t)pt_shape_count(shape);
    void *data = pt_allocate(program->arena, count, pt_dtype_size(dtype));
    pt_convert(dtype, data, PT_FP64, &value, count == 1);
    var->weight = PT_NEW(program->arena, pt_weight);
    *var->weight = (pt_weight){.dtype = dtype, .shape = *shape, .source_dtype = dtype, .source = data};
    return var;
}

static pt_var *new_master(updater *u, const pt_var *parameter) {
    pt_var *master = pt_var_new(u->builder.block, pt_format(u->arena, "%s_fp32_master_0", parameter->name),
                                parameter->dtype, parameter);
    master->flags = PT_PERSISTABLE | PT_STOP_GRADIENT;
    master->weight = pt_duplicate(master->block->program->arena, parameter->weight, 1, sizeof(pt_weight));
    pt_weight_retype(master, PT_FP32);
    return master;
}

static pt_var *converted(updater *u, pt_var *var, pt_dtype dtype) {
    if (!var || var->dtype == dtype)
        return var;
    pt_var *copy = pt_var_new(u->builder.block, "clip.tmp", dtype, var);
    pt_build_cast(&u->builder, var, copy);
    return copy;
}

/* At most 1: what brings the norm of all gradients together down to the limit. */
static pt_var *clipping_factor(updater *u, const pt_var_gradient *parameters, size_t count, double limit) {
    pt_builder *b = &u->builder;
    pt_var **squares = PT_ARRAY(u->arena, pt_var *, count);
    for (size_t i = 0; i < count; i++)
        squares[i] = PT_BUILD(b, squared_l2_norm, PT_IN("X", converted(u, parameters[i].gradient, PT_FP32)));
    pt_var *norm = PT_BUILD(b, sqrt, PT_IN("X", PT_BUILD(b, sum, PT_INS("X", squares, count))));
    pt_var *excess = PT_BUILD(b, scale, PT_IN("X", norm), PT_FLOAT("scale", 1 / limit));
    excess = PT_BUILD(b, clip, PT_IN("X", excess), PT_FLOAT("min", 1), PT_FLOAT("max", FLT_MAX));
    return PT_BUILD(b, reciprocal, PT_IN("X", excess));
}

static pt_var *adjusted_gradient(updater *u, pt_var_gradient parameter, pt_var *factor) {
    pt_builder *b = &u->builder;
    pt_var *gradient = parameter.gradient;
    if (factor)
        gradient =
            PT_BUILD(b, elementwise_mul, PT_IN("X", gradient), PT_IN("Y", converted(u, factor, gradient->dtype)));
    if (u->weight_decay == 0 || u->optimizer->decays_by_itself)
        return gradient;
    pt_var *terms[] = {gradient, PT_BUILD(b, scale, PT_IN("X", parameter.var), PT_FLOAT("scale", u->weight_decay))};
    return PT_BUILD(b, sum, PT_INS("X", terms, 2));
}

typedef struct arg_list {
    pt_arg at[MOST_ARGS];
    size_t count;
} arg_list;

static void add_in_place(updater *u, arg_list *args, const char *slot, pt_var *var) {
    pt_var **vars = pt_duplicate(u->arena, &var, 1, sizeof(pt_var *));
    args->at[args->count++] = (pt_arg)PT_INS(slot, vars, 1);
    args->at[args->count++] = (pt_arg)PT_OUTS(pt_format(u->arena, "%sOut", slot), vars, 1);
}

static void add_states(updater *u, arg_list *args, const pt_var *parameter) {
    const optimizer *kind = u->optimizer;
    pt_dtype dtype = parameter->dtype == PT_FP64 ? PT_FP64 : PT_FP32;
    for (const state *s = kind->states; s < kind->states + MOST_STATES && s->slot; s++) {
        const char *name = pt_format(u->arena, "%s_%s_0", parameter->name, s->name);
        double first = s->power_of ? pt_attr_def_find(kind->def, s->power_of)->fallback.floats[0] : 0;
        pt_shape shape = s->power_of ? PT_SHAPE(1) : parameter->weight->shape;
        add_in_place(u, args, s->slot, new_state(u, name, dtype, &shape, first));
    }
}

static void append_step(updater *u, pt_var_gradient parameter, pt_var *factor) {
    const pt_op_def *def = u->optimizer->def;
    bool has_master = pt_dtype_is_low(parameter.var->dtype);
    const char *names[] = {parameter.var->name, parameter.gradient->name};
    pt_var *rate = parameter.var->dtype == PT_FP64 ? converted(u, u->learning_rate, PT_FP64) : u->learning_rate;
    arg_list args = {{PT_IN("Grad", adjusted_gradient(u, parameter, factor)), PT_IN("LearningRate", rate),
                      PT_INT("multi_precision", has_master),
                      PT_ARG(PT_ARG_ATTR, "op_role_var", PT_ATTR_STRINGS, 2, strings, names)},
                     4};
    pt_arg settings[] = {PT_FLOAT("mu", momentum), PT_FLOAT("coeff", u->weight_decay),
                         PT_INT("with_decay", u->weight_decay != 0)};
    for (size_t i = 0; i < PT_COUNT(settings); i++)
        if (pt_attr_def_find(def, settings[i].item.name))
            args.at[args.count++] = settings[i];
    add_in_place(u, &args, "Param", parameter.var);
    if (has_master)
        add_in_place(u, &args, "MasterParam", new_master(u, parameter.var));
    add_states(u, &args, parameter.var);
    pt_build(&u->builder, def, args.at, args.count);
}

static double or_default(double value, double fallback) {
    return isnan(value) ? fallback : value;
}

bool pt_append_update(pt_arena *scratch, const pt_var_gradient *parameters, size_t count, pt_update_request request,
                      pt_error *error) {
    const optimizer *kind = &optimizers[request.optimizer];
    pt_block *block = parameters[0].gradient->block;
    updater u = {.arena = scratch,
                 .builder = {.block = block, .role = PT_ROLE_OPTIMIZE, .error = error},
                 .optimizer = kind,
                 .weight_decay = or_default(request.weight_decay, kind->weight_decay)};
    u.learning_rate = new_state(&u, "learning_rate_0", PT_FP32, &(pt_shape){0},
                                or_default(request.learning_rate, kind->learning_rate));
    pt_var *factor = isnan(request.clip_norm) ? NULL : clipping_factor(&u, parameters, count, request.clip_norm);
    for (size_t i = 0; i < count; i++)
        append_step(&u, parameters[i], factor);
    return !u.builder.failed;
}
