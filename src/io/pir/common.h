/* What the reader and the writer of PIR share. */
#ifndef PT_IO_PIR_COMMON_H
#define PT_IO_PIR_COMMON_H

#include "base/text.h"
#include "ops/def.h"

/* An untranslated op has the type "pir:" and its PIR name. Its slots are named by position, with a star for a tuple,
 * and its attributes stay JSON, in one string. */
#define PT_PIR_OPAQUE_PREFIX "pir:"
#define PT_PIR_OPAQUE_ATTRS "attributes"
#define PT_PIR_OPAQUE_REASON "reason"

/* On a tensor_array_to_tensor that comes from PIR, where all items have one shape. */
#define PT_PIR_EQUAL_ITEMS_ATTR "has_equal_items"

/* On a seed that comes from PIR, whose loss is fetched or not as its user chose. */
#define PT_PIR_OWN_SEED_ATTR "seeds_pir_loss"

#define PT_PIR_UNSET_DTYPE "Undefined(ALL_DTYPE)"

enum { PT_PIR_DEEPEST_REGION = 200 };

/* "0.t_f32" and so on. They give NULL and PT_NO_DTYPE for what PIR or the IR lacks. */
const char *pt_pir_element_tag(pt_dtype dtype);
pt_dtype pt_pir_element_dtype(const char *tag);

/* The variables of other blocks that a block and those within it read, and those that they write, each once. */
typedef struct pt_pir_captures {
    pt_var_list read, written;
} pt_pir_captures;

pt_pir_captures pt_pir_captures_of(pt_arena *arena, const pt_block *block);

/* Op types that cannot be converted, each with the first reason. Start with `(pt_pir_refusals){.arena = arena}`. */
typedef struct pt_pir_refusals {
    pt_arena *arena;
    pt_map seen;
    pt_text list;
} pt_pir_refusals;

/* The reason may be NULL. */
void pt_pir_refuse(pt_pir_refusals *refusals, const char *op_type, const char *reason);
/* Fails with "FORMAT cannot express ..." if there are any. */
bool pt_pir_report_refusals(const pt_pir_refusals *refusals, const char *format, pt_error *error);

#endif
