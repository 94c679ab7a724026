/* progtool/ops.h: the public function of each op. They are inline, so a new op adds nothing to the library's ABI. */
#include "opgen.h"

static bool is_buildable(const op_record *op) {
    const line *traits = find_column(op, "traits");
    bool is_structure = traits && (has_word(traits->words, "control") || has_word(traits->words, "feed") ||
                                   has_word(traits->words, "fetch"));
    return !op->is_template && !op->forward && !is_structure;
}

static void write_comment(const op_record *op, pt_text *out) {
    pt_text_add(out, "\n/* ");
    for (const char *at = find_column(op, "doc")->rest; *at; at++) {
        bool would_delimit = (at[0] == '*' && at[1] == '/') || (at[0] == '/' && at[1] == '*');
        pt_text_printf(out, "%c%s", *at, would_delimit ? " " : "");
    }
    pt_text_add(out, "\n * Outputs:");
    PT_EACH(each, op->outputs)
        pt_text_printf(out, " %s", each->name);
    pt_text_add(out, ". */\n");
}

static void write_function(pt_arena *arena, const op_record *op, pt_text *out) {
    pt_text operands = {.arena = arena};
    pt_text_printf(out, "static inline pt_term *pt_do_%s(pt_net *net", op->name);
    PT_EACH(each, op->inputs) {
        const char *field = each->field;
        if (has_word(each->flags, "optional"))
            continue;
        if (has_word(each->flags, "list")) {
            pt_text_printf(out, ", pt_term *const *%s, size_t %s_count", field, field);
            pt_text_printf(&operands, "{\"%s\", PT_SETTING_INPUTS, %s_count, %s}, ", each->name, field, field);
        } else {
            pt_text_printf(out, ", pt_term *%s", field);
            pt_text_printf(&operands, "{\"%s\", PT_SETTING_INPUTS, 1, &%s}, ", each->name, field);
        }
    }
    pt_text_printf(out,
                   ", const pt_setting *settings) {\n"
                   "    const pt_setting required[] = {%s{NULL, PT_SETTING_INTS, 0, NULL}};\n"
                   "    return pt_net_apply(net, \"%s\", required, settings);\n}\n",
                   pt_text_string(&operands), op->name);
}

void write_builder(const op_table *table, pt_text *out) {
    pt_text_add(out, "/* Written by opgen. A function for each op: its required inputs, then any other settings. */\n"
                     "#ifndef PROGTOOL_OPS_H\n#define PROGTOOL_OPS_H\n\n#include \"progtool/builder.h\"\n");
    PT_EACH(family, table->families) {
        PT_EACH(op, family->records) {
            if (!is_buildable(*op))
                continue;
            write_comment(*op, out);
            write_function(table->arena, *op, out);
        }
    }
    pt_text_add(out, "\n#endif\n");
}
