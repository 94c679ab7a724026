#include "ir/op.h"

#include "base/text.h"
#include "kernels/convert.h"

const pt_attr_type_info *pt_attr_type_info_of(pt_attr_type type) {
    static const pt_attr_type_info rows[PT_ATTR_TYPE_COUNT + 1] = {
        [PT_ATTR_BOOL] = {"bool", PT_HOLDS_INTS, false},
        [PT_ATTR_BOOLS] = {"bools", PT_HOLDS_INTS, true},
        [PT_ATTR_INT] = {"int", PT_HOLDS_INTS, false},
        [PT_ATTR_INTS] = {"ints", PT_HOLDS_INTS, true},
        [PT_ATTR_LONG] = {"long", PT_HOLDS_INTS, false},
        [PT_ATTR_LONGS] = {"longs", PT_HOLDS_INTS, true},
        [PT_ATTR_BLOCK] = {"block", PT_HOLDS_INTS, false},
        [PT_ATTR_BLOCKS] = {"blocks", PT_HOLDS_INTS, true},
        [PT_ATTR_FLOAT] = {"float", PT_HOLDS_FLOATS, false},
        [PT_ATTR_FLOATS] = {"floats", PT_HOLDS_FLOATS, true},
        [PT_ATTR_DOUBLE] = {"double", PT_HOLDS_FLOATS, false},
        [PT_ATTR_DOUBLES] = {"doubles", PT_HOLDS_FLOATS, true},
        [PT_ATTR_STRING] = {"string", PT_HOLDS_STRINGS, false},
        [PT_ATTR_STRINGS] = {"strings", PT_HOLDS_STRINGS, true},
        [PT_ATTR_VAR] = {"var", PT_HOLDS_VARS, false},
        [PT_ATTR_VARS] = {"vars", PT_HOLDS_VARS, true},
        [PT_ATTR_SCALAR] = {"scalar", PT_HOLDS_SCALARS, false},
        [PT_ATTR_SCALARS] = {"scalars", PT_HOLDS_SCALARS, true},
        [PT_ATTR_TYPE_COUNT] = {"unknown", PT_HOLDS_NOTHING, false},
    };
    return &rows[(unsigned)type < PT_ATTR_TYPE_COUNT ? type : PT_ATTR_TYPE_COUNT];
}

pt_op *pt_op_new(pt_block *block, const char *type, const struct pt_op_def *def) {
    pt_op *op = PT_NEW(block->program->arena, pt_op);
    op->type = pt_intern(block->program, type);
    op->def = def;
    op->block = block;
    return op;
}

static void copy_slots(pt_arena *arena, pt_slot_list *slots) {
    slots->at = pt_duplicate(arena, slots->at, slots->count, sizeof(pt_slot));
    slots->capacity = slots->count;
    PT_EACH(slot, *slots)
        slot->at = pt_duplicate(arena, slot->at, slot->count, sizeof(pt_var *));
}

pt_op *pt_op_copy(pt_block *block, const pt_op *op) {
    pt_arena *arena = block->program->arena;
    pt_op *copy = pt_duplicate(arena, op, 1, sizeof *op);
    copy->block = block;
    copy_slots(arena, &copy->inputs);
    copy_slots(arena, &copy->outputs);
    copy->attrs.at = pt_duplicate(arena, op->attrs.at, op->attrs.count, sizeof(pt_attr));
    copy->attrs.capacity = op->attrs.count;
    PT_EACH(attr, copy->attrs) /* the other kinds of item are never changed in place */
        if (pt_attr_holds_vars(attr))
            attr->vars = pt_duplicate(arena, attr->vars, attr->count, sizeof(pt_var *));
    return copy;
}

void pt_block_append(pt_block *block, pt_op *op) {
    op->block = block;
    PT_PUSH(block->program->arena, &block->ops, op);
}

pt_slot *pt_slots_find(const pt_slot_list *slots, const char *name) {
    for (size_t i = slots->count; i-- > 0;)
        if (pt_equal(slots->at[i].name, name))
            return &slots->at[i];
    return NULL;
}

static pt_var *first_in(const pt_slot *slot) {
    return slot && slot->count ? slot->at[0] : NULL;
}

pt_var *pt_op_input(const pt_op *op, const char *slot) {
    return first_in(pt_slots_find(&op->inputs, slot));
}

pt_var *pt_op_output(const pt_op *op, const char *slot) {
    return first_in(pt_slots_find(&op->outputs, slot));
}

pt_attr *pt_op_attr(const pt_op *op, const char *name) {
    for (size_t i = op->attrs.count; i-- > 0;)
        if (pt_equal(op->attrs.at[i].name, name))
            return &op->attrs.at[i];
    return NULL;
}

pt_block *pt_op_sub_block(const pt_op *op) {
    PT_EACH(attr, op->attrs)
        if (attr->type == PT_ATTR_BLOCK && attr->count && attr == pt_op_attr(op, attr->name))
            return pt_program_block(op->block->program, attr->ints[0]);
    return NULL;
}

bool pt_var_is_placeholder(const pt_var *var) {
    return !var->block && pt_equal(var->name, PT_EMPTY_NAME);
}

bool pt_attr_is_numeric(const pt_attr *attr) {
    pt_attr_storage storage = pt_attr_storage_of(attr);
    return storage == PT_HOLDS_INTS || storage == PT_HOLDS_FLOATS || storage == PT_HOLDS_SCALARS;
}

