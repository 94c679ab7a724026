#include "io/pir/spelling.h"

#include "base/text.h"

#include <stdlib.h>
#include <strings.h>

typedef struct parser {
    pt_arena *arena;
    pt_pir_spelling *spelling;
    pt_pir_column *column;
} parser;

/* Ends the word at the first of the marks and returns what followed, or NULL if there is none. */
static char *cut(char *word, const char *marks) {
    char *mark = strpbrk(word, marks);
    if (mark)
        *mark++ = '\0';
    return mark;
}

/* A whole number, `true`, `false`, `[]`, or else a string. */
static pt_attr parse_literal(pt_arena *arena, const char *name, const char *text) {
    if (pt_equal(text, "[]"))
        return (pt_attr){.name = name, .type = PT_ATTR_LONGS};
    char *end = NULL;
    int64_t *number = PT_NEW(arena, int64_t);
    *number = strtoll(text, &end, 10) + pt_equal(text, "true");
    if (pt_equal(text, "true") || pt_equal(text, "false") || (end != text && !*end))
        return (pt_attr){.name = name, .type = PT_ATTR_LONG, .count = 1, .ints = number};
    return (pt_attr){
        .name = name, .type = PT_ATTR_STRING, .count = 1, .strings = pt_duplicate(arena, &text, 1, sizeof text)};
}

static bool is_unmapped(const char *word) {
    return pt_equal(word, "_") || pt_equal(word, "?");
}

static bool parse_operand(const parser *p, char *word) {
    const pt_op_def *def = p->spelling->def;
    pt_pir_port port = {.slot = pt_input_def(def, word), .is_scratch = pt_equal(word, "?"), .overwrites = -1};
    if (*word == '[' && cut(word, "]")) {
        port.attr = pt_attr_def_find(def, word + 1);
    } else if (!port.slot) {
        port.slot = pt_output_def(def, word);
        port.is_output = port.slot != NULL;
    }
    PT_PUSH(p->arena, &p->spelling->operands, port);
    return port.slot || (port.attr && pt_attr_is_numeric(&port.attr->fallback)) || is_unmapped(word);
}

static bool parse_result(const parser *p, char *word) {
    const char *overwritten = cut(word, "=");
    pt_pir_port port = {.slot = pt_output_def(p->spelling->def, word), .is_scratch = *word == '?', .overwrites = -1};
    PT_EACH(operand, p->spelling->operands)
        if (overwritten && operand->slot && pt_equal(operand->slot->name, overwritten))
            port.overwrites = (int)(operand - p->spelling->operands.at);
    PT_PUSH(p->arena, &p->spelling->results, port);
    return (port.slot || is_unmapped(word)) && (!overwritten || port.overwrites >= 0);
}

static bool parse_kind(pt_pir_attr *attr, const char *kind) {
    attr->encoding = pt_equal(kind, "dtype")      ? PT_PIR_DTYPE
                     : pt_equal(kind, "intarray") ? PT_PIR_INT_ARRAY
                                                  : PT_PIR_PLAIN;
    for (attr->type = 0; attr->type < PT_ATTR_TYPE_COUNT; attr->type++)
        if (pt_equal(kind, pt_attr_type_info_of(attr->type)->name))
            return true;
    return attr->encoding != PT_PIR_PLAIN;
}

static bool parse_attr(const parser *p, char *word) {
    pt_pir_attr attr = {.name = word, .is_free = strchr(word, '~') != NULL};
    const char *value = cut(word, "=~"), *kind = cut(word, ":");
    attr.source = attr.is_free ? NULL : pt_attr_def_find(p->spelling->def, value ? value : word);
    bool valid = attr.source || (value && kind);
    if (attr.source) {
        attr.type = attr.source->fallback.type;
        attr.encoding = attr.source->field_type == PT_FIELD_DTYPE ? PT_PIR_DTYPE : PT_PIR_PLAIN;
    } else if (value) {
        attr.constant = parse_literal(p->arena, word, value);
    } else if (pt_equal(word, "place")) {
        attr.encoding = PT_PIR_PLACE;
        valid = attr.is_free = true;
    }
    valid &= !kind || parse_kind(&attr, kind);
    PT_PUSH(p->arena, &p->spelling->attrs, attr);
    return valid;
}

static bool parse_condition(const parser *p, char *word) {
    const char *value = cut(word, "=");
    if (value)
        PT_PUSH(p->arena, &p->spelling->conditions, parse_literal(p->arena, word, value));
    return value && pt_attr_def_find(p->spelling->def, word);
}

