/* The outer variables that a block writes become the values that its region yields. */
#include "io/pir/writer.h"

static bool is_array(const pt_var *var) {
    return var->kind == PT_VAR_TENSOR_ARRAY;
}

typedef struct value_type {
    pt_dtype dtype;
    pt_shape shape;
} value_type;

static value_type type_of(const pt_var *var) {
    return (value_type){var->dtype, pt_var_shape(var)};
}

static void set_type(pt_var *var, value_type type) {
    pt_var_set_dtype(var, type.dtype);
    pt_var_set_shape(var, &type.shape);
}

/* The type that describes both or, if there is none, the first. */
static value_type joined(value_type a, value_type b) {
    for (int axis = 0; axis < a.shape.rank && a.shape.rank == b.shape.rank; axis++)
        if (a.shape.dims[axis] != b.shape.dims[axis])
            a.shape.dims[axis] = PT_UNKNOWN;
    return a;
}

/* A variable that regions write, with what it held before them. */
typedef struct change {
    pt_var *var;
    pt_pir_id before;
    value_type type_before, type_after;
    bool has_type_after;
} change;

typedef struct changes {
    PT_VEC(change) carried, others;
} changes;

/* Weights and most arrays are changed in place, so they need no carrying. In a loop, any read may be a later one. */
static bool is_carried(const pt_pir_writer *writer, const pt_var *var, const pt_step *first, const pt_step *last) {
    const pt_pir_var_facts *facts = &writer->facts[var->id];
    bool is_outer = var->block->index <= first->op->block->index;
    return (is_array(var) ? facts->is_replaced : var->kind == PT_VAR_TENSOR && !pt_var_is_stored(var)) &&
           facts->read_before > (writer->loops && is_outer ? 0 : last->end);
}

/* What the blocks of these two ops, which may be one, write. */
static changes changes_by(pt_pir_writer *writer, const pt_step *first, const pt_step *last) {
    changes found = {0};
    writer->listings++;
    for (const pt_step *step = first + 1; step < writer->flow.steps.at + last->end; step++) {
        PT_EACH(use, step->outputs) {
            pt_var *var = *use->place;
            if (writer->facts[var->id].listed_in == writer->listings)
                continue;
            writer->facts[var->id].listed_in = writer->listings;
            change made = {var, *pt_pir_held(writer, var), .type_before = type_of(var)};
            if (is_carried(writer, var, first, last))
                PT_PUSH(writer->scratch, &found.carried, made);
            else
                PT_PUSH(writer->scratch, &found.others, made);
        }
    }
    return found;
}

static void undo(pt_pir_writer *writer, const change *each) {
    *pt_pir_held(writer, each->var) = each->before;
    if (each->before)
        set_type(each->var, each->type_before);
}

static void undo_all(pt_pir_writer *writer, changes all) {
    PT_EACH(each, all.carried)
        undo(writer, each);
    PT_EACH(each, all.others)
        undo(writer, each);
}

static pt_var_list carried_vars(pt_pir_writer *writer, changes all) {
    pt_var_list vars = {0};
    PT_EACH(each, all.carried)
        PT_PUSH(writer->scratch, &vars, each->var);
    return vars;
}

static void begin_regions(pt_pir_writer *writer, const char *name, const pt_pir_id *operands, size_t count) {
    pt_pir_begin_op(writer, name, operands, count);
    pt_text_add(&writer->text, "],\"regions\":[");
    writer->depth++;
}

static void begin_region(pt_pir_writer *writer, pt_var_list arguments) {
    int number = ++writer->regions;
    pt_pir_add_separator(writer);
    pt_text_printf(&writer->text, "{\"#\":\"region_%d\",\"blocks\":[{\"#\":\"block_%d\",\"args\":[", number, number);
    PT_EACH(var, arguments) {
        pt_pir_add_separator(writer);
        pt_text_printf(&writer->text, "{\"#\":%lld,\"TT\":", (long long)--writer->last_argument);
        pt_pir_add_type(writer, var, 1, false);
        pt_text_add(&writer->text, "}");
        *pt_pir_held(writer, *var) = writer->last_argument;
    }
    pt_text_add(&writer->text, "],\"ops\":[");
}

