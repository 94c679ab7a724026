/* Laying an op's variables out as operands, and pointing its argument struct at them. */
#include "ops/attrs.h"

#include "base/text.h"

static size_t count_uses(const pt_slot_list *slots) {
    size_t count = 0;
    PT_EACH(slot, *slots)
        count += slot->count;
    return count;
}

static void make_operands(pt_call *call, size_t inputs, size_t outputs, pt_arena *arena) {
    pt_tensor *values = PT_ARRAY(arena, pt_tensor, inputs + outputs);
    pt_operand *operands = PT_ARRAY(arena, pt_operand, inputs + outputs);
    for (size_t i = 0; i < inputs + outputs; i++)
        operands[i].value = &values[i];
    call->inputs.at = operands;
    call->outputs.at = operands + inputs;
}

static pt_operand *add_operand(pt_operands *operands, pt_var *var, const pt_slot_def *slot) {
    pt_operand *operand = &operands->at[operands->count++];
    operand->var = var;
    operand->slot = slot;
    return operand;
}

/* Only a gradient may be missing from a list that a kernel reads, and so a term of the sum of several. */
static bool may_have_gaps(const pt_slot_def *input) {
    return input->role == PT_SLOT_LISTED || input->flags & (PT_SLOT_TIED | PT_SLOT_ARRAY) ||
           pt_ends_with(input->name, PT_GRAD_SUFFIX);
}

static bool bind_slot(pt_call *call, pt_operands *operands, const pt_slot_def *def, const pt_slot *slot,
                      pt_error *error) {
    const char *side = operands == &call->inputs ? "input" : "output";
    bool is_list = def->flags & PT_SLOT_LIST;
    size_t count = slot ? slot->count : 0;
    if (count == 1 && !is_list && pt_var_is_placeholder(slot->at[0]))
        count = 0;
    if (!count)
        return def->flags & PT_SLOT_OPTIONAL || pt_fail(error, "%s %s is missing", side, def->name);
    if (count > 1 && !is_list)
        return pt_fail(error, "%s %s should be one variable, but has %zu", side, def->name, count);
    pt_tensor *first = operands->at[operands->count].value;
    for (size_t i = 0; i < count; i++) {
        if (operands == &call->inputs && pt_var_is_placeholder(slot->at[i]) && !may_have_gaps(def))
            return pt_fail(error, "item %zu of input %s is missing", i, def->name);
        add_operand(operands, slot->at[i], def);
    }
    call->has_tensor_attrs |= def->overridden != NULL;
    if (def->field != PT_NO_FIELD && is_list)
        *(pt_tensors *)((char *)call->args + def->field) = (pt_tensors){first, count};
    else if (def->field != PT_NO_FIELD)
        *(pt_tensor **)((char *)call->args + def->field) = first;
    return true;
}

static bool bind_slots(pt_call *call, pt_operands *operands, pt_slot_defs defs, const pt_slot_list *slots,
                       pt_error *error) {
    PT_EACH(def, defs)
        if (!bind_slot(call, operands, def, pt_slots_find(slots, def->name), error))
            return false;
    return true;
}

static void bind_attr_vars(pt_call *call) {
    PT_EACH(attr, call->op->attrs)
        for (size_t i = 0; pt_attr_holds_vars(attr) && i < attr->count && attr == pt_op_attr(call->op, attr->name); i++)
            add_operand(&call->inputs, attr->vars[i], NULL)->attr = attr->name;
}

bool pt_call_bind(pt_call *call, const pt_op *op, pt_arena *arena, pt_error *error) {
    *call = (pt_call){.op = op, .def = op->def, .dtype = PT_NO_DTYPE, .error = error};
    if (!op->def)
        return pt_fail(error, "this op is unknown");
    size_t attr_uses = 0;
    PT_EACH(attr, op->attrs)
        attr_uses += pt_attr_holds_vars(attr) ? attr->count : 0;
    call->args = pt_allocate(arena, 1, op->def->args_size);
    make_operands(call, count_uses(&op->inputs) + attr_uses, count_uses(&op->outputs), arena);
    if (!bind_slots(call, &call->inputs, op->def->inputs, &op->inputs, error) ||
        !bind_slots(call, &call->outputs, op->def->outputs, &op->outputs, error))
        return false;
    if (attr_uses)
        bind_attr_vars(call);
    call->has_tensor_attrs |= attr_uses > 0;
    return pt_call_read_attrs(call, arena, error);
}

static const pt_slot *filled_but_unknown(const pt_slot_list *slots, pt_slot_defs defs) {
    PT_EACH(slot, *slots)
        if (slot->count && !pt_slot_def_find(defs, slot->name))
            return slot;
    return NULL;
}

/* Paddle's inference passes fold an op into its neighbour by giving that an attribute, of a name that no registry
 * lists. A number is only a parameter of such a fusion, but for the factor that a folded `scale` leaves. */
static bool states_a_fusion(const pt_attr *attr) {
    if (!pt_starts_with(attr->name, "fuse") || !attr->count)
        return false;
    switch (attr->type) {
    case PT_ATTR_BOOL: return attr->ints[0];
    case PT_ATTR_STRING: return *attr->strings[0];
    case PT_ATTR_FLOAT: return pt_equal(attr->name, "fused_output_scale") && attr->floats[0] != 1;
    default: return attr->type == PT_ATTR_INTS;
    }
}

bool pt_op_is_runnable(const pt_op *op, pt_error *error) {
    bool has_kernel = false;
    for (int key = 0; op->def && key < PT_KEY_COUNT; key++)
        has_kernel |= op->def->kernels[key].run != NULL;
    if (!has_kernel && !pt_op_has(op, PT_TRAIT_FEED | PT_TRAIT_FETCH))
        return pt_fail(error, "the interpreter lacks this op");
    PT_EACH(attr, op->def->attrs)
        if (attr->flags & PT_ATTR_FIXED && !pt_attr_is_default(op, attr))
            return pt_fail(error, "the interpreter has only the default of attribute %s", attr->fallback.name);
    PT_EACH(attr, op->attrs)
        if (states_a_fusion(attr) && !pt_attr_def_find(op->def, attr->name))
            return pt_fail(error, "the interpreter lacks the fused op of attribute %s", attr->name);
    /* A gradient op may be handed more of its forward op than it needs. */
    const pt_slot *unknown = op->def->forward ? NULL : filled_but_unknown(&op->inputs, op->def->inputs);
    return !unknown || pt_fail(error, "the interpreter cannot use input %s", unknown->name);
}
