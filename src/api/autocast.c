/* Autocast scopes. An op's ruling is the AMP pass's; where that would place an op, a scope looks at its operands. */
#include "api/net.h"

#include <fnmatch.h>

const pt_option_def *pt_autocast_options(void) {
    static const pt_option_def options[] = {
        {"dtype", "fp16|bf16", "the 16-bit type (fp16)"},
        {"level", PT_AMP_LEVELS, "OD lowers only products; O1 keeps sensitive ops in fp32; O2 does not (O1)"},
        {"target", "paddle-gpu|native|BACKEND", "whose 16-bit kernels count (paddle-gpu)"},
        {"keep", "PATTERN", "op types to run in fp32; may repeat"},
        {"low", "PATTERN", "op types to run in 16 bits; may repeat"},
        {"promote", "on|off", "other ops take the widest type of their operands, or else the scope's (on)"},
        {"off", NULL, "cast nothing"},
        {0},
    };
    return options;
}

static bool matches(const pt_amp_pattern *pattern, const pt_op_def *def) {
    return fnmatch(pattern->text, def->type, FNM_NOESCAPE) == 0;
}

static bool matches_an_op(const pt_amp_pattern *pattern, pt_error *error) {
    for (size_t i = 0; i < pt_op_def_count; i++)
        if (matches(pattern, pt_op_defs[i]))
            return true;
    return pt_misuse(error, "\"%s\" matches no op type", pattern->text);
}

static bool begin_scope(pt_pass_run *run, void *context) {
    pt_net *net = context;
    int promotes = true;
    pt_autocast scope = {.is_off = pt_option_switch(run, "off"), .arena = pt_arena_new(net->arena)};
    pt_pass_run lasting = *run;
    lasting.scratch = scope.arena;
    if (!pt_option_choice(run, "promote", "off|on", &promotes) || !pt_amp_read_settings(&lasting, &scope.settings))
        return false;
    if (scope.settings.target == PT_TARGET_PADDLE_CPU)
        return pt_misuse(run->error, "paddle-cpu computes nothing in 16 bits, so it is no target for autocast");
    PT_EACH(pattern, scope.settings.patterns) {
        pattern->text = pt_format(scope.arena, "%s", pattern->text);
        if (!matches_an_op(pattern, run->error))
            return false;
    }
    scope.promotes = promotes;
    PT_PUSH(net->arena, &net->scopes, scope);
    return true;
}

void pt_autocast_begin(pt_net *net, const char *const *options) {
    pt_net_do(net,
              (pt_job){.work = begin_scope, .context = net, .option_defs = pt_autocast_options(), .options = options});
}

void pt_autocast_end(pt_net *net) {
    if (net->scopes.count)
        pt_arena_free(net->scopes.at[--net->scopes.count].arena);
    else if (net->error.status == PT_OK)
        pt_error_set(&net->error, PT_MISUSED, "no autocast scope has begun");
}

/* NULL unless the argument is an input that the scope may cast. */
static const pt_slot_def *castable_slot(const pt_autocast *scope, const pt_op_def *def, const pt_arg *arg) {
    const pt_slot_def *slot = arg->kind == PT_ARG_INPUT && arg->item.count ? pt_input_def(def, arg->item.name) : NULL;
    if (!slot || (pt_slot_stays_wide(slot, pt_amp_case(&scope->settings, def)) && arg->item.vars[0]->dtype == PT_FP32))
        return NULL;
    /* Paddle's kernels want even an operand whose shape alone is read to match the others. */
    return pt_slot_follows(slot) || slot->role == PT_SLOT_SHAPE ? slot : NULL;
}

/* The type that holds all compute operands. PT_NO_DTYPE for an op in fp64 or integers, which is left alone. */
static pt_dtype widest_operand(const pt_autocast *scope, const pt_op_def *def, const pt_arg *args, size_t count) {
    pt_dtype widest = PT_NO_DTYPE;
    for (const pt_arg *arg = args; arg < args + count; arg++) {
        const pt_slot_def *slot = castable_slot(scope, def, arg);
        for (size_t i = 0; pt_slot_follows(slot) && i < arg->item.count; i++) {
            pt_dtype dtype = arg->item.vars[i]->dtype;
            if (dtype == PT_FP32 || pt_dtype_is_low(dtype))
                widest = widest == PT_NO_DTYPE || widest == dtype ? dtype : PT_FP32;
            else if (dtype == PT_FP64 || slot->role == PT_SLOT_COMPUTE)
                return PT_NO_DTYPE;
        }
    }
    return widest;
}

static pt_dtype precision_in(const pt_autocast *scope, const pt_op_def *def, pt_dtype widest) {
    pt_precision_case given = pt_amp_case(&scope->settings, def);
    PT_EACH(pattern, scope->settings.patterns) {
        given.is_kept |= pattern->wish == PT_WISH_KEEP && matches(pattern, def);
        given.is_forced |= pattern->wish == PT_WISH_LOW && matches(pattern, def);
    }
    switch (pt_rule_on_precision(def, given)) {
    case PT_RULED_LOW: return scope->settings.dtype;
    case PT_RULED_FREE: break;
    default: return PT_FP32;
    }
    if (!scope->promotes)
        return scope->settings.dtype;
    /* The operands may be of the other 16-bit type, for which the target need not have a kernel. */
    pt_amp_settings theirs = scope->settings;
    theirs.dtype = widest;
    return pt_dtype_is_low(widest) && pt_amp_target_runs(&theirs, def) ? widest : PT_FP32;
}

static pt_term **cast_of(pt_term *term, pt_dtype dtype) {
    switch (dtype) {
    case PT_FP16: return &term->casts.fp16;
    case PT_BF16: return &term->casts.bf16;
    default: return &term->casts.fp32;
    }
}

static pt_var *copy_as(pt_net *net, pt_var *var, pt_dtype dtype, pt_arena *scratch) {
    pt_term **copy = cast_of(pt_term_of(net, var), dtype);
    if (!*copy) {
        const char *name = pt_format(scratch, "%s.cast_%s", var->name, pt_dtype_short_name(dtype));
        pt_var *made = pt_var_new(var->block, name, dtype, var);
        made->lod_level = var->lod_level;
        if (!pt_build_cast(&net->builder, var, made) || !pt_net_commit(net, scratch))
            return NULL;
        *copy = pt_term_of(net, made);
    }
    return (*copy)->var;
}

bool pt_autocast_apply(pt_net *net, const pt_op_def *def, pt_arg *args, size_t count, pt_arena *scratch) {
    const pt_autocast *scope = net->scopes.count ? &net->scopes.at[net->scopes.count - 1] : NULL;
    pt_dtype widest = scope && !scope->is_off ? widest_operand(scope, def, args, count) : PT_NO_DTYPE;
    if (widest == PT_NO_DTYPE || def->traits & PT_TRAIT_OPTIMIZER)
        return true;
    pt_dtype precision = precision_in(scope, def, widest);
    for (pt_arg *arg = args; arg < args + count; arg++) {
        size_t castable = castable_slot(scope, def, arg) ? arg->item.count : 0;
        for (size_t i = 0; i < castable; i++) {
            pt_var **var = &arg->item.vars[i];
            if (pt_dtype_is_float((*var)->dtype) && (*var)->dtype != precision)
                *var = copy_as(net, *var, precision, scratch);
            if (!*var)
                return false;
        }
    }
    return true;
}
