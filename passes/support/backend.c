#include "passes/support/backend.h"

#include "embedded/backends.gen.h"
#include "io/file.h"
#include "io/json.h"

#include <fnmatch.h>

enum { FORMAT_VERSION = 1, MOST_ANCESTORS = 16 };
static const char version_key[] = "progtool_backend";

static const struct {
    const char *name;
    pt_bytes text;
} shipped[] = {
#define X(name, ...) {name, {(const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})}},
    PT_BACKENDS(X)
#undef X
};

const char *pt_backend_name_at(size_t index) {
    return index < PT_COUNT(shipped) ? shipped[index].name : NULL;
}

static const pt_bytes *find_shipped(const char *name) {
    for (size_t i = 0; i < PT_COUNT(shipped); i++)
        if (pt_equal(shipped[i].name, name))
            return &shipped[i].text;
    return NULL;
}

bool pt_names_backend(const char *word) {
    return strpbrk(word, "./") || find_shipped(word);
}

const char *pt_rule_name(const pt_op_def *def) {
    if (!def || !def->decompose)
        return NULL;
    return def->forward && def->forward->decompose ? def->forward->type : def->type;
}

bool pt_backend_choose(pt_backend *backend, const char *pattern, bool take, pt_error *error) {
    pt_suggestion suggestion = {.word = pattern};
    bool matched = false;
    for (size_t i = 0; i < pt_op_def_count; i++) {
        const char *rule = pt_rule_name(pt_op_defs[i]);
        if (rule && fnmatch(pattern, rule, 0) == 0) {
            *pt_map_slot(backend->arena, &backend->taken, 0, rule) = take ? backend : NULL;
            matched = true;
        } else if (rule) {
            pt_suggestion_offer(&suggestion, rule);
        }
    }
    if (matched)
        return true;
    pt_error_set(error, PT_MISUSED, "no rule matches \"%s\"", pattern);
    pt_suggestion_hint(&suggestion, error);
    return false;
}

bool pt_backend_takes(const pt_backend *backend, const char *rule) {
    return pt_map_get(&backend->taken, 0, rule) != NULL;
}

pt_dtypes pt_backend_native_dtypes(const pt_backend *backend, const pt_op_def *def) {
    const pt_dtypes *dtypes = pt_map_get(&backend->native, 0, def->forward ? def->forward->type : def->type);
    return dtypes ? *dtypes : 0;
}

bool pt_backend_runs(const pt_backend *backend, const pt_op_def *def, pt_dtype low) {
    pt_dtypes native = pt_backend_native_dtypes(backend, def);
    return pt_dtypes_have(native ? native : backend->low_dtypes, low);
}

static bool expect_strings(const json_t *list, pt_error *error) {
    bool holds_strings = json_is_array(list);
    for (size_t i = 0; i < json_array_size(list); i++)
        holds_strings &= json_is_string(json_array_get(list, i));
    return holds_strings || pt_fail(error, "it should be a list of strings");
}

static bool read_rules(pt_backend *backend, const json_t *list, bool take, pt_error *error) {
    if (!expect_strings(list, error))
        return false;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!pt_backend_choose(backend, json_string_value(json_array_get(list, i)), take, error))
            return false;
    return true;
}

static bool read_dtypes(const json_t *list, pt_dtypes *dtypes, pt_error *error) {
    if (!expect_strings(list, error))
        return false;
    *dtypes = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!pt_dtype_is_float(pt_dtype_parse(name)))
            return pt_fail(error, "\"%s\" is none of fp16, bf16, fp32 and fp64", name);
        *dtypes |= PT_DTYPES(pt_dtype_parse(name));
    }
    return true;
}

static bool read_about(pt_backend *backend, json_t *value, pt_error *error) {
    if (!json_is_string(value))
        return pt_fail(error, "it should be a string");
    backend->about = pt_format(backend->arena, "%s", json_string_value(value));
    return true;
}

static bool read_taken(pt_backend *backend, json_t *value, pt_error *error) {
    return read_rules(backend, value, true, error);
}

static bool read_excluded(pt_backend *backend, json_t *value, pt_error *error) {
    return read_rules(backend, value, false, error);
}

static bool read_types(pt_backend *backend, json_t *value, pt_error *error) {
    return read_dtypes(value, &backend->low_dtypes, error);
}