static bool parse_ignored(const parser *p, char *word) {
    const pt_attr_def *attr = pt_attr_def_find(p->spelling->def, word);
    PT_PUSH(p->arena, &p->spelling->ignored, attr);
    return attr;
}

static bool parse_irregular(const parser *p, char *word) {
    p->column->irregular = pt_pir_irregular_find(word);
    return p->column->irregular;
}

typedef bool word_parser(const parser *p, char *word);

static word_parser *section_opened_by(const char *word) {
    static const struct {
        const char *keyword;
        word_parser *parse;
    } sections[] = {
        {"->", parse_result}, {"when", parse_condition}, {"ignore", parse_ignored}, {"via", parse_irregular}};
    for (size_t i = 0; i < PT_COUNT(sections); i++)
        if (pt_equal(word, sections[i].keyword))
            return sections[i].parse;
    return NULL;
}

static bool parse_words(const parser *p, char *text, word_parser *parse, pt_error *error) {
    for (char *word; (word = strsep(&text, " "));) {
        if (section_opened_by(word))
            parse = section_opened_by(word);
        else if (pt_equal(word, "oneway"))
            p->spelling->is_oneway = true;
        else if (pt_equal(word, "arrays"))
            p->spelling->is_for_arrays = true;
        else if (*word && !parse(p, word))
            return pt_fail(error, "the pir line of op %s is wrong at \"%s\"", p->spelling->def->type, word);
    }
    return true;
}

static const char *plain_name(pt_arena *arena, const char *name) {
    return pt_ends_with(name, "_") ? pt_string(arena, name, strlen(name) - 1) : name;
}

static void add_reading(pt_pir_table *table, const char *name, const pt_pir_spelling *spelling) {
    pt_pir_spellings **readings = (pt_pir_spellings **)pt_map_slot(table->arena, &table->readings, 0, name);
    if (!*readings)
        *readings = PT_NEW(table->arena, pt_pir_spellings);
    PT_PUSH(table->arena, *readings, spelling);
}

static bool parse_line(pt_pir_table *table, const pt_op_def *def, pt_pir_column *column, char *text, pt_error *error) {
    parser p = {table->arena, PT_NEW(table->arena, pt_pir_spelling), column};
    char *operands = cut(text, "("), *rest = operands ? cut(operands, ")") : text;
    *p.spelling = (pt_pir_spelling){.def = def, .name = text + strspn(text, " ")};
    if (!parse_words(&p, operands, parse_operand, error) || !parse_words(&p, rest, parse_attr, error))
        return false;
    if (!operands)
        return true;
    PT_PUSH(table->arena, &column->spellings, p.spelling);
    if (!p.spelling->is_oneway) {
        const char *name = plain_name(table->arena, p.spelling->name);
        add_reading(table, name, p.spelling);
        add_reading(table, pt_format(table->arena, "%s_", name), p.spelling);
    }
    return true;
}

bool pt_pir_table_build(pt_pir_table *table, pt_arena *arena, pt_error *error) {
    *table = (pt_pir_table){.arena = arena};
    for (size_t i = 0; i < pt_op_def_count; i++) {
        const pt_op_def *def = pt_op_defs[i];
        if (!def->pir)
            continue;
        pt_pir_column *column = PT_NEW(arena, pt_pir_column);
        *pt_map_slot(arena, &table->columns, 0, def->type) = column;
        for (char *lines = pt_format(arena, "%s", def->pir), *line; (line = strsep(&lines, ";"));)
            if (!parse_line(table, def, column, line, error))
                return false;
    }
    return true;
}

pt_pir_column pt_pir_column_of(const pt_pir_table *table, const char *op_type) {
    const pt_pir_column *column = pt_map_get(&table->columns, 0, op_type);
    return column ? *column : (pt_pir_column){0};
}

pt_pir_spellings pt_pir_readings(const pt_pir_table *table, const char *name) {
    const pt_pir_spellings *readings = pt_map_get(&table->readings, 0, name);
    return readings ? *readings : (pt_pir_spellings){0};
}

bool pt_pir_attrs_equal(const pt_attr *a, const pt_attr *b) {
    bool numeric = pt_attr_is_numeric(a) && pt_attr_is_numeric(b);
    bool textual = pt_attr_storage_of(a) == PT_HOLDS_STRINGS && pt_attr_storage_of(b) == PT_HOLDS_STRINGS;
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = numeric ? pt_attr_double(a, i) == pt_attr_double(b, i)
                       : textual && strcasecmp(a->strings[i], b->strings[i]) == 0;
    return same;
}
