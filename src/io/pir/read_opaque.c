/* An op that cannot be translated, kept so that it can be written back as it came. */
#include "io/pir/reader.h"

static void set_positional_slot(pt_pir_reader *reader, pt_op *op, pt_slot_list *slots, const pt_pir_value *value) {
    const char *name = pt_format(reader->scratch, "%c%zu%s", slots == &op->inputs ? 'I' : 'O', slots->count,
                                 value->is_tuple ? "*" : "");
    pt_op_set_slot(op, slots, name, value->vars.at, value->vars.count);
}

static const char *forward_name(pt_arena *arena, const char *name) {
    size_t length = strlen(name) - (pt_ends_with(name, "_grad") ? strlen("_grad") : pt_ends_with(name, "_"));
    return pt_string(arena, name, length);
}

static void note_unknown_gradient(pt_pir_reader *reader, const char *name) {
    const char *forward = forward_name(reader->scratch, name);
    reader->has_backward = true;
    if (!pt_map_get(reader->kept_pairs, 0, forward)) {
        *pt_map_slot(reader->file_arena, reader->kept_pairs, 0, forward_name(reader->file_arena, name)) =
            reader->kept_pairs;
        reader->must_start_over = true;
    }
}

bool pt_pir_read_opaque(pt_pir_reader *reader, const pt_pir_op *source, const char *reason) {
    const char *type = pt_format(reader->scratch, PT_PIR_OPAQUE_PREFIX "%s", source->name);
    pt_op *op = pt_op_new(reader->builder.block, type, NULL);
    PT_EACH(operand, source->operands) {
        set_positional_slot(reader, op, &op->inputs, *operand);
        if ((*operand)->constant_op) /* it stands for an attribute, and is written as it came */
            pt_op_set_int((*operand)->constant_op, "force_cpu", PT_ATTR_BOOL, true);
    }
    if (pt_ends_with(source->name, "_grad"))
        note_unknown_gradient(reader, source->name);
    for (size_t i = 0; i < json_array_size(source->results); i++) {
        const pt_pir_value *value = pt_pir_define(reader, json_array_get(source->results, i), "value", NULL);
        if (!value)
            return false;
        set_positional_slot(reader, op, &op->outputs, value);
    }
    const json_t *attrs = json_object_get(source->json, "A");
    const char *text =
        json_is_array(attrs) ? pt_json_print(reader->scratch, attrs, JSON_COMPACT | JSON_SORT_KEYS) : "[]";
    pt_pir_set_string(op, PT_PIR_OPAQUE_ATTRS, text);
    if (*reason)
        pt_pir_set_string(op, PT_PIR_OPAQUE_REASON, reason);
    pt_builder_emit(&reader->builder, op);
    return true;
}

bool pt_pir_keeps_pair(const pt_pir_reader *reader, const char *name) {
    return reader->kept_pairs->count && pt_map_get(reader->kept_pairs, 0, forward_name(reader->scratch, name));
}
