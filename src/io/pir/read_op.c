/* An ordinary PIR op, read by the first spelling that fits it, or else kept as it is. */
#include "io/pir/reader.h"

#include "io/complete.h"
#include "io/pir/pairs.h"
#include "kernels/convert.h"

/* Why a spelling does not fit goes to `misfit`, and is no failure of the reader. */
typedef struct reading {
    pt_pir_reader *reader;
    const pt_pir_op *source;
    const pt_pir_spelling *spelling;
    pt_op *op;
    pt_error *misfit;
} reading;

static bool is_in_place(const pt_pir_op *op) {
    return pt_ends_with(op->name, "_");
}

static bool overwrites_any(const pt_pir_spelling *spelling) {
    PT_EACH(port, spelling->results)
        if (port->overwrites >= 0)
            return true;
    return false;
}

/* Whether the record's type can hold the value. Floats may round, as they do in the programs that Paddle 2 builds. */
static bool can_hold(const pt_attr_def *def, const pt_attr *value) {
    pt_attr_type type = def->fallback.type;
    const pt_attr_type_info *info = pt_attr_type_info_of(type);
    if ((!info->is_list && value->count != 1) ||
        (value->count && pt_attr_is_numeric(value) != pt_attr_is_numeric(&def->fallback)))
        return false;
    for (size_t i = 0; (type == PT_ATTR_INT || type == PT_ATTR_INTS) && i < value->count; i++)
        if (pt_attr_integer(value, i) != (int32_t)pt_attr_integer(value, i))
            return false;
    return true;
}

static bool rounds(const pt_attr_def *def, const pt_attr *value) {
    return def->fallback.type == PT_ATTR_FLOAT && (float)pt_attr_double(value, 0) != pt_attr_double(value, 0);
}

static void set_attr(pt_op *op, const pt_attr_def *def, pt_attr value) {
    value.name = def->fallback.name;
    value.type = value.count ? value.type : def->fallback.type;
    pt_op_set_attr(op, &value);
}

static const pt_slot_def *slot_standing_for(const pt_op_def *def, const pt_attr_def *attr, bool is_list) {
    PT_EACH(slot, def->inputs)
        if (slot->overridden && pt_equal(slot->overridden, attr->fallback.name) &&
            is_list == ((slot->flags & PT_SLOT_LIST) != 0))
            return slot;
    return NULL;
}

/* Some ops of Paddle 2 take the length of a list from the attribute even so. */
static void override(const reading *r, const pt_attr_def *def, const pt_slot_def *slot, pt_var_list vars) {
    pt_op_set_slot(r->op, &r->op->inputs, slot->name, vars.at, vars.count);
    if (!(slot->flags & PT_SLOT_LIST))
        return;
    int64_t *unknown = PT_ARRAY(r->reader->scratch, int64_t, vars.count);
    for (size_t i = 0; i < vars.count; i++)
        unknown[i] = PT_UNKNOWN;
    set_attr(r->op, def, (pt_attr){.type = PT_ATTR_LONGS, .count = (uint32_t)vars.count, .ints = unknown});
}

static bool bind_attr_operand(const reading *r, const pt_attr_def *def, const pt_pir_value *value) {
    const pt_slot_def *slot = slot_standing_for(r->op->def, def, value->is_tuple);
    const pt_slot_def *other = slot_standing_for(r->op->def, def, !value->is_tuple);
    if (value->constant.name && can_hold(def, &value->constant) && !(slot && rounds(def, &value->constant))) {
        set_attr(r->op, def, value->constant);
    } else if (slot) {
        override(r, def, slot, value->vars);
    } else if (other && value->stacked.count) {
        override(r, def, other, value->stacked);
    } else if (!other && value->vars.count) {
        pt_attr_type type = value->is_tuple ? PT_ATTR_VARS : PT_ATTR_VAR;
        set_attr(r->op, def, (pt_attr){.type = type, .count = (uint32_t)value->vars.count, .vars = value->vars.at});
    } else {
        return pt_fail(r->misfit, "%s is computed", def->fallback.name);
    }
    return true;
}

