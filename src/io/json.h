/* Jansson, with its objects owned by arenas and its failed allocations turned into their exhaustion. */
#ifndef PT_IO_JSON_H
#define PT_IO_JSON_H

#include "base/text.h"

#include <jansson.h>

/* The result lasts as long as the arena. `flags` are json_loadb()'s. Errors start with the line and column. */
json_t *pt_json_parse(pt_arena *arena, pt_bytes bytes, size_t flags, pt_error *error);
/* `flags` are json_dumps()'s. */
const char *pt_json_print(pt_arena *arena, const json_t *value, size_t flags);
/* Spells a string or a number, and releases it. NULL stands for one that could not be allocated. */
void pt_text_add_json(pt_text *text, json_t *value);

#endif
