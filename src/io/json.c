#include "io/json.h"

#include "io/file.h"

#include <errno.h>

static void release_json(void *json) {
    json_decref(json);
}

json_t *pt_json_parse(pt_arena *arena, pt_bytes bytes, size_t flags, pt_error *error) {
    json_error_t fault;
    bytes = pt_without_byte_order_mark(bytes);
    errno = 0;
    json_t *root = json_loadb((const char *)bytes.at, bytes.count, flags, &fault);
    if (root)
        pt_defer(arena, release_json, root);
    else if (errno == ENOMEM) /* which Jansson mostly reports as a fault in the text */
        pt_exhausted(arena);
    else
        pt_error_set(error, PT_FAILED, "line %d, column %d: %s", fault.line, fault.column, fault.text);
    return root;
}

void pt_text_add_json(pt_text *text, json_t *value) {
    char near[64];
    size_t length = json_dumpb(value, near, sizeof near, JSON_ENCODE_ANY);
    if (length > sizeof near) {
        pt_defer(text->arena, release_json, value);
        char *far = PT_ARRAY(text->arena, char, length);
        length = json_dumpb(value, far, length, JSON_ENCODE_ANY);
        pt_text_append(text, far, length);
    } else {
        json_decref(value);
        pt_text_append(text, near, length);
    }
    if (!length)
        pt_exhausted(text->arena);
}
