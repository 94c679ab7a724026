/* The pass's settings, from its options and from a policy file. Options win. */
#include "io/file.h"
#include "io/json.h"
#include "ops/attrs.h"
#include "passes/amp/plan.h"

enum { POLICY_VERSION = 1 };
static const char version_key[] = "progtool_policy";
const char *const pt_amp_wish_keys[PT_WISH_COUNT] = {"keep", "low", "store-low"};

static bool read_choice(const char *key, const char *value, const char *choices, int *index, pt_error *error) {
    *index = pt_choice_index(choices, value);
    return *index >= 0 || pt_misuse(error, "%s is \"%s\", but should be one of %s", key, value, choices);
}

static bool read_target(pt_arena *arena, pt_amp_settings *settings, const char *value, pt_error *error) {
    int choice = PT_TARGET_NATIVE;
    bool is_backend = pt_names_backend(value);
    settings->backend = is_backend ? pt_backend_load(arena, value, error) : NULL;
    bool done = is_backend ? settings->backend != NULL : read_choice("target", value, PT_AMP_TARGETS, &choice, error);
    settings->target = (pt_amp_target)choice;
    return done;
}

const char *pt_amp_target_name(pt_arena *arena, const pt_amp_settings *settings) {
    return settings->backend ? settings->backend->name : pt_choice_name(arena, PT_AMP_TARGETS, (int)settings->target);
}

/* `*known` is false for a key that is no setting. */
static bool apply(pt_arena *arena, pt_amp_settings *settings, pt_option option, bool *known, pt_error *error) {
    int choice = 0;
    bool done = true;
    *known = true;
    for (int wish = 0; wish < PT_WISH_COUNT; wish++) {
        if (pt_equal(option.key, pt_amp_wish_keys[wish])) {
            PT_PUSH(arena, &settings->patterns, (pt_amp_pattern){.text = option.value, .wish = (pt_amp_wish)wish});
            return true;
        }
    }
    if (pt_equal(option.key, "dtype")) {
        settings->dtype = pt_dtype_parse(option.value);
        done = pt_dtype_is_low(settings->dtype) ||
               pt_misuse(error, "dtype is \"%s\", but should be fp16 or bf16", option.value);
    } else if (pt_equal(option.key, "level")) {
        done = read_choice(option.key, option.value, PT_AMP_LEVELS, &choice, error);
        settings->level = (pt_amp_level)choice;
    } else if (pt_equal(option.key, "target")) {
        done = read_target(arena, settings, option.value, error);
    } else if (pt_equal(option.key, "io")) {
        done = read_choice(option.key, option.value, "keep|low", &choice, error);
        settings->lowers_interface = choice == 1;
    } else if (pt_equal(option.key, "samples")) {
        settings->samples = option.value;
    } else {
        *known = false;
    }
    return done;
}

/* A value is a string, or {"match": string, "why": a remark for people}. */
static bool apply_entry(const pt_pass_run *run, pt_amp_settings *settings, const char *key, const json_t *entry) {
    const json_t *text = json_is_object(entry) ? json_object_get(entry, "match") : entry;
    if (!json_is_string(text))
        return pt_fail(run->error, "\"%s\" should hold text", key);
    bool known;
    pt_option option = {key, pt_format(run->scratch, "%s", json_string_value(text))};
    return apply(run->scratch, settings, option, &known, run->error) &&
           (known || pt_fail(run->error, "\"%s\" is no setting of a policy", key));
}

static bool apply_policy(const pt_pass_run *run, pt_amp_settings *settings, pt_bytes bytes) {
    json_t *policy = pt_json_parse(run->scratch, bytes, JSON_REJECT_DUPLICATES, run->error);
    if (!policy)
        return false;
    json_int_t version = json_integer_value(json_object_get(policy, version_key));
    if (version < 1)
        return pt_fail(run->error, "this is no policy: it lacks \"%s\": %d", version_key, POLICY_VERSION);
    if (version > POLICY_VERSION)
        return pt_fail(run->error, "this policy is of version %lld, which needs a later progtool", version);
    json_object_del(policy, version_key);
    for (void *at = json_object_iter(policy); at; at = json_object_iter_next(policy, at)) {
        const json_t *value = json_object_iter_value(at);
        for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++)
            if (!apply_entry(run, settings, json_object_iter_key(at),
                             json_is_array(value) ? json_array_get(value, i) : value))
                return false;
    }
    return true;
}

bool pt_amp_read_settings(const pt_pass_run *run, pt_amp_settings *settings) {
    *settings = (pt_amp_settings){.dtype = PT_FP16, .level = PT_AMP_O1, .target = PT_TARGET_PADDLE_GPU};
    const char *path = pt_option_text(run, "policy", NULL);
    pt_bytes bytes;
    if (path && !pt_file_read(run->scratch, path, &bytes, run->error))
        return false;
    if (path && !apply_policy(run, settings, bytes)) {
        run->error->status = PT_FAILED; /* a fault in a file is no misuse */
        return pt_failed_at(run->error, "%s", path);
    }
    bool known;
    PT_EACH(option, run->options)
        if (!apply(run->scratch, settings, *option, &known, run->error))
            return false;
    return true;
}

void pt_amp_print_settings(pt_text *text, const pt_amp_settings *settings) {
    pt_text_printf(text, "  \"%s\": %d", version_key, POLICY_VERSION);
    const pt_option options[] = {
        {"dtype", pt_dtype_short_name(settings->dtype)},
        {"level", pt_choice_name(text->arena, PT_AMP_LEVELS, (int)settings->level)},
        {"target", pt_amp_target_name(text->arena, settings)},
        {"io", settings->lowers_interface ? "low" : "keep"},
        {"samples", "none"},
    };
    for (size_t i = 0; i < PT_COUNT(options); i++) {
        pt_text_printf(text, ",\n  \"%s\": ", options[i].key);
        pt_text_add_json(text, pt_json_string(options[i].value));
    }
}
