/* Mutations that leave a program's text or JSON well formed, so that they reach what lies behind the parser. */
#include "fuzz/fuzz.h"

#include "base/text.h"

#include <ctype.h>

typedef struct span {
    size_t start, end;
} span;

typedef PT_VEC(span) span_list;

static bool is_in_word(int letter) {
    return isalnum(letter) || (letter && strchr("_.@?-", letter));
}

static bool is_in_line(int letter) {
    return letter != '\n';
}

static span_list split(pt_arena *arena, pt_bytes text, bool (*belongs)(int letter)) {
    span_list spans = {0};
    for (size_t start = 0, end = 0; start < text.count; start = ++end) {
        while (end < text.count && belongs(text.at[end]))
            end++;
        if (end > start)
            PT_PUSH(arena, &spans, (span){start, end});
    }
    return spans;
}

static span any_span(span_list spans, pt_rng *rng) {
    return spans.count ? spans.at[pt_rng_below(rng, (int64_t)spans.count)] : (span){0, 0};
}

static const char *words_at(pt_arena *arena, pt_bytes text, span place) {
    return pt_string(arena, (const char *)text.at + place.start, place.end - place.start);
}

static pt_bytes replaced(pt_arena *arena, pt_bytes text, span place, const char *words) {
    pt_text result = {.arena = arena};
    pt_text_append(&result, text.at, place.start);
    pt_text_add(&result, words);
    pt_text_append(&result, text.at + place.end, text.count - place.end);
    return (pt_bytes){(const uint8_t *)pt_text_string(&result), result.count};
}

static const char *other_number(pt_arena *arena, const char *number, pt_rng *rng) {
    static const char *const small[] = {"0", "1", "2", "3", "4", "7", "-1", "-2", "?"};
    static const char *const large[] = {"2147483647",    "-2147483648",         "4294967296",
                                        "1099511627776", "9223372036854775807", "-9223372036854775808"};
    static const char *const reals[] = {"0.0", "-1.0", "0.5", "1e-30", "1e30", "-1e30", "inf", "nan"};
    if (strchr(number, '.'))
        return PICK(rng, reals);
    switch (pt_rng_below(rng, 6)) {
    case 0: return pt_join(arena, number, ", ", PICK(rng, small));
    case 1: return "";
    case 2: return PICK(rng, large);
    default: return PICK(rng, small);
    }
}

/* NULL for a name. */
static const char *other_value(pt_arena *arena, const char *word, pt_rng *rng) {
    static const char *const types[] = {"fp32",  "fp16", "bf16",  "fp64",      "int32",
                                        "int64", "bool", "uint8", "array fp32"};
    if (isdigit((unsigned char)word[word[0] == '-']) || word[0] == '?')
        return other_number(arena, word, rng);
    if (pt_equal(word, "true") || pt_equal(word, "false"))
        return word[0] == 't' ? "false" : "true";
    return pt_dtype_parse(word) == PT_NO_DTYPE ? NULL : PICK(rng, types);
}

/* Drops a line, or puts a copy of another before it or in its place. */
static pt_bytes mutate_line(pt_arena *arena, pt_bytes input, pt_rng *rng) {
    span_list lines = split(arena, input, is_in_line);
    span line = any_span(lines, rng);
    const char *other = pt_join(arena, words_at(arena, input, any_span(lines, rng)), "\n", "");
    int64_t kind = pt_rng_below(rng, 3);
    return replaced(arena, input, (span){line.start, kind == 0 ? line.start : line.end}, kind == 1 ? "" : other);
}

pt_bytes mutate_words(pt_arena *arena, pt_bytes input, pt_rng *rng) {
    if (pt_rng_below(rng, 8) == 0)
        return mutate_line(arena, input, rng);
    span_list words = split(arena, input, is_in_word);
    while (true) {
        span place = any_span(words, rng);
        const char *value = other_value(arena, words_at(arena, input, place), rng);
        if (!value && pt_rng_below(rng, 40) == 0)
            value = "@EMPTY@";
        if (value || pt_rng_below(rng, 8) == 0) /* most words are names, and few of those can stand for each other */
            return replaced(arena, input, place, value ? value : words_at(arena, input, any_span(words, rng)));
    }
}
