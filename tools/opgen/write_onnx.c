/* The `onnx` lines, checked against their records and compiled to the forms of src/io/onnx/form.h. A misspelt operator
 * is the C compiler's to report. */
#include "opgen.h"

#include <ctype.h>

/* One line. */
typedef struct form {
    pt_arena *arena;
    const op_record *op;
    const char *place;
    words tokens;
    size_t next;
    words named, open_attrs;
    const char *function; /* after `via` */
    const char *alignment, *result;
    bool is_kept;
} form;

static words tokens_of(pt_arena *arena, const char *text) {
    pt_text spaced = {.arena = arena};
    for (; *text; text++)
        pt_text_printf(&spaced, strchr("()=[]", *text) ? " %c " : "%c", *text);
    return split(arena, spaced.at, " \t");
}

static bool comes(const form *f, size_t ahead, const char *token) {
    return f->next + ahead < f->tokens.count && pt_equal(f->tokens.at[f->next + ahead], token);
}

static bool skip(form *f, const char *token) {
    bool found = comes(f, 0, token);
    f->next += found;
    return found;
}

static const char *next_word(form *f) {
    if (f->next == f->tokens.count || strchr("()=[]", *f->tokens.at[f->next]))
        reject(f->place, "expected a name or a number after `%s`", f->next ? f->tokens.at[f->next - 1] : "onnx");
    return f->tokens.at[f->next++];
}

static bool is_number(const char *word) {
    return isdigit((unsigned char)word[*word == '-']);
}

static const attr *named_attr(form *f, const char *name) {
    PT_PUSH(f->arena, &f->named, name);
    PT_EACH(each, f->op->attrs)
        if (pt_equal(each->name, name) && each->field)
            return each;
    reject(f->place, "%s has no input or attribute `%s`", f->op->name, name);
}

static const char *compile_attr(form *f) {
    const char *name = next_word(f);
    skip(f, "=");
    const char *value = next_word(f);
    if (is_number(value))
        return pt_format(f->arena, "PT_%s(\"%s\", %s)", strchr(value, '.') ? "FLOAT" : "INT", name, value);
    const attr *source = named_attr(f, value);
    const char *type = source->type->field_type;
    if (!pt_equal(type, "DOUBLE") && !pt_equal(type, "INT") && !pt_equal(type, "BOOL"))
        reject(f->place, "`%s` is not one number", value);
    return pt_format(f->arena, "PT_%s(\"%s\", a->%s)", pt_equal(type, "DOUBLE") ? "FLOAT" : "INT", name, source->field);
}

static const char *compile_operand(form *f, const char *word) {
    if (is_number(word))
        return pt_format(f->arena, "pt_onnx_scalar(e->onnx, pt_onnx_precision(e), %s)", word);
    const slot *input = find_slot(f->op->inputs, word);
    if (!input) {
        PT_PUSH(f->arena, &f->open_attrs, word);
        return pt_format(f->arena, "pt_onnx_scalar_attr(e, \"%s\", a->%s, pt_onnx_precision(e))", word,
                         named_attr(f, word)->field);
    }
    if (has_word(input->flags, "list") || has_word(input->flags, "optional") || !input->field)
        reject(f->place, "`%s` is not always one tensor, so this op needs `via`", word);
    PT_PUSH(f->arena, &f->named, word);
    return pt_format(f->arena, "pt_onnx_operand(e, a->%s)", input->field);
}

static const char *compile_expression(form *f) {
    const char *word = next_word(f);
    if (!skip(f, "("))
        return compile_operand(f, word);
    pt_text inputs = {.arena = f->arena}, attrs = {.arena = f->arena};
    while (!skip(f, ")")) {
        pt_text *list = comes(f, 1, "=") ? &attrs : &inputs;
        pt_text_printf(list, "%s%s", list->count ? ", " : "", list == &attrs ? compile_attr(f) : compile_expression(f));
    }
    if (!inputs.count)
        reject(f->place, "%s has no operand", word);
    return attrs.count ? pt_format(f->arena, "NODE_WITH(%s, (%s), %s)", word, attrs.at, inputs.at)
                       : pt_format(f->arena, "NODE(%s, %s)", word, inputs.at);
}

static void read_call(form *f) {
    f->function = pt_format(f->arena, "pt_onnx_form_%s", next_word(f));
    while (skip(f, "[")) {
        PT_PUSH(f->arena, &f->open_attrs, named_attr(f, next_word(f))->name);
        if (!skip(f, "]"))
            reject(f->place, "expected `]`");
    }
    f->is_kept = skip(f, "kept");
}

