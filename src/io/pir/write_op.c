/* An ordinary op, written by the first spelling that says all that the op does. */
#include "io/pir/writer.h"

#include "io/pir/versions.h"
#include "ops/call.h"
#include "ops/types.h"

static const pt_attr *value_of(const pt_op *op, const pt_attr_def *def) {
    const pt_attr *attr = pt_op_attr(op, def->fallback.name);
    bool names_no_var = attr && pt_attr_holds_vars(attr) && !attr->count;
    return attr && !names_no_var ? attr : &def->fallback;
}

static pt_slot slot_of(const pt_slot_list *slots, const pt_slot_def *def) {
    const pt_slot *slot = def ? pt_slots_find(slots, def->name) : NULL;
    return slot && !(slot->count == 1 && pt_var_is_placeholder(slot->at[0])) ? *slot : (pt_slot){0};
}

static pt_slot operand_slot(const pt_op *op, const pt_pir_port *port) {
    return slot_of(port->is_output ? &op->outputs : &op->inputs, port->slot);
}

/* Attributes that only choose among a back end's kernels. */
static bool is_hint(const char *name) {
    static const char *const names[] = {"use_mkldnn", "use_cudnn", "force_cpu", "place_type"};
    for (size_t i = 0; i < PT_COUNT(names); i++)
        if (pt_equal(name, names[i]))
            return true;
    return false;
}

static bool is_operand(const pt_pir_spelling *spelling, const char *attr) {
    PT_EACH(port, spelling->operands)
        if (port->attr && pt_equal(port->attr->fallback.name, attr))
            return true;
    return false;
}

static bool check_attr(const pt_pir_spelling *spelling, const pt_op *op, const pt_attr_def *def, pt_error *error) {
    const char *name = def->fallback.name;
    const pt_attr *value = value_of(op, def), *expected = &def->fallback;
    bool accounted = (def->flags & PT_ATTR_CONSTANT) || is_hint(name) || is_operand(spelling, name), spelled = false;
    PT_EACH(ignored, spelling->ignored)
        accounted |= *ignored == def;
    PT_EACH(attr, spelling->attrs)
        spelled |= attr->source == def;
    PT_EACH(condition, spelling->conditions)
        if (pt_equal(condition->name, name))
            expected = condition;
    if (accounted && expected == &def->fallback)
        return true;
    if (pt_attr_holds_vars(value))
        return pt_fail(error, "%s comes from a tensor", name);
    if (spelled)
        return value->count || pt_attr_type_info_of(def->fallback.type)->is_list ||
               pt_fail(error, "%s has no value", name);
    return pt_pir_attrs_equal(value, expected) || pt_fail(error, "with this value of %s", name);
}

static bool names_input(const pt_pir_spelling *spelling, const char *name) {
    PT_EACH(port, spelling->operands)
        if (port->slot && pt_equal(port->slot->name, name))
            return true;
    return false;
}

/* A gradient op of PIR may do without a forward value, unless that is what another of its spellings is for. */
static bool does_without(const pt_pir_spelling *spelling, const pt_slot_def *def) {
    bool is_needed = !spelling->def->forward || (def && (def->flags & (PT_SLOT_GRADIENT | PT_SLOT_OVERRIDE)));
    pt_pir_spellings others = pt_pir_column_of(spelling->def->type).spellings;
    PT_EACH(other, others)
        is_needed |= def && names_input(*other, def->name);
    PT_EACH(ignored, spelling->ignored)
        if (spelling->def->forward && def && def->overridden && pt_equal((*ignored)->fallback.name, def->overridden))
            return true;
    return !is_needed;
}

static bool check_input(const pt_pir_spelling *spelling, const pt_slot *slot, pt_error *error) {
    const pt_slot_def *def = pt_input_def(spelling->def, slot->name);
    return !slot->count || names_input(spelling, slot->name) ||
           (def && def->overridden && is_operand(spelling, def->overridden)) || does_without(spelling, def) ||
           pt_fail(error, "with input %s", slot->name);
}

static bool check_in_place(const pt_pir_spelling *spelling, const pt_op *op, const pt_pir_port *result,
                           pt_error *error) {
    pt_slot output = slot_of(&op->outputs, result->slot);
    pt_slot input = operand_slot(op, &spelling->operands.at[result->overwrites]);
    bool same = output.count == input.count;
    for (size_t i = 0; same && i < output.count; i++)
        same = output.at[i] == input.at[i];
    return same || !output.count || pt_fail(error, "%s is not the variable that it updates", output.name);
}

