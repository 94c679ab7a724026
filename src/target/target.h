/* A target: what is known of a runtime or a back end that has to run a program. docs/targets.md has the file format. */
#ifndef PT_TARGET_TARGET_H
#define PT_TARGET_TARGET_H

#include "ops/precision.h"
#include "target/format.h"

#define PT_DEFAULT_TARGET "paddle-gpu"

enum { PT_LONGEST_TERMS = 127, PT_LONGEST_CHAIN = 8 };

typedef PT_VEC(pt_attr) pt_attr_list;
typedef PT_VEC(const char *) pt_slot_names;
typedef PT_VEC(const pt_op_def *) pt_op_def_list;

/* How a target runs one op. */
typedef struct pt_target_kernel {
    pt_dtypes dtypes;         /* the floating types that it has */
    bool is_native;           /* it keeps the op whole in these types, and accumulates in fp32 */
    pt_attr_list selectors;   /* attributes that the op needs to get a 16-bit kernel */
    pt_slot_names low_slots;  /* read in the op's type, whatever the record says */
    pt_slot_names fp32_slots; /* or in fp32 */
    pt_dtypes narrow_sums;    /* the types in which it also accumulates */
    const char *terms;        /* how many terms such a sum has: see pt_count_terms() */
    const double *most_terms; /* by format, beyond which the kernel is wrong; 0 or NULL for no limit */
} pt_target_kernel;

/* An entry of "kernels": what it states replaces what is known so far, for the ops whose attributes match. */
typedef struct pt_kernel_rule {
    pt_attr_list when;
    pt_target_kernel states;
    bool states_dtypes, states_sums;
} pt_kernel_rule;

/* A chain of ops that the runtime's own optimizer merges into something that is wrong, or has no kernel, in some types.
 */
typedef struct pt_harmful_fusion {
    PT_VEC(pt_op_def_list) chain; /* each op reads a result of the one before */
    pt_dtypes dtypes;
    const char *hidden; /* the last op's slot whose weight has to look computed, or NULL */
    const char *raised; /* or the slot of a product that needs another rank than its other operand */
} pt_harmful_fusion;

typedef struct pt_target_op {
    pt_dtypes listed; /* by the table of kernels */
    bool is_listed;
    pt_attr_list selectors; /* of the last table that added a type */

    PT_VEC(const pt_kernel_rule *) rules;
} pt_target_op;

typedef struct pt_target {
    const char *name, *about;
    bool has_table;           /* without one it runs what the interpreter does */
    pt_dtypes low_dtypes;     /* the 16-bit types of the ops that are not native */
    pt_map ops;               /* by type: a pt_target_op */
    pt_map native;            /* by forward op: its pt_dtypes */
    pt_map taken;             /* by decomposition rule: not NULL if it applies */
    bool only_stores;         /* it computes in fp32, so only stored weights are narrowed */
    pt_number_format stored;  /* and then to this, or for PT_FORMAT_FP32 to the 16-bit type that was asked for */
    bool folds_batch_norm;    /* its optimizer would, so that is done first, while filters are still fp32 */
    bool avoids_low_copies;   /* its tools stop at 16-bit ops that only copy */
    bool has_zero_points;     /* its integer kernels take activations whose levels do not lie around zero */
    bool rounds_convolutions; /* its integer convolutions give 8 bits, and not floats */
    PT_VEC(pt_harmful_fusion) fusions;
    const char *for_training; /* the target that stands in for it where there is a backward pass, or NULL */
    const char *advice;       /* for the report: where else to look, or NULL */
    pt_arena *arena;
} pt_target;

/* Those that ship, and NULL after the last. */
const char *pt_target_name_at(size_t index);
/* A word with a dot or a slash is a file's path. */
pt_target *pt_target_load(pt_arena *arena, const char *name_or_path, pt_error *error);

/* Without an `op`, rules that depend on attributes do not apply. */
pt_target_kernel pt_target_kernel_of(const pt_target *target, const pt_op_def *def, const pt_op *op);
/* Whether the op is declared in a 16-bit type for which the target has no kernel. */
bool pt_target_lacks_kernel(const pt_target *target, const pt_op *op);
/* What the kernel and the level bring to a ruling on an op's precision. */
pt_precision_case pt_kernel_case(const pt_target_kernel *kernel, pt_dtype low, pt_amp_level level);
/* The slot's role in the kernel of that 16-bit type. A gradient's slot goes with that of its variable. */
pt_type_role pt_kernel_slot_role(const pt_target_kernel *kernel, const pt_slot_def *slot, pt_dtype low);
/* Gives a 16-bit op the attributes that lead to its kernel. */
void pt_select_kernel(const pt_target *target, pt_op *op);

/* Evaluates sizes such as "X / Out" or "Filter / Filter.0", where a slot stands for its number of elements, SLOT.N for
 * one size, and an attribute for the product of its items. `values`, by variable id, give the shapes where they hold
 * one, and may be NULL. Unknown sizes cancel each other, and any that are left give infinity. */
double pt_count_terms(const char *terms, const pt_op *op, const pt_tensor *values);

/* A decomposition rule covers an op and its gradient op, and goes by the first that it rewrites. NULL if it has none.
 */
const char *pt_rule_name(const pt_op_def *def);
/* Takes or leaves the rules that match a glob. Fails if there are none. */
bool pt_target_choose(pt_target *target, const char *pattern, bool take, pt_error *error);
bool pt_target_takes(const pt_target *target, const char *rule);
/* The types in which the target has this op, or its forward op, as a whole. */
pt_dtypes pt_target_native_dtypes(const pt_target *target, const pt_op_def *def);

#endif
