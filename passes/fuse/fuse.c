/* The reverse of decomposition: a written-out norm, activation, rotation or attention becomes one op. */
#include "passes/fuse/patterns.h"
#include "passes/support/cleanup.h"
#include "passes/support/orphans.h"
#include "target/target.h"

/* A pattern stands before those that it contains. */
static const pt_pattern *const patterns[] = {&pt_layer_norm_pattern, &pt_rms_norm_pattern, &pt_swiglu_pattern,
                                             &pt_gelu_pattern,       &pt_rotary_pattern,   &pt_attention_pattern};

typedef struct fusion {
    const pt_pattern *pattern;
    pt_found found;
} fusion;

typedef struct fuser {
    const pt_target *target;
    pt_dtypes coming; /* the type that `amp` is going to give, if any */
    pt_var **swapped; /* by id, as is the next */
    bool *may_go;
    size_t counts[PT_COUNT(patterns)];
    bool swaps;
} fuser;

static bool has_op(const fuser *f, const char *type, pt_dtype dtype) {
    if (!f->target || !pt_target_takes(f->target, type))
        return true;
    pt_dtypes native = pt_target_native_dtypes(f->target, pt_op_def_find(type));
    return pt_dtypes_have(native, dtype) || (dtype == PT_FP32 && native & f->coming);
}

static fusion *find_at(fuser *f, pt_outline *outline, pt_sizes *sizes, pt_var *result) {
    for (size_t i = 0; i < PT_COUNT(patterns); i++) {
        pt_match m = {.outline = outline, .sizes = sizes};
        fusion tried = {.pattern = patterns[i]};
        if (!has_op(f, patterns[i]->type, result->dtype) || !patterns[i]->find(&m, result, &tried.found) ||
            !pt_match_is_closed(&m, result))
            continue;
        for (size_t taken = 0; taken < m.count; taken++) {
            m.items[taken]->is_dropped = true;
            PT_EACH(var, m.items[taken]->writes)
                f->may_go[(*var)->id] |= *var != result;
        }
        f->counts[i]++;
        f->swaps |= tried.found.has_heads_first;
        return pt_duplicate(outline->arena, &tried, 1, sizeof tried);
    }
    return NULL;
}

/* By item: what ends there, or NULL. It goes from the end, so that an expression is seen whole before its parts are. */
static fusion **find_all(fuser *f, pt_outline *outline) {
    fusion **by_item = PT_ARRAY(outline->arena, fusion *, outline->items.count);
    pt_sizes *sizes = pt_sizes_of(outline);
    for (size_t i = outline->items.count; i-- > 0;) {
        const pt_item *item = &outline->items.at[i];
        if (!item->is_dropped && item->writes.count == 1 && pt_dtype_is_float(item->writes.at[0]->dtype))
            by_item[i] = find_at(f, outline, sizes, item->writes.at[0]);
    }
    return by_item;
}

static bool fuse_block(fuser *f, pt_outline *outline, pt_error *error) {
    fusion **by_item = find_all(f, outline);
    pt_op_list ops = {0};
    pt_fusing fusing = {.builder = {.block = outline->block, .ops = &ops, .error = error}, .swapped = f->swapped};
    for (size_t i = 0; i < outline->items.count; i++) {
        const pt_item *item = &outline->items.at[i];
        fusing.builder.role = pt_op_role(item->op);
        if (by_item[i])
            by_item[i]->pattern->build(&fusing, &by_item[i]->found, item->writes.at[0]);
        else if (!item->is_dropped)
            pt_builder_emit(&fusing.builder, item->op);
        if (fusing.builder.failed)
            return pt_failed_in_op(error, item->op);
    }
    fusing.builder.block->ops = ops;
    return true;
}

static bool fuse_blocks(fuser *f, pt_outline *outermost, pt_error *error) {
    pt_bodies bodies = pt_bodies_of(outermost->arena, outermost->program);
    for (pt_outline *body; (body = pt_next_body(&bodies));)
        if (!fuse_block(f, body, error))
            return false;
    return fuse_block(f, outermost, error);
}

/* An outline of the new ops, in which the same variables matter. */
static pt_outline outline_again(const pt_outline *old) {
    pt_outline outline = pt_outline_of(old->arena, old->program);
    outline.op_count = old->op_count;
    for (size_t id = 0; id < old->vars.count; id++)
        outline.vars.at[id].is_observed = old->vars.at[id].is_observed;
    return outline;
}

static void cancel_swaps_in_bodies(pt_arena *arena, pt_program *program) {
    pt_bodies bodies = pt_bodies_of(arena, program);
    for (pt_outline *body; (body = pt_next_body(&bodies));) {
        pt_cancel_swaps(body);
        pt_outline_apply(body);
    }
}

static bool run_fuse(pt_pass_run *run) {
    const char *name = pt_option_text(run, "backend", NULL);
    fuser f = {.target = name ? pt_target_load(run->scratch, name, run->error) : NULL,
               .swapped = PT_ARRAY(run->scratch, pt_var *, run->program->vars.count),
               .may_go = pt_find_read_vars(run->scratch, run->program)};
    int low = -1;
    pt_outline outline;
    if ((name && !f.target) || !pt_option_choice(run, "dtype", "fp16|bf16", &low) || !pt_cleanup_begin(run, &outline))
        return false;
    f.coming = low < 0 ? 0 : PT_DTYPES(low ? PT_BF16 : PT_FP16);
    for (size_t id = 0; id < outline.vars.count; id++)
        f.may_go[id] &= !outline.vars.at[id].is_observed;
    if (!fuse_blocks(&f, &outline, run->error))
        return false;
    if (f.swaps)
        cancel_swaps_in_bodies(run->scratch, run->program);
    pt_remove_orphans(run->scratch, run->program, f.may_go, outline.vars.count);
    pt_outline fused = outline_again(&outline);
    if (f.swaps)
        pt_cancel_swaps(&fused);
    pt_text_add(run->text, "fused");
    for (size_t i = 0; i < PT_COUNT(patterns); i++) {
        pt_text_printf(run->text, "%s %zu %s", i ? "," : "", f.counts[i], patterns[i]->type);
        json_object_set_new(run->json, patterns[i]->type, json_integer((json_int_t)f.counts[i]));
    }
    pt_text_add(run->text, ": ");
    pt_apply_and_report(run, &fused);
    return true;
}

const pt_pass pt_pass_fuse = {
    .name = "fuse",
    .summary = "replace written-out norms, activations, rotary embeddings and attention by single ops",
    .options =
        (const pt_option_def[]){{"backend", "NAME|FILE", "only ops that it has (default: all)"},
                                {"dtype", "fp16|bf16", "also those that it has only in this type, for `amp` to follow"},
                                {"preserve", "NAME", "a variable that must stay; may repeat"},
                                {0}},
    .run = run_fuse,
};
