/* Removes casts that change nothing, and shortens chains whose first link is exact. No result changes by a bit. */
#include "ops/types.h"
#include "passes/support/cleanup.h"

typedef struct folder {
    pt_outline outline;
    pt_var **widened_from; /* by variable id: the narrower variable whose every value this one holds exactly */
} folder;

static bool is_exact(pt_dtype from, pt_dtype to) {
    return pt_dtype_is_float(from) && pt_dtype_is_float(to) && pt_dtype_size(from) < pt_dtype_size(to);
}

/* Whether the variable keeps the value that it has at this item. */
static bool is_settled(const folder *f, const pt_item *item, const pt_var *var) {
    const pt_var_uses *uses = pt_uses_of(&f->outline, var);
    return !uses->usage.writes || uses->usage.last_write < (size_t)(item - f->outline.items.at);
}

static bool blocks_gradient(const pt_var *from, const pt_var *to) {
    return pt_var_is(to, PT_STOP_GRADIENT) && !pt_var_is(from, PT_STOP_GRADIENT);
}

static void read_instead(pt_item *item, pt_var *source) {
    pt_op *op = item->op;
    const pt_slot_def *slot = &op->def->inputs.at[0];
    item->reads.at[0] = source;
    pt_op_set_input(op, slot->name, source);
    pt_op_set_int(op, slot->type_attr, PT_ATTR_INT, source->dtype);
}

/* Makes one variable of the two, under whichever name has to stay. */
static bool unite(folder *f, const pt_item *item, pt_var *from, pt_var *to) {
    if (blocks_gradient(from, to))
        return false;
    if (pt_is_replaceable(&f->outline, to) && is_settled(f, item, from))
        pt_uses_of(&f->outline, to)->replacement = from;
    else if (pt_is_replaceable(&f->outline, from) && pt_is_written_once(&f->outline, to) && !blocks_gradient(to, from))
        pt_uses_of(&f->outline, from)->replacement = to;
    else
        return false;
    return true;
}

static bool fold_cast(folder *f, pt_item *item) {
    if (!pt_op_has(item->op, PT_TRAIT_CAST) || !pt_item_is_pure(item) || item->reads.count != 1 ||
        item->writes.count != 1)
        return false;
    pt_var *from = pt_current_var(&f->outline, item->reads.at[0]), *to = item->writes.at[0];
    if (pt_stated_dtype(item->op, &item->op->def->inputs.at[0]) != from->dtype ||
        pt_stated_dtype(item->op, &item->op->def->outputs.at[0]) != to->dtype) /* then the real types are unknown */
        return false;
    bool shortens = f->widened_from[from->id] != NULL;
    if (shortens) {
        from = pt_current_var(&f->outline, f->widened_from[from->id]);
        read_instead(item, from);
    }
    if (is_exact(from->dtype, to->dtype) && pt_is_written_once(&f->outline, to) && is_settled(f, item, from) &&
        !blocks_gradient(from, to))
        f->widened_from[to->id] = from;
    item->is_dropped = from->dtype == to->dtype && unite(f, item, from, to);
    return shortens || item->is_dropped;
}

static bool fold_casts(pt_pass_run *run) {
    folder f = {.widened_from = PT_ARRAY(run->scratch, pt_var *, run->program->vars.count)};
    if (!pt_cleanup_begin(run, &f.outline))
        return false;
    size_t folded = 0;
    PT_EACH(item, f.outline.items)
        folded += fold_cast(&f, item);
    pt_cleanup_finish(run, &f.outline, "folded", folded, "cast");
    return true;
}

const pt_pass pt_pass_fold_casts = {"fold-casts", "remove redundant casts, without changing any result",
                                    pt_cleanup_options, fold_casts};
