/* What passes write their reports with. */
#include "io/outbox.h"
#include "passes/manager/pass.h"

#include "base/utf8.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

void pt_pass_progress(const pt_pass_run *run, const char *stage, size_t done, size_t total) {
    if (run->progress)
        run->progress(run->progress_context, stage, done, total);
}

void pt_text_add_count(pt_text *text, size_t count, const char *noun) {
    if (count != 1 && pt_ends_with(noun, "y"))
        pt_text_printf(text, "%zu %.*sies", count, (int)strlen(noun) - 1, noun);
    else
        pt_text_printf(text, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

json_t *pt_json_string(const char *text) {
    static const char replacement[] = "\xef\xbf\xbd";
    json_t *string = json_string(text);
    if (string)
        return string;
    size_t length = strlen(text), used = 0;
    char *mended = malloc(length * sizeof replacement + 1);
    if (!mended)
        return NULL;
    for (size_t at = 0; at < length;) {
        size_t valid = pt_utf8_length(text + at, length - at), size = valid ? valid : sizeof replacement - 1;
        memcpy(mended + used, valid ? text + at : replacement, size);
        used += size;
        at += PT_MAX(valid, 1);
    }
    string = json_stringn(mended, used);
    free(mended);
    return string;
}

json_t *pt_json_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *pt_json_list(json_t *object, const char *key) {
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

bool pt_pass_write(const pt_pass_run *run, const char *path, const char *text) {
    const pt_bytes bytes = {(const uint8_t *)text, strlen(text)};
    return run->outbox ? pt_outbox_put(run->outbox, path, bytes, run->error)
                       : pt_file_write(run->scratch, path, bytes, run->error);
}

static void add_shell_word(pt_text *text, const char *word) {
    bool is_plain = *word;
    for (const unsigned char *at = (const unsigned char *)word; *at; at++)
        is_plain &= isalnum(*at) || *at > 0x7f || strchr("_-+=.,/:@", *at);
    pt_text_add(text, is_plain ? " " : " '");
    for (; *word; word++)
        pt_text_append(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? strlen("'\\''") : 1);
    pt_text_add(text, is_plain ? "" : "'");
}

const char *pt_command_line(const pt_pass_run *run, const char *const *words) {
    pt_text text = {.arena = run->scratch};
    pt_text_add(&text, "progtool");
    for (; *words; words++)
        add_shell_word(&text, *words);
    PT_EACH(option, run->options) {
        pt_text_printf(&text, " --%s", option->key);
        if (*option->value)
            add_shell_word(&text, option->value);
    }
    return text.at;
}
