/* The structure of a PIR file: values, blocks, and the ops that only pack or unpack values. */
#include "io/pir/backward.h"
#include "io/pir/pir.h"
#include "io/pir/reader.h"
#include "ops/interface.h"

enum { PADDLE_2_6_2 = 2006002 };

pt_pir_value *pt_pir_value_of(pt_pir_reader *reader, const json_t *json) {
    const json_t *id = json_object_get(json, json_object_get(json, "%") ? "%" : "#");
    if (!json_is_integer(id) || json_integer_value(id) != (int)json_integer_value(id)) {
        pt_error_set(reader->error, PT_FAILED, "a value has no valid number");
        return NULL;
    }
    int number = (int)json_integer_value(id);
    pt_pir_value **value = (pt_pir_value **)pt_map_slot(reader->arena, &reader->values, number, "");
    if (!*value) {
        *value = PT_NEW(reader->arena, pt_pir_value);
        (*value)->is_defined = number == 0; /* the absent operand */
    }
    return *value;
}

static bool declare_elements(pt_pir_reader *reader, const json_t *type, const char *stem, pt_pir_value *value) {
    const json_t *elements = json_object_get(type, "D");
    value->is_tuple = pt_equal(pt_pir_tag(type), "0.t_vec");
    size_t count = value->is_tuple ? json_array_size(elements) : !pt_equal(pt_pir_tag(type), "NULL");
    for (size_t i = 0; i < count; i++) {
        const char *name = pt_format(reader->scratch, "%s.%zu", stem, reader->program->vars.count);
        pt_var *var = pt_pir_declare(reader, value->is_tuple ? json_array_get(elements, i) : type, name, 0);
        if (!var)
            return false;
        PT_PUSH(reader->arena, &value->vars, var);
    }
    return true;
}

pt_pir_value *pt_pir_define(pt_pir_reader *reader, const json_t *result, const char *stem, const pt_pir_value *like) {
    pt_pir_value *value = pt_pir_value_of(reader, result);
    if (!value || (value->is_defined && !pt_fail(reader->error, "the number of a result is already taken")))
        return NULL;
    value->is_defined = true;
    if (!like)
        return declare_elements(reader, json_object_get(result, "TT"), stem, value) ? value : NULL;
    value->vars = like->vars;
    value->is_tuple = like->is_tuple;
    return value;
}

pt_var *pt_pir_single(const pt_pir_reader *reader, const pt_pir_value *value) {
    if (value && !value->is_tuple && value->vars.count)
        return value->vars.at[0];
    if (value)
        pt_error_set(reader->error, PT_FAILED, "a value that has to be a tensor is absent or a tuple");
    return NULL;
}

bool pt_pir_define_as(pt_pir_reader *reader, const json_t *result, pt_var *var) {
    pt_pir_value like = {0};
    PT_PUSH(reader->arena, &like.vars, var);
    return var && pt_pir_define(reader, result, NULL, &like);
}

static bool is_input(const char *name) {
    return pt_equal(name, "1.data") || pt_equal(name, "1.feed");
}

static bool is_parameter(const char *name) {
    return pt_equal(name, "p");
}

/* `detach` has the name of an in-place op, but changes nothing. */
static bool overwrites_operand(const char *name, size_t index) {
    return pt_ends_with(name, "_") && !pt_equal(name, "1.share_data_") &&
           (index == 0 || pt_equal(name, "1.assign_out_"));
}

/* A first walk declares all that has a name, so that no temporary takes it, and notes how each value is used. */
static bool survey(pt_pir_reader *reader, const json_t *block, pt_var_list *inputs) {
    for (size_t i = 0; i < pt_pir_op_count(&reader->file, block); i++) {
        const json_t *op = pt_pir_op_at(&reader->file, block, i, reader->error), *operands = json_object_get(op, "I");
        if (!op)
            return false;
        const char *name = pt_pir_tag(op);
        bool done = is_parameter(name) ? pt_pir_read_parameter(reader, op)
                                       : !is_input(name) || pt_pir_read_input(reader, op, inputs);
        const json_t *result = json_array_get(json_object_get(op, "O"), 0);
        pt_pir_value *stored = done && result && pt_pir_marks_persistable(op) ? pt_pir_value_of(reader, result) : NULL;
        if (stored)
            stored->is_persistable = true;
        for (size_t k = 0; done && k < json_array_size(operands); k++) {
            pt_pir_value *value = pt_pir_value_of(reader, json_array_get(operands, k));
            if ((done = value != NULL)) {
                value->is_used = true;
                value->is_overwritten |= overwrites_operand(name, k);
            }
        }
        for (size_t k = 0; done && k < json_array_size(json_object_get(op, "regions")); k++)
            done = survey(reader, pt_pir_region(op, k), inputs);
        if (!done)
            return pt_failed_at(reader->error, "op %zu (%s)", i, name);
    }
    return true;
}