static bool fits(const pt_pir_spelling *spelling, const pt_op *op, pt_error *error) {
    pt_slot first = spelling->operands.count ? operand_slot(op, spelling->operands.at) : (pt_slot){0};
    if (spelling->is_for_arrays != (first.count && first.at[0]->kind == PT_VAR_TENSOR_ARRAY))
        return pt_fail(error, "on %s", spelling->is_for_arrays ? "a tensor" : "an array");
    PT_EACH(def, spelling->def->attrs)
        if (!check_attr(spelling, op, def, error))
            return false;
    PT_EACH(slot, op->inputs)
        if (!check_input(spelling, slot, error))
            return false;
    PT_EACH(port, spelling->operands)
        if (port->slot && !(port->slot->flags & PT_SLOT_OPTIONAL) && !operand_slot(op, port).count)
            return pt_fail(error, "without input %s", port->slot->name);
    PT_EACH(port, spelling->results)
        if (port->overwrites >= 0 && !check_in_place(spelling, op, port, error))
            return false;
    return true;
}

/* No variables give the absent operand. */
static bool use_all(pt_pir_writer *writer, pt_var *const *vars, size_t count, bool is_tuple, pt_pir_id *id) {
    pt_pir_id *elements = PT_ARRAY(writer->scratch, pt_pir_id, count + 1);
    for (size_t i = 0; i < count; i++)
        if (!pt_pir_use(writer, vars[i], &elements[i]))
            return false;
    *id = elements[0];
    if (is_tuple && count) {
        pt_pir_begin_op(writer, "0.combine", elements, count);
        pt_pir_begin_results(writer);
        *id = pt_pir_add_result(writer, vars, count, true);
        pt_pir_end_op(writer);
    }
    return true;
}

static pt_pir_id write_int_array(pt_pir_writer *writer, const pt_attr *value) {
    pt_pir_begin_op(writer, "1.full_int_array", NULL, 0);
    pt_pir_add_attr(writer, &(pt_pir_attr){.name = "value", .type = PT_ATTR_LONGS}, value);
    pt_pir_add_int_attr(writer, "dtype", PT_PIR_DTYPE, PT_INT64);
    pt_pir_add_int_attr(writer, "place", PT_PIR_PLACE, true);
    return pt_pir_end_with(writer, &(pt_var){.dtype = PT_INT64, .dims = PT_INTS(value->count)});
}

static bool write_attr_operand(pt_pir_writer *writer, const pt_op *op, const pt_attr_def *def, pt_pir_id *id) {
    PT_EACH(source, op->def->inputs) {
        pt_slot slot = slot_of(&op->inputs, source);
        if (slot.count && source->overridden && pt_equal(source->overridden, def->fallback.name))
            return use_all(writer, slot.at, slot.count, source->flags & PT_SLOT_LIST, id);
    }
    const pt_attr *value = value_of(op, def);
    if (pt_attr_holds_vars(value))
        return use_all(writer, value->vars, value->count, value->type == PT_ATTR_VARS, id);
    if (pt_attr_type_info_of(def->fallback.type)->is_list) {
        *id = write_int_array(writer, value);
        return true;
    }
    if (!value->count)
        return pt_fail(writer->error, "%s has no value", def->fallback.name);
    pt_dtype dtype = value->type == PT_ATTR_INT     ? PT_INT32
                     : value->type == PT_ATTR_LONG  ? PT_INT64
                     : value->type == PT_ATTR_FLOAT ? PT_FP32
                                                    : PT_FP64;
    *id = pt_pir_write_full(writer, &(pt_var){.dtype = dtype, .dims = PT_INTS(1)}, value, true);
    return true;
}

static bool write_operand(pt_pir_writer *writer, const pt_op *op, const pt_pir_port *port, pt_pir_id *id) {
    if (port->attr)
        return write_attr_operand(writer, op, port->attr, id);
    if (port->is_scratch) {
        *id = pt_pir_write_dummy(writer, &(pt_var){.dtype = PT_UINT8, .dims = PT_INTS(0)});
        return true;
    }
    pt_slot slot = operand_slot(op, port);
    return use_all(writer, slot.at, slot.count, port->slot && (port->slot->flags & PT_SLOT_LIST), id);
}

typedef struct result {
    pt_slot slot;
    bool is_tuple;
    bool is_kept; /* its variables take it as their value */
    pt_pir_id id;
} result;

