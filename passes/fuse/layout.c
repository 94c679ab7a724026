#include "passes/fuse/patterns.h"

#define SWAP PT_INTS(0, 2, 1, 3)

static pt_var *swapped_like(pt_block *block, const pt_var *var) {
    const int64_t *dims = var->dims.at;
    pt_var *made = pt_var_new(block, pt_join(block->program->arena, var->name, ".", "steps_first"), var->dtype, NULL);
    pt_var_set_shape(made, &PT_SHAPE(dims[0], dims[2], dims[1], dims[3]));
    return made;
}

static void build_swap(pt_fusing *fusing, pt_var *from, pt_var *to) {
    PT_BUILD(&fusing->builder, transpose2, PT_IN("X", from), PT_OUT("Out", to), PT_INT_LIST("axis", SWAP));
}

pt_var *pt_steps_first(pt_fusing *fusing, const pt_found *found, pt_var *operand) {
    if (!found->has_heads_first || operand->dims.count != 4)
        return operand;
    pt_var **swapped = &fusing->swapped[operand->id];
    if (!*swapped || (*swapped)->block != fusing->builder.block) {
        *swapped = swapped_like(fusing->builder.block, operand);
        build_swap(fusing, operand, *swapped);
    }
    return *swapped;
}

pt_var *pt_steps_first_result(pt_fusing *fusing, const pt_found *found, pt_var *result) {
    return found->has_heads_first ? swapped_like(fusing->builder.block, result) : result;
}

void pt_give_heads_first(pt_fusing *fusing, pt_var *written, pt_var *result) {
    if (written != result)
        build_swap(fusing, written, result);
}

/* The item is about to go, and `out` to be read under another name or not at all. */
static bool is_needed_only_for(const pt_outline *outline, const pt_item *item, const pt_var *out) {
    PT_EACH(written, item->writes)
        if (!pt_is_replaceable(outline, *written) || (*written != out && pt_uses_of(outline, *written)->usage.reads))
            return false;
    return true;
}

void pt_cancel_swaps(pt_outline *outline) {
    PT_EACH(item, outline->items) {
        pt_match m = {.outline = outline};
        pt_var *out = pt_op_output(item->op, "Out"), *middle = pt_match_transpose(&m, out, SWAP);
        pt_var *source = pt_match_transpose(&m, middle, SWAP);
        if (!source || !pt_is_steady(outline, source) || !is_needed_only_for(outline, item, out))
            continue;
        item->is_dropped = true;
        pt_uses_of(outline, out)->replacement = source;
        m.items[1]->is_dropped =
            --pt_uses_of(outline, middle)->usage.reads == 0 && is_needed_only_for(outline, m.items[1], middle);
    }
}
