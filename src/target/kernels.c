/* Reading what a target says of its kernels: a table of their types, and rules for all that a table cannot say. */
#include "target/reader.h"

#include <fnmatch.h>

enum { MOST_COLUMNS = 32 };

static pt_target_op *entry_for(pt_target *target, const pt_op_def *def) {
    pt_target_op **entry = (pt_target_op **)pt_map_slot(target->arena, &target->ops, 0, def->type);
    if (!*entry)
        *entry = PT_NEW(target->arena, pt_target_op);
    return *entry;
}

static bool read_attr(const pt_target_reader *r, const json_t *value, pt_attr *attr) {
    pt_arena *arena = r->target->arena;
    if (json_is_string(value)) {
        const char **string = PT_NEW(arena, const char *);
        *attr = (pt_attr){attr->name, PT_ATTR_STRING, 1, .strings = string};
        return pt_target_read_string(r, value, string);
    }
    bool is_list = json_is_array(value);
    attr->type = is_list ? PT_ATTR_INTS : json_is_boolean(value) ? PT_ATTR_BOOL : PT_ATTR_INT;
    attr->count = is_list ? (uint32_t)json_array_size(value) : 1;
    int64_t *ints = PT_ARRAY(arena, int64_t, attr->count);
    attr->ints = ints;
    for (size_t i = 0; i < attr->count; i++) {
        const json_t *item = is_list ? json_array_get(value, i) : value;
        ints[i] = json_is_true(item) ? 1 : json_integer_value(item);
        if ((!json_is_integer(item) && !json_is_boolean(item)) || ints[i] != (int32_t)ints[i])
            return pt_fail(r->error, "%s should be a string, a boolean, an integer or a list of integers", attr->name);
    }
    return true;
}

static bool read_attrs(const pt_target_reader *r, json_t *object, pt_attr_list *attrs) {
    if (!json_is_object(object))
        return pt_fail(r->error, "it should map attributes to values");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        pt_attr attr = {.name = pt_format(r->target->arena, "%s", json_object_iter_key(at))};
        if (!read_attr(r, json_object_iter_value(at), &attr))
            return false;
        PT_PUSH(r->target->arena, attrs, attr);
    }
    return true;
}

typedef struct table {
    const char *file;
    pt_slot_names columns;
    pt_attr_list selectors;
} table;

static bool read_table_name(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_string(r, value, &((table *)into)->file);
}

static bool read_columns(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_strings(r, value, &((table *)into)->columns);
}

static bool read_table_selectors(const pt_target_reader *r, json_t *value, void *into) {
    return read_attrs(r, value, &((table *)into)->selectors);
}

static bool find_columns(const pt_target_reader *r, const table *t, char *heading, bool is_wanted[MOST_COLUMNS]) {
    size_t found = 0;
    for (int column = 0; heading && column < MOST_COLUMNS; column++) {
        const char *title = strsep(&heading, "\t\r");
        PT_EACH(name, t->columns) {
            is_wanted[column] |= pt_equal(*name, title);
            found += pt_equal(*name, title);
        }
    }
    return found == t->columns.count || pt_fail(r->error, "the heading of %s lacks one of these columns", t->file);
}

/* A table also lists ops that have no record, and types that are not floating. */
static void read_row(pt_target *target, const table *t, char *row, const bool is_wanted[MOST_COLUMNS]) {
    const pt_op_def *def = pt_op_def_find(strsep(&row, "\t"));
    for (int column = 1; def && row && column < MOST_COLUMNS; column++) {
        const char *cell = strsep(&row, "\t");
        if (!strstr(cell, "fp") && !strstr(cell, "bf"))
            continue;
        pt_target_op *entry = entry_for(target, def);
        entry->is_listed = true;
        pt_dtypes found =
            (strstr(cell, "fp16") ? PT_DTYPES(PT_FP16) : 0) | (strstr(cell, "bf16") ? PT_DTYPES(PT_BF16) : 0);
        if (is_wanted[column] && found & ~entry->listed & target->low_dtypes) {
            entry->listed |= found;
            entry->selectors = t->selectors;
        }
    }
}

static bool read_one_table(const pt_target_reader *reader, json_t *value) {
    static const pt_target_key keys[] = {{"file", read_table_name},
                                         {"columns", read_columns},
                                         {"set", read_table_selectors},
                                         {"why", pt_target_read_remark},
                                         {0}};
    table t = {0};
    pt_bytes text;
    if (!pt_target_read_object(reader, value, keys, "a table", &t))
        return false;
    if (!t.file || !t.columns.count)
        return pt_fail(reader->error, "a table needs \"file\" and \"columns\"");
    if (!pt_target_read_table_text(reader, t.file, &text))
        return false;
    char *rest = pt_string(reader->target->arena, (const char *)text.at, text.count);
    bool is_wanted[MOST_COLUMNS] = {0};
    if (!find_columns(reader, &t, strsep(&rest, "\n"), is_wanted))
        return false;
    while (rest)
        read_row(reader->target, &t, strsep(&rest, "\n"), is_wanted);
    reader->target->has_table = true;
    return true;
}