static bool bind_operand(const reading *r, size_t index) {
    const pt_pir_port *port = &r->spelling->operands.at[index];
    const pt_pir_value *value = r->source->operands.at[index];
    if (port->attr)
        return bind_attr_operand(r, port->attr, value);
    if (!port->slot)
        return port->is_scratch || !value->vars.count || pt_fail(r->misfit, "operand %zu is given", index);
    if (value->is_tuple && !(port->slot->flags & PT_SLOT_LIST))
        return pt_fail(r->misfit, "operand %zu is a tuple", index);
    if (!value->vars.count && !(port->slot->flags & PT_SLOT_OPTIONAL))
        return pt_fail(r->misfit, "operand %zu is absent", index);
    if (!port->is_output && value->vars.count)
        pt_op_set_slot(r->op, &r->op->inputs, port->slot->name, value->vars.at, value->vars.count);
    return true;
}

/* A constant attribute may be missing, since later releases added some. A gradient op has only those that its kernel
 * needs, and gets the others from its forward op. */
static bool bind_attr(const reading *r, const pt_pir_attr *attr) {
    pt_attr value;
    bool is_read = pt_pir_read_attr(r->reader->scratch, r->source->json, attr->name, &value);
    if (!attr->source)
        return attr->is_free || !pt_pir_find_attr(r->source->json, attr->name) ||
               (is_read && pt_pir_attrs_equal(&value, &attr->constant)) ||
               pt_fail(r->misfit, "%s has an unusual value", attr->name);
    bool may_be_missing = attr->is_optional || (r->op->def->forward && !(attr->source->flags & PT_ATTR_REQUIRED));
    if (may_be_missing && !pt_pir_find_attr(r->source->json, attr->name))
        return true;
    if (!is_read || !can_hold(attr->source, &value))
        return pt_fail(r->misfit, "%s is missing or does not fit", attr->name);
    set_attr(r->op, attr->source, value);
    return true;
}

static bool check_no_other_attrs(const reading *r) {
    const json_t *attrs = json_object_get(r->source->json, "A");
    for (size_t i = 0; i < json_array_size(attrs); i++) {
        const char *name = pt_pir_string(json_object_get(json_array_get(attrs, i), "N"));
        bool known = pt_pir_is_annotation(name);
        PT_EACH(attr, r->spelling->attrs)
            known |= pt_equal(name, attr->name);
        if (!known)
            return pt_fail(r->misfit, "attribute %s is unknown", name);
    }
    return true;
}

static bool check_results(const reading *r) {
    for (size_t i = 0; i < r->spelling->results.count; i++) {
        const pt_pir_value *value = pt_pir_value_of(r->reader, json_array_get(r->source->results, i));
        if (value && value->is_used && !r->spelling->results.at[i].slot)
            return pt_fail(r->misfit, "result %zu is used", i);
    }
    return true;
}

/* Raising may give attributes values of its own. */
static bool raise_attrs(const reading *r) {
    const pt_pir_irregular *irregular = pt_pir_irregular_of(r->op);
    if (!irregular || !irregular->raise)
        return true;
    if (!irregular->raise(r->op))
        return pt_fail(r->misfit, "its attributes have no equivalent");
    PT_EACH(def, r->op->def->attrs) {
        const pt_attr *value = pt_op_attr(r->op, def->fallback.name);
        if (value && !pt_attr_holds_vars(value) && !can_hold(def, value))
            return pt_fail(r->misfit, "%s does not fit", value->name);
    }
    return true;
}

/* Everything but the outputs, so that a spelling that does not fit leaves no trace in the program. */
static bool bind(const reading *r) {
    const pt_pir_spelling *spelling = r->spelling;
    if (r->source->operands.count != spelling->operands.count ||
        json_array_size(r->source->results) != spelling->results.count) {
        if (!*r->misfit->message) /* the reason of a spelling that came closer says more */
            pt_error_set(r->misfit, PT_FAILED, "it has %zu operands and %zu results", r->source->operands.count,
                         json_array_size(r->source->results));
        return false;
    }
    for (size_t i = 0; i < spelling->operands.count; i++)
        if (!bind_operand(r, i))
            return false;
    PT_EACH(attr, spelling->attrs)
        if (!bind_attr(r, attr))
            return false;
    PT_EACH(condition, spelling->conditions)
        pt_op_set_attr(r->op, condition);
    return check_no_other_attrs(r) && check_results(r) && raise_attrs(r);
}

