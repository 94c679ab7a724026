/* PIR's regions yield values, whereas ProgramDesc's blocks assign to outer variables. */
#include "io/pir/reader.h"

static pt_var *new_like(pt_block *block, const char *stem, const pt_var *like) {
    const char *name = pt_format(block->program->arena, "%s.%zu", stem, block->program->vars.count);
    pt_var *var = pt_var_new(block, name, like->dtype, like);
    var->kind = like->kind;
    return var;
}

static pt_var *new_scopes(pt_block *block) {
    return new_like(block, "scopes", &(pt_var){.kind = PT_VAR_STEP_SCOPES, .dtype = PT_NO_DTYPE});
}

/* A size in which the two differ is no longer known. */
static void assign(pt_builder *builder, pt_var *to, pt_var *from) {
    pt_shape shape = pt_var_shape(to), other = pt_var_shape(from);
    for (int axis = 0; axis < shape.rank && shape.rank == other.rank; axis++)
        if (!pt_dims_agree(shape.dims[axis], other.dims[axis]))
            shape.dims[axis] = PT_UNKNOWN;
    pt_var_set_shape(to, &shape);
    PT_BUILD(builder, assign, PT_IN("X", from), PT_OUT("Out", to));
}

static bool define_results(pt_pir_reader *reader, const pt_pir_op *op, const char *stem, pt_var_list *vars) {
    for (size_t i = 0; i < json_array_size(op->results); i++) {
        pt_var *var = pt_pir_single(reader, pt_pir_define(reader, json_array_get(op->results, i), stem, NULL));
        if (!var)
            return false;
        PT_PUSH(reader->arena, vars, var);
    }
    return true;
}

/* All assignments happen at once, so a value that is itself a target is copied first. */
static bool assign_yielded(pt_pir_reader *reader, const pt_pir_op *yield, pt_var_list targets) {
    if (yield->operands.count != targets.count)
        return pt_fail(reader->error, "it yields %zu values instead of %zu", yield->operands.count, targets.count);
    pt_var **values = PT_ARRAY(reader->scratch, pt_var *, targets.count);
    for (size_t i = 0; i < targets.count; i++) {
        pt_var *value = values[i] = pt_pir_single(reader, yield->operands.at[i]);
        if (!value)
            return false;
        if (value != targets.at[i] && value->block == targets.at[i]->block && value->id >= targets.at[0]->id) {
            values[i] = new_like(reader->builder.block, "previous", value);
            assign(&reader->builder, values[i], value);
        }
    }
    for (size_t i = 0; i < targets.count; i++)
        if (values[i] != targets.at[i])
            assign(&reader->builder, targets.at[i], values[i]);
    return true;
}

/* The targets are the last variables that were declared, in order. */
static pt_block *read_region(pt_pir_reader *reader, const pt_pir_op *op, size_t index, pt_var_list targets) {
    pt_block *outer = reader->builder.block, *inner = pt_block_new(reader->program, outer->index);
    pt_pir_op yield = {0};
    reader->builder.block = inner;
    bool done = (++reader->depth <= PT_PIR_DEEPEST_REGION ||
                 pt_fail(reader->error, "regions are nested more than %d deep", PT_PIR_DEEPEST_REGION)) &&
                pt_pir_read_block(reader, pt_pir_region(op->json, index), &yield) &&
                assign_yielded(reader, &yield, targets);
    reader->depth--;
    reader->builder.block = outer;
    return done || pt_failed_at(reader->error, "region %zu", index) ? inner : NULL;
}

/* Arrays are changed in place, so they count as read too. */
static pt_pir_captures captures_of(pt_pir_reader *reader, const pt_block *block, bool rereads) {
    pt_pir_captures captures = pt_pir_captures_of(reader->scratch, block);
    pt_map read = {0};
    PT_EACH(var, captures.read)
        *pt_map_slot(reader->scratch, &read, 0, (*var)->name) = *var;
    PT_EACH(var, captures.written)
        if ((rereads || (*var)->kind == PT_VAR_TENSOR_ARRAY) && !pt_map_get(&read, 0, (*var)->name))
            PT_PUSH(reader->scratch, &captures.read, *var);
    return captures;
}

