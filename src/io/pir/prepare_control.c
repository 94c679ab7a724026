/* Before writing, control flow is brought into the forms that PIR has. */
#include "io/pir/writer.h"

#include "ops/all.gen.h"

typedef struct preparer {
    pt_flow flow; /* of the program as it came, less the reads that have been merged away */
    size_t var_count;
    pt_builder builder;
    const pt_op *then, *otherwise; /* the latest two branches of the present block that were merged */
} preparer;

static pt_usage usage_of(const preparer *p, const pt_var *var) {
    return var && var->id < p->var_count ? p->flow.vars[var->id] : (pt_usage){0};
}

static pt_op *sole_writer(const preparer *p, const pt_var *var) {
    return usage_of(p, var).writes == 1 ? p->flow.steps.at[usage_of(p, var).last_write].op : NULL;
}

/* Whether the variable always holds what such an op makes of the condition. */
static bool follows_condition(const preparer *p, const pt_var *var, const pt_op_def *def, const pt_var *condition) {
    const pt_op *maker = sole_writer(p, var);
    return maker && maker->def == def && pt_op_input(maker, "X") == condition && usage_of(p, condition).writes <= 1;
}

static bool is_branch(const pt_op *op) {
    const pt_block *body = pt_op_sub_block(op);
    return (op->def == &pt_op_conditional_block || op->def == &pt_op_conditional_block_infer) && body &&
           body->index > op->block->index;
}

static bool is_scalar_branch(const pt_op *op) {
    return is_branch(op) && pt_op_int(op, "is_scalar_condition", false) && pt_op_input(op, "Cond");
}

/* Without a scalar condition, the block runs unless one of its inputs is empty. */
static void give_scalar_condition(pt_builder *b, pt_op *op) {
    const pt_slot *inputs = pt_slots_find(&op->inputs, "Input");
    pt_var *skips = PT_BUILD(b, fill_constant, PT_INT("dtype", PT_BOOL));
    for (size_t i = 0; inputs && i < inputs->count; i++) {
        pt_var *is_empty = PT_BUILD(b, is_empty, PT_IN("X", inputs->at[i]));
        skips = PT_BUILD(b, logical_or, PT_IN("X", skips), PT_IN("Y", is_empty));
    }
    pt_var *runs = PT_BUILD(b, logical_not, PT_IN("X", skips));
    if (runs) {
        pt_op_set_input(op, "Cond", runs);
        pt_op_set_int(op, "is_scalar_condition", PT_ATTR_BOOL, true);
    }
}

/* The branch itself writes the result that would be chosen afterwards. */
static void yield_choice(const preparer *p, pt_block *body, pt_var *choice, pt_var *result) {
    pt_op *maker = sole_writer(p, choice);
    if (maker && maker->block == body && maker->def == &pt_op_assign && usage_of(p, choice).reads == 1)
        pt_op_set_output(maker, "Out", result);
    else
        PT_BUILD((&(pt_builder){.block = body, .error = p->builder.error}), assign, PT_IN("X", choice),
                 PT_OUT("Out", result));
}

/* Then nothing minds if the variable gets its value a little earlier. */
static bool starts_with(const preparer *p, const pt_var *var, const pt_op *op) {
    pt_usage usage = usage_of(p, var);
    return usage.writes && !usage.starts_with_value && p->flow.steps.at[usage.first_write].op == op;
}

static bool merge_selection(const preparer *p, const pt_op *op, const pt_op *then, const pt_op *otherwise) {
    const pt_slot *choices = op->def == &pt_op_select_input ? pt_slots_find(&op->inputs, "X") : NULL;
    pt_var *mask = pt_op_input(op, "Mask"), *result = pt_op_output(op, "Out");
    if (!choices || choices->count != 2 || !starts_with(p, result, op) ||
        !follows_condition(p, mask, &pt_op_cast, pt_op_input(then, "Cond")))
        return false;
    yield_choice(p, pt_op_sub_block(then), choices->at[1], result);
    yield_choice(p, pt_op_sub_block(otherwise), choices->at[0], result);
    p->flow.vars[mask->id].reads--;
    return true;
}

static bool is_made_in(const preparer *p, const pt_var *var, const pt_op *branch) {
    return sole_writer(p, var) && sole_writer(p, var)->block == pt_op_sub_block(branch);
}

/* Other ops, such as casts, may stand before it, unless they make what it chooses from. */
static bool merge_later_selection(const preparer *p, const pt_op *op) {
    const pt_slot *choices = p->then && op->def == &pt_op_select_input ? pt_slots_find(&op->inputs, "X") : NULL;
    return choices && choices->count == 2 && is_made_in(p, choices->at[1], p->then) &&
           is_made_in(p, choices->at[0], p->otherwise) && merge_selection(p, op, p->then, p->otherwise);
}

/* Paddle 2 spells an `if` as a branch on a condition, one on its negation, and a select_input for each result. This
 * makes one op of those that start at `first`, and returns where they end. */