static bool read_combine(pt_pir_reader *reader, const pt_pir_op *op) {
    pt_pir_value tuple = {.is_tuple = true};
    PT_EACH(operand, op->operands) {
        pt_var *var = pt_pir_single(reader, *operand);
        if (!var)
            return false;
        PT_PUSH(reader->arena, &tuple.vars, var);
    }
    return pt_pir_define(reader, json_array_get(op->results, 0), NULL, &tuple);
}

static bool read_unpack(pt_pir_reader *reader, const pt_pir_op *op) {
    pt_var_list vars = op->operands.at[0]->vars;
    size_t first = (size_t)pt_pir_int_attr(reader, op->json, "index", 0), count = json_array_size(op->results);
    if (first > vars.count || count > vars.count - first)
        return pt_fail(reader->error, "it takes more than the tuple's %zu elements", vars.count);
    for (size_t i = 0; i < count; i++)
        if (!pt_pir_define_as(reader, json_array_get(op->results, i), vars.at[first + i]))
            return false;
    return true;
}

/* ProgramDesc has no op for this: an array starts empty in each run of its block. */
static bool read_create_array(pt_pir_reader *reader, const pt_pir_op *op) {
    return pt_pir_define(reader, json_array_get(op->results, 0), "array", NULL);
}

/* The result shares its operand's memory, so where either is overwritten the two have to be one variable. */
static bool read_detach(pt_pir_reader *reader, const pt_pir_op *op) {
    const json_t *json = json_array_get(op->results, 0);
    const pt_pir_value *result = pt_pir_value_of(reader, json);
    pt_var *var = result ? pt_pir_single(reader, op->operands.at[0]) : NULL;
    if (!var || result->is_overwritten || op->operands.at[0]->is_overwritten)
        return var && pt_pir_define_as(reader, json, var);
    pt_var *copy = pt_pir_single(reader, pt_pir_define(reader, json, "detached", NULL));
    if (copy)
        copy->flags |= PT_STOP_GRADIENT;
    return copy && PT_BUILD(&reader->builder, assign, PT_IN("X", var), PT_OUT("Out", copy));
}

/* Paddle copies the weights of a recurrent layer into one piece of memory, which changes no value. */
static bool read_coalesce(pt_pir_reader *reader, const pt_pir_op *op) {
    const json_t *whole = json_array_get(op->results, 1);
    const pt_pir_value *value = whole ? pt_pir_value_of(reader, whole) : NULL;
    if (!value || value->is_used || !pt_pir_int_attr(reader, op->json, "copy_data", false) ||
        pt_pir_int_attr(reader, op->json, "set_constant", false))
        return pt_pir_read_op(reader, op);
    return pt_pir_define(reader, json_array_get(op->results, 0), NULL, op->operands.at[0]);
}

static const struct structural_op {
    const char *name;
    size_t least_operands;
    bool (*read)(pt_pir_reader *reader, const pt_pir_op *op);
} structural_ops[] = {
    {"0.combine", 0, read_combine},
    {"0.split", 1, read_unpack},
    {"0.slice", 1, read_unpack},
    {"0.set_parameter", 1, pt_pir_read_store},
    {"0.shadow_output", 1, pt_pir_read_store},
    {"1.fetch", 1, pt_pir_read_fetch},
    {"1.coalesce_tensor", 1, read_coalesce},
    {"1.create_array", 0, read_create_array},
    {"1.share_data_", 1, read_detach},
    {"1.if", 1, pt_pir_read_if},
    {"1.while", 1, pt_pir_read_while},
};

static bool read_any_op(pt_pir_reader *reader, const pt_pir_op *op) {
    if (is_parameter(op->name) || is_input(op->name))
        return true;
    for (const struct structural_op *row = structural_ops; row < structural_ops + PT_COUNT(structural_ops); row++)
        if (pt_equal(op->name, row->name))
            return op->operands.count >= row->least_operands ? row->read(reader, op)
                                                             : pt_fail(reader->error, "it has no operand");
    if (!*op->name || json_array_size(json_object_get(op->json, "regions")))
        return pt_fail(reader->error, *op->name ? "only `if` and `while` may have regions" : "it has no name");
    return pt_pir_read_op(reader, op);
}

static bool look_up_operands(pt_pir_reader *reader, pt_pir_op *op) {
    const json_t *operands = json_object_get(op->json, "I");
    for (size_t i = 0; i < json_array_size(operands); i++) {
        pt_pir_value *value = pt_pir_value_of(reader, json_array_get(operands, i));
        bool visible = value && value->is_defined;
        for (size_t k = 0; visible && k < value->vars.count; k++)
            visible = pt_block_find(reader->builder.block, value->vars.at[k]->name) == value->vars.at[k];
        if (!visible)
            return pt_fail(reader->error, "operand %zu is not defined at this point", i);
        PT_PUSH(reader->arena, &op->operands, value);
    }
    return true;
}

