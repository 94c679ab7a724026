#include "io/yaml.h"

#include "base/map.h"
#include "base/text.h"

#include <math.h>
#include <strings.h>
#include <yaml.h>

enum { DEEPEST = 64 };

typedef struct reader {
    pt_arena *arena;
    yaml_parser_t parser;
    yaml_event_t event;
    pt_map anchors;
    pt_yaml *open[DEEPEST + 1]; /* the first holds the document */
    size_t depth;
} reader;

static void close_reader(void *resource) {
    reader *r = resource;
    yaml_event_delete(&r->event);
    yaml_parser_delete(&r->parser);
}

static pt_yaml *add_node(reader *r, pt_yaml_kind kind, const yaml_char_t *anchor) {
    pt_yaml *node = pt_duplicate(r->arena, &(pt_yaml){kind, r->event.start_mark.line + 1, .text = ""}, 1, sizeof *node);
    PT_PUSH(r->arena, &r->open[r->depth]->items, node);
    if (anchor)
        *pt_map_slot(r->arena, &r->anchors, 0, pt_join(r->arena, (const char *)anchor, "", "")) = node;
    return node;
}

static void add_scalar(reader *r) {
    const char *text = pt_string(r->arena, (const char *)r->event.data.scalar.value, r->event.data.scalar.length);
    bool is_null = r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                   (!*text || pt_equal(text, "~") || strcasecmp(text, "null") == 0);
    add_node(r, is_null ? PT_YAML_NULL : PT_YAML_SCALAR, r->event.data.scalar.anchor)->text = text;
}

static bool open_node(reader *r, pt_yaml_kind kind, const yaml_char_t *anchor, pt_error *error) {
    if (r->depth == DEEPEST)
        return pt_fail(error, "it nests more than %d deep", DEEPEST);
    pt_yaml *node = add_node(r, kind, anchor);
    r->open[++r->depth] = node;
    return true;
}

static bool add_alias(reader *r, pt_error *error) {
    const char *name = (const char *)r->event.data.alias.anchor;
    const pt_yaml *node = pt_map_get(&r->anchors, 0, name);
    if (!node)
        return pt_fail(error, "there is no anchor \"%s\"", name);
    PT_PUSH(r->arena, &r->open[r->depth]->items, node);
    return true;
}

static bool take_event(reader *r, pt_error *error) {
    switch (r->event.type) {
    case YAML_SCALAR_EVENT: add_scalar(r); return true;
    case YAML_ALIAS_EVENT: return add_alias(r, error);
    case YAML_SEQUENCE_START_EVENT: return open_node(r, PT_YAML_LIST, r->event.data.sequence_start.anchor, error);
    case YAML_MAPPING_START_EVENT: return open_node(r, PT_YAML_MAP, r->event.data.mapping_start.anchor, error);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT: r->depth--; return true;
    default: return true;
    }
}

static bool read_document(reader *r, pt_error *error) {
    while (r->event.type != YAML_DOCUMENT_END_EVENT && r->event.type != YAML_STREAM_END_EVENT) {
        yaml_event_delete(&r->event);
        if (yaml_parser_parse(&r->parser, &r->event)) {
            if (!take_event(r, error))
                return pt_failed_at(error, "line %zu", r->event.start_mark.line + 1);
        } else if (r->parser.error == YAML_MEMORY_ERROR) {
            pt_exhausted(r->arena);
        } else if (r->parser.error == YAML_READER_ERROR) {
            return pt_fail(error, "byte %zu: it is not UTF-8 text: %s", r->parser.problem_offset, r->parser.problem);
        } else {
            return pt_fail(error, "line %zu: it is not YAML: %s", r->parser.problem_mark.line + 1, r->parser.problem);
        }
    }
    return true;
}

const pt_yaml *pt_yaml_parse(pt_arena *arena, pt_bytes bytes, pt_error *error) {
    pt_arena *scratch = pt_arena_new(arena);
    pt_yaml *holder = PT_NEW(arena, pt_yaml);
    reader *r = pt_duplicate(scratch, &(reader){.arena = arena, .open = {holder}}, 1, sizeof *r);
    pt_defer(scratch, close_reader, r);
    if (!yaml_parser_initialize(&r->parser))
        pt_exhausted(arena);
    yaml_parser_set_input_string(&r->parser, bytes.count ? bytes.at : (const uint8_t *)"", bytes.count);
    bool done = read_document(r, error) && (holder->items.count || pt_fail(error, "it is empty"));
    pt_arena_free(scratch);
    return done ? holder->items.at[0] : NULL;
}

const pt_yaml *pt_yaml_get(const pt_yaml *map, const char *key) {
    const pt_yaml *value = NULL;
    for (size_t i = 0; map && map->kind == PT_YAML_MAP && i + 1 < map->items.count; i += 2)
        if (pt_equal(map->items.at[i]->text, key))
            value = map->items.at[i + 1];
    return value && value->kind != PT_YAML_NULL ? value : NULL;
}

const char *pt_yaml_text(const pt_yaml *map, const char *key, const char *fallback) {
    const pt_yaml *value = pt_yaml_get(map, key);
    return value ? value->text : fallback;
}

bool pt_yaml_number(const pt_yaml *node, double *number) {
    const char *text = node ? node->text : "", *slash = strchr(text, '/');
    double divisor = 1;
    if (text[strspn(text, "0123456789+-.eE/ ")] || !pt_parse_real(text, number) ||
        (slash && !pt_parse_real(slash + 1, &divisor)))
        return false;
    *number /= divisor;
    return isfinite(*number);
}
