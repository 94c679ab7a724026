/* ops/FAMILY.gen.h: argument structs, prototypes and records, which FAMILY.c includes before its functions. */
#include "opgen.h"

#include <ctype.h>

typedef struct writer {
    const op_table *table;
    pt_arena *arena;
    pt_text *out;
    pt_map adapted; /* functions that already have a prototype */
    const op_record *record;
} writer;

/* How a function that takes the argument struct is declared, and called through the record's untyped pointer. */
typedef struct signature {
    const char *result, *first, *last, *adapter_parameters, *adapter_arguments;
} signature;

static const signature on_call = {"bool", "pt_call *", "", "pt_call *call", "call, call->args"};
static const signature on_range = {"void", "pt_call *", ", pt_interval *", "pt_call *call, pt_interval *range",
                                   "call, call->args, range"};
static const signature on_gradient = {"bool", "pt_gradient *", "", "pt_gradient *at, const void *args", "at, args"};
static const signature on_rewrite = {"bool", "pt_rewrite *", "", "pt_rewrite *at, const void *args", "at, args"};

static const char *quoted(writer *w, const char *text) {
    if (!text)
        return "NULL";
    pt_text result = {.arena = w->arena};
    for (; *text; text++)
        pt_text_printf(&result, "%s%c", strchr("\"\\?", *text) ? "\\" : "", *text);
    return pt_format(w->arena, "\"%s\"", pt_text_string(&result));
}

/* "0 | PREFIXA) | PREFIXB)" with `suffix` for the bracket. A misspelt word is then the C compiler's to report. */
static const char *bit_set(writer *w, const char *prefix, words names, const char *suffix) {
    pt_text result = {.arena = w->arena};
    pt_text_add(&result, "0");
    PT_EACH(name, names)
        pt_text_printf(&result, " | %s%s%s", prefix, upper(w->arena, *name), suffix);
    return result.at;
}

static const char *dtype_set(writer *w, words names) {
    return has_word(names, "any") ? "PT_ANY_DTYPE" : bit_set(w, "PT_DTYPES(PT_", names, ")");
}

static const char *offset(writer *w, const char *field) {
    return field ? pt_format(w->arena, "offsetof(%s_args, %s)", w->record->root->name, field) : "PT_NO_FIELD";
}

/* Declares the function if that is still to do, and returns what the record should point at. */
static const char *adapter(writer *w, const char *name, const signature *form) {
    bool is_shared = pt_starts_with(name, "pt_");
    void **seen = pt_map_slot(w->arena, &w->adapted, 0, name);
    if (!*seen && !is_shared) {
        pt_text_printf(w->out, "static %s %s(%s, const %s_args *%s);\n", form->result, name, form->first,
                       w->record->root->name, form->last);
        pt_text_printf(w->out, "static %s %s_adapter(%s) { %s%s(%s); }\n", form->result, name, form->adapter_parameters,
                       form == &on_range ? "" : "return ", name, form->adapter_arguments);
    } else if (*seen && !is_shared && *seen != w->record->root) {
        reject(w->record->place, "`%s` also serves a record with another argument struct", name);
    }
    *seen = w->record->root;
    return is_shared ? name : pt_format(w->arena, "%s_adapter", name);
}

static void write_slots(writer *w, pt_text *body, const char *member, slots list) {
    if (!list.count)
        return;
    pt_text_printf(body, "    .%s = {pt_%s_of_%s, %zu},\n", member, member, w->record->name, list.count);
    pt_text_printf(w->out, "const pt_slot_def pt_%s_of_%s[] = {\n", member, w->record->name);
    PT_EACH(each, list)
        pt_text_printf(w->out, "    {%s, PT_SLOT_%s, %s, %s, %s, PT_%s, %s, %s, %s, %s},\n", quoted(w, each->name),
                       upper(w->arena, each->role), bit_set(w, "PT_SLOT_", each->flags, ""), offset(w, each->field),
                       offset(w, each->primal_field), each->dtype ? upper(w->arena, each->dtype) : "NO_DTYPE",
                       quoted(w, each->type_attr), quoted(w, each->lod_slot), quoted(w, each->overridden),
                       quoted(w, each->primal));
    pt_text_add(w->out, "};\n");
}

static const char *literal(writer *w, const attr_type *type, const char *item) {
    if (pt_equal(type->member, "strings"))
        return quoted(w, item);
    if (pt_equal(type->name, "dtype") && isalpha((unsigned char)*item))
        return pt_format(w->arena, "PT_%s", upper(w->arena, item));
    if (pt_ends_with(item, "inf"))
        item = *item == '-' ? "-INFINITY" : "INFINITY";
    if (pt_equal(type->member, "scalars"))
        return pt_format(w->arena, "{.type = PT_SCALAR_DOUBLE, .real = %s}", item);
    return pt_starts_with(type->wire, "FLOAT") ? pt_format(w->arena, "(float)%s", item) : item;
}

