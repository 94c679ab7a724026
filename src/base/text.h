/* Building strings, and comparing them as people do. */
#ifndef PT_BASE_TEXT_H
#define PT_BASE_TEXT_H

#include "base/arena.h"

#include <string.h>

/* Start with `(pt_text){.arena = arena}`. */
typedef struct pt_text {
    pt_arena *arena;
    char *at;
    size_t count, capacity;
} pt_text;

void pt_text_append(pt_text *text, const void *bytes, size_t count);
void pt_text_add(pt_text *text, const char *string);
void pt_text_printf(pt_text *text, const char *format, ...) PT_PRINTF(2);
/* Adds a string from a user's file with control characters and what is not UTF-8 escaped, so that it cannot drive a
 * terminal. */
void pt_text_add_shown(pt_text *text, const char *string);
/* Adds a number that reads back exactly, with a point whatever the locale. */
void pt_text_add_real(pt_text *text, double value);
/* Adds "512 B", "1.5 KB", "438.0 MB" and so on. */
void pt_text_add_size(pt_text *text, uint64_t bytes);

static inline const char *pt_text_string(const pt_text *text) {
    return text->at ? text->at : "";
}

static inline bool pt_equal(const char *a, const char *b) {
    return a[0] == b[0] && strcmp(a, b) == 0;
}

bool pt_starts_with(const char *string, const char *prefix);
bool pt_ends_with(const char *string, const char *suffix);
/* Reads the number that the text starts with, written with a point whatever the host program's locale. */
bool pt_parse_real(const char *text, double *value);

/* Finds the candidate nearest to a misspelt word: start with `(pt_suggestion){.word = word}` and offer each one. */
typedef struct pt_suggestion {
    const char *word;
    const char *best; /* NULL while none is near enough */
    size_t distance;
} pt_suggestion;

void pt_suggestion_offer(pt_suggestion *suggestion, const char *candidate);
/* Sets the hint "did you mean ...?" if there is a suggestion. */
void pt_suggestion_hint(const pt_suggestion *suggestion, pt_error *error);

#endif