static void give_attrs_their_registered_types(pt_op *op) {
    PT_EACH(slot, op->def->inputs)
        if (slot->type_attr && pt_op_input(op, slot->name) && !pt_op_attr(op, slot->type_attr))
            pt_op_set_int(op, slot->type_attr, PT_ATTR_INT, pt_op_input(op, slot->name)->dtype);
    PT_EACH(def, op->def->attrs) {
        const pt_attr *given = pt_op_attr(op, def->fallback.name);
        if (given)
            pt_op_set_registered(op, &(pt_attr[]){*given}[0]);
        else if ((def->flags & PT_ATTR_REQUIRED) && !op->def->forward) /* as when a tensor stands for it */
            pt_op_set_attr(op, &def->fallback);
    }
}

static pt_var *new_var(const reading *r, pt_dtype dtype, const pt_var *like) {
    const char *name = pt_format(r->reader->scratch, "%s.%zu", r->op->type, r->reader->program->vars.count);
    return pt_var_new(r->op->block, name, dtype, like);
}

static bool define_results(const reading *r) {
    for (size_t i = 0; i < r->spelling->results.count; i++) {
        const pt_pir_port *port = &r->spelling->results.at[i];
        const pt_pir_value absent = {0}, *like = port->slot ? NULL : &absent;
        if (port->overwrites >= 0)
            like = r->source->operands.at[port->overwrites];
        const pt_pir_value *value = pt_pir_define(r->reader, json_array_get(r->source->results, i), r->op->type, like);
        if (!value)
            return false;
        if (port->slot && value->vars.count)
            pt_op_set_slot(r->op, &r->op->outputs, port->slot->name, value->vars.at, value->vars.count);
    }
    PT_EACH(slot, r->op->def->outputs)
        if (!pt_op_output(r->op, slot->name) && !(slot->flags & PT_SLOT_OPTIONAL))
            pt_op_set_output(r->op, slot->name, new_var(r, PT_FP32, NULL));
    return true;
}

static pt_pir_value *first_result(pt_pir_reader *reader, const pt_pir_op *op) {
    pt_pir_value *value = json_array_size(op->results) ? pt_pir_value_of(reader, json_array_get(op->results, 0)) : NULL;
    return value && !value->is_tuple && value->vars.count ? value : NULL;
}

/* Later readers of an in-place op's first operand see its first result. */
static void overwrite_operand(pt_pir_reader *reader, const pt_pir_op *op, pt_pir_value *result) {
    pt_pir_value *operand = op->operands.count ? op->operands.at[0] : NULL;
    if (!operand || operand->is_tuple || !operand->vars.count)
        return;
    pt_var *old = operand->vars.at[0], *new = result->vars.at[0];
    pt_shape old_shape = pt_var_shape(old), new_shape = pt_var_shape(new);
    if (old->dtype == new->dtype && pt_shapes_agree(&old_shape, &new_shape)) {
        PT_BUILD(&reader->builder, assign, PT_IN("X", new), PT_OUT("Out", old));
        result->vars = operand->vars;
    } else {
        operand->vars = result->vars;
    }
}

/* The elements of a `full` or `full_int_array`, as its element type rounds them. */
static void note_constant(const reading *r, pt_pir_value *result) {
    pt_arena *arena = r->reader->arena;
    const pt_var *var = result->vars.at[0];
    pt_shape shape = pt_var_shape(var);
    pt_attr value;
    PT_PUSH(arena, &r->reader->constants, r->op);
    if (result->is_overwritten || !pt_pir_read_attr(arena, r->source->json, "value", &value) ||
        !pt_attr_is_numeric(&value) || pt_shape_count(&shape) != value.count || !pt_dtype_is_real(var->dtype))
        return;
    if (value.type == PT_ATTR_DOUBLE) {
        double stored, *rounded = PT_NEW(arena, double);
        pt_convert(var->dtype, &stored, PT_FP64, value.floats, 1);
        *rounded = pt_load_double(var->dtype, &stored, 0);
        value.floats = rounded;
    }
    result->constant = value;
    result->constant_op = pt_pir_is_on_cpu(r->source->json) ? r->op : NULL;
}