static void write_default(writer *w, pt_text *body, const attr *each) {
    words items = {0};
    if (each->fallback && pt_ends_with(each->type->wire, "S"))
        items = split(w->arena, each->fallback, "[], ");
    else if (each->fallback)
        PT_PUSH(w->arena, &items, each->fallback);
    pt_text_printf(body, "{.name = %s, .type = PT_ATTR_%s", quoted(w, each->name), each->type->wire);
    if (items.count) {
        pt_text_printf(body, ", .count = %zu, .%s = (const %s[]){", items.count, each->type->member,
                       each->type->item_type);
        PT_EACH(item, items)
            pt_text_printf(body, "%s, ", literal(w, each->type, *item));
        pt_text_add(body, "}");
    }
    pt_text_add(body, "}");
}

static void write_attrs(writer *w, pt_text *body) {
    if (!w->record->attrs.count)
        return;
    pt_text_printf(body, "    .attrs = {pt_attrs_of_%s, %zu},\n", w->record->name, w->record->attrs.count);
    pt_text_printf(w->out, "const pt_attr_def pt_attrs_of_%s[] = {\n", w->record->name);
    PT_EACH(each, w->record->attrs) {
        pt_text_add(w->out, "    {");
        write_default(w, w->out, each);
        pt_text_printf(w->out, ", PT_FIELD_%s, %s, %s, %s},\n", each->type->field_type,
                       bit_set(w, "PT_ATTR_", each->flags, ""), offset(w, each->field), quoted(w, each->choices));
    }
    pt_text_add(w->out, "};\n");
}

static void write_column(writer *w, pt_text *body, const line *at) {
    const char *keyword = at->keyword, *first = at->words.at[0];
    if (pt_equal(keyword, "doc"))
        pt_text_printf(body, "    .%s = %s,\n", keyword, quoted(w, at->rest));
    else if (pt_equal(keyword, "class"))
        pt_text_printf(body, "    .precision = PT_CLASS_%s,\n", upper(w->arena, first));
    else if (pt_equal(keyword, "traits"))
        pt_text_printf(body, "    .traits = %s,\n", bit_set(w, "PT_TRAIT_", at->words, ""));
    else if (pt_equal(keyword, "values") && strchr(first, '_'))
        pt_text_printf(body, "    .values = PT_VALUES_FUNCTION,\n    .range = %s,\n", adapter(w, first, &on_range));
    else if (pt_equal(keyword, "values"))
        pt_text_printf(body, "    .values = PT_VALUES_%s,\n", upper(w->arena, first));
    else if (pt_equal(keyword, "infer"))
        pt_text_printf(body, "    .infer = %s,\n", adapter(w, first, &on_call));
    else if (pt_equal(keyword, "gradient"))
        pt_text_printf(body, "    .gradient = %s,\n", adapter(w, first, &on_gradient));
    else if (pt_equal(keyword, "decompose"))
        pt_text_printf(body, "    .decompose = %s,\n", adapter(w, first, &on_rewrite));
}

static void write_kernels(writer *w, pt_text *body) {
    PT_EACH(key, w->table->keys) {
        const line *at = find_column(w->record, key->words.at[0]);
        if (at && at->words.count < 2)
            reject(at->place, "expected a function and the types that it computes in");
        if (at)
            pt_text_printf(body, "    .kernels[PT_KEY_%s] = {%s, %s},\n", upper(w->arena, at->keyword),
                           adapter(w, at->words.at[0], &on_call),
                           dtype_set(w, (words){at->words.at + 1, at->words.count - 1, 0}));
    }
}

static void write_record(writer *w, const op_family *family, const op_record *op) {
    w->record = op;
    pt_text body = {.arena = w->arena};
    pt_text_printf(&body, "    .type = \"%s\",\n    .family = \"%s\",\n    .args_size = sizeof(%s_args),\n", op->name,
                   family->name, op->root->name);
    write_slots(w, &body, "inputs", op->inputs);
    write_slots(w, &body, "outputs", op->outputs);
    write_attrs(w, &body);
    PT_EACH(each, op->lines)
        write_column(w, &body, each);
    write_kernels(w, &body);
    if (op->grad)
        pt_text_printf(&body, "    .grad = &pt_op_%s,\n", op->grad->name);
    if (op->forward)
        pt_text_printf(&body, "    .forward = &pt_op_%s,\n", op->forward->name);
    pt_text_printf(w->out, "const pt_op_def pt_op_%s = {\n%s};\n\n", op->name, body.at);
}

void write_struct(pt_text *out, const op_record *root) {
    pt_text_add(out, "typedef struct {\n");
    PT_EACH(each, root->fields)
        pt_text_printf(out, "    %s %s;\n", each->c_type, each->name);
    pt_text_printf(out, "%s} %s_args;\n\n", root->fields.count ? "" : "    char nothing;\n", root->name);
}

void write_family(const op_table *table, const op_family *family, pt_text *out) {
    writer w = {.table = table, .arena = table->arena, .out = out};
    pt_text_printf(out, "/* Written by opgen from %s.ops. */\n#include \"ops/gradient.h\"\n", family->name);
    pt_text_add(out, "#include \"ops/templates.h\"\n\n#include <math.h>\n\n");
    PT_EACH(each, family->records) {
        if ((*each)->root == *each)
            write_struct(out, *each);
        if (!(*each)->is_template)
            pt_text_printf(out, "extern const pt_op_def pt_op_%s;\n", (*each)->name);
    }
    PT_EACH(each, family->records)
        if (!(*each)->is_template)
            write_record(&w, family, *each);
}
