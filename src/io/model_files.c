#include "io/model_files.h"

#include "io/complete.h"
#include "io/content.h"
#include "io/draft.h"
#include "io/layout.h"
#include "io/params.h"
#include "io/path.h"
#include "io/pir/pir.h"
#include "io/program_desc.h"
#include "io/text.h"

#include <strings.h>

static const char *const extensions[] = {
    [PT_FORMAT_PROGRAM_DESC] = ".pdmodel", [PT_FORMAT_PIR] = ".json", [PT_FORMAT_TEXT] = ".ptxt"};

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

static pt_file_format format_of_content(pt_content content) {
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
        *format = format_of_content(content);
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

pt_program *pt_model_load(pt_arena *parent, const char *path, const char *params, pt_model_files *found,
                          pt_error *error) {
    pt_arena *scratch = pt_arena_new(parent);
    pt_file_format format;
    path = pt_find_program(scratch, path, error);
    pt_program *program = path ? read_program(parent, path, &format, error) : NULL;
    if (program && !params && program->lacks_weights)
        params = pt_find_params(scratch, program, path);
    if (program && params && !pt_params_load(program, params, error)) {
        pt_arena_free(program->arena);
        program = NULL;
    }
    if (program && found)
        *found = (pt_model_files){kept(program, path), params ? kept(program, params) : NULL, format};
    pt_arena_free(scratch);
    return program;
}

typedef struct comparison {
    pt_sink sink;
    pt_bytes rest;
} comparison;

static bool compare_next(pt_sink *sink, const void *bytes, size_t count, pt_error *error) {
    pt_bytes *rest = &((comparison *)sink)->rest;
    if (!pt_bytes_start_with(*rest, bytes, count))
        return pt_fail(error, "they differ");
    *rest = (pt_bytes){rest->at + count, rest->count - count};
    return true;
}

static bool has_these_weights(const pt_program *program, pt_bytes records) {
    comparison against = {{compare_next}, records};
    pt_error ignored;
    return pt_params_write(program, &against.sink, &ignored) && !against.rest.count;
}

/* Whether the program at `path` has weights now, and would get others from the draft. */
static bool would_disturb(pt_arena *scratch, const char *path, const pt_draft *params) {
    pt_error ignored;
    pt_bytes records;
    pt_model_files files;
    if (!pt_content_is_program(pt_content_of_file(scratch, path)))
        return false;
    const pt_program *other = pt_model_load(scratch, path, NULL, &files, &ignored);
    if (!other) /* Paddle may still be able to load it */
        return pt_path_exists(params->path);
    return files.params &&
           !(pt_file_read(scratch, params->content, &records, &ignored) && has_these_weights(other, records));
}

static bool suggest_another_name(pt_error *error) {
    pt_error_hint(error, "give the output another name or folder");
    return false;
}

static bool refuse_changing(const char *params, const char *program, pt_error *error) {
    pt_error_set(error, PT_FAILED, "%s: writing it would change the weights of %s", params, program);
    return suggest_another_name(error);
}

static bool check_neighbours(pt_arena *scratch, const char *path, const pt_draft *params, pt_error *error) {
    pt_paths files = pt_folder_files(scratch, pt_path_folder(scratch, path));
    PT_EACH(other, files)
        if (!pt_equal(pt_path_name(*other), pt_path_name(path)) &&
            pt_equal(pt_params_path(scratch, *other), params->path) && would_disturb(scratch, *other, params))
            return refuse_changing(params->path, *other, error);
    if (!pt_path_exists(params->path) && would_disturb(scratch, path, params)) { /* as __model__ beside __params__ */
        pt_error_set(error, PT_FAILED, "%s: its old weights have another name than %s, so they would stay beside it",
                     path, pt_path_name(params->path));
        return suggest_another_name(error);
    }
    return true;
}

static bool check_no_stale_weights(pt_arena *scratch, const pt_program *program, const char *path, pt_error *error) {
    const char *stale = pt_find_params(scratch, program, path);
    if (!stale)
        return true;
    pt_error_set(error, PT_FAILED, "%s: the program has no weights, and those in %s would be taken for its own", path,
                 stale);
    return suggest_another_name(error);
}

static bool save(pt_arena *scratch, const pt_program *program, pt_model_files *files, pt_error *error) {
    const char *path = files->program, *params_path = pt_params_path(scratch, path);
    if (!*pt_path_name(path) || pt_path_is_folder(path))
        return pt_fail(error, "%s: the output has to be a file, such as %s", path,
                       pt_path_join(scratch, path, "model.pdmodel"));
    if (pt_equal(path, params_path))
        return pt_fail(error, "%s: this is the name for the weights, which go beside the program", path);
    pt_bytes bytes;
    if (!pt_model_print(scratch, program, files->format, &bytes, error))
        return pt_failed_at(error, "%s", path);
    pt_draft *draft = pt_draft_new(scratch, path, error);
    if (!draft || !draft->sink.write(&draft->sink, bytes.at, bytes.count, error))
        return false;
    if (!draft->content || !count_weights(program).stored) /* nothing can go beside a pipe */
        return pt_draft_commit(draft, NULL, error);
    if (program->lacks_weights)
        return check_no_stale_weights(scratch, program, path, error) && pt_draft_commit(draft, NULL, error);
    files->params = kept(program, params_path);
    pt_draft *params = pt_draft_new(scratch, params_path, error);
    return params && pt_params_write(program, &params->sink, error) &&
           (!params->content || check_neighbours(scratch, path, params, error)) &&
           pt_draft_commit(draft, params, error);
}

bool pt_model_save(const pt_program *program, const char *path, pt_model_files *written, pt_error *error) {
    pt_model_files files = {.program = kept(program, path), .format = pt_format_of_path(path)};
    pt_arena *scratch = pt_arena_new(program->arena);
    bool done = save(scratch, program, &files, error);
    pt_arena_free(scratch);
    if (written)
        *written = files;
    return done;
}

bool pt_model_check_source(pt_arena *scratch, const pt_program *program, const pt_model_files *source, const char *path,
                           pt_error *error) {
    const char *params = pt_params_path(scratch, path);
    pt_bytes records;
    if (!source->params || !pt_path_leads_to(source->params, params) || pt_path_leads_to(source->program, path) ||
        pt_equal(source->program, path))
        return true;
    return pt_file_read(scratch, params, &records, error) &&
           (has_these_weights(program, records) || refuse_changing(params, source->program, error));
}