static bool read_native(pt_backend *backend, json_t *value, pt_error *error) {
    if (!json_is_object(value))
        return pt_fail(error, "it should map ops to lists of types");
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const pt_op_def *def = pt_op_def_find(json_object_iter_key(at));
        if (!def || def->forward)
            return pt_fail(error, "\"%s\" is no forward op", json_object_iter_key(at));
        pt_dtypes *dtypes = PT_NEW(backend->arena, pt_dtypes);
        if (!read_dtypes(json_object_iter_value(at), dtypes, error))
            return pt_failed_at(error, "%s", def->type);
        *pt_map_slot(backend->arena, &backend->native, 0, def->type) = dtypes;
    }
    return true;
}

/* In the order in which they apply, after those of the back end that is extended. */
static const struct {
    const char *key;
    bool (*read)(pt_backend *backend, json_t *value, pt_error *error);
} settings[] = {{"about", read_about},
                {"rules", read_taken},
                {"exclude", read_excluded},
                {"native", read_native},
                {"types", read_types}};

static bool read_settings(pt_backend *backend, json_t *file, pt_error *error) {
    for (size_t i = 0; i < PT_COUNT(settings); i++) {
        json_t *value = json_object_get(file, settings[i].key);
        if (value && !settings[i].read(backend, value, error))
            return pt_failed_at(error, "\"%s\"", settings[i].key);
        json_object_del(file, settings[i].key);
    }
    void *unknown = json_object_iter(file);
    return !unknown || pt_fail(error, "\"%s\" is no setting of a back end", json_object_iter_key(unknown));
}

static bool apply(pt_backend *backend, const char *name, int depth, pt_error *error);

/* A file's parent is found beside it. */
static bool apply_parent(pt_backend *backend, const char *child, const json_t *parent, int depth, pt_error *error) {
    const char *name = json_string_value(parent), *slash = strrchr(child, '/');
    if (!name)
        return pt_fail(error, "\"extends\" should name a back end or a file");
    if (slash && name[0] != '/' && strpbrk(name, "./"))
        name = pt_format(backend->arena, "%.*s/%s", (int)(slash - child), child, name);
    return apply(backend, name, depth + 1, error);
}

static bool apply_text(pt_backend *backend, const char *name, pt_bytes text, int depth, pt_error *error) {
    json_t *file = pt_json_parse(backend->arena, text, JSON_REJECT_DUPLICATES, error);
    if (!file)
        return pt_failed_at(error, "%s", name);
    json_int_t version = json_integer_value(json_object_get(file, version_key));
    if (version < 1)
        return pt_fail(error, "%s: this is no back end: it lacks \"%s\": %d", name, version_key, FORMAT_VERSION);
    if (version > FORMAT_VERSION)
        return pt_fail(error, "%s: this back end is of version %lld, which needs a later progtool", name, version);
    const json_t *parent = json_object_get(file, "extends");
    if (parent && !apply_parent(backend, name, parent, depth, error))
        return false;
    json_object_del(file, version_key);
    json_object_del(file, "extends");
    return read_settings(backend, file, error) || pt_failed_at(error, "%s", name);
}

static bool unknown_name(const char *name, pt_error *error) {
    pt_suggestion suggestion = {.word = name};
    for (size_t i = 0; i < PT_COUNT(shipped); i++)
        pt_suggestion_offer(&suggestion, shipped[i].name);
    pt_error_set(error, PT_MISUSED, "there is no back end \"%s\"", name);
    pt_error_hint(error, "`progtool decompose --list` names them; a file's path has a dot or a slash");
    pt_suggestion_hint(&suggestion, error);
    return false;
}

static bool apply(pt_backend *backend, const char *name, int depth, pt_error *error) {
    pt_bytes text;
    if (depth > MOST_ANCESTORS)
        return pt_fail(error, "%s: these back ends extend each other without end", name);
    if (!pt_names_backend(name))
        return unknown_name(name, error);
    if (find_shipped(name))
        text = *find_shipped(name);
    else if (!pt_file_read(backend->arena, name, &text, error))
        return false;
    if (apply_text(backend, name, text, depth, error))
        return true;
    error->status = PT_FAILED; /* a fault in a file is no misuse */
    return false;
}

pt_backend *pt_backend_load(pt_arena *arena, const char *name_or_path, pt_error *error) {
    pt_backend *backend = PT_NEW(arena, pt_backend);
    *backend = (pt_backend){name_or_path, "", PT_DTYPES(PT_FP16) | PT_DTYPES(PT_BF16), .arena = arena};
    return apply(backend, name_or_path, 0, error) ? backend : NULL;
}
