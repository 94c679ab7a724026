/* Who writes and who reads each variable. The verifier, the interpreter and the passes all count with this, and
 * ops/flow.h refines it to single writes. */
#ifndef PT_IR_USAGE_H
#define PT_IR_USAGE_H

#include "ir/op.h"

#define PT_NO_PLACE UINT32_MAX

/* A place is a number that grows in the order of execution. Start from zero. */
typedef struct pt_usage {
    uint32_t reads, writes;
    uint32_t first_write, last_write; /* places, if there are writes */
    bool starts_with_value;           /* it is read before any write */
    bool is_written_afar;             /* by an op of another block than its own */
} pt_usage;

static inline void pt_note_read(pt_usage *usage) {
    usage->reads++;
    usage->starts_with_value |= !usage->writes;
}

static inline void pt_note_write(pt_usage *usage, uint32_t place, bool is_from_afar) {
    usage->first_write = usage->writes ? PT_MIN(usage->first_write, place) : place;
    usage->last_write = PT_MAX(usage->last_write, place);
    usage->writes++;
    usage->is_written_afar |= is_from_afar;
}

typedef struct pt_program_usage {
    pt_usage *vars;   /* by id. Places are those of the ops of block 0 */
    uint32_t *places; /* by block: that of the op that holds it, or PT_NO_PLACE if none does */
} pt_program_usage;

/* Counts every mention in a slot or an attribute, block by block. */
pt_program_usage pt_usage_of(pt_arena *arena, const pt_program *program);

#endif
