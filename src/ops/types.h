/* Type inference, which reads only the roles in an op's record. */
#ifndef PT_OPS_TYPES_H
#define PT_OPS_TYPES_H

#include "ops/def.h"

/* The slot's role for an operand of this type: `label` is settled. */
pt_type_role pt_slot_role(const pt_slot_def *slot, pt_dtype operand);
/* Whether this input of a gradient op is its forward op's XShape. */
bool pt_names_xshape(const pt_op_def *def, const pt_slot_def *input);
/* By declarations: the type of the first compute input or, failing that, of the first compute output. */
pt_dtype pt_op_precision(const pt_op *op);
/* The type that the slot's `type=@ATTR` names, or PT_NO_DTYPE. */
pt_dtype pt_stated_dtype(const pt_op *op, const pt_slot_def *slot);
/* The type that an op of this precision writes. PT_NO_DTYPE if the record does not say. */
pt_dtype pt_output_dtype(const pt_op *op, const pt_slot_def *slot, pt_dtype precision);
/* The type of a compute slot in an op of this precision, of which it may be the real or the complex counterpart. */
pt_dtype pt_compute_dtype(const pt_slot_def *slot, pt_dtype precision);

#endif
