#include "io/npz.h"

#include "base/map.h"
#include "io/content.h"
#include "io/file.h"
#include "io/npy.h"

#include <zip.h>

enum {
    BEST_COMPRESSION = 1032,     /* of deflate, so a larger claim is false */
    FIRST_DOS_DATE = 1 << 5 | 1, /* 1 January 1980, so that equal arrays give equal files in any time zone */
};

static void discard_archive(void *archive) {
    if (*(zip_t **)archive)
        zip_discard(*(zip_t **)archive);
}

static void free_source(void *source) {
    zip_source_free(source);
}

static void close_member(void *member) {
    zip_fclose(member);
}

/* A source over `bytes` that lasts as long as the arena. It can also be written to. */
static zip_source_t *memory_source(pt_arena *arena, pt_bytes bytes) {
    zip_source_t *source = zip_source_buffer_create(bytes.at, bytes.count, 0, NULL);
    if (!source)
        pt_exhausted(arena);
    pt_defer(arena, free_source, source);
    return source;
}

/* Whoever closes the archive sets the pointer to NULL; otherwise it is discarded with the arena. */
static zip_t **open_archive(pt_arena *arena, zip_source_t *source, int flags) {
    zip_t **archive = PT_NEW(arena, zip_t *);
    pt_defer(arena, discard_archive, archive);
    *archive = zip_open_from_source(source, flags, NULL);
    if (*archive)
        zip_source_keep(source);
    return archive;
}

static bool read_member(pt_arena *arena, zip_t *archive, const zip_stat_t *entry, pt_bytes *out, pt_error *error) {
    zip_file_t *member = zip_fopen_index(archive, entry->index, 0);
    if (!member)
        return pt_fail(error, "%s", zip_strerror(archive));
    pt_defer(arena, close_member, member);
    uint8_t *bytes = pt_allocate(arena, entry->size + 1, 1);
    zip_int64_t count = zip_fread(member, bytes, entry->size);
    if (count != (zip_int64_t)entry->size || zip_fread(member, bytes + count, 1) != 0) /* the end checks the CRC */
        return pt_fail(error, "it is damaged");
    *out = (pt_bytes){bytes, entry->size};
    return true;
}

static bool read_archive(pt_arena *arena, pt_arena *scratch, pt_bytes bytes, pt_pool *pool, pt_named_tensors *arrays,
                         pt_error *error) {
    zip_t *archive = *open_archive(scratch, memory_source(scratch, bytes), ZIP_RDONLY);
    if (!archive)
        return pt_fail(error, "the archive is cut short or damaged");
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        zip_stat_t entry;
        if (zip_stat_index(archive, (zip_uint64_t)i, ZIP_FL_ENC_RAW, &entry) != 0 ||
            entry.size / BEST_COMPRESSION > PT_MIN(entry.comp_size, bytes.count))
            return pt_fail(error, "the archive is damaged");
        size_t length = strlen(entry.name) - (pt_ends_with(entry.name, ".npy") ? strlen(".npy") : 0);
        pt_named_tensor array = {.name = pt_string(arena, entry.name, length)};
        pt_arena *member = pt_arena_new(scratch);
        pt_bytes content;
        if (!read_member(member, archive, &entry, &content, error) ||
            !pt_npy_parse(member, content, pool, &array.value, error))
            return pt_failed_at(error, "array \"%s\"", array.name);
        pt_arena_free(member);
        PT_PUSH(scratch, arrays, array);
    }
    return true;
}

static const char *lod_name(pt_arena *arena, const char *name, size_t level) {
    return pt_format(arena, "%s.lod%zu", name, level);
}

/* Moves the arrays NAME.lod0, NAME.lod1... into the tensor, which leaves them without a value. */
static bool attach_lod(pt_arena *scratch, const pt_map *by_name, pt_named_tensor *tensor, pt_pool *pool,
                       pt_error *error) {
    PT_VEC(pt_ints) levels = {0};
    for (pt_named_tensor *array; (array = pt_map_get(by_name, 0, lod_name(scratch, tensor->name, levels.count)));) {
        pt_tensor offsets;
        if (!pt_dtype_is_integer(array->value.dtype) || array->value.shape.rank != 1)
            return pt_fail(error, "its offsets \"%s\" are %s %s, not a list of int64 or int32", array->name,
                           pt_dtype_name(array->value.dtype), pt_shape_text(&array->value.shape).text);
        if (!pt_tensor_convert(&offsets, &array->value, PT_INT64, pool, error))
            return false;
        PT_PUSH(scratch, &levels, (pt_ints){offsets.data, (size_t)pt_tensor_count(&offsets)});
        array->value.kind = PT_VALUE_NONE;
    }
    return pt_tensor_set_lod(&tensor->value, pool, levels.at, levels.count, error);
}

