/* Before writing, a backward pass is brought into the form that Paddle 3 gives it. */
#include "io/pir/pairs.h"
#include "io/pir/writer.h"
#include "ops/all.gen.h"
#include "ops/interface.h"

/* A forward op need not name what it only saves for its gradient op. A list of such has an item for each operand. */
static void add_saved_output(pt_arena *arena, pt_op *forward, const pt_slot_def *def) {
    const pt_slot *operands = pt_slots_find(&forward->inputs, forward->def->inputs.at[0].name);
    size_t count = !operands || !operands->count ? 0 : def->flags & PT_SLOT_LIST ? operands->count : 1;
    pt_var **vars = PT_ARRAY(arena, pt_var *, count);
    for (size_t i = 0; i < count; i++)
        vars[i] = pt_var_new(forward->block, "saved", operands->at[i]->dtype, &(pt_var){.dims = PT_INTS(PT_UNKNOWN)});
    pt_op_set_slot(forward, &forward->outputs, def->name, vars, count);
}

static void take_operands(pt_arena *arena, pt_op *op, pt_op *forward) {
    pt_pir_spellings spellings = pt_pir_column_of(op->type).spellings;
    PT_EACH(spelling, spellings) {
        PT_EACH(port, (*spelling)->operands) {
            if (!port->slot || (port->slot->flags & PT_SLOT_GRADIENT) || pt_op_input(op, port->slot->name))
                continue;
            const pt_slot_def *saved = pt_output_def(forward->def, port->slot->name);
            if (saved && (saved->flags & PT_SLOT_SIDE) && !pt_op_output(forward, saved->name))
                add_saved_output(arena, forward, saved);
            pt_slot theirs = pt_pir_forward_slot(arena, forward, port->slot);
            pt_op_set_slot(op, &op->inputs, port->slot->name, theirs.at, theirs.count);
        }
    }
}

/* A tuple has no gaps, so a gradient in a list that nobody wants is computed all the same. */
static void fill_gaps(pt_arena *arena, pt_op *op, const pt_op *forward) {
    PT_EACH(slot, op->outputs) {
        const pt_slot_def *def = pt_output_def(op->def, slot->name);
        pt_slot primals = def && (def->flags & PT_SLOT_LIST) ? pt_pir_forward_slot(arena, forward, def) : (pt_slot){0};
        for (size_t i = 0; i < PT_MIN(slot->count, primals.count); i++)
            if (pt_var_is_placeholder(slot->at[i]))
                slot->at[i] = pt_var_new(op->block, "unwanted", primals.at[i]->dtype, primals.at[i]);
    }
}

/* The seed is made like the loss, which is all that ties the two together in PIR. Returns the loss, or NULL. */
static pt_var *tie_seed(pt_op *op, pt_error *error) {
    pt_var *seed = pt_op_output(op, "Out"), *loss = seed ? pt_var_primal(seed) : NULL;
    const pt_attr *value = pt_pir_numbers(op, "value");
    if (op->def != &pt_op_fill_constant || op->role != (PT_ROLE_BACKWARD | PT_ROLE_LOSS) || !loss || !value ||
        pt_op_input(op, "ValueTensor"))
        return NULL;
    pt_builder builder = {.block = op->block, .ops = &(pt_op_list){0}, .role = op->role, .error = error};
    PT_BUILD(&builder, fill_any_like, PT_IN("X", loss), PT_OUT("Out", seed), PT_INT("dtype", seed->dtype),
             pt_pir_passed_on(value, "value"));
    *op = *builder.last; /* it declares nothing, so it cannot fail */
    return loss;
}

/* An output that was not chosen is read by no op that runs. */
static void copy_to_all(pt_builder *builder, const pt_op *op) {
    const pt_slot *outputs = pt_slots_find(&op->outputs, "Out");
    for (size_t i = 0; outputs && i < outputs->count; i++)
        if (!pt_var_is_placeholder(outputs->at[i]))
            PT_BUILD(builder, assign, PT_IN("X", pt_op_input(op, "X")), PT_OUT("Out", outputs->at[i]));
}

static bool is_gradient_of_branch(const pt_op *op) {
    const pt_slot *inputs = pt_slots_find(&op->inputs, "Input"), *gradients = pt_slots_find(&op->outputs, "Input@GRAD");
    bool suits = op->def == &pt_op_conditional_block_grad && pt_op_int(op, "is_scalar_condition", false) &&
                 pt_op_input(op, "Cond") && pt_op_sub_block(op) && pt_op_sub_block(op)->index > op->block->index &&
                 !pt_op_input(op, "Arrays") && inputs && gradients && inputs->count == gradients->count;
    for (size_t i = 0; suits && i < inputs->count; i++)
        suits = pt_var_is_placeholder(gradients->at[i]) || inputs->at[i]->kind == PT_VAR_TENSOR;
    return suits;
}

