/* Reading a target's file, after those that it extends. */
#include "embedded/targets.gen.h"
#include "io/file.h"
#include "io/path.h"
#include "target/reader.h"

enum { FORMAT_VERSION = 1, MOST_ANCESTORS = 16 };
static const char version_key[] = "progtool_backend";

typedef struct shipped_file {
    const char *name;
    pt_bytes text;
} shipped_file;

#define X(name, ...) {name, {(const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})}},
static const shipped_file targets[] = {PT_TARGETS(X){0}}, tables[] = {PT_KERNEL_TABLES(X){0}};
#undef X

const char *pt_target_name_at(size_t index) {
    return index < PT_COUNT(targets) ? targets[index].name : NULL;
}

static bool is_path(const char *word) {
    return strpbrk(word, "./") != NULL;
}

static bool read_named(pt_arena *arena, const shipped_file *shipped, const char *name, pt_bytes *text,
                       pt_error *error) {
    if (is_path(name))
        return pt_file_read(arena, name, text, error);
    pt_suggestion suggestion = {.word = name};
    for (const shipped_file *file = shipped; file->name; file++) {
        *text = file->text;
        if (pt_equal(file->name, name))
            return true;
        pt_suggestion_offer(&suggestion, file->name);
    }
    pt_error_set(error, PT_MISUSED, "there is no %s \"%s\"", shipped == targets ? "target or back end" : "table", name);
    pt_error_hint(error, "`progtool decompose --list` names them; a file's path has a dot or a slash");
    pt_suggestion_hint(&suggestion, error);
    return false;
}

static const char *beside(const pt_target_reader *r, const char *name) {
    pt_arena *arena = r->target->arena;
    return is_path(name) && name[0] != '/' ? pt_join(arena, pt_path_folder(arena, r->file), name, "") : name;
}

bool pt_target_read_table_text(const pt_target_reader *reader, const char *name, pt_bytes *text) {
    return read_named(reader->target->arena, tables, beside(reader, name), text, reader->error);
}

bool pt_target_read_object(const pt_target_reader *reader, json_t *object, const pt_target_key *keys, const char *what,
                           void *into) {
    if (!json_is_object(object))
        return pt_fail(reader->error, "%s should be an object", what);
    for (; keys->key; keys++) {
        json_t *value = json_object_get(object, keys->key);
        if (value && !keys->read(reader, value, into))
            return pt_failed_at(reader->error, "\"%s\"", keys->key);
        json_object_del(object, keys->key);
    }
    void *unknown = json_object_iter(object);
    return !unknown || pt_fail(reader->error, "\"%s\" is no setting of %s", json_object_iter_key(unknown), what);
}

bool pt_target_read_string(const pt_target_reader *reader, const json_t *value, const char **string) {
    if (!json_is_string(value))
        return pt_fail(reader->error, "it should be a string");
    *string = pt_format(reader->target->arena, "%s", json_string_value(value));
    return true;
}

bool pt_target_read_strings(const pt_target_reader *reader, const json_t *list, pt_slot_names *strings) {
    *strings = (pt_slot_names){0};
    const char *string;
    for (size_t i = 0; i < json_array_size(list) && pt_target_read_string(reader, json_array_get(list, i), &string);
         i++)
        PT_PUSH(reader->target->arena, strings, string);
    return (json_is_array(list) && strings->count == json_array_size(list)) ||
           pt_fail(reader->error, "it should be a list of strings");
}

bool pt_target_read_dtypes(const pt_target_reader *reader, const json_t *list, pt_dtypes *dtypes) {
    pt_slot_names names;
    if (!pt_target_read_strings(reader, list, &names))
        return false;
    *dtypes = 0;
    PT_EACH(name, names) {
        if (!pt_dtype_is_float(pt_dtype_parse(*name)))
            return pt_fail(reader->error, "\"%s\" is none of fp16, bf16, fp32 and fp64", *name);
        *dtypes |= PT_DTYPES(pt_dtype_parse(*name));
    }
    return true;
}

static bool choose_rules(const pt_target_reader *r, const json_t *list, bool take) {
    pt_slot_names patterns;
    if (!pt_target_read_strings(r, list, &patterns))
        return false;
    PT_EACH(pattern, patterns)
        if (!pt_target_choose(r->target, *pattern, take, r->error))
            return false;
    return true;
}

static bool read_about(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_string(r, value, &r->target->about);
}

static bool read_taken(const pt_target_reader *r, json_t *value, void *into) {
    return choose_rules(r, value, true);
}

static bool read_excluded(const pt_target_reader *r, json_t *value, void *into) {
    return choose_rules(r, value, false);
}

static bool read_types(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_dtypes(r, value, &r->target->low_dtypes);
}

