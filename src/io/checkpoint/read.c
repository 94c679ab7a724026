/* Finding the arrays of a checkpoint by name. */
#include "io/checkpoint/checkpoint.h"

#include "base/pages.h"
#include "io/checkpoint/arrays.h"
#include "io/content.h"
#include "io/params.h"
#include "io/path.h"
#include "io/weights.h"

static const char names_key[] = "StructuredToParameterName@@", slices_key[] = "UnpackBigParamInfor@@";

/* An array, or the description of one that was cut into slices. */
typedef struct entry {
    const pt_pickled *value;
    struct entry *rival; /* another of the same name */
} entry;

/* One pickle. */
typedef struct source {
    const char *path; /* NULL for one in memory */
    pt_bytes bytes;
    bool is_mapped;
    pt_arena *scratch;
    pt_map entries;
    size_t name_bytes_left; /* the memo could repeat a long name without end */
} source;

const char *pt_checkpoint_path(pt_arena *arena, const char *beside, pt_checkpoint_part part) {
    return pt_join(arena, pt_path_stem(arena, beside), part == PT_CHECKPOINT_PARAMETERS ? ".pdparams" : ".pdopt", "");
}

/* NULL for what is no name. */
static const char *name_of(source *s, const pt_pickled *value) {
    if (value->kind != PT_PICKLED_STRING || value->string.count > s->name_bytes_left ||
        memchr(value->string.at, 0, value->string.count))
        return NULL;
    s->name_bytes_left -= value->string.count;
    return pt_string(s->scratch, (const char *)value->string.at, value->string.count);
}

static void add_entry(source *s, const char *name, const pt_pickled *value) {
    void **slot = pt_map_slot(s->scratch, &s->entries, 0, name);
    *slot = pt_duplicate(s->scratch, &(entry){value, *slot}, 1, sizeof(entry));
}

/* The keys of a layer's state_dict are paths, which a table maps to the program's names. */
static pt_map read_names(source *s, pt_pickled *table) {
    pt_map names = {0};
    if (!table || table->kind != PT_PICKLED_DICT || table->is_visited)
        return names;
    table->is_visited = true;
    for (size_t i = 0; i < table->items.count; i += 2) {
        const char *key = name_of(s, table->items.at[i]);
        if (key)
            *pt_map_slot(s->scratch, &names, 0, key) = (void *)name_of(s, table->items.at[i + 1]);
    }
    return names;
}

static void add_items(source *s, const pt_pickled *dict, const pt_map *names, pt_pickled_kind kind) {
    for (size_t i = 0; i < dict->items.count; i += 2) {
        const char *key = dict->items.at[i + 1]->kind == kind ? name_of(s, dict->items.at[i]) : NULL;
        const char *name = key ? pt_map_get(names, 0, key) : NULL;
        if (key)
            add_entry(s, name ? name : key, dict->items.at[i + 1]);
    }
}

static bool is_named_tensor(const pt_pickled *value) {
    return value->kind == PT_PICKLED_TUPLE && value->items.count == 2 && value->items.at[1]->kind == PT_PICKLED_ARRAY;
}

static bool add_entries(source *s, pt_pickled *dict, int depth, pt_error *error) {
    if (dict->kind != PT_PICKLED_DICT || dict->is_visited)
        return true;
    if (depth == PT_PICKLE_DEEPEST)
        return pt_fail(error, "it nests more than %d deep", PT_PICKLE_DEEPEST);
    dict->is_visited = true;
    pt_map names = read_names(s, pt_pickled_get(dict, names_key));
    add_items(s, dict, &names, PT_PICKLED_ARRAY);
    pt_pickled *sliced = pt_pickled_get(dict, slices_key);
    if (sliced && sliced->kind == PT_PICKLED_DICT && !sliced->is_visited) {
        sliced->is_visited = true;
        add_items(s, sliced, &names, PT_PICKLED_DICT);
    }
    for (size_t i = 1; i < dict->items.count; i += 2) {
        pt_pickled *value = dict->items.at[i];
        const char *name = is_named_tensor(value) ? name_of(s, value->items.at[0]) : NULL;
        if (name)
            add_entry(s, name, value->items.at[1]);
        else if (!add_entries(s, value, depth + 1, error))
            return false;
    }
    return true;
}