bool pt_attr_is_annotation(const pt_attr *attr) {
    static const char *const names[] = {"op_callstack", "op_namescope", "op_role_var", "with_quant_attr"};
    for (size_t i = 0; i < PT_COUNT(names); i++)
        if (pt_equal(attr->name, names[i]))
            return true;
    return pt_equal(attr->name, "op_device") && (attr->type != PT_ATTR_STRING || !attr->count || !*attr->strings[0]);
}

static bool holds_real(const pt_attr *attr, size_t index) {
    pt_attr_storage storage = pt_attr_storage_of(attr);
    return storage == PT_HOLDS_FLOATS || (storage == PT_HOLDS_SCALARS && attr->scalars[index].type >= PT_SCALAR_DOUBLE);
}

static double real_item(const pt_attr *attr, size_t index) {
    return pt_attr_storage_of(attr) == PT_HOLDS_FLOATS ? attr->floats[index] : attr->scalars[index].real;
}

static int64_t whole_item(const pt_attr *attr, size_t index) {
    return pt_attr_storage_of(attr) == PT_HOLDS_INTS ? attr->ints[index] : attr->scalars[index].integer;
}

double pt_attr_double(const pt_attr *attr, size_t index) {
    return holds_real(attr, index) ? real_item(attr, index) : (double)whole_item(attr, index);
}

int64_t pt_attr_integer(const pt_attr *attr, size_t index) {
    return holds_real(attr, index) ? pt_load_integer(PT_FP64, &(double){real_item(attr, index)}, 0)
                                   : whole_item(attr, index);
}

int64_t pt_op_int(const pt_op *op, const char *name, int64_t fallback) {
    const pt_attr *attr = pt_op_attr(op, name);
    return attr && attr->count && pt_attr_is_numeric(attr) ? pt_attr_integer(attr, 0) : fallback;
}

void pt_op_set_slot(pt_op *op, pt_slot_list *slots, const char *name, pt_var *const *vars, size_t count) {
    pt_program *program = op->block->program;
    pt_slot *slot = pt_slots_find(slots, name);
    if (!slot) {
        PT_PUSH(program->arena, slots, (pt_slot){.name = pt_intern(program, name)});
        slot = &slots->at[slots->count - 1];
    }
    slot->at = pt_duplicate(program->arena, vars, count, sizeof(pt_var *));
    slot->count = count;
}

void pt_op_set_input(pt_op *op, const char *slot, pt_var *var) {
    pt_op_set_slot(op, &op->inputs, slot, &var, var != NULL);
}

void pt_op_set_output(pt_op *op, const char *slot, pt_var *var) {
    pt_op_set_slot(op, &op->outputs, slot, &var, var != NULL);
}

pt_attr pt_attr_copy(pt_program *program, const pt_attr *attr) {
    static const size_t item_sizes[] = {
        [PT_HOLDS_INTS] = sizeof(int64_t),  [PT_HOLDS_FLOATS] = sizeof(double),     [PT_HOLDS_STRINGS] = sizeof(char *),
        [PT_HOLDS_VARS] = sizeof(pt_var *), [PT_HOLDS_SCALARS] = sizeof(pt_scalar),
    };
    pt_attr copy = *attr;
    void *items = pt_duplicate(program->arena, attr->items, attr->count, item_sizes[pt_attr_storage_of(attr)]);
    for (size_t i = 0; i < attr->count; i++) {
        if (pt_attr_storage_of(attr) == PT_HOLDS_STRINGS)
            ((const char **)items)[i] = pt_intern(program, attr->strings[i]);
        else if (attr->type == PT_ATTR_FLOAT || attr->type == PT_ATTR_FLOATS) /* what the file will hold */
            ((double *)items)[i] = (float)attr->floats[i];
    }
    copy.name = pt_intern(program, attr->name);
    copy.items = items;
    return copy;
}

static void follow_role(pt_op *op, const char *changed) {
    if (pt_equal(changed, "op_role"))
        op->role = (int)pt_op_int(op, changed, PT_ROLE_FORWARD);
}

void pt_op_append_attr(pt_op *op, pt_attr attr) {
    PT_PUSH(op->block->program->arena, &op->attrs, attr);
    follow_role(op, attr.name);
}

void pt_op_set_attr(pt_op *op, const pt_attr *attr) {
    pt_attr copy = pt_attr_copy(op->block->program, attr);
    bool replaced = false;
    PT_EACH(old, op->attrs) {
        if (pt_equal(old->name, copy.name)) {
            *old = copy;
            replaced = true;
        }
    }
    if (!replaced)
        PT_PUSH(op->block->program->arena, &op->attrs, copy);
    follow_role(op, copy.name);
}

void pt_op_set_int(pt_op *op, const char *name, pt_attr_type type, int64_t value) {
    pt_op_set_attr(op, &(pt_attr){.name = name, .type = type, .count = 1, .ints = &value});
}

void pt_op_remove_attr(pt_op *op, const char *name) {
    size_t kept = 0;
    PT_EACH(attr, op->attrs)
        if (!pt_equal(attr->name, name))
            op->attrs.at[kept++] = *attr;
    op->attrs.count = kept;
    follow_role(op, name);
}

bool pt_failed_in_op(pt_error *error, const pt_op *op) {
    const pt_block *block = op->block;
    for (size_t i = 0; i < block->ops.count; i++)
        if (block->ops.at[i] == op)
            return pt_failed_at(error, "block %d, op %zu (%s)", block->index, i, op->type);
    return pt_failed_at(error, "block %d, new op (%s)", block->index, op->type);
}