/* Ends the op. */
static void write_results(pt_pir_writer *writer, result *results, size_t count) {
    pt_pir_begin_results(writer);
    for (result *each = results; each < results + count; each++)
        each->id = pt_pir_add_result(writer, each->slot.at, each->slot.count, each->is_tuple);
    if (writer->is_startup && count && results->slot.count && pt_var_is_stored(results->slot.at[0]))
        pt_pir_end_persistable(writer, count);
    else
        pt_pir_end_op(writer);
    for (const result *each = results; each < results + count; each++) {
        if (!each->is_kept || !each->slot.count)
            continue;
        pt_pir_id first = each->is_tuple ? writer->last_result + 1 : each->id;
        if (each->is_tuple) {
            pt_pir_begin_op(writer, "0.split", &each->id, 1);
            pt_pir_begin_results(writer);
            PT_EACH(var, each->slot)
                pt_pir_add_result(writer, var, 1, false);
            pt_pir_end_op(writer);
        }
        for (size_t i = 0; i < each->slot.count; i++)
            pt_pir_store(writer, each->slot.at[i], first + (pt_pir_id)i);
    }
}

/* Paddle's kernels also write the outputs that an op leaves out, so those need a type too. */
static pt_slot unwanted_output(pt_pir_writer *writer, const pt_op *op, const pt_slot_def *def) {
    static const int64_t unknown_size[] = {PT_UNKNOWN};
    pt_dtype precision = pt_op_precision(op), dtype = def ? pt_output_dtype(op, def, precision) : precision;
    pt_var **var = PT_NEW(writer->scratch, pt_var *);
    *var = PT_NEW(writer->scratch, pt_var);
    **var = (pt_var){.dtype = dtype == PT_NO_DTYPE ? PT_FP32 : dtype, .dims = {unknown_size, 1}};
    return (pt_slot){.at = var, .count = 1};
}

/* In a test run, an op gives no value to the running statistics that it names as outputs. */
static bool is_frozen_statistic(const pt_op *op, const pt_slot_def *slot, const pt_var *var) {
    return slot->role == PT_SLOT_FP32 && pt_var_is_stored(var) && pt_op_int(op, "is_test", false);
}

static result describe_result(pt_pir_writer *writer, const pt_pir_spelling *spelling, const pt_op *op,
                              const pt_pir_port *port) {
    result described = {slot_of(&op->outputs, port->slot),
                        .is_tuple = port->slot && (port->slot->flags & PT_SLOT_LIST)};
    if (port->overwrites >= 0)
        described.slot = operand_slot(op, &spelling->operands.at[port->overwrites]);
    else if (described.slot.count)
        described.is_kept = !is_frozen_statistic(op, port->slot, described.slot.at[0]);
    else if (!described.is_tuple && (port->slot ? !(port->slot->flags & PT_SLOT_GRADIENT) : port->is_scratch))
        described.slot = unwanted_output(writer, op, port->slot);
    described.is_tuple &= described.slot.count > 0;
    return described;
}

static bool write_spelled(pt_pir_writer *writer, const pt_pir_spelling *spelling, const pt_op *op) {
    pt_pir_id *operands = PT_ARRAY(writer->scratch, pt_pir_id, spelling->operands.count);
    for (size_t i = 0; i < spelling->operands.count; i++)
        if (!write_operand(writer, op, &spelling->operands.at[i], &operands[i]))
            return false;
    pt_pir_begin_op(writer, pt_format(writer->scratch, "1.%s", spelling->name), operands, spelling->operands.count);
    pt_pir_settle(writer, op);
    result *results = PT_ARRAY(writer->scratch, result, spelling->results.count);
    for (size_t i = 0; i < spelling->results.count; i++)
        results[i] = describe_result(writer, spelling, op, &spelling->results.at[i]);
    PT_EACH(attr, spelling->attrs) {
        const pt_attr *value = attr->source ? value_of(op, attr->source) : &attr->constant;
        if (attr->is_optional && attr->source && value == &attr->source->fallback)
            continue;
        pt_pir_attr form = *attr;
        form.type = pt_pir_written_type(spelling->name, attr->name, attr->type);
        if (attr->encoding == PT_PIR_DTYPE && pt_attr_integer(value, 0) == PT_NO_DTYPE && spelling->results.count &&
            results->slot.count)
            pt_pir_add_int_attr(writer, attr->name, PT_PIR_DTYPE, results->slot.at[0]->dtype);
        else if (attr->encoding == PT_PIR_PLACE)
            pt_pir_add_int_attr(writer, attr->name, PT_PIR_PLACE, pt_op_int(op, "force_cpu", false) != 0);
        else
            pt_pir_add_attr(writer, &form, value);
    }
    write_results(writer, results, spelling->results.count);
    return true;
}

