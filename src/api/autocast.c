/* Autocast scopes. An op's ruling is the AMP pass's; where that would place an op, a scope looks at its operands. */
#include "api/net.h"

#include "ops/types.h"
#include "target/target.h"

#include <fnmatch.h>

struct pt_autocast {
    const pt_target *target;
    pt_dtype dtype;
    pt_amp_level level;
    pt_name_list keep, low;
    bool is_off, promotes;
    pt_arena *arena;
};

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

static bool matches(pt_name_list patterns, const pt_op_def *def) {
    PT_EACH(pattern, patterns)
        if (fnmatch(*pattern, def->type, FNM_NOESCAPE) == 0)
            return true;
    return false;
}

static bool read_patterns(const pt_pass_run *run, const char *key, pt_arena *arena, pt_name_list *patterns) {
    pt_name_list given = pt_option_all(run, key);
    PT_EACH(pattern, given) {
        size_t i = 0;
        while (i < pt_op_def_count && !matches((pt_name_list){pattern, 1, 1}, pt_op_defs[i]))
            i++;
        if (i == pt_op_def_count)
            return pt_misuse(run->error, "\"%s\" matches no op type", *pattern);
        PT_PUSH(arena, patterns, pt_format(arena, "%s", *pattern));
    }
    return true;
}

static bool begin_scope(pt_pass_run *run, void *context) {
    pt_net *net = context;
    pt_arena *arena = pt_arena_new(net->arena);
    pt_autocast *scope = PT_NEW(arena, pt_autocast);
    int promotes = true, level = PT_AMP_O1;
    const char *dtype = pt_option_text(run, "dtype", "fp16");
    *scope = (pt_autocast){.dtype = pt_dtype_parse(dtype), .is_off = pt_option_switch(run, "off"), .arena = arena};
    if (!pt_dtype_is_low(scope->dtype))
        return pt_misuse(run->error, "dtype is \"%s\", but should be fp16 or bf16", dtype);
    scope->target = pt_target_load(arena, pt_option_text(run, "target", PT_DEFAULT_TARGET), run->error);
    if (!scope->target || !pt_option_choice(run, "promote", "off|on", &promotes) ||
        !pt_option_choice(run, "level", PT_AMP_LEVELS, &level) || !read_patterns(run, "keep", arena, &scope->keep) ||
        !read_patterns(run, "low", arena, &scope->low))
        return false;
    if (scope->target->only_stores)
        return pt_misuse(run->error, "%s computes nothing in 16 bits, so it is no target for autocast",
                         scope->target->name);
    scope->promotes = promotes;
    scope->level = (pt_amp_level)level;
    PT_PUSH(net->arena, &net->scopes, scope);
    return true;
}

void pt_autocast_begin(pt_net *net, const char *const *options) {
    pt_net_do(net,
              (pt_job){.work = begin_scope, .context = net, .option_defs = pt_autocast_options(), .options = options});
}

void pt_autocast_end(pt_net *net) {
    if (net->scopes.count)
        pt_arena_free(net->scopes.at[--net->scopes.count]->arena);
    else if (net->error.status == PT_OK)
        pt_error_set(&net->error, PT_MISUSED, "no autocast scope has begun");
}

/* NULL unless the argument is an input that the scope may cast. */
static const pt_slot_def *castable_slot(const pt_autocast *scope, const pt_op_def *def, const pt_arg *arg) {
    const pt_slot_def *slot = arg->kind == PT_ARG_INPUT && arg->item.count ? pt_input_def(def, arg->item.name) : NULL;
    if (!slot)
        return NULL;
    pt_target_kernel kernel = pt_target_kernel_of(scope->target, def, NULL);
    pt_type_role role = pt_kernel_slot_role(&kernel, slot, scope->dtype);
    if (role == PT_SLOT_FP32 && arg->item.vars[0]->dtype == PT_FP32)
        return NULL;
    if (role == PT_SLOT_COMPUTE && slot->role != role)
        return slot;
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
    pt_target_kernel kernel = pt_target_kernel_of(scope->target, def, NULL);
    pt_precision_case given = pt_kernel_case(&kernel, scope->dtype, scope->level);
    given.is_kept = matches(scope->keep, def);
    given.is_forced = matches(scope->low, def);
    switch (pt_rule_on_precision(def, given)) {
    case PT_RULED_LOW: return scope->dtype;
    case PT_RULED_FREE: break;
    default: return PT_FP32;
    }
    if (!scope->promotes)
        return scope->dtype;
    /* The operands may be of the other 16-bit type, for which the target need not have a kernel. */
    return pt_dtype_is_low(widest) && pt_dtypes_have(kernel.dtypes, widest) ? widest : PT_FP32;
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

/* NULL where nothing is cast. */
static const pt_autocast *active_scope(const pt_net *net) {
    const pt_autocast *scope = net->scopes.count ? net->scopes.at[net->scopes.count - 1] : NULL;
    return scope && !scope->is_off ? scope : NULL;
}

bool pt_autocast_apply(pt_net *net, const pt_op_def *def, pt_arg *args, size_t count, pt_arena *scratch) {
    const pt_autocast *scope = active_scope(net);
    pt_dtype widest = scope ? widest_operand(scope, def, args, count) : PT_NO_DTYPE;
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

void pt_autocast_finish(const pt_net *net, pt_op *op) {
    if (active_scope(net) && pt_dtype_is_low(pt_op_precision(op)))
        pt_select_kernel(active_scope(net)->target, op);
}