static pt_pickled *parse_dict(pt_arena *arena, pt_bytes bytes, pt_error *error) {
    pt_content content = pt_content_of(bytes);
    if (content != PT_CONTENT_PICKLE) {
        pt_refuse_content(content, "a Paddle checkpoint", error);
        return NULL;
    }
    pt_pickled *dict = pt_pickle_parse(arena, bytes, error);
    return !dict || dict->kind == PT_PICKLED_DICT || pt_fail(error, "it holds no dict of arrays") ? dict : NULL;
}

static bool failed_in(const source *s, pt_error *error) {
    return s->path ? pt_failed_at(error, "%s", s->path) : false;
}

static bool index_source(source *s, pt_error *error) {
    enum { MOST_USES_OF_A_NAME = 8 };
    s->name_bytes_left = MOST_USES_OF_A_NAME * s->bytes.count;
    pt_pickled *dict = parse_dict(s->scratch, s->bytes, error);
    return (dict && add_entries(s, dict, 0, error)) || failed_in(s, error);
}

/* Below protocol 4, Paddle cuts an array of a gigabyte or more into flat ones. */
static bool join_slices(source *s, pt_arena *arena, const pt_pickled *description, pt_weight *weight, pt_error *error) {
    const pt_pickled *names = pt_pickled_get(description, "slices");
    if (!pt_pickled_shape(pt_pickled_get(description, "OriginShape"), &weight->shape, error))
        return false;
    uint8_t *joined = NULL;
    size_t filled = 0;
    for (size_t i = 0; names && names->kind == PT_PICKLED_LIST && i < names->items.count; i++) {
        const char *name = name_of(s, names->items.at[i]);
        const entry *found = name ? pt_map_get(&s->entries, 0, name) : NULL;
        pt_arena *scratch = pt_arena_new(s->scratch);
        pt_weight slice = {0};
        if (!found || !pt_pickled_array(scratch, found->value, &slice, error))
            return found ? false : pt_fail(error, "one of its slices is missing");
        if (!joined)
            weight->dtype = weight->source_dtype = slice.dtype;
        size_t whole = pt_weight_bytes(weight), size = pt_weight_bytes(&slice);
        if (slice.dtype != weight->dtype || whole > s->bytes.count || size > whole - filled)
            return pt_fail(error, "its slices do not make up its shape");
        joined = joined ? joined : pt_allocate(arena, whole, 1);
        memcpy(joined + filled, slice.source, size);
        filled += size;
        pt_arena_free(scratch);
    }
    weight->source = joined;
    return (joined && filled == pt_weight_bytes(weight)) || pt_fail(error, "its slices do not make up its shape");
}

static bool read_value(source *s, pt_arena *arena, const pt_pickled *value, pt_weight *weight, pt_error *error) {
    weight->mapping = s->is_mapped ? s->bytes : (pt_bytes){0};
    return value->kind == PT_PICKLED_DICT ? join_slices(s, arena, value, weight, error)
                                          : pt_pickled_array(arena, value, weight, error);
}

/* A layer that uses a parameter twice saves it twice. */
static bool check_rivals(source *s, const entry *found, const pt_weight *weight, pt_error *error) {
    enum { MOST_RIVALS = 1024 };
    int count = 0;
    for (const entry *rival = found->rival; rival; rival = rival->rival) {
        pt_arena *scratch = pt_arena_new(s->scratch);
        pt_weight other = {0};
        if (++count > MOST_RIVALS)
            return pt_fail(error, "more than %d arrays have this name", MOST_RIVALS);
        if (!read_value(s, scratch, rival->value, &other, error))
            return false;
        if (other.dtype != weight->dtype || !pt_shapes_agree(&other.shape, &weight->shape) ||
            memcmp(other.source, weight->source, pt_weight_bytes(weight)) != 0)
            return pt_fail(error, "different arrays have this name");
        pt_arena_free(scratch);
    }
    return true;
}