bool pt_target_read_table(const pt_target_reader *reader, json_t *value, void *into) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!read_one_table(reader, json_array_get(value, i)))
            return false;
    return json_is_array(value) || read_one_table(reader, value);
}

bool pt_target_read_ops(const pt_target_reader *reader, const json_t *list, pt_op_def_list *defs) {
    pt_slot_names patterns;
    if (!pt_target_read_strings(reader, list, &patterns))
        return false;
    *defs = (pt_op_def_list){0};
    PT_EACH(pattern, patterns) {
        size_t before = defs->count;
        const pt_op_def *named = pt_op_def_find(*pattern);
        if (named)
            PT_PUSH(reader->target->arena, defs, named);
        for (size_t i = 0; !named && i < pt_op_def_count; i++)
            if (fnmatch(*pattern, pt_op_defs[i]->type, 0) == 0)
                PT_PUSH(reader->target->arena, defs, pt_op_defs[i]);
        if (defs->count == before)
            return pt_fail(reader->error, "\"%s\" matches no op", *pattern);
    }
    return true;
}

static bool read_rule_ops(const pt_target_reader *r, json_t *value, void *rule) {
    pt_op_def_list defs;
    if (!pt_target_read_ops(r, value, &defs))
        return false;
    PT_EACH(def, defs) {
        pt_target_op *entry = entry_for(r->target, *def);
        PT_PUSH(r->target->arena, &entry->rules, rule);
    }
    return true;
}

static bool read_when(const pt_target_reader *r, json_t *value, void *rule) {
    return read_attrs(r, value, &((pt_kernel_rule *)rule)->when);
}

static bool read_selectors(const pt_target_reader *r, json_t *value, void *rule) {
    return read_attrs(r, value, &((pt_kernel_rule *)rule)->states.selectors);
}

static bool read_kernel_types(const pt_target_reader *r, json_t *value, void *into) {
    pt_kernel_rule *rule = into;
    rule->states_dtypes = true;
    return pt_target_read_dtypes(r, value, &rule->states.dtypes);
}

static bool read_low_slots(const pt_target_reader *r, json_t *value, void *rule) {
    return pt_target_read_strings(r, value, &((pt_kernel_rule *)rule)->states.low_slots);
}

static bool read_fp32_slots(const pt_target_reader *r, json_t *value, void *rule) {
    return pt_target_read_strings(r, value, &((pt_kernel_rule *)rule)->states.fp32_slots);
}

static bool read_terms(const pt_target_reader *r, json_t *value, void *rule) {
    const char **terms = &((pt_kernel_rule *)rule)->states.terms;
    return pt_target_read_string(r, value, terms) &&
           (strlen(*terms) <= PT_LONGEST_TERMS || pt_fail(r->error, "it has over %d characters", PT_LONGEST_TERMS));
}

static bool read_sums(const pt_target_reader *r, json_t *value, void *into) {
    pt_kernel_rule *rule = into;
    rule->states_sums = true;
    return pt_target_read_dtypes(r, value, &rule->states.narrow_sums) &&
           (!rule->states.narrow_sums || rule->states.terms || pt_fail(r->error, "it needs \"terms\""));
}

static bool read_most_terms(const pt_target_reader *r, json_t *value, void *into) {
    pt_kernel_rule *rule = into;
    double *most = PT_ARRAY(r->target->arena, double, PT_FORMAT_COUNT);
    rule->states.most_terms = most;
    bool is_sound = json_is_object(value);
    for (void *at = json_object_iter(value); is_sound && at; at = json_object_iter_next(value, at)) {
        pt_number_format format = pt_format_named(json_object_iter_key(at));
        is_sound = format < PT_FORMAT_COUNT && (most[format] = json_number_value(json_object_iter_value(at))) > 0;
    }
    if (!is_sound)
        return pt_fail(r->error, "it should map formats to positive numbers");
    return !json_object_size(value) || rule->states.terms || pt_fail(r->error, "it needs \"terms\"");
}

bool pt_target_read_kernels(const pt_target_reader *reader, json_t *value, void *into) {
    static const pt_target_key keys[] = {{"ops", read_rule_ops},
                                         {"when", read_when},
                                         {"types", read_kernel_types},
                                         {"set", read_selectors},
                                         {"low_slots", read_low_slots},
                                         {"fp32_slots", read_fp32_slots},
                                         {"terms", read_terms},
                                         {"sums_in", read_sums},
                                         {"most_terms", read_most_terms},
                                         {"why", pt_target_read_remark},
                                         {0}};
    if (!json_is_array(value))
        return pt_fail(reader->error, "it should be a list of rules");
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *rule = json_array_get(value, i);
        bool has_ops = json_object_get(rule, "ops") != NULL;
        if (!pt_target_read_object(reader, rule, keys, "a kernel", PT_NEW(reader->target->arena, pt_kernel_rule)) ||
            (!has_ops && !pt_fail(reader->error, "it needs \"ops\"")))
            return pt_failed_at(reader->error, "rule %zu", i + 1);
    }
    return true;
}

bool pt_target_read_remark(const pt_target_reader *reader, json_t *value, void *into) {
    const char *remark;
    return pt_target_read_string(reader, value, &remark);
}
