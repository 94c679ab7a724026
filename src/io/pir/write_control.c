/* The outer variables that a block writes become the values that its region yields. */
#include "io/pir/writer.h"

static bool is_array(const pt_var *var) {
    return var->kind == PT_VAR_TENSOR_ARRAY;
}

/* Weights and most arrays are changed in place, so they need no carrying. */
static pt_var_list carried_vars(pt_pir_writer *writer, const pt_block *block) {
    pt_var_list written = pt_pir_captures_of(writer->scratch, block).written, carried = {0};
    PT_EACH(var, written)
        if (is_array(*var) ? writer->replaced[(*var)->id] : ((*var)->kind == PT_VAR_TENSOR && !pt_var_is_stored(*var)))
            PT_PUSH(writer->scratch, &carried, *var);
    return carried;
}

/* Leaves room for a condition in front. A variable that has no value yet gets a dummy. */
static pt_pir_id *values_of(pt_pir_writer *writer, pt_var_list vars) {
    pt_pir_id *ids = PT_ARRAY(writer->scratch, pt_pir_id, vars.count + 1) + 1;
    for (size_t i = 0; i < vars.count; i++) {
        ids[i] = *pt_pir_held(writer, vars.at[i]);
        if (!ids[i])
            ids[i] = pt_pir_write_dummy(writer, vars.at[i]);
    }
    return ids;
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

static const pt_block *claim_body(pt_pir_writer *writer, const pt_op *op) {
    const pt_block *body = pt_op_sub_block(op);
    if (!body || body->index <= op->block->index || writer->written[body->index]) {
        pt_error_set(writer->error, PT_FAILED, "it has no block of its own");
        return NULL;
    }
    writer->written[body->index] = true;
    if (writer->depth < PT_PIR_DEEPEST_REGION)
        return body;
    pt_error_set(writer->error, PT_FAILED, "blocks are nested more than %d deep", PT_PIR_DEEPEST_REGION);
    return NULL;
}

static bool write_if(pt_pir_writer *writer, const pt_op *op) {
    pt_pir_id condition;
    if (!pt_op_int(op, "is_scalar_condition", false) || !pt_op_input(op, "Cond"))
        return pt_fail(writer->error, "its condition is not a scalar");
    const pt_block *body = claim_body(writer, op);
    if (!body || !pt_pir_use(writer, pt_op_input(op, "Cond"), &condition))
        return false;
    pt_var_list carried = carried_vars(writer, body);
    pt_pir_id *before = PT_ARRAY(writer->scratch, pt_pir_id, carried.count);
    for (size_t i = 0; i < carried.count; i++)
        before[i] = *pt_pir_held(writer, carried.at[i]);
    begin_regions(writer, "1.if", &condition, 1);
    begin_region(writer, (pt_var_list){0});
    pt_pir_write_ops(writer, body);
    end_region(writer, values_of(writer, carried), carried.count);
    begin_region(writer, (pt_var_list){0});
    for (size_t i = 0; i < carried.count; i++)
        before[i] =
            before[i] ? write_copy(writer, carried.at[i], before[i]) : pt_pir_write_dummy(writer, carried.at[i]);
    end_region(writer, before, carried.count);
    end_regions(writer, carried);
    return true;
}

static bool write_while(pt_pir_writer *writer, const pt_op *op) {
    const pt_var *condition = pt_op_input(op, "Condition");
    const pt_block *body = claim_body(writer, op);
    pt_pir_id first_condition;
    if (!body || !pt_pir_use(writer, condition, &first_condition))
        return false;
    pt_var_list carried = carried_vars(writer, body);
    pt_pir_id *initial = values_of(writer, carried) - 1;
    initial[0] = first_condition;
    begin_regions(writer, "1.while", initial, carried.count + 1);
    begin_region(writer, carried);
    pt_pir_write_ops(writer, body);
    pt_pir_id *next = values_of(writer, carried) - 1;
    next[0] = write_copy(writer, condition, *pt_pir_held(writer, condition));
    end_region(writer, next, carried.count + 1);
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