static const char *sizes_name(pt_arena *arena, const char *name) {
    return pt_format(arena, "%s.sizes", name);
}

/* Likewise for NAME.sizes, which the offsets, if there are any, must agree with. */
static bool attach_sizes(pt_arena *scratch, const pt_map *by_name, pt_named_tensor *tensor, pt_pool *pool,
                         pt_error *error) {
    pt_named_tensor *array = pt_map_get(by_name, 0, sizes_name(scratch, tensor->name));
    pt_tensor sizes, with_offsets;
    if (!array)
        return true;
    if (!pt_dtype_is_integer(array->value.dtype) || array->value.shape.rank != 2)
        return pt_fail(error, "its sizes \"%s\" are not a matrix of integers", array->name);
    pt_tensor_share(&with_offsets, &tensor->value);
    if (!pt_tensor_convert(&sizes, &array->value, PT_INT64, pool, error) ||
        !pt_tensor_set_sizes(&tensor->value, pool, pt_size_table_of(&sizes), error))
        return false;
    array->value.kind = PT_VALUE_NONE;
    bool agree = !with_offsets.nesting || pt_same_lod(&with_offsets, &tensor->value);
    pt_tensor_release(&with_offsets);
    return agree || pt_fail(error, "its offsets disagree with its sizes");
}

static bool parse(pt_arena *arena, pt_arena *scratch, pt_bytes bytes, pt_named_tensors *tensors, pt_error *error) {
    pt_pool *pool = pt_pool_new(arena);
    pt_content content = pt_content_of(bytes);
    pt_named_tensors arrays = {0};
    if (content == PT_CONTENT_NPY)
        PT_PUSH(scratch, &arrays, (pt_named_tensor){.name = ""});
    else if (content != PT_CONTENT_ZIP)
        return pt_refuse_content(content, "an .npz or .npy file", error);
    if (arrays.count ? !pt_npy_parse(scratch, bytes, pool, &arrays.at[0].value, error)
                     : !read_archive(arena, scratch, bytes, pool, &arrays, error))
        return false;
    pt_map by_name = {0};
    PT_EACH(array, arrays) {
        void **slot = pt_map_slot(scratch, &by_name, 0, array->name);
        if (*slot)
            return pt_fail(error, "two arrays are named \"%s\"", array->name);
        *slot = array;
    }
    PT_EACH(array, arrays)
        if (!attach_lod(scratch, &by_name, array, pool, error) || !attach_sizes(scratch, &by_name, array, pool, error))
            return pt_failed_at(error, "array \"%s\"", array->name);
    PT_EACH(array, arrays)
        if (array->value.kind != PT_VALUE_NONE)
            PT_PUSH(arena, tensors, *array);
    return true;
}

bool pt_npz_parse(pt_arena *arena, pt_bytes bytes, pt_named_tensors *tensors, pt_error *error) {
    pt_arena *scratch = pt_arena_new(arena);
    bool done = parse(arena, scratch, bytes, tensors, error);
    pt_arena_free(scratch);
    return done;
}

bool pt_npz_load(pt_arena *arena, const char *path, pt_named_tensors *tensors, pt_error *error) {
    pt_arena *scratch = pt_arena_new(arena);
    pt_bytes bytes;
    bool done = pt_file_read(scratch, path, &bytes, error) &&
                (parse(arena, scratch, bytes, tensors, error) || pt_failed_at(error, "%s", path));
    pt_arena_free(scratch);
    return done;
}

