/* The files that cover all families: dispatch keys, declarations, the registry and the op reference. */
#include "opgen.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b) {
    return strcmp((*(const op_record *const *)a)->name, (*(const op_record *const *)b)->name);
}

records sorted_ops(const op_table *table) {
    records ops = {0};
    PT_EACH(each_family, table->families)
        PT_EACH(each, each_family->records)
            if (!(*each)->is_template)
                PT_PUSH(table->arena, &ops, *each);
    if (ops.count)
        qsort(ops.at, ops.count, sizeof(op_record *), by_name);
    for (size_t i = 1; i < ops.count; i++)
        if (pt_equal(ops.at[i - 1]->name, ops.at[i]->name))
            reject(ops.at[i]->place, "%s is also defined at %s", ops.at[i]->name, ops.at[i - 1]->place);
    return ops;
}

void write_keys(const op_table *table, pt_text *out) {
    pt_text_add(out, "/* Written by opgen. */\n#pragma once\n\ntypedef enum pt_key {\n");
    PT_EACH(key, table->keys)
        pt_text_printf(out, "    PT_KEY_%s,\n", upper(table->arena, key->words.at[0]));
    pt_text_add(out, "    PT_KEY_COUNT\n} pt_key;\n");
}

void write_declarations(const op_table *table, pt_text *out) {
    pt_text_add(out, "/* Written by opgen. */\n#pragma once\n#include \"ops/def.h\"\n\n");
    records ops = sorted_ops(table);
    PT_EACH(op, ops)
        pt_text_printf(out, "extern const pt_op_def pt_op_%s;\n", (*op)->name);
}

void write_members(const op_table *table, pt_text *out) {
    pt_text_add(out, "/* Written by opgen. */\n#pragma once\n#include \"ops/all.gen.h\"\n\n");
    records ops = sorted_ops(table);
    PT_EACH(op, ops)
        pt_text_printf(out,
                       "extern const pt_slot_def pt_inputs_of_%s[], pt_outputs_of_%s[];\n"
                       "extern const pt_attr_def pt_attrs_of_%s[];\n",
                       (*op)->name, (*op)->name, (*op)->name);
}

const char *slot_address(pt_arena *arena, const op_record *op, const slot *member) {
    bool is_input = member == find_slot(op->inputs, member->name);
    return pt_format(arena, "&pt_%s_of_%s[%td]", is_input ? "inputs" : "outputs", op->name,
                     member - (is_input ? op->inputs : op->outputs).at);
}

const char *attr_address(pt_arena *arena, const op_record *op, const attr *member) {
    return pt_format(arena, "&pt_attrs_of_%s[%td]", op->name, member - op->attrs.at);
}

void write_registry(const op_table *table, pt_text *out) {
    pt_text_add(out, "/* Written by opgen. */\n#include \"ops/all.gen.h\"\n#include \"ops/dispatch.h\"\n\nconst "
                     "pt_op_def *const pt_op_defs[] = {\n");
    records ops = sorted_ops(table);
    PT_EACH(op, ops)
        pt_text_printf(out, "    &pt_op_%s,\n", (*op)->name);
    pt_text_printf(out, "};\nconst size_t pt_op_def_count = %zu;\n\nconst pt_key_def pt_key_defs[] = {\n", ops.count);
    PT_EACH(key, table->keys)
        pt_text_printf(out, "    {\"%s\", %s, %s},\n", key->words.at[0],
                       key->words.count > 1 ? key->words.at[1] : "NULL",
                       key->words.count > 1 ? key->words.at[2] : "NULL");
    pt_text_add(out, "};\n");
}

static void list_slots(pt_text *out, slots list) {
    PT_EACH(each, list) {
        pt_text_printf(out, " `%s%s%s`", each->name, has_word(each->flags, "list") ? "*" : "",
                       has_word(each->flags, "optional") ? "?" : "");
        if (!pt_equal(each->role, "compute") && !each->overridden)
            pt_text_printf(out, " (%s)", each->role);
    }
    pt_text_add(out, " |");
}

static void list_op(pt_text *out, const op_record *op) {
    const line *precision = find_column(op, "class");
    pt_text_printf(out, "| `%s` | ", op->name);
    for (const char *at = find_column(op, "doc")->rest; *at; at++)
        pt_text_printf(out, "%s%c", *at == '|' ? "\\" : "", *at);
    pt_text_add(out, " |");
    list_slots(out, op->inputs);
    list_slots(out, op->outputs);
    PT_EACH(each, op->attrs)
        if (!has_word(each->flags, "constant"))
            pt_text_printf(out, " `%s%s%s`%s", each->name, each->fallback ? "=" : "",
                           each->fallback ? each->fallback : "", has_word(each->flags, "fixed") ? " (only)" : "");
    pt_text_printf(out, " | %s | %s | %s |\n", precision ? precision->rest : "follow",
                   op->grad || find_column(op, "gradient") ? "yes" : "",
                   find_column(op, "onnx")        ? "yes"
                   : find_column(op, "decompose") ? "decomposed"
                                                  : "");
}

void write_reference(const op_table *table, pt_text *out) {
    pt_text_add(out,
                "# Op reference\n\nWritten by opgen from the op tables. `?` marks an optional slot and `*` a list.\n");
    PT_EACH(each_family, table->families) {
        pt_text_printf(out, "\n## %s\n\n| op | does | inputs | outputs | attributes | class | gradient | ONNX |\n",
                       each_family->name);
        pt_text_add(out, "|---|---|---|---|---|---|---|---|\n");
        PT_EACH(each, each_family->records)
            if (!(*each)->is_template && !(*each)->forward)
                list_op(out, *each);
    }
}