bool pt_pir_read_block(pt_pir_reader *reader, const json_t *block, pt_pir_op *yield) {
    if (!json_is_array(json_object_get(block, "ops")))
        return pt_fail(reader->error, "a region has to be one block, with a list of ops");
    for (size_t i = 0, count = pt_pir_op_count(&reader->file, block); i < count; i++) {
        const json_t *json = pt_pir_op_at(&reader->file, block, i, reader->error);
        pt_pir_op op = {.json = json, .name = pt_pir_tag(json), .results = json_object_get(json, "O")};
        bool closes = yield && i + 1 == count && pt_equal(op.name, "2.yield");
        pt_arena_clear(reader->scratch);
        if (!look_up_operands(reader, &op) || (!closes && !read_any_op(reader, &op)) || reader->builder.failed)
            return pt_failed_at(reader->error, "op %zu (%s)", i, op.name);
        if (closes)
            *yield = op;
    }
    return true;
}

static void mark_all(bool *marks, const pt_slot_list *slots, bool mark) {
    PT_EACH(slot, *slots)
        PT_EACH(var, *slot)
            marks[(*var)->id] = mark && !pt_var_is(*var, PT_PERSISTABLE);
}

/* Drops the constants that became attributes, and the variables that nothing then mentions. */
static void drop_unused(pt_pir_reader *reader) {
    pt_program *program = reader->program;
    bool *unused = PT_ARRAY(reader->arena, bool, program->vars.count);
    PT_EACH(var, program->vars)
        unused[(*var)->id] =
            (*var)->id < reader->first_temporary && !((*var)->flags & (PT_PERSISTABLE | PT_NEED_CHECK_FEED));
    PT_EACH(op, reader->constants)
        mark_all(unused, &(*op)->outputs, true);
    PT_EACH(block, program->blocks) {
        PT_EACH(op, (*block)->ops) {
            mark_all(unused, &(*op)->inputs, false);
            PT_EACH(attr, (*op)->attrs)
                for (size_t i = 0; pt_attr_holds_vars(attr) && i < attr->count; i++)
                    unused[attr->vars[i]->id] = false;
        }
    }
    PT_EACH(block, program->blocks) {
        size_t kept = 0;
        PT_EACH(op, (*block)->ops) {
            const pt_slot *first = (*op)->outputs.count ? (*op)->outputs.at : NULL;
            if (!first || !first->count || !unused[first->at[0]->id])
                (*block)->ops.at[kept++] = *op;
        }
        (*block)->ops.count = kept;
    }
    pt_program_remove_vars(program, unused);
}

/* The version is of no account: it only changes the widths of attributes, and either width is read. */
static bool check_header(const json_t *root, pt_error *error) {
    const json_t *header = json_object_get(root, "base_code");
    if (!pt_equal(pt_pir_string(json_object_get(header, "magic")), "pir"))
        return pt_fail(error, "it is JSON, but not a Paddle program");
    return json_is_integer(json_object_get(header, "version")) || pt_fail(error, "its PIR version is no whole number");
}

static bool read_program(pt_pir_reader *reader, pt_bytes bytes) {
    pt_var_list inputs = {0};
    if (!pt_pir_outline_of(reader->arena, bytes, &reader->file, reader->error) ||
        !check_header(reader->file.root, reader->error) || !survey(reader, reader->file.top, &inputs))
        return false;
    for (size_t col = inputs.count; col-- > 0;)
        pt_builder_emit(&reader->builder, pt_feed_op_new(reader->program, inputs.at[col], col));
    reader->first_temporary = (uint32_t)reader->program->vars.count;
    if (!pt_pir_read_block(reader, reader->file.top, NULL))
        return false;
    drop_unused(reader);
    pt_pir_restore_offsets(reader->program);
    if (!reader->has_backward || reader->must_start_over)
        return true;
    if (!pt_pir_name_gradients(reader->arena, reader->program, &reader->output_names, reader->error))
        return false;
    pt_pir_give_roles(reader->arena, reader->program);
    return true;
}

pt_program *pt_pir_parse(pt_arena *parent, pt_bytes bytes, pt_error *error) {
    pt_arena *file_arena = pt_arena_new(parent);
    pt_map kept_pairs = {0};
    pt_program *program = NULL;
    for (bool is_over = false; !is_over;) {
        program = pt_program_new(parent);
        program->has_version = program->has_op_versions = true;
        program->version = PADDLE_2_6_2;
        pt_pir_reader reader = {.program = program,
                                .builder = {.block = pt_block_new(program, -1), .error = error},
                                .arena = pt_arena_new(program->arena),
                                .kept_pairs = &kept_pairs,
                                .file_arena = file_arena,
                                .error = error};
        reader.scratch = pt_arena_new(reader.arena);
        bool done = read_program(&reader, bytes), is_kept = done && !reader.must_start_over;
        pt_arena_free(is_kept ? reader.arena : program->arena);
        program = is_kept ? program : NULL;
        is_over = is_kept || !done;
    }
    pt_arena_free(file_arena);
    return program;
}
