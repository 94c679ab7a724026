/* The expressions that `fuse` knows, and what their replacements are built with. */
#ifndef PT_FUSE_PATTERNS_H
#define PT_FUSE_PATTERNS_H

#include "passes/fuse/match.h"

typedef struct pt_fusing {
    pt_builder builder;
    pt_var **swapped; /* by id: the variable with its heads and steps exchanged, once that is made */
} pt_fusing;

typedef struct pt_pattern {
    const char *type;
    bool (*find)(pt_match *m, pt_var *result, pt_found *found);
    void (*build)(pt_fusing *fusing, const pt_found *found, pt_var *result);
} pt_pattern;

extern const pt_pattern pt_layer_norm_pattern, pt_rms_norm_pattern, pt_swiglu_pattern, pt_gelu_pattern,
    pt_rotary_pattern, pt_attention_pattern;

/* The scores that `where` filters, or the variable itself if another op wrote it. */
pt_var *pt_match_filter(pt_match *m, pt_var *var, pt_found *found);
/* What to add to the scores for both the filter and the mask. NULL if there is neither. */
pt_var *pt_whole_mask(pt_fusing *fusing, const pt_found *found);
/* The queries, with their steps first, but zero for each row that the filter hides whole. */
pt_var *pt_without_hidden_rows(pt_fusing *fusing, const pt_found *found, pt_var *queries);

/* Models put the heads before the steps, and the fused ops after them. */

/* The operand as the op wants it. */
pt_var *pt_steps_first(pt_fusing *fusing, const pt_found *found, pt_var *operand);
/* Where the op writes: `result`, or a variable that pt_give_heads_first() then turns into it. */
pt_var *pt_steps_first_result(pt_fusing *fusing, const pt_found *found, pt_var *result);
void pt_give_heads_first(pt_fusing *fusing, pt_var *written, pt_var *result);
/* Drops the exchanges that undo each other. */
void pt_cancel_swaps(pt_outline *outline);

#endif
