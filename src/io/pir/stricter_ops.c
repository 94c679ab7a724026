/* Ops of which one release, or OpenVINO, takes fewer forms than the other. */
#include "io/pir/common.h"
#include "io/pir/irregular.h"

#include <math.h>

/* Paddle 3 computes sizes in int64, and these kernels of Paddle 2 take only int32. */
static bool complete_int32_sizes(pt_builder *builder, pt_op *op) {
    PT_EACH(slot, op->inputs) {
        const pt_slot_def *def = pt_input_def(op->def, slot->name);
        PT_EACH(var, *slot)
            if ((*var)->dtype == PT_INT64 && (def->overridden || def->role == PT_SLOT_INDEX))
                *var = PT_BUILD(builder, cast, PT_IN("X", *var), PT_INT("in_dtype", PT_INT64),
                                PT_INT("out_dtype", PT_INT32));
    }
    return !builder->failed && pt_pir_keep(builder, op);
}

/* OpenVINO passes over bounds that are tensors, so those get ops of their own. */
static bool complete_clip(pt_builder *builder, pt_op *op) {
    static const char *const names[][2] = {{"Min", "min"}, {"Max", "max"}};
    pt_var *x = pt_op_input(op, "X");
    for (size_t i = 0; x && i < PT_COUNT(names); i++) {
        pt_var *bound = pt_op_input(op, names[i][0]);
        if (!bound || !pt_dtype_is_float(x->dtype) || bound->dtype != x->dtype || pt_pir_rank(bound) > pt_pir_rank(x))
            continue;
        pt_op_set_input(op, names[i][0], NULL);
        pt_op_set_attr(op, &(pt_attr){names[i][1], PT_ATTR_FLOAT, 1, .floats = &(double){i ? INFINITY : -INFINITY}});
        x = i ? PT_BUILD(builder, elementwise_min, PT_IN("X", x), PT_IN("Y", bound))
              : PT_BUILD(builder, elementwise_max, PT_IN("X", x), PT_IN("Y", bound));
    }
    pt_op_set_input(op, "X", x);
    return x && pt_pir_keep(builder, op);
}

/* OpenVINO wants a variable for each output, also for those that the op does not compute. */
static bool complete_unique(pt_builder *builder, pt_op *op) {
    const pt_var like = {.dims = PT_INTS(PT_UNKNOWN)};
    PT_EACH(slot, op->def->outputs)
        if (!pt_op_output(op, slot->name))
            pt_op_set_output(op, slot->name,
                             pt_var_new(op->block, "unique.unused", (pt_dtype)pt_op_int(op, "dtype", PT_INT64), &like));
    return pt_pir_keep(builder, op);
}

/* Paddle 3 adds scalars to tensors of one element. */
static bool complete_sum(pt_builder *builder, pt_op *op) {
    const pt_slot *terms = pt_slots_find(&op->inputs, "X");
    bool has_axis = false;
    PT_EACH(term, *terms)
        has_axis |= pt_pir_rank(*term) == 1;
    PT_EACH(term, *terms)
        if (has_axis && pt_pir_rank(*term) == 0)
            *term = PT_BUILD(builder, reshape2, PT_IN("X", *term), PT_INT_LIST("shape", PT_INTS(1)));
    return !builder->failed && pt_pir_keep(builder, op);
}

static bool raise_join(pt_op *op) {
    pt_op_set_int(op, PT_PIR_EQUAL_ITEMS_ATTR, PT_ATTR_BOOL, true);
    return true;
}

const pt_pir_irregular pt_pir_via_clip = {.complete = complete_clip};
const pt_pir_irregular pt_pir_via_int32_sizes = {.complete = complete_int32_sizes, .serves_gradient = true};
const pt_pir_irregular pt_pir_via_join = {.raise = raise_join};
const pt_pir_irregular pt_pir_via_sum = {.complete = complete_sum};
const pt_pir_irregular pt_pir_via_unique = {.complete = complete_unique};
