/* The `pir` lines, checked against their records and written as the tables of src/io/pir/spelling.h. */
#include "opgen.h"

#include <stdlib.h>

/* One line. Each list holds the initializers of the member with its name. */
typedef struct spelling {
    pt_arena *arena;
    const op_record *op;
    const char *place, *name, *irregular;
    words operand_names, operands, results, attrs, conditions, ignored;
    bool is_oneway, is_for_arrays;
} spelling;

#define ADD(s, list, ...) PT_PUSH((s)->arena, &(s)->list, pt_format((s)->arena, __VA_ARGS__))

/* Ends the word at the first of the marks and returns what followed, or NULL if there is none. */
static char *cut(char *word, const char *marks) {
    char *mark = strpbrk(word, marks);
    if (mark)
        *mark++ = '\0';
    return mark;
}

/* A whole number, `true`, `false`, `[]`, or else a string. */
static const char *literal(const spelling *s, const char *name, const char *text) {
    if (pt_equal(text, "[]"))
        return pt_format(s->arena, "{\"%s\", PT_ATTR_LONGS}", name);
    if (pt_equal(text, "true") || pt_equal(text, "false") || (*text && !text[strspn(text, "-0123456789")]))
        return pt_format(s->arena, "{\"%s\", PT_ATTR_LONG, 1, .ints = (const int64_t[]){%s}}", name, text);
    return pt_format(s->arena, "{\"%s\", PT_ATTR_STRING, 1, .strings = (const char *const[]){\"%s\"}}", name, text);
}

static const attr *named_attr(const spelling *s, const char *name) {
    const attr *found = find_attr(s->op, name);
    if (!found)
        reject(s->place, "%s has no attribute `%s`", s->op->name, name);
    return found;
}

static const char *port(const spelling *s, const char *word, bool is_output) {
    if (pt_equal(word, "_") || pt_equal(word, "?"))
        return *word == '?' ? ".is_scratch = true" : ".slot = NULL";
    const op_record *owner = s->op->forward && !strchr(word, '@') ? s->op->forward : s->op;
    const slot *found = find_slot(is_output ? owner->outputs : owner->inputs, word);
    found = found || owner == s->op ? found : find_slot(owner->outputs, word);
    if (!found)
        reject(s->place, "%s has no slot `%s`", owner->name, word);
    return pt_format(s->arena, ".slot = %s", slot_address(s->arena, owner, found));
}

static void read_operand(spelling *s, char *word) {
    if (*word == '[' && cut(word, "]")) {
        const attr *found = named_attr(s, word + 1);
        if (pt_equal(found->type->member, "strings"))
            reject(s->place, "`%s` is no number, so it cannot be an operand", found->name);
        ADD(s, operands, "{.attr = %s}", attr_address(s->arena, s->op, found));
    } else {
        bool is_output = !find_slot(s->op->inputs, word) && find_slot(s->op->outputs, word);
        ADD(s, operands, "{%s, .is_output = %d}", port(s, word, is_output), is_output);
    }
    PT_PUSH(s->arena, &s->operand_names, word);
}

static void read_result(spelling *s, char *word) {
    const char *overwritten = cut(word, "=");
    int operand = -1;
    PT_EACH(name, s->operand_names)
        if (overwritten && pt_equal(*name, overwritten))
            operand = (int)(name - s->operand_names.at);
    if (overwritten && operand < 0)
        reject(s->place, "`%s` is no operand", overwritten);
    ADD(s, results, "{%s, .overwrites = %d}", port(s, word, true), operand);
}

static const char *encoding(const spelling *s, const char *type) {
    if (pt_equal(type, "intarray") || pt_equal(type, "dtype"))
        return pt_equal(type, "dtype") ? "PT_PIR_DTYPE" : "PT_PIR_INT_ARRAY";
    return pt_format(s->arena, "PT_PIR_PLAIN, PT_ATTR_%s", find_attr_type(s->place, type)->wire);
}

static void read_attr(spelling *s, char *word) {
    bool is_free = strchr(word, '~'), is_optional = cut(word, "?");
    const char *value = cut(word, "=~"), *type = cut(word, ":");
    if (pt_equal(word, "place") && !value) {
        ADD(s, attrs, "{\"place\", PT_PIR_PLACE, .is_free = true}");
    } else if (value && type && (is_free || !find_attr(s->op, value))) {
        ADD(s, attrs, "{\"%s\", %s, .constant = %s, .is_free = %d}", word, encoding(s, type), literal(s, word, value),
            is_free);
    } else {
        const attr *source = named_attr(s, value ? value : word);
        ADD(s, attrs, "{\"%s\", %s, .source = %s, .is_optional = %d}", word,
            encoding(s, type ? type : source->type->name), attr_address(s->arena, s->op, source), is_optional);
    }
}

