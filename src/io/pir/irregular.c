#include "io/pir/irregular.h"

int pt_pir_rank(const pt_var *var) {
    return pt_var_shape(var).rank;
}

bool pt_pir_keep(pt_builder *builder, pt_op *op) {
    pt_builder_emit(builder, op);
    return true;
}

void pt_pir_set_ints(pt_op *op, const char *name, pt_ints ints) {
    pt_op_set_attr(op, &(pt_attr){.name = name, .type = PT_ATTR_LONGS, .count = (uint32_t)ints.count, .ints = ints.at});
}

void pt_pir_set_string(pt_op *op, const char *name, const char *string) {
    pt_op_set_attr(op, &(pt_attr){.name = name, .type = PT_ATTR_STRING, .count = 1, .strings = &string});
}

const pt_attr *pt_pir_numbers(const pt_op *op, const char *name) {
    const pt_attr *attr = pt_op_attr(op, name);
    return attr && attr->count && pt_attr_is_numeric(attr) ? attr : NULL;
}

pt_arg pt_pir_passed_on(const pt_attr *attr, const char *name) {
    pt_arg arg = {PT_ARG_ATTR, *attr};
    arg.item.name = name;
    return arg;
}

void pt_pir_copy_attr(pt_op *op, const pt_attr *attr, const char *name) {
    pt_arg renamed = pt_pir_passed_on(attr, name);
    pt_op_set_attr(op, &renamed.item);
}

pt_var *pt_pir_keep_with_temporary(pt_builder *builder, pt_op *op) {
    const pt_var *out = pt_op_output(op, "Out");
    pt_op_set_output(op, "Out", pt_var_new(op->block, out->name, out->dtype, out));
    pt_builder_emit(builder, op);
    return pt_op_output(op, "Out");
}
