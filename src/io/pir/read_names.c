/* What has a name in PIR: weights and other state, inputs and outputs. */
#include "io/pir/reader.h"

#include "ops/interface.h"

enum { PARAMETER_NAME = 3, PARAMETER_PERSISTABLE = 0, PARAMETER_STOP_GRADIENT = 1 }; /* places in "A" and "OA" */

static bool is_true(const json_t *flag) {
    return json_is_true(flag) || json_integer_value(flag);
}

static pt_var *declare_named(pt_pir_reader *reader, const json_t *result, const char *name, unsigned flags) {
    pt_var *var = pt_block_find(reader->builder.block, name);
    if (var && pt_var_is_stored(var) && (flags & PT_PERSISTABLE)) /* a weight may be taken more than once */
        return var;
    if (*name && !var)
        return pt_pir_declare(reader, json_object_get(result, "TT"), name, flags);
    pt_error_set(reader->error, PT_FAILED, "the name \"%s\" is empty or used twice", name);
    return NULL;
}

bool pt_pir_read_parameter(pt_pir_reader *reader, const json_t *op) {
    const json_t *flags = json_object_get(op, "OA"), *result = json_object_get(op, "O");
    const char *name = pt_pir_string(json_array_get(json_object_get(op, "A"), PARAMETER_NAME));
    for (size_t i = 0; i < json_array_size(flags); i++)
        if (!json_is_integer(json_array_get(flags, i)) && !json_is_boolean(json_array_get(flags, i)))
            return pt_fail(reader->error, "the flags of \"%s\" should be 0 or 1", name);
    unsigned var_flags =
        (is_true(json_array_get(flags, PARAMETER_PERSISTABLE)) ? PT_PERSISTABLE | PT_IS_PARAMETER : 0) |
        (is_true(json_array_get(flags, PARAMETER_STOP_GRADIENT)) ? PT_STOP_GRADIENT : 0);
    return pt_pir_define_as(reader, result, declare_named(reader, result, name, var_flags));
}

static bool has_result_flag(const json_t *op, const char *name) {
    const json_t *flags = json_object_get(op, "OA");
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const json_t *flag = json_array_get(flags, i), *items = json_object_get(json_object_get(flag, "AT"), "D");
        if (pt_equal(pt_pir_string(json_object_get(flag, "N")), name))
            return is_true(json_object_get(json_array_get(items, 0), "D"));
    }
    return false;
}

static const char *name_attr(const pt_pir_reader *reader, const json_t *op, const char *key) {
    pt_attr name;
    return pt_pir_read_attr(reader->scratch, op, key, &name) && name.type == PT_ATTR_STRING ? name.strings[0] : "";
}

bool pt_pir_read_input(pt_pir_reader *reader, const json_t *op, pt_var_list *inputs) {
    const json_t *result = json_array_get(json_object_get(op, "O"), 0);
    unsigned flags = (has_result_flag(op, "persistable") ? PT_PERSISTABLE : PT_NEED_CHECK_FEED) |
                     (has_result_flag(op, "stop_gradient") ? PT_STOP_GRADIENT : 0);
    pt_var *var = declare_named(reader, result, name_attr(reader, op, "name"), flags);
    if (var && !pt_var_is(var, PT_PERSISTABLE))
        PT_PUSH(reader->arena, inputs, var);
    return pt_pir_define_as(reader, result, var);
}

static bool is_nameless(const pt_pir_reader *reader, const pt_var *var) {
    return var->id >= reader->first_temporary && !pt_var_is(var, PT_PERSISTABLE) &&
           !pt_map_get(&reader->output_names, 0, var->name);
}

bool pt_pir_read_fetch(pt_pir_reader *reader, const pt_pir_op *op) {
    pt_var *var = pt_pir_single(reader, op->operands.at[0]);
    const char *name = name_attr(reader, op->json, "name");
    if (!var || (reader->depth && !pt_fail(reader->error, "it stands within a region")))
        return false;
    if (*name && !pt_equal(name, var->name)) {
        if (!is_nameless(reader, var)) {
            pt_var *copy = pt_var_new(reader->builder.block, name, var->dtype, var);
            copy->kind = var->kind;
            PT_BUILD(&reader->builder, assign, PT_IN("X", var), PT_OUT("Out", copy));
            var = copy;
        } else {
            pt_var_rename(var, pt_fresh_name(reader->program, name));
        }
    }
    *pt_map_slot(reader->arena, &reader->output_names, 0, var->name) = var;
    int64_t column = pt_pir_int_attr(reader, op->json, "col", 0);
    if (column < 0 || column > INT32_MAX)
        return pt_fail(reader->error, "an output cannot have the position %lld", (long long)column);
    pt_builder_emit(&reader->builder, pt_fetch_op_new(reader->program, var, (size_t)column));
    return pt_pir_define_as(reader, json_array_get(op->results, 0), var);
}

bool pt_pir_marks_persistable(const json_t *op) {
    return has_result_flag(op, "persistable");
}

/* A startup program stores a value under the name of a parameter, or of other state. */
bool pt_pir_read_store(pt_pir_reader *reader, const pt_pir_op *op) {
    bool is_parameter = pt_equal(op->name, "0.set_parameter");
    if (!is_parameter && !op->operands.at[0]->is_persistable) /* then it only names an output */
        return pt_pir_read_op(reader, op);
    pt_var *var = pt_pir_single(reader, op->operands.at[0]);
    const char *name = name_attr(reader, op->json, is_parameter ? "parameter_name" : "output_name");
    if (!var || (reader->depth && !pt_fail(reader->error, "it stands within a region")))
        return false;
    pt_var *stored = pt_block_find(reader->builder.block, name);
    if (!*name || (stored && !pt_var_is_stored(stored)))
        return pt_fail(reader->error, "the name \"%s\" is empty or used twice", name);
    if (!stored && is_nameless(reader, var))
        pt_var_rename(stored = var, name);
    stored = stored ? stored : pt_var_new(reader->builder.block, name, var->dtype, var);
    stored->flags |= PT_PERSISTABLE | (is_parameter ? PT_IS_PARAMETER : 0);
    return stored == var || PT_BUILD(&reader->builder, assign, PT_IN("X", var), PT_OUT("Out", stored));
}