static void read_condition(spelling *s, char *word) {
    const char *value = cut(word, "=");
    if (!value)
        reject(s->place, "expected `%s=VALUE`", word);
    ADD(s, conditions, "%s", literal(s, named_attr(s, word)->name, value));
}

static void read_ignored(spelling *s, char *word) {
    ADD(s, ignored, "%s", attr_address(s->arena, s->op, named_attr(s, word)));
}

static void read_irregular(spelling *s, char *word) {
    s->irregular = pt_format(s->arena, "%s", word);
}

static void read_words(spelling *s, char *text, void (*read)(spelling *, char *)) {
    for (char *word; (word = strsep(&text, " "));) {
        if (pt_equal(word, "->") || pt_equal(word, "when"))
            read = pt_equal(word, "->") ? read_result : read_condition;
        else if (pt_equal(word, "ignore") || pt_equal(word, "via"))
            read = pt_equal(word, "via") ? read_irregular : read_ignored;
        else if (pt_equal(word, "oneway") || pt_equal(word, "arrays"))
            *(pt_equal(word, "oneway") ? &s->is_oneway : &s->is_for_arrays) = true;
        else if (*word)
            read(s, word);
    }
}

/* It has no name if the line only says `via`. */
static spelling read_spelling(pt_arena *arena, const op_record *op, const line *at) {
    char *text = pt_format(arena, "%s", at->rest), *operands = cut(text, "(");
    char *rest = operands ? cut(operands, ")") : text;
    spelling s = {arena, op, at->place, .name = operands ? text : NULL};
    if (!rest || (!operands && !pt_starts_with(rest, "via ")))
        reject(at->place, "expected `NAME(OPERANDS) ATTRIBUTES -> RESULTS` or `via NAME`");
    read_words(&s, operands, read_operand);
    read_words(&s, rest, read_attr);
    return s;
}

static void add_slots(pt_text *text, words names, slots wanted, const char *suffix) {
    PT_EACH(name, names) {
        const char *plain = pt_string(text->arena, *name, strcspn(*name, "="));
        PT_EACH(each, wanted)
            if (*suffix ? each->primal && pt_equal(each->primal, plain) : pt_equal(each->name, plain))
                pt_text_printf(text, " %s", each->name);
    }
}

/* Paddle derives a gradient op's operands in this order: the forward operands and results that it reads, the gradients
 * of results, and the attributes that are operands. `more` are attributes that only the gradient op has. */
static line derived_line(pt_arena *arena, const op_record *grad, const line *forward, const char *more) {
    char *name = pt_format(arena, "%s", forward->rest), *listed = cut(name, "("), *attrs = cut(listed, ")");
    char *arrow = strstr(attrs, "->");
    words operands = split(arena, listed, " "), after = split(arena, arrow ? arrow + strlen("->") : "", " ");
    words results = {after.at, 0, 0};
    while (results.count < after.count &&
           !has_word(split(arena, "when ignore oneway via", " "), after.at[results.count]))
        results.count++;
    pt_text text = {.arena = arena};
    pt_text_printf(&text, "%.*s_grad(", (int)strlen(name) - pt_ends_with(name, "_"), name);
    add_slots(&text, operands, grad->inputs, "");
    add_slots(&text, results, grad->inputs, "");
    add_slots(&text, results, grad->inputs, "@GRAD");
    PT_EACH(operand, operands)
        pt_text_printf(&text, " %s", **operand == '[' ? *operand : "");
    pt_text_printf(&text, ")%.*s %s ->", (int)(arrow ? arrow - attrs : 0), attrs, more);
    add_slots(&text, operands, grad->outputs, "@GRAD");
    for (size_t i = results.count; i < after.count && !pt_equal(after.at[i], "via"); i++)
        pt_text_printf(&text, " %s", after.at[i]);
    return (line){forward->place, forward->keyword, .rest = text.at};
}

typedef PT_VEC(line) lines;