static size_t merge_branches(preparer *p, pt_op_list ops, size_t first) {
    pt_op *then = ops.at[first], *otherwise = NULL;
    const pt_var *condition = pt_op_input(then, "Cond");
    size_t end = first + 1;
    for (; end < ops.count; end++) {
        pt_op *op = ops.at[end];
        const pt_var *out = pt_op_output(op, "Out");
        if ((op->def == &pt_op_logical_not || op->def == &pt_op_cast) && follows_condition(p, out, op->def, condition))
            pt_builder_emit(&p->builder, op);
        else if (!otherwise && is_scalar_branch(op) &&
                 follows_condition(p, pt_op_input(op, "Cond"), &pt_op_logical_not, condition))
            otherwise = op;
        else if (!otherwise || !merge_selection(p, op, then, otherwise))
            break;
    }
    pt_builder_emit(&p->builder, then);
    if (otherwise) {
        pt_op_set_int(then, PT_PIR_ELSE_ATTR, PT_ATTR_INT, pt_op_sub_block(otherwise)->index);
        p->flow.vars[pt_op_input(otherwise, "Cond")->id].reads--;
        pt_op_set_input(otherwise, "Cond", NULL);
        pt_op_set_int(otherwise, PT_PIR_IS_ELSE_ATTR, PT_ATTR_BOOL, true);
        pt_builder_emit(&p->builder, otherwise);
        p->then = then;
        p->otherwise = otherwise;
    }
    return end;
}

static bool joins_unequal_items(const preparer *p, const pt_op *op) {
    return op->def == &pt_op_tensor_array_to_tensor && !pt_op_int(op, "use_stack", false) &&
           !pt_op_int(op, PT_PIR_EQUAL_ITEMS_ATTR, false) && !usage_of(p, pt_op_output(op, "OutIndex")).reads &&
           pt_op_input(op, "X") && pt_op_output(op, "Out");
}

/* Reads an item, and tells in `has_more` whether another follows. */
static pt_var *take_item(pt_builder *b, pt_var *array, const pt_var *like, pt_var *position, pt_var *has_more) {
    pt_var *item = pt_var_new(b->block, "item", like->dtype, like);
    PT_BUILD(b, read_from_array, PT_IN("X", array), PT_IN("I", position), PT_OUT("Out", item));
    PT_BUILD(b, scale, PT_IN("X", position), PT_OUT("Out", position), PT_FLOAT("bias", 1));
    pt_var *length = PT_BUILD(b, lod_array_length, PT_IN("X", array));
    PT_BUILD(b, less_than, PT_IN("X", position), PT_IN("Y", length), PT_OUT("Out", has_more));
    return item;
}

/* Paddle 3 joins the items of an array only if they have one shape. */
static void join_in_a_loop(pt_builder *b, const pt_op *op) {
    pt_var *array = pt_op_input(op, "X"), *out = pt_op_output(op, "Out");
    pt_var *whole = pt_var_new(b->block, "joined", out->dtype, out->dims.count ? out : array);
    pt_pir_forget_sizes(whole);
    pt_var *position = PT_BUILD(b, fill_constant, PT_INT_LIST("shape", PT_INTS(1)), PT_INT("dtype", PT_INT64));
    pt_var *has_more = pt_var_new(b->block, "has_more", PT_BOOL, position);
    PT_BUILD(b, assign, PT_IN("X", take_item(b, array, whole, position, has_more)), PT_OUT("Out", whole));
    pt_builder body = {pt_block_new(b->block->program, b->block->index), .error = b->error, .failed = b->failed};
    pt_var *parts[] = {whole, take_item(&body, array, whole, position, has_more)};
    PT_BUILD(&body, concat, PT_INS("X", parts, 2), PT_OUT("Out", whole), PT_INT("axis", pt_op_int(op, "axis", 0)));
    b->failed = body.failed;
    PT_BUILD(b, while, PT_IN("Condition", has_more), PT_INT("sub_block", body.block->index));
    PT_BUILD(b, assign, PT_IN("X", whole), PT_OUT("Out", out));
}

/* The negations and masks that only the merged ops read. */
static void drop_unread(const preparer *p, const pt_usage *before, pt_op_list *ops) {
    size_t kept = 0;
    PT_EACH(op, *ops) {
        const pt_var *out = pt_op_output(*op, "Out");
        if (sole_writer(p, out) != *op || !before[out->id].reads || usage_of(p, out).reads || pt_var_is_stored(out))
            ops->at[kept++] = *op;
    }
    ops->count = kept;
}

static bool prepare_block(preparer *p, pt_block *block) {
    pt_op_list ops = block->ops;
    block->ops = (pt_op_list){0};
    p->builder.block = block;
    p->then = p->otherwise = NULL;
    for (size_t i = 0, next; i < ops.count; i = next) {
        pt_op *op = ops.at[i];
        next = i + 1;
        if (is_branch(op) && !pt_op_int(op, "is_scalar_condition", false))
            give_scalar_condition(&p->builder, op);
        if (is_scalar_branch(op))
            next = merge_branches(p, ops, i);
        else if (joins_unequal_items(p, op))
            join_in_a_loop(&p->builder, op);
        else if (!merge_later_selection(p, op))
            pt_builder_emit(&p->builder, op);
        if (p->builder.failed)
            return pt_failed_at(p->builder.error, "block %d, op %zu (%s)", block->index, i, op->type);
    }
    return true;
}

static bool has_work(const pt_program *program) {
    PT_EACH(op, program->blocks.at[0]->ops)
        if ((*op)->def == &pt_op_tensor_array_to_tensor)
            return true;
    return program->blocks.count > 1;
}

bool pt_pir_prepare_control(pt_arena *arena, pt_program *program, pt_error *error) {
    if (!has_work(program))
        return true;
    pt_arena *scratch = pt_arena_new(arena);
    preparer p = {pt_flow_of(scratch, program), program->vars.count, .builder = {.error = error}};
    const pt_usage *before = pt_duplicate(scratch, p.flow.vars, p.var_count, sizeof(pt_usage));
    bool done = true;
    for (size_t index = 0, count = program->blocks.count; done && index < count; index++)
        done = prepare_block(&p, program->blocks.at[index]);
    PT_EACH(block, program->blocks)
        drop_unread(&p, before, &(*block)->ops);
    pt_arena_free(scratch);
    return done;
}
