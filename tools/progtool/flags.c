#include "base/text.h"
#include "command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const pt_option_def input_flags[] = {
    {"in", "PATH", "a program file of any name, a prefix or a model folder"},
    {"params", "PATH", "the weights, as a file or a folder (default: found beside the program)"},
    {"json", NULL, "report as JSON"},
    {0},
};

static const pt_option_def output_flags[] = {
    {"out", "PATH",
     "where to write: FOLDER/ is like the input's; .json is PIR, .ptxt text, .onnx ONNX, else ProgramDesc"},
    OPSET_FLAG,
    {0},
};

static bool lists_pass(const char *passes, const char *name) {
    for (size_t length; passes && *passes; passes += length + (passes[length] == ',')) {
        length = strcspn(passes, ",");
        if (length == strlen(name) && strncmp(passes, name, length) == 0)
            return true;
    }
    return false;
}

flag_table flag_table_at(const command *c, size_t index) {
    const flag_table fixed[] = {{c->takes_many ? NULL : input_flags, false},
                                {c->passes ? output_flags : NULL, false},
                                {c->flags, false},
                                {c->options ? c->options() : NULL, true}};
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        if (fixed[i].rows && index-- == 0)
            return fixed[i];
    for (size_t pass = 0; pt_pass_name(pass); pass++)
        if (lists_pass(c->passes, pt_pass_name(pass)) && index-- == 0)
            return (flag_table){pt_pass_options(pass), true};
    return (flag_table){c->passes && *c->passes && index == 0 ? pt_rewrite_options() : NULL, true};
}

bool misused(invocation *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pt_error_vset(&call->error, PT_MISUSED, format, arguments);
    va_end(arguments);
    if (call->command)
        pt_error_hint(&call->error, "see `progtool %s --help`", call->command->name);
    else
        pt_error_hint(&call->error, "see `progtool --help`");
    return false;
}

/* The row for a key or, if there is none, NULL with the error set. */
static const pt_option_def *find_flag(invocation *call, const char *key, size_t length, bool *is_for_library) {
    char word[64];
    snprintf(word, sizeof word, "%.*s", (int)length, key);
    pt_suggestion meant = {.word = word};
    flag_table table;
    for (size_t i = 0; (table = flag_table_at(call->command, i)).rows; i++) {
        for (const pt_option_def *row = table.rows; row->key; row++) {
            *is_for_library = table.is_for_library;
            if (strcmp(row->key, word) == 0)
                return row;
            pt_suggestion_offer(&meant, row->key);
        }
    }
    misused(call, "%s has no flag --%s", call->command->name, word);
    if (meant.best)
        pt_error_hint(&call->error, "did you mean --%s?", meant.best);
    return NULL;
}

static bool add_flag(invocation *call, flag given, bool is_for_library) {
    if (strcmp(given.key, "in") == 0 && flag_value(call, "in") && !call->command->takes_many)
        return misused(call, "%s takes only one --in", call->command->name);
    if (!is_for_library) {
        call->flags[call->flag_count++] = given;
        return true;
    }
    char *option;
    if (asprintf(&option, "%s=%s", given.key, given.value) < 0)
        return pt_no_memory(&call->error);
    call->options[call->option_count++] = option;
    return true;
}

static bool add_operand(invocation *call, const char *word) {
    const char *const *key = call->command->operands;
    if (word[0] == '-')
        return misused(call, "\"%s\" is not a flag; flags begin with two hyphens", word);
    if (call->command->takes_many)
        return add_flag(call, (flag){"in", word}, false);
    if (!key)
        return misused(call, "\"%s\" is not a flag; the program goes after --in", word);
    while (*key && flag_value(call, *key))
        key++;
    return *key ? add_flag(call, (flag){*key, word}, false) : misused(call, "\"%s\" is one word too many", word);
}

bool parse_flags(invocation *call, int count, char **words) {
    call->flags = calloc((size_t)count + 1, sizeof *call->flags);
    call->options = (char **)calloc((size_t)count + 1, sizeof *call->options);
    if (!call->flags || !call->options)
        return pt_no_memory(&call->error);
    for (int i = 0; i < count; i++) {
        if (strncmp(words[i], "--", 2) != 0) {
            if (!add_operand(call, words[i]))
                return false;
            continue;
        }
        const char *key = words[i] + 2, *equals = strchr(key, '='), *value = equals ? equals + 1 : "";
        bool is_for_library;
        const pt_option_def *row = find_flag(call, key, strcspn(key, "="), &is_for_library);
        if (!row)
            return false;
        if (row->value && !equals && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
            value = words[++i];
        if (row->value && !*value)
            return misused(call, "--%s needs a value: %s", row->key, row->value);
        if (!row->value && equals)
            return misused(call, "--%s takes no value", row->key);
        if (!add_flag(call, (flag){row->key, value}, is_for_library))
            return false;
    }
    return true;
}

void free_flags(invocation *call) {
    for (size_t i = 0; i < call->option_count; i++)
        free(call->options[i]);
    free((void *)call->options);
    free(call->flags);
}

const char *flag_value(const invocation *call, const char *key) {
    const char *value = NULL;
    for (const flag *given = call->flags; given->key; given++)
        if (strcmp(given->key, key) == 0)
            value = given->value;
    return value;
}

const char *const *library_options(const invocation *call) {
    return (const char *const *)call->options;
}