static void end_region(pt_pir_writer *writer, const pt_pir_id *yielded, size_t count) {
    pt_pir_begin_op(writer, "2.yield", yielded, count);
    pt_pir_begin_results(writer);
    pt_pir_end_op(writer);
    pt_text_add(&writer->text, "]}]}");
}

static void end_regions(pt_pir_writer *writer, pt_var_list results) {
    pt_pir_id first = writer->last_result + 1;
    writer->depth--;
    pt_pir_begin_results(writer);
    PT_EACH(var, results)
        pt_pir_add_result(writer, var, 1, false);
    pt_pir_end_op(writer);
    for (size_t i = 0; i < results.count; i++)
        pt_pir_store(writer, results.at[i], first + (pt_pir_id)i);
}

/* Paddle lets a result share the memory of what was yielded, which an in-place op could then change. */
static pt_pir_id write_copy(pt_pir_writer *writer, const pt_var *like, pt_pir_id id) {
    pt_pir_begin_op(writer, is_array(like) ? "1.assign_array" : "1.assign", &id, 1);
    return pt_pir_end_with(writer, like);
}

/* The step of the op that runs the block. Each block is written once. */
static const pt_step *claim_body(pt_pir_writer *writer, const pt_op *op, const pt_block *body) {
    const pt_step *owner = body && body->index > op->block->index ? writer->owners[body->index] : NULL;
    if (!owner || owner->op->block != op->block) {
        pt_error_set(writer->error, PT_FAILED, "it has no block of its own");
        return NULL;
    }
    writer->owners[body->index] = NULL;
    if (writer->depth < PT_PIR_DEEPEST_REGION)
        return owner;
    pt_error_set(writer->error, PT_FAILED, "blocks are nested more than %d deep", PT_PIR_DEEPEST_REGION);
    return NULL;
}

/* A variable that has no value in this branch gets a dummy. */
static void write_branch(pt_pir_writer *writer, const pt_block *body, changes all) {
    pt_pir_ids yielded = {0};
    begin_region(writer, (pt_var_list){0});
    if (body)
        pt_pir_write_ops(writer, body);
    PT_EACH(each, all.carried) {
        pt_pir_id id = *pt_pir_held(writer, each->var);
        if (id) {
            each->type_after = joined(each->has_type_after ? each->type_after : type_of(each->var), type_of(each->var));
            each->has_type_after = true;
        }
        PT_PUSH(writer->scratch, &yielded,
                !id                  ? pt_pir_write_dummy(writer, each->var)
                : id == each->before ? write_copy(writer, each->var, id)
                                     : id);
    }
    end_region(writer, yielded.at, yielded.count);
    undo_all(writer, all);
}

static bool write_if(pt_pir_writer *writer, const pt_op *op) {
    if (pt_op_attr(op, PT_PIR_IS_ELSE_ATTR))
        return true;
    pt_pir_id condition;
    if (!pt_op_int(op, "is_scalar_condition", false) || !pt_op_input(op, "Cond"))
        return pt_fail(writer->error, "its condition is not a scalar");
    const pt_block *otherwise = pt_program_block(writer->program, pt_op_int(op, PT_PIR_ELSE_ATTR, -1));
    const pt_step *first = claim_body(writer, op, pt_op_sub_block(op));
    const pt_step *last = first && otherwise ? claim_body(writer, op, otherwise) : first;
    if (!last || !pt_pir_use(writer, pt_op_input(op, "Cond"), &condition))
        return false;
    changes all = changes_by(writer, first, last);
    begin_regions(writer, "1.if", &condition, 1);
    write_branch(writer, pt_op_sub_block(op), all);
    write_branch(writer, otherwise, all);
    PT_EACH(each, all.carried)
        if (each->has_type_after)
            set_type(each->var, each->type_after);
    end_regions(writer, carried_vars(writer, all));
    return true;
}

/* In Paddle 2 a loop's variable may change its shape, or start as a placeholder of another type. In PIR it has one
 * type, which is found by inferring the body once. */
