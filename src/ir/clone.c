#include "ir/op.h"
#include "ir/weight.h"

static void redirect(const pt_program *copy, pt_var **vars, size_t count) {
    for (size_t i = 0; i < count; i++)
        vars[i] = copy->vars.at[vars[i]->id];
}

static void clone_ops(pt_block *copy, const pt_block *block) {
    PT_RESERVE(copy->program->arena, &copy->ops, block->ops.count);
    PT_EACH(original, block->ops) {
        pt_op *op = pt_op_copy(copy, *original);
        PT_EACH(slot, op->inputs)
            redirect(copy->program, slot->at, slot->count);
        PT_EACH(slot, op->outputs)
            redirect(copy->program, slot->at, slot->count);
        PT_EACH(attr, op->attrs)
            if (pt_attr_holds_vars(attr))
                redirect(copy->program, attr->vars, attr->count);
        pt_block_append(copy, op);
    }
}

static void clone_var(pt_program *copy, const pt_var *var) {
    if (var->block) {
        pt_var *declared = pt_var_declare(copy->blocks.at[var->block->index], var);
        declared->weight = var->weight ? pt_duplicate(copy->arena, var->weight, 1, sizeof(pt_weight)) : NULL;
    } else { /* undeclared or removed: it only has to keep its id */
        pt_var *bare = pt_duplicate(copy->arena, var, 1, sizeof *var);
        bare->twin = NULL;
        PT_PUSH(copy->arena, &copy->vars, bare);
    }
}

pt_program *pt_program_clone(pt_arena *parent, const pt_program *program) {
    pt_program *copy = pt_program_new(parent);
    copy->has_version = program->has_version;
    copy->version = program->version;
    copy->has_op_versions = program->has_op_versions;
    copy->lacks_weights = program->lacks_weights;
    copy->residue = program->residue;
    PT_EACH(entry, program->op_versions)
        PT_PUSH(copy->arena, &copy->op_versions, *entry);
    PT_EACH(original, program->blocks) {
        pt_block *block = pt_block_new(copy, (*original)->parent_index);
        block->forward_index = (*original)->forward_index;
        block->states_forward_index = (*original)->states_forward_index;
        block->residue = (*original)->residue;
    }
    PT_EACH(var, program->vars)
        clone_var(copy, *var);
    PT_EACH(block, program->blocks)
        clone_ops(copy->blocks.at[(*block)->index], *block);
    return copy;
}