static bool take_entry(source *s, const entry *found, pt_var *var, pt_error *error) {
    pt_arena *arena = var->block->program->arena;
    pt_weight *weight = PT_NEW(arena, pt_weight);
    if (!read_value(s, arena, found->value, weight, error) || !pt_weight_check_declaration(var, weight, error) ||
        !check_rivals(s, found, weight, error))
        return pt_failed_at(error, "weight \"%s\"", var->name) || failed_in(s, error);
    var->weight = weight;
    return true;
}

static bool refuse_missing(const source sources[PT_CHECKPOINT_PARTS], const pt_var *var, pt_error *error) {
    pt_checkpoint_part part = pt_checkpoint_part_of(var);
    if (sources[part].bytes.at) {
        pt_error_set(error, PT_FAILED, "it has no array for weight \"%s\"", var->name);
        pt_error_hint(error, "this checkpoint may belong to another program");
        return failed_in(&sources[part], error);
    }
    pt_error_set(error, PT_FAILED, "it has no array for \"%s\", and no .pdopt file is beside it", var->name);
    pt_error_hint(error, "paddle.static.save writes both files");
    return failed_in(&sources[PT_CHECKPOINT_PARAMETERS], error);
}

/* Programs of Paddle 2.1 and before do not mark their parameters, so a name is also sought in the other part. */
static bool take_weight(source sources[PT_CHECKPOINT_PARTS], pt_var *var, pt_error *error) {
    for (size_t i = 0; i < PT_CHECKPOINT_PARTS; i++) {
        source *s = &sources[(pt_checkpoint_part_of(var) + i) % PT_CHECKPOINT_PARTS];
        const entry *found = pt_map_get(&s->entries, 0, var->name);
        if (found)
            return take_entry(s, found, var, error);
    }
    return refuse_missing(sources, var, error);
}

static bool take_weights(pt_program *program, source sources[PT_CHECKPOINT_PARTS], pt_error *error) {
    pt_arena *scratch = pt_arena_new(program->arena);
    bool done = true;
    for (source *s = sources; done && s < sources + PT_CHECKPOINT_PARTS; s++) {
        s->scratch = scratch;
        done = (s != sources && !s->bytes.at) || index_source(s, error);
    }
    pt_var_list vars = pt_stored_vars(scratch, program);
    for (size_t i = 0; done && i < vars.count; i++)
        done = take_weight(sources, vars.at[i], error);
    for (source *s = sources; s < sources + PT_CHECKPOINT_PARTS; s++)
        if (s->is_mapped) /* reading the opcodes brought in their neighbourhoods */
            pt_drop_file_pages(s->bytes.at, s->bytes.count, s->bytes.at, s->bytes.count);
    pt_arena_free(scratch);
    program->lacks_weights = !done;
    return done;
}

bool pt_checkpoint_parse(pt_program *program, const pt_bytes pickles[PT_CHECKPOINT_PARTS], pt_error *error) {
    return take_weights(program, (source[]){{.bytes = pickles[0]}, {.bytes = pickles[1]}}, error);
}

bool pt_checkpoint_load(pt_program *program, const char *path, pt_error *error) {
    source sources[] = {{.path = path}, {.path = pt_checkpoint_path(program->arena, path, PT_CHECKPOINT_STATE)}};
    for (source *s = sources; s < sources + PT_CHECKPOINT_PARTS; s++)
        if ((s == sources || pt_path_exists(s->path)) &&
            !pt_file_map(program->arena, s->path, &s->bytes, &s->is_mapped, error))
            return false;
    return take_weights(program, sources, error);
}

bool pt_checkpoint_check_replaceable(pt_arena *scratch, const char *path, pt_error *error) {
    if (pt_content_of_file(scratch, path) != PT_CONTENT_PICKLE)
        return true;
    pt_arena *arena = pt_arena_new(scratch);
    pt_bytes bytes;
    const pt_pickled *dict = pt_file_read(arena, path, &bytes, error) ? parse_dict(arena, bytes, error) : NULL;
    bool is_plain = dict;
    for (size_t i = 0; is_plain && i < dict->items.count; i += 2)
        is_plain = dict->items.at[i + 1]->kind == PT_PICKLED_ARRAY || pt_pickled_is(dict->items.at[i], slices_key);
    pt_arena_free(arena);
    return is_plain ||
           pt_fail(error,
                   "%s: it holds more than a program's arrays, such as a layer's state_dict, which would be lost",
                   path);
}
