#include "passes/manager/options.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

pt_option_list pt_options_split(pt_arena *arena, const char *const *words) {
    pt_option_list options = {0};
    for (; words && *words; words++) {
        size_t length = strcspn(*words, "=");
        const char *value = (*words)[length] ? *words + length + 1 : "";
        PT_PUSH(arena, &options, (pt_option){pt_string(arena, *words, length), value});
    }
    return options;
}

const pt_option_def *pt_option_def_find(const pt_option_def *table, const char *key) {
    for (; table && table->key; table++)
        if (pt_equal(table->key, key))
            return table;
    return NULL;
}

void pt_option_defs_offer(const pt_option_def *table, pt_suggestion *suggestion) {
    for (; table && table->key; table++)
        pt_suggestion_offer(suggestion, table->key);
}

bool pt_option_check(const pt_option_def *table, const pt_option *option, pt_error *error) {
    const pt_option_def *def = pt_option_def_find(table, option->key);
    if (!def) {
        pt_suggestion suggestion = {.word = option->key};
        pt_option_defs_offer(table, &suggestion);
        pt_error_set(error, PT_MISUSED, "there is no option \"%s\"", option->key);
        pt_suggestion_hint(&suggestion, error);
        return false;
    }
    if (def->value)
        return *option->value || pt_misuse(error, "%s needs a value: %s", def->key, def->value);
    return !*option->value || pt_equal(option->value, "true") || pt_equal(option->value, "false") ||
           pt_misuse(error, "%s is true or false, not \"%s\"", def->key, option->value);
}

const char *pt_option_text(const pt_pass_run *run, const char *key, const char *fallback) {
    PT_EACH(option, run->options)
        if (pt_equal(option->key, key))
            fallback = option->value;
    return fallback;
}

pt_name_list pt_option_all(const pt_pass_run *run, const char *key) {
    pt_name_list values = {0};
    PT_EACH(option, run->options)
        if (pt_equal(option->key, key))
            PT_PUSH(run->scratch, &values, option->value);
    return values;
}

bool pt_option_switch(const pt_pass_run *run, const char *key) {
    return !pt_equal(pt_option_text(run, key, "false"), "false");
}

bool pt_option_choice(const pt_pass_run *run, const char *key, const char *choices, int *value) {
    const char *given = pt_option_text(run, key, NULL);
    if (!given)
        return true;
    pt_suggestion suggestion = {.word = given};
    char *rest = pt_string(run->scratch, choices, strlen(choices));
    for (int position = 0; rest; position++) {
        const char *choice = strsep(&rest, "|");
        if (strcasecmp(choice, given) == 0) {
            *value = position;
            return true;
        }
        pt_suggestion_offer(&suggestion, choice);
    }
    pt_error_set(run->error, PT_MISUSED, "%s is one of %s, not \"%s\"", key, choices, given);
    pt_suggestion_hint(&suggestion, run->error);
    return false;
}

/* Digits with at most one point, and perhaps a sign and an exponent. */
static bool is_decimal(const char *text) {
    static const char digits[] = "0123456789";
    text += *text == '-' || *text == '+';
    text += strspn(text, digits);
    text += *text == '.';
    text += strspn(text, digits);
    if (*text != 'e' && *text != 'E')
        return !*text;
    text += 1 + (text[1] == '-' || text[1] == '+');
    return *text && !text[strspn(text, digits)];
}

bool pt_option_number(const pt_pass_run *run, const char *key, double *value) {
    const char *given = pt_option_text(run, key, NULL);
    if (!given)
        return true;
    double number;
    if (!is_decimal(given) || !pt_parse_real(given, &number) || !isfinite(number))
        return pt_misuse(run->error, "%s is a number, not \"%s\"", key, given);
    *value = number;
    return true;
}

bool pt_option_integer(const pt_pass_run *run, const char *key, int64_t least, int64_t most, int64_t *value) {
    const char *given = pt_option_text(run, key, NULL);
    if (!given)
        return true;
    char *end;
    errno = 0;
    int64_t number = strtoll(given, &end, 10);
    if (end == given || *end || errno || number < least || number > most)
        return pt_misuse(run->error, "%s is a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"", key, least,
                         most, given);
    *value = number;
    return true;
}

bool pt_parse_shape(const char *text, pt_shape *shape) {
    for (shape->rank = 0; *text; shape->rank++) {
        if (shape->rank == PT_MAX_RANK || (shape->rank && *text != 'x' && *text != ','))
            return false;
        text += shape->rank > 0;
        char *end;
        int64_t size = strtoll(text, &end, 10);
        if (*text != '?' && (end == text || size < PT_UNKNOWN || size > PT_MAX_ELEMENTS))
            return false;
        shape->dims[shape->rank] = *text == '?' ? PT_UNKNOWN : size;
        text = *text == '?' ? text + 1 : end;
    }
    return true;
}

pt_var *pt_named_var(const pt_pass_run *run, const char *name) {
    const pt_block *block = run->program->blocks.at[0];
    pt_var *var = pt_block_find(block, name);
    if (var)
        return var;
    pt_suggestion suggestion = {.word = name};
    PT_EACH(other, block->vars)
        pt_suggestion_offer(&suggestion, (*other)->name);
    pt_error_set(run->error, PT_FAILED, "there is no variable \"%s\" in block 0", name);
    pt_suggestion_hint(&suggestion, run->error);
    return NULL;
}
