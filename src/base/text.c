#include "base/text.h"

#include "base/utf8.h"
#include "base/vec.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

void pt_text_append(pt_text *text, const void *bytes, size_t count) {
    PT_RESERVE(text->arena, text, count + 1);
    if (count)
        memcpy(text->at + text->count, bytes, count);
    text->count += count;
    text->at[text->count] = '\0';
}

void pt_text_add(pt_text *text, const char *string) {
    pt_text_append(text, string, strlen(string));
}

void pt_text_printf(pt_text *text, const char *format, ...) {
    enum { USUAL_LENGTH = 64 };
    for (size_t room = USUAL_LENGTH;;) {
        PT_RESERVE(text->arena, text, room);
        va_list arguments;
        va_start(arguments, format);
        int written = vsnprintf(text->at + text->count, room, format, arguments);
        va_end(arguments);
        size_t length = (size_t)PT_MAX(written, 0);
        if (length < room) {
            text->count += length;
            return;
        }
        room = length + 1;
    }
}

void pt_text_add_shown(pt_text *text, const char *string) {
    for (const char *end = string + strlen(string); string < end;) {
        size_t length = pt_printable_length(string, (size_t)(end - string));
        if (length)
            pt_text_append(text, string, length);
        else
            pt_text_printf(text, "\\x%02x", (unsigned char)*string);
        string += PT_MAX(length, 1);
    }
}

void pt_text_add_real(pt_text *text, double value) {
    size_t start = text->count;
    pt_text_printf(text, "%.17g", value);
    char *comma = strchr(text->at + start, ',');
    if (comma)
        *comma = '.';
}

void pt_text_add_size(pt_text *text, uint64_t bytes) {
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1000 && unit + 1 < PT_COUNT(units); unit++)
        amount /= 1000;
    pt_text_printf(text, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
}

bool pt_starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool pt_ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && strcmp(string + length - tail, suffix) == 0;
}

enum { LONGEST_COMPARED = 128 };

static size_t edit_distance(const char *a, const char *b) {
    size_t row[LONGEST_COMPARED + 1], columns = strnlen(b, LONGEST_COMPARED);
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST_COMPARED; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = PT_MIN(replaced, PT_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}

void pt_suggestion_offer(pt_suggestion *suggestion, const char *candidate) {
    size_t distance = edit_distance(suggestion->word, candidate);
    bool near = distance <= strlen(suggestion->word) / 3 + 1 || strstr(candidate, suggestion->word);
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

void pt_suggestion_hint(const pt_suggestion *suggestion, pt_error *error) {
    if (suggestion->best)
        pt_error_hint(error, "did you mean \"%s\"?", suggestion->best);
}

bool pt_parse_real(const char *text, double *value) {
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    char *end = NULL;
    if (plain) {
        *value = strtod_l(text, &end, plain);
        freelocale(plain);
    }
    return end && end != text;
}
