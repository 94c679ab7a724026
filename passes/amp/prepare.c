#include "passes/amp/prepare.h"

#include "ir/weight.h"
#include "ops/builder.h"
#include "ops/call.h"
#include "ops/interface.h"
#include "ops/mirror.h"
#include "ops/types.h"
#include "passes/amp/graph.h"
#include "passes/support/batch_norms.h"
#include "passes/support/widening.h"

/* A cast here and there may be meant to round. A product or a weight makes it a model in that type. */
static bool is_in_type(const pt_program *program, pt_dtype dtype) {
    bool found = false;
    PT_EACH(var, program->vars)
        found |= (*var)->weight && (*var)->dtype == dtype && !pt_ends_with((*var)->name, PT_SCALE_SUFFIX);
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            found |= pt_op_is_product(*op) && pt_op_precision(*op) == dtype;
    return found;
}

/* The variable that has been widened stands inside, under a new name, and its old name and type go to the border. */
static void restore_border(pt_builder *builder, pt_op *op, pt_dtype dtype) {
    bool feeds = pt_op_has(op, PT_TRAIT_FEED);
    pt_var *inner = feeds ? pt_op_output(op, "Out") : pt_op_input(op, "X"), fields = *inner;
    pt_program *program = builder->block->program;
    pt_var_rename(inner, pt_fresh_name(program, pt_format(program->arena, "%s.wide", inner->name)));
    inner->flags &= ~PT_NEED_CHECK_FEED;
    fields.dtype = dtype;
    pt_var *outer = pt_var_declare(builder->block, &fields);
    if (feeds) {
        pt_op_set_output(op, "Out", outer);
        pt_builder_emit(builder, op);
        pt_build_cast(builder, outer, inner);
    } else {
        pt_build_cast(builder, inner, outer);
        pt_op_set_input(op, "X", outer);
        pt_builder_emit(builder, op);
    }
}

static bool is_idle_cast(const pt_outline *outline, const pt_item *item) {
    return pt_op_has(item->op, PT_TRAIT_CAST) && item->reads.count == 1 && item->writes.count == 1 &&
           item->reads.at[0]->dtype == PT_FP32 && item->writes.at[0]->dtype == PT_FP32 &&
           pt_is_replaceable(outline, item->writes.at[0]) &&
           (!pt_uses_of(outline, item->reads.at[0])->usage.writes || pt_is_written_once(outline, item->reads.at[0]));
}

static void drop_idle_casts(const pt_pass_run *run) {
    pt_outline outline = pt_outline_of(run->scratch, run->program);
    bool *is_gone = PT_ARRAY(run->scratch, bool, run->program->vars.count);
    PT_EACH(item, outline.items) {
        item->is_dropped = outline.has_fetches && !outline.has_backward && is_idle_cast(&outline, item);
        if (item->is_dropped) {
            pt_uses_of(&outline, item->writes.at[0])->replacement = item->reads.at[0];
            is_gone[item->writes.at[0]->id] = true;
        }
    }
    pt_outline_apply(&outline);
    pt_program_remove_vars(run->program, is_gone);
}

static bool widen_other_type(const pt_pass_run *run, const pt_amp_settings *settings, pt_dtype other) {
    pt_block *block = run->program->blocks.at[0];
    bool *was_other = PT_ARRAY(run->scratch, bool, block->ops.count);
    for (size_t i = 0; i < block->ops.count && !settings->lowers_interface; i++) {
        const pt_op *op = block->ops.at[i];
        const pt_var *border = pt_op_has(op, PT_TRAIT_FEED) ? pt_op_output(op, "Out") : pt_op_input(op, "X");
        was_other[i] =
            pt_op_has(op, PT_TRAIT_FEED | PT_TRAIT_FETCH) && border && border->block && border->dtype == other;
    }
    if (!pt_widen(run->program, PT_DTYPES(other), &(pt_widened){0}, run->error))
        return pt_failed_at(run->error, "the program is in %s, and cannot be taken out of it",
                            pt_dtype_short_name(other));
    pt_op_list ops = {0};
    pt_builder builder = {.block = block, .ops = &ops, .error = run->error};
    for (size_t i = 0; i < block->ops.count; i++) {
        if (was_other[i])
            restore_border(&builder, block->ops.at[i], other);
        else
            pt_builder_emit(&builder, block->ops.at[i]);
    }
    block->ops = ops;
    drop_idle_casts(run);
    return !builder.failed;
}

