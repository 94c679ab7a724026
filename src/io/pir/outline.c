/* This only finds where each op begins and ends. Jansson still reads every byte, and so finds any fault. */
#include "io/pir/outline.h"

#include "io/file.h"

enum { BLOCK_DEPTH = 6 }; /* file, program, regions, region, blocks, block */

typedef struct cursor {
    const uint8_t *at, *end;
    int64_t depth;
} cursor;

static void skip_space(cursor *c) {
    while (c->at < c->end && *c->at <= ' ')
        c->at++;
}

static bool skip_word(cursor *c, const char *word) {
    bool found = pt_bytes_start_with((pt_bytes){c->at, (size_t)(c->end - c->at)}, word, strlen(word));
    if (found) {
        c->at += strlen(word);
        skip_space(c);
    }
    return found;
}

/* Passes over a string, or else one byte. */
static void advance(cursor *c) {
    uint8_t first = *c->at++;
    c->depth += (first == '{' || first == '[') - (first == '}' || first == ']');
    for (bool is_escaped = false; first == '"' && c->at < c->end;) {
        uint8_t next = *c->at++;
        if (next == '"' && !is_escaped)
            break;
        is_escaped = next == '\\' && !is_escaped;
    }
}

static void find_first_op(cursor *c) {
    while (c->at < c->end) {
        cursor ahead = *c;
        if (c->depth == BLOCK_DEPTH && skip_word(&ahead, "\"ops\"") && skip_word(&ahead, ":") &&
            skip_word(&ahead, "[")) {
            c->at = ahead.at;
            return;
        }
        advance(c);
    }
}

/* Stops at the bracket that ends the list. */
static void list_ops(pt_arena *arena, cursor *c, pt_pir_outline *outline) {
    for (bool has_more = c->at < c->end && *c->at != ']'; has_more; has_more = skip_word(c, ",")) {
        const uint8_t *start = c->at;
        while (c->at < c->end && (c->depth > BLOCK_DEPTH || (*c->at != ',' && *c->at != ']' && *c->at != '}')))
            advance(c);
        PT_PUSH(arena, &outline->ops, (pt_bytes){start, (size_t)(c->at - start)});
    }
}

/* A fault in a part is looked for again in the whole, so that its message has the line and column of the file. */
static const json_t *parse_part(pt_arena *arena, pt_bytes part, pt_bytes whole, pt_error *error) {
    const json_t *json = pt_json_parse(arena, part, JSON_DECODE_ANY, error);
    if (!json)
        pt_json_parse(arena, whole, 0, error);
    return json;
}

bool pt_pir_outline_of(pt_arena *arena, pt_bytes text, pt_pir_outline *outline, pt_error *error) {
    *outline = (pt_pir_outline){.text = text, .present = pt_arena_new(arena)};
    cursor c = {text.at, text.at + text.count, 0};
    pt_text rest = {.arena = arena};
    find_first_op(&c);
    pt_text_append(&rest, text.at, (size_t)(c.at - text.at));
    list_ops(arena, &c, outline);
    pt_text_append(&rest, c.at, (size_t)(c.end - c.at));
    outline->root = parse_part(arena, (pt_bytes){(const uint8_t *)pt_text_string(&rest), rest.count}, text, error);
    outline->top = pt_pir_region(json_object_get(outline->root, "program"), 0);
    return outline->root;
}

const json_t *pt_pir_region(const json_t *owner, size_t index) {
    const json_t *blocks = json_object_get(json_array_get(json_object_get(owner, "regions"), index), "blocks");
    return json_array_size(blocks) == 1 ? json_array_get(blocks, 0) : NULL;
}

size_t pt_pir_op_count(const pt_pir_outline *outline, const json_t *block) {
    size_t parsed = json_array_size(json_object_get(block, "ops"));
    return parsed || !block || block != outline->top ? parsed : outline->ops.count;
}

const json_t *pt_pir_op_at(const pt_pir_outline *outline, const json_t *block, size_t index, pt_error *error) {
    const json_t *parsed = json_array_get(json_object_get(block, "ops"), index);
    if (parsed)
        return parsed;
    pt_arena_clear(outline->present);
    return parse_part(outline->present, outline->ops.at[index], outline->text, error);
}