static bool read_native(const pt_target_reader *r, json_t *value, void *into) {
    if (!json_is_object(value))
        return pt_fail(r->error, "it should map ops to lists of types");
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const pt_op_def *def = pt_op_def_find(json_object_iter_key(at));
        if (!def || def->forward)
            return pt_fail(r->error, "\"%s\" is no forward op", json_object_iter_key(at));
        pt_dtypes *dtypes = PT_NEW(r->target->arena, pt_dtypes);
        if (!pt_target_read_dtypes(r, json_object_iter_value(at), dtypes))
            return pt_failed_at(r->error, "%s", def->type);
        *pt_map_slot(r->target->arena, &r->target->native, 0, def->type) = dtypes;
    }
    return true;
}

bool pt_target_read_switch(const pt_target_reader *reader, const json_t *value, bool *is_on) {
    *is_on = json_is_true(value);
    return json_is_boolean(value) || pt_fail(reader->error, "it should be true or false");
}

static bool read_only_stores(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_switch(r, value, &r->target->only_stores);
}

static bool read_stored(const pt_target_reader *r, json_t *value, void *into) {
    r->target->stored = pt_format_named(json_is_string(value) ? json_string_value(value) : "");
    return (r->target->stored < PT_FORMAT_COUNT && pt_format_info_of(r->target->stored)->bits == 16) ||
           pt_fail(r->error, "it should be fp16, bf16 or int16");
}

static bool read_folds(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_switch(r, value, &r->target->folds_batch_norm);
}

static bool read_low_copies(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_switch(r, value, &r->target->avoids_low_copies);
}

static bool read_zero_points(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_switch(r, value, &r->target->has_zero_points);
}

static bool read_rounds(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_switch(r, value, &r->target->rounds_convolutions);
}

static bool read_for_training(const pt_target_reader *r, json_t *value, void *into) {
    const char *name;
    if (!pt_target_read_string(r, value, &name))
        return false;
    r->target->for_training = beside(r, name);
    return true;
}

static bool read_advice(const pt_target_reader *r, json_t *value, void *into) {
    return pt_target_read_string(r, value, &r->target->advice);
}

/* In the order in which they apply. */
static const pt_target_key target_keys[] = {
    {"about", read_about},
    {"rules", read_taken},
    {"exclude", read_excluded},
    {"native", read_native},
    {"types", read_types},
    {"table", pt_target_read_table},
    {"kernels", pt_target_read_kernels},
    {"only_stores", read_only_stores},
    {"stores_as", read_stored},
    {"folds_batch_norm", read_folds},
    {"avoids_low_copies", read_low_copies},
    {"has_zero_points", read_zero_points},
    {"rounds_convolutions", read_rounds},
    {"fusions", pt_target_read_fusions},
    {"for_training", read_for_training},
    {"advice", read_advice},
    {0},
};

static bool read_file(const pt_target_reader *r, int depth);

static bool read_parent(const pt_target_reader *r, const json_t *parent, int depth) {
    if (!json_is_string(parent))
        return pt_fail(r->error, "\"extends\" should name a back end or a file");
    return read_file(&(pt_target_reader){r->target, beside(r, json_string_value(parent)), r->error}, depth + 1);
}

static bool read_text(const pt_target_reader *r, pt_bytes text, int depth) {
    json_t *file = pt_json_parse(r->target->arena, text, JSON_REJECT_DUPLICATES, r->error);
    if (!file)
        return pt_failed_at(r->error, "%s", r->file);
    json_int_t version = json_integer_value(json_object_get(file, version_key));
    if (version < 1)
        return pt_fail(r->error, "%s: this is no back end: it lacks \"%s\": %d", r->file, version_key, FORMAT_VERSION);
    if (version > FORMAT_VERSION)
        return pt_fail(r->error, "%s: this back end is of version %lld, which needs a later progtool", r->file,
                       version);
    const json_t *parent = json_object_get(file, "extends");
    if (parent && !read_parent(r, parent, depth))
        return false;
    json_object_del(file, version_key);
    json_object_del(file, "extends");
    return pt_target_read_object(r, file, target_keys, "a back end", NULL) || pt_failed_at(r->error, "%s", r->file);
}

static bool read_file(const pt_target_reader *r, int depth) {
    pt_bytes text;
    if (depth > MOST_ANCESTORS)
        return pt_fail(r->error, "%s: these back ends extend each other without end", r->file);
    if (!read_named(r->target->arena, targets, r->file, &text, r->error))
        return false;
    if (read_text(r, text, depth))
        return true;
    r->error->status = PT_FAILED; /* a fault in a file is no misuse */
    return false;
}

pt_target *pt_target_load(pt_arena *arena, const char *name_or_path, pt_error *error) {
    pt_target *target = PT_NEW(arena, pt_target);
    *target = (pt_target){.name = pt_format(arena, "%s", name_or_path),
                          .about = "",
                          .low_dtypes = PT_DTYPES(PT_FP16) | PT_DTYPES(PT_BF16),
                          .arena = arena};
    return read_file(&(pt_target_reader){target, target->name, error}, 0) ? target : NULL;
}