/* These are how PIR passes what ProgramDesc has as an attribute or as a list of tensors. */
static void note_origin(const reading *r, pt_pir_value *result) {
    const char *name = r->source->name;
    if (pt_equal(name, "1.full") || pt_equal(name, "1.full_int_array")) {
        note_constant(r, result);
    } else if (pt_equal(name, "1.stack") && !result->is_overwritten && result->vars.at[0]->dims.count == 1) {
        result->stacked = r->source->operands.at[0]->vars;
        PT_PUSH(r->reader->arena, &r->reader->constants, r->op);
    }
}

/* A declared type counts if the op asks for it, as `arange` does, or if it is another width of integer, as with
 * `shape64`. Others are false: int64 for `exp` of integers, fp32 for any `unique`. */
static bool needs_cast(const reading *r, pt_dtype computed, pt_dtype declared) {
    pt_attr asked;
    return computed != declared && ((pt_dtype_is_integer(computed) && pt_dtype_is_integer(declared)) ||
                                    (pt_pir_read_attr(r->reader->scratch, r->source->json, "dtype", &asked) &&
                                     asked.type == PT_ATTR_LONG && asked.ints[0] == declared));
}

static bool finish(const reading *r) {
    pt_pir_reader *reader = r->reader;
    uint32_t first_new = (uint32_t)reader->program->vars.count;
    give_attrs_their_registered_types(r->op);
    if (!define_results(r))
        return false;
    pt_op_complete(reader->scratch, r->op);
    pt_pir_value *result = first_result(reader, r->source);
    pt_dtype promised = result ? result->vars.at[0]->dtype : PT_NO_DTYPE;
    if (pt_pir_forward_def(r->op->def)) /* it lacks operands until it is paired, and its results are declared rightly */
        reader->has_backward = true;
    else
        pt_op_settle_results(reader->scratch, r->op, first_new);
    reader->has_backward |= pt_op_has(r->op, PT_TRAIT_OPTIMIZER);
    const pt_pir_irregular *irregular = pt_pir_irregular_of(r->op);
    if (!irregular || !irregular->complete)
        pt_builder_emit(&reader->builder, r->op);
    else if (!irregular->complete(&reader->builder, r->op))
        return false;
    if (!result || result->vars.at[0]->id < first_new)
        return true;
    if (needs_cast(r, result->vars.at[0]->dtype, promised)) {
        pt_var *converted = new_var(r, promised, result->vars.at[0]);
        pt_build_cast(&reader->builder, result->vars.at[0], converted);
        result->vars.at[0] = converted;
    }
    if (is_in_place(r->source) && r->spelling->operands.count && r->spelling->operands.at[0].is_scratch)
        r->source->operands.at[0]->vars = result->vars; /* which leaves the tensor that it fills unused */
    else if (is_in_place(r->source) && !overwrites_any(r->spelling))
        overwrite_operand(reader, r->source, result);
    else
        note_origin(r, result);
    return true;
}

static bool read_opaque(pt_pir_reader *reader, const pt_pir_op *op, const char *reason) {
    bool done = pt_pir_read_opaque(reader, op, reason);
    if (done && is_in_place(op) && first_result(reader, op))
        overwrite_operand(reader, op, first_result(reader, op));
    return done;
}

bool pt_pir_read_op(pt_pir_reader *reader, const pt_pir_op *op) {
    if (pt_pir_keeps_pair(reader, op->name))
        return read_opaque(reader, op, pt_ends_with(op->name, "_grad") ? "" : "its gradient op is not known");
    pt_error misfit;
    misfit.message[0] = '\0';
    pt_pir_spellings readings = pt_pir_readings(reader->scratch, pt_starts_with(op->name, "1.") ? op->name + 2 : "");
    bool has_plain_form = false; /* without one, an op such as batch_norm overwrites under either name */
    PT_EACH(spelling, readings)
        has_plain_form |= !overwrites_any(*spelling);
    PT_EACH(spelling, readings) {
        if (has_plain_form && !is_in_place(op) && overwrites_any(*spelling))
            continue;
        const pt_op_def *def = (*spelling)->def;
        reading r = {reader, op, *spelling, pt_op_new(reader->builder.block, def->type, def), &misfit};
        if (bind(&r))
            return finish(&r);
    }
    pt_pir_value *result;
    if (!pt_pir_read_composite(reader, op, &result))
        return false;
    if (result && is_in_place(op))
        overwrite_operand(reader, op, result);
    return result || read_opaque(reader, op, misfit.message);
}
