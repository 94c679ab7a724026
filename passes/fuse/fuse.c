/* The reverse of decomposition: a written-out norm, activation, rotation or attention becomes one op. */
#include "passes/fuse/patterns.h"
#include "passes/support/backend.h"
#include "passes/support/cleanup.h"

/* A pattern stands before those that it contains. */
static const pt_pattern *const patterns[] = {&pt_layer_norm_pattern, &pt_rms_norm_pattern, &pt_swiglu_pattern,
                                             &pt_gelu_pattern,       &pt_rotary_pattern,   &pt_attention_pattern};

typedef struct fusion {
    const pt_pattern *pattern;
    pt_found found;
} fusion;

typedef struct fuser {
    pt_outline outline;
    const pt_backend *backend;
    pt_dtypes coming; /* the type that `amp` is going to give, if any */
    fusion **by_item; /* what ends there, or NULL */
    size_t counts[PT_COUNT(patterns)];
    bool swaps;
} fuser;

static bool has_op(const fuser *f, const char *type, pt_dtype dtype) {
    if (!f->backend || !pt_backend_takes(f->backend, type))
        return true;
    pt_dtypes native = pt_backend_native_dtypes(f->backend, pt_op_def_find(type));
    return pt_dtypes_have(native, dtype) || (dtype == PT_FP32 && native & f->coming);
}

static fusion *find_at(fuser *f, pt_var *result) {
    for (size_t i = 0; i < PT_COUNT(patterns); i++) {
        pt_match m = {.outline = &f->outline};
        fusion tried = {.pattern = patterns[i]};
        if (!has_op(f, patterns[i]->type, result->dtype) || !patterns[i]->find(&m, result, &tried.found) ||
            !pt_match_is_closed(&m, result))
            continue;
        for (size_t taken = 0; taken < m.count; taken++)
            m.items[taken]->is_dropped = true;
        f->counts[i]++;
        f->swaps |= tried.found.has_heads_first;
        return pt_duplicate(f->outline.arena, &tried, 1, sizeof tried);
    }
    return NULL;
}

/* From the end, so that an expression is seen whole before its parts are. */
static void find_all(fuser *f) {
    f->by_item = PT_ARRAY(f->outline.arena, fusion *, f->outline.items.count);
    for (size_t i = f->outline.items.count; i-- > 0;) {
        const pt_item *item = &f->outline.items.at[i];
        if (!item->is_dropped && item->writes.count == 1 && pt_dtype_is_float(item->writes.at[0]->dtype))
            f->by_item[i] = find_at(f, item->writes.at[0]);
    }
}

static bool build_all(const fuser *f, pt_error *error) {
    const pt_outline *outline = &f->outline;
    pt_op_list ops = {0};
    pt_fusing fusing = {.builder = {outline->program->blocks.at[0], &ops, .error = error},
                        .swapped = PT_ARRAY(outline->arena, pt_var *, outline->vars.count)};
    for (size_t i = 0; i < outline->items.count; i++) {
        const pt_item *item = &outline->items.at[i];
        fusing.builder.role = pt_op_role(item->op);
        if (f->by_item[i])
            f->by_item[i]->pattern->build(&fusing, &f->by_item[i]->found, item->writes.at[0]);
        else if (!item->is_dropped)
            pt_builder_emit(&fusing.builder, item->op);
        if (fusing.builder.failed)
            return pt_failed_in_op(error, item->op);
    }
    fusing.builder.block->ops = ops;
    return true;
}

/* An outline of the new ops, in which the same variables matter. */
static pt_outline outline_again(const pt_outline *old) {
    pt_outline outline = pt_outline_of(old->arena, old->program);
    outline.op_count = old->op_count;
    for (size_t id = 0; id < old->vars.count; id++)
        outline.vars.at[id].is_observed = old->vars.at[id].is_observed;
    return outline;
}

static bool run_fuse(pt_pass_run *run) {
    const char *name = pt_option_text(run, "backend", NULL);
    fuser f = {.backend = name ? pt_backend_load(run->scratch, name, run->error) : NULL};
    int low = -1;
    if ((name && !f.backend) || !pt_option_choice(run, "dtype", "fp16|bf16", &low) ||
        !pt_cleanup_begin(run, &f.outline))
        return false;
    f.coming = low < 0 ? 0 : PT_DTYPES(low ? PT_BF16 : PT_FP16);
    find_all(&f);
    if (!build_all(&f, run->error))
        return false;
    pt_outline fused = outline_again(&f.outline);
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
