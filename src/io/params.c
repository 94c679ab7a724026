/* A record is: a version; the number of LoD levels, and for each its size in bytes and its offsets; another version;
 * the size of a Tensor message and that message; the elements. */
#include "io/params.h"

#include "base/pages.h"
#include "io/content.h"
#include "io/path.h"
#include "io/weights.h"
#include "io/wire.h"
#include "ir/weight.h"

#include <stdlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are read in place, and are little-endian");

static int compare_names(const void *a, const void *b) {
    return strcmp((*(pt_var *const *)a)->name, (*(pt_var *const *)b)->name);
}

pt_var_list pt_stored_vars(pt_arena *arena, const pt_program *program) {
    pt_var_list vars = {0};
    PT_EACH(var, program->vars)
        if (pt_var_is_stored(*var))
            PT_PUSH(arena, &vars, *var);
    if (vars.count)
        qsort(vars.at, vars.count, sizeof(pt_var *), compare_names);
    return vars;
}

static bool take(pt_bytes *rest, uint64_t count, pt_bytes *taken, pt_error *error) {
    if (count > rest->count)
        return pt_fail(error, "the file is cut short: %llu bytes should follow, but only %zu do",
                       (unsigned long long)count, rest->count);
    *taken = (pt_bytes){rest->at, count};
    *rest = (pt_bytes){rest->at + count, rest->count - count};
    return true;
}

static bool take_number(pt_bytes *rest, size_t size, uint64_t *number, pt_error *error) {
    pt_bytes bytes;
    *number = 0;
    return take(rest, size, &bytes, error) && memcpy(number, bytes.at, size);
}

static bool take_counted(pt_bytes *rest, size_t size_of_count, pt_bytes *taken, pt_error *error) {
    uint64_t count;
    return take_number(rest, size_of_count, &count, error) && take(rest, count, taken, error);
}

static bool take_version(pt_bytes *rest, pt_error *error) {
    uint64_t version;
    return take_number(rest, sizeof(uint32_t), &version, error) &&
           (version == 0 || pt_fail(error, "its record is damaged"));
}

static bool take_lod(pt_arena *arena, pt_bytes *rest, pt_weight *weight, pt_error *error) {
    uint64_t levels;
    if (!take_number(rest, sizeof levels, &levels, error))
        return false;
    if (levels > rest->count / sizeof(uint64_t) || levels > UINT8_MAX)
        return pt_fail(error, "its record is damaged");
    pt_ints *lod = PT_ARRAY(arena, pt_ints, levels);
    for (size_t level = 0; level < levels; level++) {
        pt_bytes offsets;
        if (!take_counted(rest, sizeof(uint64_t), &offsets, error))
            return false;
        lod[level] = (pt_ints){pt_duplicate(arena, offsets.at, offsets.count, 1), offsets.count / sizeof(int64_t)};
    }
    weight->lod = lod;
    weight->lod_levels = levels;
    return true;
}

static bool take_description(pt_arena *arena, pt_bytes *rest, pt_weight *weight, pt_error *error) {
    pt_bytes bytes;
    if (!take_counted(rest, sizeof(uint32_t), &bytes, error))
        return false;
    const Wire__Tensor *tensor = pt_wire_unpack(arena, &wire__tensor__descriptor, bytes);
    if (!tensor)
        return pt_fail(error, "its record is damaged");
    weight->dtype = weight->source_dtype = tensor->data_type;
    if (!pt_dtype_size(weight->dtype))
        return pt_fail(error, "its record has the unknown element type %d", weight->dtype);
    if (!pt_shape_from(&weight->shape, (pt_ints){tensor->dims, tensor->n_dims}, error))
        return false;
    if (!pt_shape_is_known(&weight->shape) || pt_shape_count(&weight->shape) > PT_MAX_ELEMENTS)
        return pt_fail(error, "its record has the impossible shape %s", pt_shape_text(&weight->shape).text);
    return true;
}

/* Releases of Paddle disagree on whether a single number has the shape [] or [1]. */
static bool take_record(pt_bytes *rest, pt_var *var, pt_error *error) {
    pt_arena *arena = var->block->program->arena;
    pt_weight *weight = PT_NEW(arena, pt_weight);
    const uint8_t *start = rest->at;
    pt_bytes elements;
    if (!take_version(rest, error) || !take_lod(arena, rest, weight, error) || !take_version(rest, error) ||
        !take_description(arena, rest, weight, error) || !pt_weight_check_declaration(var, weight, error) ||
        !take(rest, pt_weight_bytes(weight), &elements, error))
        return pt_failed_at(error, "weight \"%s\"", var->name);
    weight->header = (pt_bytes){start, (size_t)(elements.at - start)};
    weight->source = elements.at;
    var->weight = weight;
    return true;
}

static bool read_records(pt_bytes bytes, pt_var *const *vars, size_t count, pt_error *error) {
    pt_content content = pt_content_of(bytes);
    if (content != PT_CONTENT_WEIGHTS && (count || bytes.count))
        return pt_refuse_content(content, "a Paddle parameter file", error);
    for (size_t i = 0; i < count; i++) {
        if (!bytes.count)
            return pt_fail(error, "it ends after %zu of the program's %zu weights, before \"%s\"", i, count,
                           vars[i]->name);
        if (!take_record(&bytes, vars[i], error))
            return false;
    }
    if (!bytes.count)
        return true;
    pt_error_set(error, PT_FAILED, "%zu bytes are left over after the %zu weight%s that it should hold", bytes.count,
                 count, count == 1 ? "" : "s");
    pt_error_hint(error, "these weights may belong to another program");
    return false;
}