static void choose_loop_types(pt_pir_writer *writer, const pt_step *loop, changes all) {
    for (const pt_step *step = loop + 1; step < writer->flow.steps.at + loop->end; step++)
        if (step->op->def)
            pt_pir_settle(writer, step->op);
    PT_EACH(each, all.carried)
        each->type_after = each->before ? joined(type_of(each->var), each->type_before) : type_of(each->var);
    undo_all(writer, all);
}

static pt_pir_id write_first_value(pt_pir_writer *writer, const change *each) {
    pt_var *var = each->var;
    value_type from = each->type_before, to = each->type_after;
    set_type(var, to);
    if (!each->before)
        return pt_pir_write_dummy(writer, var);
    if (from.dtype == to.dtype || is_array(var))
        return from.shape.rank == to.shape.rank && !is_array(var) ? each->before
                                                                  : write_copy(writer, var, each->before);
    pt_pir_begin_op(writer, "1.cast", &each->before, 1);
    pt_pir_add_int_attr(writer, "dtype", PT_PIR_DTYPE, to.dtype);
    return pt_pir_end_with(writer, var);
}

static bool write_while(pt_pir_writer *writer, const pt_op *op) {
    const pt_var *condition = pt_op_input(op, "Condition");
    const pt_step *loop = claim_body(writer, op, pt_op_sub_block(op));
    pt_pir_id first_condition;
    if (!loop || !pt_pir_use(writer, condition, &first_condition))
        return false;
    writer->loops++;
    changes all = changes_by(writer, loop, loop);
    choose_loop_types(writer, loop, all);
    pt_var_list carried = carried_vars(writer, all);
    pt_pir_id *values = PT_ARRAY(writer->scratch, pt_pir_id, carried.count + 1);
    values[0] = first_condition;
    for (size_t i = 0; i < carried.count; i++)
        values[i + 1] = write_first_value(writer, &all.carried.at[i]);
    begin_regions(writer, "1.while", values, carried.count + 1);
    begin_region(writer, carried);
    pt_pir_write_ops(writer, pt_op_sub_block(op));
    values[0] = write_copy(writer, condition, *pt_pir_held(writer, condition));
    for (size_t i = 0; i < carried.count; i++)
        values[i + 1] = *pt_pir_held(writer, carried.at[i]);
    end_region(writer, values, carried.count + 1);
    writer->loops--;
    PT_EACH(each, all.others)
        undo(writer, each);
    PT_EACH(each, all.carried)
        set_type(each->var, joined(each->type_after, type_of(each->var)));
    end_regions(writer, carried);
    return true;
}

static bool write_select(pt_pir_writer *writer, const pt_op *op) {
    const pt_slot *choices = pt_slots_find(&op->inputs, "X");
    pt_var *mask = pt_op_input(op, "Mask"), *out = pt_op_output(op, "Out");
    pt_pir_id condition, values[2];
    if (choices->count != PT_COUNT(values))
        return pt_fail(writer->error, "with %zu choices", choices->count);
    if (!pt_pir_use(writer, mask, &condition) || !pt_pir_use(writer, choices->at[0], &values[0]) ||
        !pt_pir_use(writer, choices->at[1], &values[1]))
        return false;
    pt_pir_begin_op(writer, "1.cast", &condition, 1);
    pt_pir_add_int_attr(writer, "dtype", PT_PIR_DTYPE, PT_BOOL);
    condition = pt_pir_end_with(writer, &(pt_var){.dtype = PT_BOOL, .dims = mask->dims});
    begin_regions(writer, "1.if", &condition, 1);
    for (size_t choice = PT_COUNT(values); choice-- > 0;) {
        begin_region(writer, (pt_var_list){0});
        end_region(writer, &(pt_pir_id){write_copy(writer, choices->at[choice], values[choice])}, 1);
    }
    end_regions(writer, (pt_var_list){&out, 1, 1});
    return true;
}

const pt_pir_irregular pt_pir_via_if = {.write = write_if};
const pt_pir_irregular pt_pir_via_select = {.write = write_select};
const pt_pir_irregular pt_pir_via_while = {.write = write_while};