/* Each branch has variables of its own for the results. */
static bool read_branch(pt_pir_reader *reader, const pt_pir_op *op, size_t index, pt_var *condition,
                        pt_var_list results, pt_var_list *own) {
    for (size_t i = 0; i < results.count; i++)
        PT_PUSH(reader->arena, own, new_like(reader->builder.block, "branch", results.at[i]));
    const pt_block *block = read_region(reader, op, index, *own);
    if (!block)
        return false;
    pt_pir_captures used = captures_of(reader, block, false);
    PT_BUILD(&reader->builder, conditional_block, PT_IN("Cond", condition),
             PT_INS("Input", used.read.at, used.read.count), PT_OUTS("Out", used.written.at, used.written.count),
             PT_OUT("Scope", new_scopes(reader->builder.block)), PT_INT("sub_block", block->index),
             PT_INT("is_scalar_condition", true));
    return true;
}

static bool does_nothing(const json_t *block) {
    const json_t *ops = json_object_get(block, "ops");
    return json_is_array(ops) &&
           json_array_size(ops) <= (size_t)pt_equal(pt_pir_tag(json_array_get(ops, 0)), "2.yield");
}

/* As Paddle 2 exports it, which is the only form that OpenVINO reads rightly. */
bool pt_pir_read_if(pt_pir_reader *reader, const pt_pir_op *op) {
    pt_builder *b = &reader->builder;
    pt_var *condition = pt_pir_single(reader, op->operands.at[0]), *mask = NULL;
    pt_var_list results = {0}, if_true = {0}, if_false = {0};
    if (!condition || !define_results(reader, op, "if", &results))
        return false;
    if (!results.count && does_nothing(pt_pir_region(op->json, 1)))
        return read_branch(reader, op, 0, condition, results, &if_true);
    pt_var *otherwise = PT_BUILD(b, logical_not, PT_IN("X", condition));
    if (results.count)
        pt_build_cast(b, condition, mask = pt_var_new(b->block, "mask", PT_INT32, condition));
    if (!otherwise || !read_branch(reader, op, 0, condition, results, &if_true) ||
        !read_branch(reader, op, 1, otherwise, results, &if_false))
        return false;
    for (size_t i = 0; i < results.count; i++) {
        pt_var *choices[] = {if_false.at[i], if_true.at[i]};
        PT_BUILD(b, select_input, PT_INS("X", choices, 2), PT_IN("Mask", mask), PT_OUT("Out", results.at[i]));
    }
    return true;
}

bool pt_pir_read_while(pt_pir_reader *reader, const pt_pir_op *op) {
    const json_t *arguments = json_object_get(pt_pir_region(op->json, 0), "args");
    const pt_var *first_condition = pt_pir_single(reader, op->operands.at[0]);
    if (!first_condition)
        return false;
    pt_var_list carried = {0};
    PT_PUSH(reader->arena, &carried, new_like(reader->builder.block, "condition", first_condition));
    if (!define_results(reader, op, "while", &carried))
        return false;
    if (op->operands.count != carried.count || json_array_size(arguments) + 1 != carried.count)
        return pt_fail(reader->error, "its operands, block arguments and results differ in number");
    for (size_t i = 0; i < carried.count; i++) {
        pt_var *initial = pt_pir_single(reader, op->operands.at[i]);
        pt_pir_value argument = {.vars = {&carried.at[i], 1, 1}};
        if (!initial || (i && !pt_pir_define(reader, json_array_get(arguments, i - 1), NULL, &argument)))
            return false;
        assign(&reader->builder, carried.at[i], initial);
    }
    const pt_block *body = read_region(reader, op, 0, carried);
    if (!body)
        return false;
    pt_pir_captures used = captures_of(reader, body, true);
    PT_BUILD(&reader->builder, while, PT_IN("Condition", carried.at[0]), PT_INS("X", used.read.at, used.read.count),
             PT_OUTS("Out", used.written.at, used.written.count),
             PT_OUT("StepScopes", new_scopes(reader->builder.block)), PT_INT("sub_block", body->index));
    return true;
}