/* A gradient op without a line that names it gets one for each of the forward op's. */
static lines pir_lines(pt_arena *arena, const op_record *op) {
    lines found = {0};
    bool derives = op->forward;
    const char *more = "";
    PT_EACH(at, op->lines) {
        if (!pt_equal(at->keyword, "pir"))
            continue;
        if (pt_starts_with(at->rest, "also "))
            more = at->rest + strlen("also ");
        else if (!pt_equal(at->rest, "none"))
            PT_PUSH(arena, &found, *at);
        derives &= !strchr(at->rest, '(') && !pt_equal(at->rest, "none");
    }
    for (size_t i = 0; derives && i < op->forward->lines.count; i++) {
        const line *at = &op->forward->lines.at[i];
        if (pt_equal(at->keyword, "pir") && strchr(at->rest, '(') && strchr(at->rest, ')') &&
            !has_word(at->words, "arrays"))
            PT_PUSH(arena, &found, derived_line(arena, op, at, more));
    }
    return found;
}

static void write_list(pt_text *out, const char *member, const char *type, words items) {
    if (!items.count)
        return;
    pt_text_printf(out, "    .%s = {(%s const[]){", member, type);
    PT_EACH(item, items)
        pt_text_printf(out, "\n        %s,", *item);
    pt_text_printf(out, "}, %zu},\n", items.count);
}

static void write_spelling(pt_text *out, const char *symbol, const spelling *s) {
    pt_text_printf(out, "static const pt_pir_spelling %s = {\n    &pt_op_%s, \"%s\", .is_for_arrays = %d,\n", symbol,
                   s->op->name, s->name, s->is_for_arrays);
    write_list(out, "operands", "pt_pir_port", s->operands);
    write_list(out, "results", "pt_pir_port", s->results);
    write_list(out, "attrs", "pt_pir_attr", s->attrs);
    write_list(out, "conditions", "pt_attr", s->conditions);
    write_list(out, "ignored", "const pt_attr_def *", s->ignored);
    pt_text_add(out, "};\n");
}

typedef struct row {
    const char *name;
    words spellings;
    const char *irregular;
} row;

typedef PT_VEC(row) rows;

static row *row_named(pt_arena *arena, rows *table, const char *name) {
    PT_EACH(each, *table)
        if (pt_equal(each->name, name))
            return each;
    PT_PUSH(arena, table, (row){name, .irregular = "NULL"});
    return &table->at[table->count - 1];
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const row *)a)->name, ((const row *)b)->name);
}

static void write_table(pt_text *out, const char *name, rows table) {
    if (table.count)
        qsort(table.at, table.count, sizeof(row), by_name);
    pt_text_printf(out, "const size_t pt_pir_%s_count = %zu;\nconst pt_pir_column pt_pir_%s[] = {\n", name, table.count,
                   name);
    PT_EACH(each, table) {
        pt_text_printf(out, "{\"%s\",\n", each->name);
        write_list(out, "spellings", "const pt_pir_spelling *", each->spellings);
        pt_text_printf(out, "    .irregular = %s},\n", each->irregular);
    }
    pt_text_add(out, "};\n");
}

/* The C compiler knows which code there is, so it is told the line to blame for a name that has none. */
static const char *irregular_address(const spelling *s) {
    char *file = pt_format(s->arena, "%s", s->place), *number = strrchr(file, ':');
    *number++ = '\0';
    return pt_format(s->arena, "\n#line %s \"%s\"\n&pt_pir_via_%s", number, file, s->irregular);
}

void write_pir(const op_table *table, pt_text *out) {
    pt_arena *arena = table->arena;
    pt_text_add(out, "/* Written by opgen. */\n#include \"io/pir/spelling.h\"\n#include \"ops/members.gen.h\"\n\n");
    rows by_op = {0}, by_pir_name = {0};
    records ops = sorted_ops(table);
    PT_EACH(op, ops) {
        lines all = pir_lines(arena, *op);
        PT_EACH(at, all) {
            spelling s = read_spelling(arena, *op, at);
            row *own = row_named(arena, &by_op, (*op)->name);
            own->irregular = s.irregular ? irregular_address(&s) : own->irregular;
            if (!s.name)
                continue;
            const char *address = pt_format(arena, "&%s_spelling_%zu", own->name, own->spellings.count);
            write_spelling(out, address + 1, &s);
            PT_PUSH(arena, &own->spellings, address);
            const char *plain = pt_string(arena, s.name, strlen(s.name) - pt_ends_with(s.name, "_"));
            if (!s.is_oneway)
                PT_PUSH(arena, &row_named(arena, &by_pir_name, plain)->spellings, address);
        }
    }
    write_table(out, "by_name", by_pir_name);
    write_table(out, "by_op", by_op);
}