static void build_branch(pt_builder *builder, pt_var *condition, const pt_block *body) {
    PT_BUILD(builder, conditional_block, PT_IN("Cond", condition), PT_INT("sub_block", body->index),
             PT_INT("is_scalar_condition", true));
}

/* A second branch on the same condition, which gives zeros for the gradients that it does not compute. What it reads of
 * the forward branch becomes a result of that. */
static void branch_again(pt_arena *scratch, pt_builder *builder, const pt_op *op) {
    const pt_slot *inputs = pt_slots_find(&op->inputs, "Input"), *gradients = pt_slots_find(&op->outputs, "Input@GRAD");
    pt_builder taken = {pt_op_sub_block(op), .error = builder->error};
    pt_builder skipped = {pt_block_new(op->block->program, op->block->index), .error = builder->error};
    pt_map written = {0};
    PT_EACH(inner, taken.block->ops)
        PT_EACH(slot, (*inner)->outputs)
            PT_EACH(var, *slot)
                *pt_map_slot(scratch, &written, 0, (*var)->name) = *var;
    for (size_t i = 0; i < inputs->count; i++) {
        pt_var *input = inputs->at[i], *gradient = gradients->at[i];
        pt_var *own = pt_map_get(&written, 0, pt_format(scratch, "%s" PT_GRAD_SUFFIX, input->name));
        if (pt_var_is_placeholder(gradient))
            continue;
        PT_BUILD(&skipped, fill_any_like, PT_IN("X", input), PT_OUT("Out", gradient));
        if (!own)
            PT_BUILD(&taken, fill_any_like, PT_IN("X", input), PT_OUT("Out", gradient));
        else if (own != gradient)
            PT_BUILD(&taken, assign, PT_IN("X", own), PT_OUT("Out", gradient));
    }
    build_branch(builder, pt_op_input(op, "Cond"), taken.block);
    build_branch(builder, PT_BUILD(builder, logical_not, PT_IN("X", pt_op_input(op, "Cond"))), skipped.block);
}

/* Outer blocks come first, while the ops within them still list what they write. */
static bool replace_gradients_of_branches(pt_arena *scratch, pt_program *program, pt_error *error) {
    pt_builder builder = {.error = error};
    for (size_t index = 0, count = program->blocks.count; index < count; index++) {
        builder.block = program->blocks.at[index];
        pt_op_list ops = builder.block->ops;
        builder.block->ops = (pt_op_list){0};
        PT_EACH(op, ops) {
            if ((*op)->def == &pt_op_select_output && ((*op)->role & PT_ROLE_BACKWARD) && pt_op_input(*op, "X"))
                copy_to_all(&builder, *op);
            else if (is_gradient_of_branch(*op))
                branch_again(scratch, &builder, *op);
            else
                pt_builder_emit(&builder, *op);
        }
    }
    return !builder.failed;
}

bool pt_pir_prepare_training(pt_arena *arena, pt_program *program, pt_error *error) {
    pt_arena *scratch = pt_arena_new(arena);
    pt_pir_pairs pairs = {.arena = scratch};
    pt_flow flow = pt_flow_of(scratch, program);
    pt_var_list losses = {0};
    PT_EACH(var, program->vars)
        pt_pir_lineage_of(&pairs, *var)->primal = pt_var_primal(*var);
    PT_EACH(step, flow.steps) {
        pt_op *op = step->op;
        pt_op *forward = pt_pir_forward_def(op->def) ? pt_pir_find_forward(&pairs, op) : NULL;
        if (forward) {
            take_operands(scratch, op, forward);
            fill_gaps(scratch, op, forward);
        }
        bool needs_name = !pt_op_attr(op, PT_PIR_OWN_SEED_ATTR);
        pt_var *loss = tie_seed(op, error);
        if (loss && needs_name)
            PT_PUSH(scratch, &losses, loss);
        pt_pir_note_op(&pairs, op);
    }
    if (!pt_program_outputs(scratch, program).count) /* only what is fetched has a name in PIR */
        PT_EACH(loss, losses)
            pt_block_append(program->blocks.at[0], pt_fetch_op_new(program, *loss, (size_t)(loss - losses.at)));
    bool done = replace_gradients_of_branches(scratch, program, error);
    pt_arena_free(scratch);
    return done;
}