/* Paddle takes a list for an attribute only from this op. */
static bool stands_for_list(const pt_op *op) {
    const pt_var *out = op->def == PT_DEF(assign_value) ? pt_op_output(op, "Out") : NULL;
    return out && pt_op_int(op, "force_cpu", false) && out->dtype == PT_INT64 && out->dims.count == 1;
}

static bool write_regular(pt_pir_writer *writer, const pt_op *op) {
    if (stands_for_list(op)) {
        const pt_attr *values = value_of(op, pt_attr_def_find(op->def, "values"));
        pt_pir_store(writer, pt_op_output(op, "Out"), write_int_array(writer, values));
        return true;
    }
    pt_pir_spellings spellings = pt_pir_column_of(op->type).spellings;
    *writer->error->message = '\0';
    PT_EACH(spelling, spellings)
        if (fits(*spelling, op, writer->error))
            return write_spelled(writer, *spelling, op);
    return false;
}

/* The items of the JSON list that the op keeps, without the brackets. NULL if it has none. */
static const char *opaque_attrs(pt_arena *scratch, const pt_op *op) {
    const pt_attr *attr = pt_op_attr(op, PT_PIR_OPAQUE_ATTRS);
    const char *text = attr && attr->type == PT_ATTR_STRING && attr->count ? attr->strings[0] : "";
    json_t *list = pt_json_parse(scratch, (pt_bytes){(const uint8_t *)text, strlen(text)}, 0, &(pt_error){0});
    if (!json_is_array(list))
        return NULL;
    if (pt_starts_with(op->type, PT_PIR_OPAQUE_PREFIX "1."))
        pt_pir_retype_attrs(scratch, op->type + strlen(PT_PIR_OPAQUE_PREFIX "1."), list);
    text = pt_json_print(scratch, list, JSON_COMPACT | JSON_SORT_KEYS);
    return pt_string(scratch, text + 1, strlen(text) - strlen("[]"));
}

static bool write_opaque(pt_pir_writer *writer, const pt_op *op) {
    const char *attrs = opaque_attrs(writer->scratch, op);
    if (!attrs)
        return pt_fail(writer->error, "its attributes are no JSON list");
    pt_pir_id *operands = PT_ARRAY(writer->scratch, pt_pir_id, op->inputs.count);
    PT_EACH(slot, op->inputs)
        if (!use_all(writer, slot->at, slot->count, pt_ends_with(slot->name, "*"), &operands[slot - op->inputs.at]))
            return false;
    result *results = PT_ARRAY(writer->scratch, result, op->outputs.count);
    PT_EACH(slot, op->outputs)
        results[slot - op->outputs.at] = (result){*slot, .is_tuple = pt_ends_with(slot->name, "*"), .is_kept = true};
    pt_pir_begin_op(writer, op->type + strlen(PT_PIR_OPAQUE_PREFIX), operands, op->inputs.count);
    pt_text_add(&writer->text, attrs);
    write_results(writer, results, op->outputs.count);
    return true;
}

static bool write_lowered(pt_pir_writer *writer, const pt_pir_irregular *irregular, pt_op *op) {
    pt_op_list replacement = {0};
    pt_builder builder = {.block = op->block, .ops = &replacement, .error = writer->error};
    if (!irregular->lower(&builder, op) || builder.failed)
        return false;
    PT_EACH(each, replacement)
        if (!(*each == op ? write_regular(writer, op) : pt_pir_write_op(writer, *each)))
            return false;
    return true;
}

/* Spellings and the code for irregular ops rely on the required slots, and on the kinds of the attributes. */
static bool check_form(pt_pir_writer *writer, const pt_op *op) {
    PT_EACH(def, op->def->attrs) {
        const pt_attr *value = pt_op_attr(op, def->fallback.name);
        if (value && value->count &&
            !(pt_attr_is_numeric(&def->fallback) ? pt_attr_is_numeric(value) || pt_attr_holds_vars(value)
                                                 : pt_attr_storage_of(value) == PT_HOLDS_STRINGS))
            return pt_fail(writer->error, "%s has the wrong type", value->name);
    }
    return pt_call_bind(&(pt_call){0}, op, writer->scratch, writer->error);
}

bool pt_pir_write_op(pt_pir_writer *writer, pt_op *op) {
    if (pt_starts_with(op->type, PT_PIR_OPAQUE_PREFIX))
        return write_opaque(writer, op);
    if ((pt_pir_column_of(op->type).name || pt_pir_irregular_of(op)) && !check_form(writer, op))
        return false;
    const pt_pir_irregular *irregular = pt_pir_irregular_of(op);
    if (irregular && irregular->write)
        return irregular->write(writer, op);
    return irregular && irregular->lower ? write_lowered(writer, irregular, op) : write_regular(writer, op);
}
