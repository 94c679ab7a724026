#include "io/json.h"

#include "io/file.h"

#include <errno.h>

static void release_json(void *json) {
    json_decref(json);
}

typedef struct watched_text {
    pt_bytes rest;
    bool is_exhausted;
} watched_text;

/* Jansson drops a byte that it has no room for and reads on, and clears errno at each number. So it gets one byte at a
 * time, and none after a failed allocation. */
static size_t next_byte(void *buffer, size_t room, void *context) {
    watched_text *text = context;
    text->is_exhausted |= errno == ENOMEM;
    if (text->is_exhausted || !text->rest.count)
        return 0;
    *(uint8_t *)buffer = *text->rest.at++;
    text->rest.count--;
    return 1;
}

json_t *pt_json_parse(pt_arena *arena, pt_bytes bytes, size_t flags, pt_error *error) {
    json_error_t fault;
    watched_text text = {.rest = pt_without_byte_order_mark(bytes)};
    errno = 0;
    json_t *root = json_load_callback(next_byte, &text, flags, &fault);
    if (text.is_exhausted || errno == ENOMEM) { /* which Jansson mostly reports as a fault in the text */
        json_decref(root);
        pt_exhausted(arena);
    }
    if (root)
        pt_defer(arena, release_json, root);
    else
        pt_error_set(error, PT_FAILED, "line %d, column %d: %s", fault.line, fault.column, fault.text);
    return root;
}

/* json_dumps() would drop part of a key if its buffer could not grow. */
const char *pt_json_print(pt_arena *arena, const json_t *value, size_t flags) {
    size_t length = json_dumpb(value, NULL, 0, flags);
    char *text = PT_ARRAY(arena, char, length + 1);
    if (!length || json_dumpb(value, text, length, flags) != length)
        pt_exhausted(arena);
    return text;
}

void pt_text_add_json(pt_text *text, json_t *value) {
    char near[64];
    size_t length = json_dumpb(value, near, sizeof near, JSON_ENCODE_ANY);
    if (length > sizeof near) {
        pt_defer(text->arena, release_json, value);
        pt_text_add(text, pt_json_print(text->arena, value, JSON_ENCODE_ANY));
        return;
    }
    json_decref(value);
    if (!length)
        pt_exhausted(text->arena);
    pt_text_append(text, near, length);
}
