#include "io/model_save.h"

#include "io/checkpoint/checkpoint.h"
#include "io/layout.h"
#include "io/model_folder.h"
#include "io/onnx/save.h"
#include "io/params.h"
#include "io/picture/config.h"
#include "ops/mirror.h"

typedef bool weight_writer(const pt_program *program, pt_sink *sink, pt_error *error);

static bool write_parameters(const pt_program *program, pt_sink *sink, pt_error *error) {
    return pt_checkpoint_write(program, 1U << PT_CHECKPOINT_PARAMETERS, sink, error);
}

static bool write_state(const pt_program *program, pt_sink *sink, pt_error *error) {
    return pt_checkpoint_write(program, 1U << PT_CHECKPOINT_STATE, sink, error);
}

static bool write_both_parts(const pt_program *program, pt_sink *sink, pt_error *error) {
    return pt_checkpoint_write(program, ~0U, sink, error);
}

static bool write_neither_part(const pt_program *program, pt_sink *sink, pt_error *error) {
    return pt_checkpoint_write(program, 0, sink, error);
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

static bool has_these_weights(const pt_program *program, weight_writer *write, pt_bytes records) {
    comparison against = {{compare_next}, records};
    pt_error ignored;
    return write(program, &against.sink, &ignored) && !against.rest.count;
}

/* Whether the program at `path` has weights now, and would get others from the draft. */
static bool would_disturb(pt_arena *scratch, const char *path, const pt_draft *params, weight_writer *write) {
    pt_error ignored;
    pt_bytes records;
    pt_model_files files;
    if (!pt_content_is_program(pt_content_of_file(scratch, path)))
        return false;
    const pt_program *other = pt_model_load(scratch, path, NULL, &files, &ignored);
    if (!other) /* Paddle may still be able to load it */
        return pt_path_exists(params->path);
    return files.params &&
           !(pt_file_read(scratch, params->content, &records, &ignored) && has_these_weights(other, write, records));
}

static bool suggest_another_name(pt_error *error) {
    pt_error_hint(error, "give the output another name or folder");
    return false;
}

static bool refuse_changing(const char *params, const char *program, pt_error *error) {
    pt_error_set(error, PT_FAILED, "%s: writing it would change the weights of %s", params, program);
    return suggest_another_name(error);
}

static bool check_neighbours(pt_arena *scratch, const char *path, const pt_draft *params, weight_writer *write,
                             pt_error *error) {
    pt_paths files = pt_folder_files(scratch, pt_path_folder(scratch, path));
    PT_EACH(other, files)
        if (!pt_equal(pt_path_name(*other), pt_path_name(path)) &&
            pt_equal(pt_path_stem(scratch, *other), pt_path_stem(scratch, path)) &&
            would_disturb(scratch, *other, params, write))
            return refuse_changing(params->path, *other, error);
    /* As __model__ beside __params__. */
    if (write != write_state && write != write_neither_part && !pt_path_exists(params->path) &&
        would_disturb(scratch, path, params, write)) {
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

/* Fails if the source's weights would be replaced by others, and its program left as it is. */
static bool check_source(const pt_saving *s) {
    const pt_model_files *source = s->source;
    pt_bytes records;
    if (!source->params || !pt_path_leads_to(source->params, s->files.params) ||
        pt_path_leads_to(source->program, s->files.program) || pt_equal(source->program, s->files.program))
        return true;
    if (s->files.state) /* equal pickles differ in their bytes, and check_neighbours() compares their contents */
        return pt_equal(pt_path_stem(s->scratch, source->program), pt_path_stem(s->scratch, s->files.program)) ||
               refuse_changing(s->files.params, source->program, s->error);
    return pt_file_read(s->scratch, s->files.params, &records, s->error) &&
           (has_these_weights(s->program, pt_params_write, records) ||
            refuse_changing(s->files.params, source->program, s->error));
}

bool pt_model_protect(pt_outbox *outbox, pt_arena *scratch, const pt_model_files *source, pt_error *error) {
    if ((source->program && !pt_outbox_protect(outbox, source->program, &source->program, error)) ||
        (source->params && !pt_outbox_protect(outbox, source->params, &source->params, error)) ||
        (source->state && !pt_outbox_protect(outbox, source->state, &source->params, error)))
        return false;
    const char *config = pt_find_config(scratch, source->program);
    if (config && !pt_outbox_protect(outbox, config, NULL, error))
        return false;
    if (source->params && pt_path_is_folder(source->params))
        PT_EACH(name, source->weight_names)
            if (!pt_outbox_protect(outbox, pt_path_join(scratch, source->params, *name), &source->params, error))
                return false;
    return true;
}

static bool is_folder(const char *path) {
    return !*pt_path_name(path) || pt_path_is_folder(path);
}

/* The predictor loads no checkpoint. So a job that has lost its optimizer gets records, and so does a model that was
 * given a checkpoint by name. */
static void name_checkpoint(pt_saving *s, bool keeps_name) {
    if (!s->source->always_checkpoint && !pt_program_trains(s->program)) {
        s->files.params = pt_params_path(s->scratch, s->files.program);
        return;
    }
    s->files.params =
        pt_checkpoint_path(s->scratch, keeps_name ? s->files.params : s->files.program, PT_CHECKPOINT_PARAMETERS);
    s->files.state = pt_checkpoint_path(s->scratch, s->files.params, PT_CHECKPOINT_STATE);
}

static bool name_files(pt_saving *s, const char *path) {
    if (is_folder(path) && (!*path || !s->source->program))
        return pt_fail(s->error, "%s: the output has to be a file, such as %s", path,
                       pt_path_join(s->scratch, path, "model.pdmodel"));
    s->files = is_folder(path) ? pt_folder_model_files(s->scratch, s->source, path)
                               : (pt_model_files){.program = path,
                                                  .params = pt_params_path(s->scratch, path),
                                                  .format = pt_format_of_path(path)};
    if (s->files.format == PT_FORMAT_ONNX) { /* it holds its weights */
        s->files.params = NULL;
        return true;
    }
    if (s->source->state)
        name_checkpoint(s, is_folder(path));
    return (!pt_equal(s->files.program, s->files.params) &&
            !(s->files.state && pt_equal(s->files.program, s->files.state))) ||
           pt_fail(s->error, "%s: this is the name for the weights, which go beside the program", path);
}

bool pt_model_expect(pt_saving *s, const char *path) {
    if (!name_files(s, path) || !pt_outbox_expect(s->outbox, s->files.program, &s->source->program, s->error))
        return false;
    return pt_path_is_stream(s->files.program) || !s->files.params || !*pt_path_name(s->files.params) ||
           (pt_outbox_expect(s->outbox, s->files.params, &s->source->params, s->error) &&
            (!s->files.state || pt_outbox_expect(s->outbox, s->files.state, &s->source->params, s->error)));
}

pt_draft *pt_draft_program(const pt_saving *s, const char *path, pt_file_format format) {
    pt_bytes bytes;
    bool goes_back = s->for_paddle2 && s->source->format == PT_FORMAT_PIR && format == PT_FORMAT_PROGRAM_DESC;
    const pt_program *program = goes_back ? s->for_paddle2(s->scratch, s->program, s->error) : s->program;
    if (!program || !pt_model_print(s->scratch, program, format, &bytes, s->error)) {
        pt_error_prefix(s->error, "%s", path);
        return NULL;
    }
    pt_draft *draft = pt_outbox_draft(s->outbox, path, &s->source->program, s->error);
    if (!draft || !draft->sink.write(&draft->sink, bytes.at, bytes.count, s->error))
        return NULL;
    draft->leads = true;
    return draft;
}

static bool draft_each_weight(const pt_saving *s) {
    pt_var_list vars = pt_stored_vars(s->scratch, s->program);
    PT_EACH(var, vars) {
        const char *path = pt_params_var_path(s->scratch, s->files.params, *var);
        if (!path)
            return pt_fail(s->error, "%s: the name of weight \"%s\" leads out of this folder", s->files.params,
                           (*var)->name);
        pt_draft *draft = pt_outbox_draft(s->outbox, path, &s->source->params, s->error);
        if (!draft || !pt_params_write_one(*var, &draft->sink, s->error))
            return false;
    }
    return true;
}

static bool draft_weight_file(const pt_saving *s, const char *path, weight_writer *write, bool has_neighbours) {
    pt_draft *params = pt_outbox_draft(s->outbox, path, &s->source->params, s->error);
    return params && write(s->program, &params->sink, s->error) &&
           (!params->content || !has_neighbours ||
            check_neighbours(s->scratch, s->files.program, params, write, s->error));
}

static bool draft_checkpoint(const pt_saving *s, bool has_neighbours) {
    const char *records = pt_params_path(s->scratch, s->files.program);
    if (pt_path_exists(records)) {
        pt_error_set(s->error, PT_FAILED, "%s: it would be taken for the weights in place of %s", records,
                     pt_path_name(s->files.params));
        return suggest_another_name(s->error);
    }
    if (!pt_checkpoint_check_replaceable(s->scratch, s->files.params, s->error) ||
        !pt_checkpoint_check_replaceable(s->scratch, s->files.state, s->error))
        return suggest_another_name(s->error);
    /* Paddle seeks each name in one file only, and outside a job every weight of a JSON program is a parameter. */
    bool has_state =
        s->files.format != PT_FORMAT_PIR || pt_program_trains(s->program) || pt_program_has_backward(s->program);
    return draft_weight_file(s, s->files.params, has_state ? write_parameters : write_both_parts, has_neighbours) &&
           draft_weight_file(s, s->files.state, has_state ? write_state : write_neither_part, has_neighbours);
}

static bool draft_weights(const pt_saving *s, bool has_neighbours) {
    if (!*pt_path_name(s->files.params))
        return draft_each_weight(s);
    return check_source(s) && (s->files.state ? draft_checkpoint(s, has_neighbours)
                                              : draft_weight_file(s, s->files.params, pt_params_write, has_neighbours));
}

static bool draft_files(pt_saving *s, bool has_neighbours) {
    if (s->files.format == PT_FORMAT_ONNX)
        return pt_draft_onnx(s);
    const pt_draft *program = pt_draft_program(s, s->files.program, s->files.format);
    if (!program)
        return false;
    bool wants_weights = program->content && pt_stored_vars(s->scratch, s->program).count; /* none go beside a pipe */
    if (wants_weights && !s->program->lacks_weights)
        return draft_weights(s, has_neighbours);
    s->files.params = s->files.state = NULL;
    return !wants_weights || check_no_stale_weights(s->scratch, s->program, s->files.program, s->error);
}

bool pt_model_draft(pt_saving *s, const char *path) {
    return pt_model_check_unchanged(s->source, s->error) && name_files(s, path) && draft_files(s, !is_folder(path)) &&
           (!is_folder(path) || pt_complete_folder(s, path)) && pt_model_check_unchanged(s->source, s->error);
}

bool pt_model_save(const pt_program *program, const char *path, pt_model_files *written, pt_error *error) {
    pt_arena *scratch = pt_arena_new(program->arena);
    pt_saving s = {program, &(pt_model_files){0}, .outbox = pt_outbox_new(scratch), .scratch = scratch, .error = error};
    bool done = pt_model_draft(&s, path) && pt_outbox_commit(s.outbox, error);
    if (done && written)
        *written = (pt_model_files){.program = pt_join(program->arena, s.files.program, "", ""),
                                    .params = s.files.params ? pt_join(program->arena, s.files.params, "", "") : NULL,
                                    .format = s.files.format};
    pt_arena_free(scratch);
    return done;
}
