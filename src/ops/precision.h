/* What an op's record says about its precision. The AMP pass, the builder and eager mode all ask here. */
#ifndef PT_OPS_PRECISION_H
#define PT_OPS_PRECISION_H

#include "ops/def.h"

typedef enum pt_amp_level { PT_AMP_OD, PT_AMP_O1, PT_AMP_O2 } pt_amp_level;
#define PT_AMP_LEVELS "OD|O1|O2"

typedef struct pt_precision_case {
    pt_amp_level level;
    bool has_kernel;      /* the target runs the op in the 16-bit type */
    bool is_native;       /* with a kernel of its own, which is taken to accumulate in fp32 */
    bool follows_forward; /* it is part of a backward pass, so its class has had its say */
    bool is_kept, is_forced;
} pt_precision_case;

typedef enum pt_ruling {
    PT_RULED_FREE, /* left to its neighbours */
    PT_RULED_LOW,
    /* The rest mean fp32. */
    PT_RULED_NEVER_LOW,
    PT_RULED_NO_KERNEL,
    PT_RULED_KEPT,
    PT_RULED_EXACT,
    PT_RULED_NOT_A_PRODUCT,
    PT_RULED_SENSITIVE,
} pt_ruling;

pt_ruling pt_rule_on_precision(const pt_op_def *def, pt_precision_case given);
/* Whether a floating operand of this slot takes its op's precision. Others are neither cast nor counted. */
bool pt_slot_follows(const pt_slot_def *slot);

#endif