static void check_accounts_for_all(const form *f) {
    PT_EACH(input, f->op->inputs)
        if (!input->overridden && !pt_equal(input->role, "listed") && !has_word(f->named, input->name))
            reject(f->place, "the line leaves out the input %s of %s", input->name, f->op->name);
    PT_EACH(each, f->op->attrs) {
        bool counts =
            !has_word(each->flags, "extra") && !has_word(each->flags, "fixed") && !has_word(each->flags, "constant");
        if (counts && !has_word(f->named, each->name))
            reject(f->place, "the line leaves out the attribute %s of %s", each->name, f->op->name);
    }
}

static void read_expression(form *f) {
    f->result = compile_expression(f);
    if (skip(f, "at")) {
        if (f->op->inputs.count < 2)
            reject(f->place, "`at` aligns two inputs");
        f->alignment = pt_format(f->arena, "a->%s, a->%s, a->%s", f->op->inputs.at[0].field, f->op->inputs.at[1].field,
                                 named_attr(f, next_word(f))->field);
    }
    for (bool ignores = skip(f, "ignore"); ignores && f->next < f->tokens.count;) {
        const char *name = next_word(f);
        if (find_slot(f->op->inputs, name))
            PT_PUSH(f->arena, &f->named, name);
        else
            named_attr(f, name);
    }
    check_accounts_for_all(f);
}

static bool read_form(pt_arena *arena, const op_record *op, form *f) {
    const line *at = op->forward ? NULL : find_column(op, "onnx");
    if (!at)
        return false;
    *f = (form){arena, op, at->place, .tokens = tokens_of(arena, at->rest)};
    (skip(f, "via") ? read_call : read_expression)(f);
    if (f->next < f->tokens.count)
        reject(f->place, "unexpected `%s`", f->tokens.at[f->next]);
    return true;
}

void write_onnx_header(const op_table *table, pt_text *out) {
    pt_text_add(out, "/* Written by opgen. */\n#include \"io/onnx/form.h\"\n\n");
    pt_map declared = {0};
    records ops = sorted_ops(table);
    form f;
    PT_EACH(op, ops) {
        if (!read_form(table->arena, *op, &f))
            continue;
        const op_record *root = (*op)->root;
        if (!pt_map_get(&declared, 0, root->name))
            write_struct(out, root);
        *pt_map_slot(table->arena, &declared, 0, root->name) = out;
        if (f.function)
            pt_text_printf(out, "bool %s(pt_export *e, const %s_args *a);\n", f.function, root->name);
    }
}

static void write_function(const form *f, pt_text *out) {
    pt_text_printf(out, "static bool write_%s(pt_export *e, const void *args) {\n    const %s_args *a = args;\n",
                   f->op->name, f->op->root->name);
    if (f->alignment)
        pt_text_printf(out, "    pt_onnx_align(e, %s);\n", f->alignment);
    if (f->function)
        pt_text_printf(out, "    return %s(e, a);\n}\n\n", f->function);
    else
        pt_text_printf(out, "    return pt_onnx_give(e, a->%s, %s);\n}\n\n", f->op->outputs.at[0].field, f->result);
}

void write_onnx(const op_table *table, pt_text *out) {
    pt_text_add(out, "/* Written by opgen. */\n#include \"io/onnx/forms.gen.h\"\n#include \"ops/all.gen.h\"\n\n");
    pt_text rows = {.arena = table->arena};
    records ops = sorted_ops(table);
    form f;
    PT_EACH(op, ops) {
        if (!read_form(table->arena, *op, &f))
            continue;
        write_function(&f, out);
        pt_text_printf(&rows, "    {&pt_op_%s, write_%s, (const char *const[]){", f.op->name, f.op->name);
        PT_EACH(name, f.open_attrs)
            pt_text_printf(&rows, "\"%s\", ", *name);
        pt_text_printf(&rows, "NULL}, %s},\n", f.is_kept ? "true" : "false");
    }
    pt_text_printf(out, "const pt_onnx_form pt_onnx_forms[] = {\n%s};\n", pt_text_string(&rows));
    pt_text_add(out, "const size_t pt_onnx_form_count = PT_COUNT(pt_onnx_forms);\n");
}
