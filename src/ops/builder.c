#include "ops/builder.h"

#include "base/text.h"
#include "ops/call.h"

void pt_op_set_registered(pt_op *op, const pt_attr *attr) {
    const pt_attr_def *def = pt_attr_def_find(op->def, attr->name);
    if (!def || !pt_attr_is_numeric(attr) || !pt_attr_is_numeric(&def->fallback) || attr->type == def->fallback.type) {
        pt_op_set_attr(op, attr);
        return;
    }
    pt_attr_storage storage = pt_attr_storage_of(&def->fallback);
    bool is_real = pt_attr_storage_of(attr) != PT_HOLDS_INTS;
    void *items = pt_allocate(op->block->program->arena, attr->count,
                              storage == PT_HOLDS_SCALARS ? sizeof(pt_scalar) : sizeof(int64_t));
    for (size_t i = 0; i < attr->count; i++) {
        if (storage == PT_HOLDS_INTS)
            ((int64_t *)items)[i] = pt_attr_integer(attr, i);
        else if (storage == PT_HOLDS_FLOATS)
            ((double *)items)[i] = pt_attr_double(attr, i);
        else if (is_real)
            ((pt_scalar *)items)[i] = (pt_scalar){PT_SCALAR_DOUBLE, .real = pt_attr_double(attr, i)};
        else
            ((pt_scalar *)items)[i] = (pt_scalar){PT_SCALAR_LONG, .integer = pt_attr_integer(attr, i)};
    }
    pt_op_set_attr(op,
                   &(pt_attr){.name = attr->name, .type = def->fallback.type, .count = attr->count, .items = items});
}

void pt_builder_emit(pt_builder *builder, pt_op *op) {
    op->block = builder->block;
    pt_op_list *ops = builder->ops ? builder->ops : &builder->block->ops;
    PT_PUSH(builder->block->program->arena, ops, op);
    builder->last = op;
}

static void add_new_outputs(const pt_builder *builder, pt_op *op, const char *slot, size_t count) {
    pt_arena *arena = op->block->program->arena;
    pt_var **vars = PT_ARRAY(arena, pt_var *, count);
    const char *name = pt_format(arena, "%s.tmp", builder->stem ? builder->stem : op->type);
    for (size_t i = 0; i < count; i++)
        vars[i] = pt_var_new(op->block, name, PT_NO_DTYPE, NULL);
    pt_op_set_slot(op, &op->outputs, slot, vars, count);
}

static void apply_arg(const pt_builder *builder, pt_op *op, const pt_arg *arg) {
    const pt_attr *item = &arg->item;
    if (arg->kind == PT_ARG_ATTR)
        pt_op_set_registered(op, item);
    else if (arg->kind == PT_ARG_NEW_OUTPUTS)
        add_new_outputs(builder, op, item->name, item->count);
    else
        pt_op_set_slot(op, arg->kind == PT_ARG_INPUT ? &op->inputs : &op->outputs, item->name, item->vars,
                       item->count && item->vars[0] ? item->count : 0);
}

static void add_defaults(const pt_builder *builder, pt_op *op) {
    PT_RESERVE(op->block->program->arena, &op->attrs,
               op->def->attrs.count - PT_MIN(op->def->attrs.count, op->attrs.count));
    PT_EACH(attr, op->def->attrs)
        if (!(attr->flags & (PT_ATTR_REQUIRED | PT_ATTR_EXTRA | PT_ATTR_CONSTANT)) &&
            !pt_op_attr(op, attr->fallback.name))
            pt_op_set_attr(op, &attr->fallback);
    if (builder->role != PT_ROLE_FORWARD && !pt_op_attr(op, "op_role"))
        pt_op_set_int(op, "op_role", PT_ATTR_INT, builder->role);
}

static bool declare_new_outputs(pt_op *op, size_t first_new, pt_arena *scratch, pt_error *error) {
    pt_call call;
    if (!pt_call_bind(&call, op, scratch, error))
        return false;
    call.scratch = scratch;
    pt_call_describe_inputs(&call);
    if (!pt_call_infer(&call))
        return false;
    PT_EACH(output, call.outputs) {
        if (output->var->id < first_new)
            continue;
        pt_var_set_dtype(output->var, output->value->dtype);
        pt_var_set_shape(output->var, &output->value->shape);
        const pt_var *rows = output->slot->lod_slot ? pt_op_input(op, output->slot->lod_slot) : NULL;
        output->var->lod_level = rows ? rows->lod_level : 0;
    }
    return true;
}

pt_var *pt_build(pt_builder *builder, const pt_op_def *def, const pt_arg *args, size_t count) {
    if (builder->failed)
        return NULL;
    pt_program *program = builder->block->program;
    size_t first_new = program->vars.count;
    pt_op *op = pt_op_new(builder->block, def->type, def);
    for (size_t i = 0; i < count; i++)
        apply_arg(builder, op, &args[i]);
    PT_EACH(slot, def->outputs)
        if (!(slot->flags & PT_SLOT_OPTIONAL) && !pt_slots_find(&op->outputs, slot->name))
            add_new_outputs(builder, op, slot->name, 1);
    add_defaults(builder, op);
    if (program->vars.count > first_new) {
        pt_arena *scratch = pt_arena_new(program->arena);
        builder->failed = !declare_new_outputs(op, first_new, scratch, builder->error);
        pt_arena_free(scratch);
    }
    if (builder->failed) {
        pt_error_prefix(builder->error, "building %s", def->type);
        return NULL;
    }
    pt_builder_emit(builder, op);
    PT_EACH(slot, def->outputs)
        if (pt_op_output(op, slot->name))
            return pt_op_output(op, slot->name);
    return NULL;
}

pt_op *pt_build_cast(pt_builder *builder, pt_var *from, pt_var *to) {
    if (builder->failed)
        return NULL;
    PT_BUILD(builder, cast, PT_IN("X", from), PT_OUT("Out", to), PT_INT("in_dtype", from->dtype),
             PT_INT("out_dtype", to->dtype));
    return builder->last;
}