static bool add_array(pt_arena *arena, zip_t *archive, const char *name, const pt_tensor *tensor, pt_error *error) {
    const char *file_name = pt_format(arena, "%s.npy", name);
    pt_bytes bytes;
    if (zip_name_locate(archive, file_name, 0) >= 0)
        return true;
    if (!pt_npy_print(arena, tensor, &bytes, error))
        return pt_failed_at(error, "array \"%s\"", name);
    zip_source_t *source = memory_source(arena, bytes);
    zip_int64_t index = zip_file_add(archive, file_name, source, 0);
    if (index >= 0)
        zip_source_keep(source);
    if (index < 0 || zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0 ||
        zip_file_set_dostime(archive, (zip_uint64_t)index, 0, FIRST_DOS_DATE, 0) != 0)
        return pt_fail(error, "array \"%s\": %s", name, zip_strerror(archive));
    return true;
}

static bool add_tensor(pt_arena *arena, zip_t *archive, const pt_named_tensor *tensor, pt_error *error) {
    if (!add_array(arena, archive, tensor->name, &tensor->value, error))
        return false;
    for (size_t level = 0; level < pt_tensor_lod_levels(&tensor->value); level++) {
        pt_ints lod = pt_tensor_lod(&tensor->value, level);
        pt_tensor offsets = {
            .kind = PT_VALUE_TENSOR, .dtype = PT_INT64, .shape = PT_SHAPE((int64_t)lod.count), .data = (void *)lod.at};
        if (!add_array(arena, archive, lod_name(arena, tensor->name, level), &offsets, error))
            return false;
    }
    pt_size_table table = pt_tensor_sizes(&tensor->value);
    pt_tensor sizes = {PT_VALUE_TENSOR, PT_INT64, PT_SHAPE(table.count, table.ragged_rank), .data = (void *)table.at};
    return !table.ragged_rank || add_array(arena, archive, sizes_name(arena, tensor->name), &sizes, error);
}

static pt_bytes source_bytes(pt_arena *arena, zip_source_t *source) {
    zip_stat_t status;
    if (zip_source_stat(source, &status) != 0 || zip_source_open(source) != 0)
        pt_exhausted(arena);
    uint8_t *bytes = pt_allocate(arena, status.size, 1);
    if (zip_source_read(source, bytes, status.size) != (zip_int64_t)status.size)
        pt_exhausted(arena);
    return (pt_bytes){bytes, status.size};
}

static bool print_archive(pt_arena *arena, const pt_named_tensor *tensors, size_t count, pt_bytes *out,
                          pt_error *error) {
    static const uint8_t empty_archive[22] = "PK\5\6"; /* which libzip would delete rather than write */
    if (!count) {
        *out = (pt_bytes){empty_archive, sizeof empty_archive};
        return true;
    }
    zip_source_t *source = memory_source(arena, (pt_bytes){0});
    zip_t **archive = open_archive(arena, source, ZIP_TRUNCATE);
    if (!*archive)
        return pt_no_memory(error);
    for (size_t i = 0; i < count; i++)
        if (!add_tensor(arena, *archive, &tensors[i], error))
            return false;
    if (zip_close(*archive) != 0)
        return pt_fail(error, "%s", zip_strerror(*archive));
    *archive = NULL;
    *out = source_bytes(arena, source);
    return true;
}

static bool print_lone(pt_arena *arena, const pt_named_tensor *tensors, size_t count, pt_bytes *out, pt_error *error) {
    if (count == 1 && !pt_tensor_lod_levels(&tensors->value))
        return pt_npy_print(arena, &tensors->value, out, error);
    pt_error_set(error, PT_FAILED, "an .npy file holds just one dense array");
    pt_error_hint(error, "name the file .npz");
    return false;
}

bool pt_npz_print(pt_arena *arena, const char *path, const pt_named_tensor *tensors, size_t count, pt_bytes *out,
                  pt_error *error) {
    return (pt_ends_with(path, ".npy") ? print_lone(arena, tensors, count, out, error)
                                       : print_archive(arena, tensors, count, out, error)) ||
           pt_failed_at(error, "%s", path);
}

bool pt_npz_save(pt_arena *scratch, const char *path, const pt_named_tensor *tensors, size_t count, pt_error *error) {
    pt_arena *arena = pt_arena_new(scratch);
    pt_bytes bytes;
    bool done = pt_npz_print(arena, path, tensors, count, &bytes, error) && pt_file_write(arena, path, bytes, error);
    pt_arena_free(arena);
    return done;
}
