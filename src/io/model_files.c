#include "io/model_files.h"

#include "io/checkpoint/checkpoint.h"
#include "io/complete.h"
#include "io/content.h"
#include "io/layout.h"
#include "io/params.h"
#include "io/path.h"
#include "io/pir/pir.h"
#include "io/program_desc.h"
#include "io/text.h"
#include "ir/weight.h"

#include <strings.h>

static const char *const extensions[] = {[PT_FORMAT_PROGRAM_DESC] = ".pdmodel",
                                         [PT_FORMAT_PIR] = ".json",
                                         [PT_FORMAT_TEXT] = ".ptxt",
                                         [PT_FORMAT_ONNX] = ".onnx"};

pt_file_format pt_format_of_path(const char *path) {
    for (size_t format = 0; format < PT_COUNT(extensions); format++)
        if (strcasecmp(pt_path_extension(path), extensions[format]) == 0)
            return (pt_file_format)format;
    return PT_FORMAT_PROGRAM_DESC;
}

const char *pt_model_tagged_path(pt_arena *arena, const pt_model_files *source, const char *tag) {
    const char *extension = pt_path_extension(source->program);
    if (!*extension || pt_format_of_path(source->program) != source->format) /* the tag must not become the extension */
        extension = extensions[source->format];
    return pt_format(arena, "%s.%s%s", pt_path_stem(arena, source->program), tag, extension);
}

typedef struct weight_counts {
    size_t stored, present;
} weight_counts;

static weight_counts count_weights(const pt_program *program) {
    weight_counts counts = {0};
    PT_EACH(var, program->vars) {
        counts.stored += pt_var_is_stored(*var);
        counts.present += pt_var_is_stored(*var) && (*var)->weight;
    }
    return counts;
}

pt_file_format pt_format_of_content(pt_content content) {
    switch (content) {
    case PT_CONTENT_PIR: return PT_FORMAT_PIR;
    case PT_CONTENT_TEXT: return PT_FORMAT_TEXT;
    default: return PT_FORMAT_PROGRAM_DESC;
    }
}

static pt_program *parse_content(pt_arena *parent, pt_bytes bytes, pt_content content, pt_error *error) {
    switch (content) {
    case PT_CONTENT_PIR: return pt_pir_parse(parent, bytes, error);
    case PT_CONTENT_TEXT: return pt_text_parse(parent, bytes, error);
    case PT_CONTENT_PROGRAM_DESC:
    case PT_CONTENT_UNKNOWN: /* other writers than Paddle's may order the fields otherwise */
        return pt_program_desc_parse(parent, bytes, error);
    default: pt_refuse_content(content, "a Paddle program", error); return NULL;
    }
}

pt_program *pt_model_parse(pt_arena *parent, pt_bytes bytes, pt_file_format *format, pt_error *error) {
    pt_content content = pt_content_of(bytes);
    pt_program *program = parse_content(parent, bytes, content, error);
    if (!program)
        return NULL;
    weight_counts weights = count_weights(program);
    program->lacks_weights = weights.present < weights.stored;
    if (format)
        *format = pt_format_of_content(content);
    return program;
}

static bool print_program_desc(pt_arena *arena, const pt_program *program, pt_bytes *out, pt_error *error) {
    pt_arena *scratch = pt_arena_new(arena);
    bool done = pt_pir_check_translated(program, error) &&
                pt_program_desc_print(arena, pt_program_completed(scratch, program), out, error);
    pt_arena_free(scratch);
    return done;
}

bool pt_model_print(pt_arena *arena, const pt_program *program, pt_file_format format, pt_bytes *out, pt_error *error) {
    if (format == PT_FORMAT_PIR)
        return pt_pir_print(arena, program, out, error);
    if (format == PT_FORMAT_PROGRAM_DESC)
        return print_program_desc(arena, program, out, error);
    pt_text text = {.arena = arena};
    pt_text_print(program, &text);
    *out = (pt_bytes){(const uint8_t *)pt_text_string(&text), text.count};
    return true;
}

static pt_program *read_program(pt_arena *parent, const char *path, pt_file_format *format, pt_error *error) {
    pt_arena *scratch = pt_arena_new(parent);
    pt_program *program = NULL;
    pt_bytes bytes;
    if (pt_file_read(scratch, path, &bytes, error) && !(program = pt_model_parse(parent, bytes, format, error)))
        pt_error_prefix(error, "%s", path);
    pt_arena_free(scratch);
    return program;
}

static const char *kept(const pt_program *program, const char *path) {
    return pt_string(program->arena, path, strlen(path));
}

static void note_mapped(pt_arena *arena, const char *path, pt_model_files *found) {
    pt_mapped_file file = {.path = path};
    if (stat(path, &file.status) == 0)
        PT_PUSH(arena, &found->mapped, file);
}

static void note_weights(const pt_program *program, pt_arena *scratch, pt_model_files *found) {
    pt_arena *arena = program->arena;
    bool has_own_files = found->params && pt_path_is_folder(found->params);
    pt_var_list vars = pt_stored_vars(scratch, program);
    PT_EACH(var, vars) {
        PT_PUSH(arena, &found->weight_names, (*var)->name);
        if (!found->params || !(*var)->weight || !(*var)->weight->mapping.count ||
            (!has_own_files && found->mapped.count))
            continue;
        note_mapped(arena, has_own_files ? pt_params_var_path(arena, found->params, *var) : found->params, found);
    }
    if (found->state)
        note_mapped(arena, found->state, found);
}

pt_program *pt_model_load(pt_arena *parent, const char *given, const char *params, pt_model_files *found,
                          pt_error *error) {
    pt_arena *scratch = pt_arena_new(parent);
    pt_file_format format;
    const char *path = pt_find_program(scratch, given, error);
    pt_program *program = path ? read_program(parent, path, &format, error) : NULL;
    bool are_named = params;
    if (program && !params && program->lacks_weights)
        params = pt_find_params(scratch, program, path);
    bool is_checkpoint = program && params && pt_content_of_file(scratch, params) == PT_CONTENT_PICKLE;
    if (program && params && !(is_checkpoint ? pt_checkpoint_load : pt_params_load)(program, params, error)) {
        pt_arena_free(program->arena);
        program = NULL;
    }
    if (program && found) {
        bool is_folder = *given && pt_starts_with(path, pt_path_join(scratch, given, ""));
        *found = (pt_model_files){.program = kept(program, path),
                                  .params = params ? kept(program, params) : NULL,
                                  .format = format,
                                  .folder = is_folder ? kept(program, given) : NULL};
        if (is_checkpoint) {
            found->state = pt_checkpoint_path(program->arena, params, PT_CHECKPOINT_STATE);
            found->always_checkpoint = !are_named && !pt_program_trains(program);
        }
        note_weights(program, scratch, found);
    }
    pt_arena_free(scratch);
    return program;
}

bool pt_model_check_unchanged(const pt_model_files *source, pt_error *error) {
    PT_EACH(file, source->mapped) {
        struct stat now;
        const struct stat *then = &file->status;
        if (stat(file->path, &now) == 0 && now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
            (now.st_size != then->st_size || memcmp(&now.st_mtim, &then->st_mtim, sizeof now.st_mtim) != 0))
            return pt_fail(error, "%s: the file changed while it was in use", file->path);
    }
    return true;
}