/* The weight of one element that the op multiplies by or adds, or NULL. */
static const pt_var *number_in(const pt_outline *outline, const pt_item *item) {
    if (!pt_op_has(item->op, PT_TRAIT_ADDS | PT_TRAIT_MULTIPLIES) || item->reads.count != 2 ||
        item->writes.count != 1 || item->writes.at[0]->dtype != PT_FP32 || !pt_op_is_runnable(item->op, &(pt_error){0}))
        return NULL;
    for (int i = 0; i < 2; i++) {
        const pt_var *var = item->reads.at[i], *data = item->reads.at[!i];
        if (var->weight && var->weight->dtype == PT_FP32 && pt_shape_count(&var->weight->shape) == 1 && !data->weight &&
            !pt_uses_of(outline, var)->usage.writes && (size_t)var->weight->shape.rank <= data->dims.count)
            return var;
    }
    return NULL;
}

/* As an attribute the number keeps all its digits, and a 16-bit op needs no cast to read it. */
static size_t inline_numbers(pt_outline *outline, pt_error *error) {
    size_t count = 0;
    PT_EACH(item, outline->items) {
        const pt_var *weight = item->is_dropped ? NULL : number_in(outline, item);
        if (!weight)
            continue;
        float number;
        pt_weight_read(weight->weight, 0, 1, &number);
        bool adds = pt_op_has(item->op, PT_TRAIT_ADDS);
        pt_builder builder = {.block = outline->block, .ops = &(pt_op_list){0}, .error = error};
        PT_BUILD(&builder, scale, PT_IN("X", item->reads.at[weight == item->reads.at[0]]),
                 PT_OUT("Out", item->writes.at[0]), PT_FLOAT("scale", adds ? 1 : number),
                 PT_FLOAT("bias", adds ? number : 0));
        item->op = builder.last;
        count++;
    }
    return count;
}

static bool has_something_to_fold(const pt_program *program) {
    PT_EACH(var, program->vars)
        if ((*var)->weight && pt_shape_count(&(*var)->weight->shape) == 1)
            return true;
    PT_EACH(op, program->blocks.at[0]->ops)
        if (pt_op_has(*op, PT_TRAIT_BATCH_NORM))
            return true;
    return false;
}

/* Whoever asks for a precision of batch norms wants them to be there. */
static bool overrides_batch_norms(const pt_amp_settings *settings) {
    PT_EACH(pattern, settings->patterns) {
        const pt_op_def *def = pt_op_def_find(pattern->text);
        if (def && def->traits & PT_TRAIT_BATCH_NORM)
            return true;
    }
    return false;
}

/* The runtime would fold batch norms into filters that are rounded already, and so round those twice, or worse. */
static bool fold_weights(const pt_pass_run *run, pt_preparation *preparation) {
    pt_outline outline = pt_outline_of(run->scratch, run->program);
    if (!outline.has_fetches || outline.has_backward)
        return true;
    PT_EACH(var, run->program->vars) {
        pt_var_uses *uses = pt_uses_of(&outline, *var);
        uses->is_observed = pt_var_is(*var, PT_PERSISTABLE) && (uses->usage.writes || !uses->usage.reads);
    }
    const pt_program *unfolded = pt_program_clone(run->scratch, run->program);
    pt_var_list scaled;
    if (!pt_fold_batch_norms(&outline, &scaled, run->error))
        return false;
    if (!inline_numbers(&outline, run->error) && !scaled.count)
        return true;
    *preparation = (pt_preparation){unfolded, scaled.count, preparation->was_other_type};
    pt_outline_apply(&outline);
    pt_outline_remove_unused(&outline);
    PT_EACH(var, scaled) /* or `compare` would take it for the original's */
        pt_var_rename(*var, pt_fresh_name(run->program, pt_join(run->scratch, (*var)->name, PT_FOLDED_SUFFIX, "")));
    return true;
}

bool pt_amp_prepare(const pt_pass_run *run, const pt_amp_settings *settings, pt_preparation *preparation) {
    bool may_be_bf16 = settings->dtype == PT_FP16 || (settings->scheme && is_in_type(run->program, PT_BF16));
    pt_dtype other = may_be_bf16 ? PT_BF16 : PT_FP16;
    *preparation = (pt_preparation){.unfolded = run->program, .was_other_type = is_in_type(run->program, other)};
    if (preparation->was_other_type && !widen_other_type(run, settings, other))
        return false;
    bool folds = settings->target->folds_batch_norm && !run->program->lacks_weights &&
                 !overrides_batch_norms(settings) && has_something_to_fold(run->program);
    return !folds || fold_weights(run, preparation);
}