bool pt_params_parse(pt_program *program, pt_bytes bytes, pt_error *error) {
    pt_var_list vars = pt_stored_vars(program->arena, program);
    program->lacks_weights = !read_records(bytes, vars.at, vars.count, error);
    return !program->lacks_weights;
}

const char *pt_params_var_path(pt_arena *arena, const char *folder, const pt_var *var) {
    bool escapes = var->name[0] == '/' || strstr(pt_format(arena, "/%s/", var->name), "/../");
    return escapes ? NULL : pt_path_join(arena, folder, var->name);
}

static bool load_records(pt_arena *arena, const char *path, pt_var *const *vars, size_t count, pt_error *error) {
    pt_bytes bytes;
    bool is_mapped;
    if (!pt_file_map(arena, path, &bytes, &is_mapped, error))
        return false;
    if (!read_records(bytes, vars, count, error))
        return pt_failed_at(error, "%s", path);
    for (size_t i = 0; is_mapped && i < count; i++)
        vars[i]->weight->mapping = bytes;
    if (is_mapped) /* reading each header brought in its neighbourhood */
        pt_drop_file_pages(bytes.at, bytes.count, bytes.at, bytes.count);
    return true;
}

static bool load_folder(pt_arena *arena, const char *folder, pt_var_list vars, pt_error *error) {
    PT_EACH(var, vars) {
        const char *path = pt_params_var_path(arena, folder, *var);
        if (!path)
            return pt_fail(error, "%s: the name of weight \"%s\" leads out of this folder", folder, (*var)->name);
        if (!pt_path_is_file(path))
            return pt_fail(error, "%s: there is no file for weight \"%s\"", folder, (*var)->name);
        if (!load_records(arena, path, var, 1, error))
            return false;
    }
    return true;
}

bool pt_params_load(pt_program *program, const char *path, pt_error *error) {
    pt_var_list vars = pt_stored_vars(program->arena, program);
    bool done = pt_path_is_folder(path) ? load_folder(program->arena, path, vars, error)
                                        : load_records(program->arena, path, vars.at, vars.count, error);
    program->lacks_weights = !done;
    return done;
}

static void add_number(pt_text *text, uint64_t number, size_t size) {
    pt_text_append(text, &number, size);
}

static pt_bytes header_of(pt_arena *arena, const pt_weight *weight) {
    if (weight->header.count)
        return weight->header;
    pt_text header = {.arena = arena};
    add_number(&header, 0, sizeof(uint32_t));
    add_number(&header, weight->lod_levels, sizeof(uint64_t));
    for (size_t level = 0; level < weight->lod_levels; level++) {
        size_t size = weight->lod[level].count * sizeof(int64_t);
        add_number(&header, size, sizeof(uint64_t));
        pt_text_append(&header, weight->lod[level].at, size);
    }
    Wire__Tensor tensor = WIRE__TENSOR__INIT;
    tensor.data_type = weight->dtype;
    tensor.dims = (int64_t *)weight->shape.dims;
    tensor.n_dims = (size_t)weight->shape.rank;
    pt_bytes description = pt_wire_pack(arena, &tensor.base);
    add_number(&header, 0, sizeof(uint32_t));
    add_number(&header, description.count, sizeof(uint32_t));
    pt_text_append(&header, description.at, description.count);
    return (pt_bytes){(const uint8_t *)header.at, header.count};
}

/* Even unchanged elements go through the chunk, because write() is slow to fault in the pages of a mapping. */
static bool write_records(pt_arena *scratch, pt_var *const *vars, size_t count, pt_sink *sink, pt_error *error) {
    for (size_t i = 0; i < count; i++) {
        const pt_weight *weight = vars[i]->weight;
        if (!weight)
            return pt_fail(error, "the persistable variable \"%s\" has no value to write", vars[i]->name);
        if (!pt_weight_check_declaration(vars[i], weight, error))
            return pt_failed_at(error, "weight \"%s\"", vars[i]->name);
        pt_bytes header = header_of(scratch, weight);
        if (!sink->write(sink, header.at, header.count, error) ||
            !pt_weight_write_elements(scratch, weight, sink, error))
            return false;
    }
    return true;
}

bool pt_params_write(const pt_program *program, pt_sink *sink, pt_error *error) {
    pt_arena *scratch = pt_arena_new(program->arena);
    pt_var_list vars = pt_stored_vars(scratch, program);
    bool done = write_records(scratch, vars.at, vars.count, sink, error);
    pt_arena_free(scratch);
    return done;
}

bool pt_params_write_one(pt_var *var, pt_sink *sink, pt_error *error) {
    pt_arena *scratch = pt_arena_new(var->block->program->arena);
    bool done = write_records(scratch, &var, 1, sink, error);
    pt_arena_free(scratch);
    return done;
}
