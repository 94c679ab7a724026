/* Pictures as inputs. */
#include "io/samples.h"

#include "api/api.h"
#include "io/npz.h"

static pt_sample_reader reader_for(const pt_model *model, const char *preprocess, pt_arena *arena) {
    return (pt_sample_reader){arena, model->program,
                              .config_path = preprocess ? preprocess : pt_find_config(arena, model->files.program)};
}

typedef struct sample_job {
    pt_model *model;
    const char *path, *preprocess, *folder;
    pt_values *values;
} sample_job;

static bool read_inputs(pt_pass_run *run, void *context) {
    const sample_job *job = context;
    pt_sample_reader reader = reader_for(job->model, job->preprocess, run->scratch);
    return pt_read_sample(job->values->arena, &reader, job->path, &job->values->tensors, run->error);
}

pt_values *pt_model_read_inputs(pt_model *model, const char *path, const char *preprocess, pt_error *error) {
    sample_job job = {model, path, preprocess, .values = pt_model_is_sound(model, error) ? pt_values_new(error) : NULL};
    if (job.values && pt_api_do(&(pt_job){.work = read_inputs, .context = &job, .arena = job.values->arena}, error))
        return job.values;
    pt_values_free(job.values);
    return NULL;
}

static bool write_sample(pt_pass_run *run, pt_outbox *outbox, pt_sample_reader *reader, const char *from,
                         const char *to) {
    pt_arena *arena = pt_arena_new(run->scratch);
    pt_named_tensors inputs = {0};
    pt_bytes bytes;
    bool done = pt_outbox_protect(outbox, from, NULL, run->error) &&
                pt_read_sample(arena, reader, from, &inputs, run->error) &&
                pt_npz_print(arena, to, inputs.at, inputs.count, &bytes, run->error) &&
                pt_outbox_put(outbox, to, bytes, run->error);
    pt_arena_free(arena);
    return done;
}

static bool draft_samples(pt_pass_run *run, pt_transaction *transaction, void *context) {
    const sample_job *job = context;
    pt_sample_reader reader = reader_for(job->model, job->preprocess, run->scratch);
    pt_paths files;
    if (!pt_list_samples(run->scratch, job->path, true, &files, run->error))
        return false;
    size_t start = pt_path_is_folder(job->path) ? strlen(pt_path_join(run->scratch, job->path, ""))
                                                : (size_t)(pt_path_name(job->path) - job->path);
    json_t *written = pt_json_list(run->json, "samples");
    for (size_t i = 0; i < files.count; i++) {
        const char *name = files.at[i] + start, *extension = pt_ends_with(name, ".npz") ? "" : ".npz";
        const char *to = pt_path_join(run->scratch, job->folder, pt_join(run->scratch, name, extension, ""));
        if (!write_sample(run, transaction->outbox, &reader, files.at[i], to))
            return false;
        json_array_append_new(
            written, json_pack("{s:o,s:o}", "source", pt_json_string(files.at[i]), "output", pt_json_string(to)));
        pt_pass_progress(run, "preparing", i + 1, files.count);
    }
    pt_text_add(run->text, "prepared ");
    pt_text_add_count(run->text, files.count, "sample");
    pt_text_add(run->text, "\n");
    return true;
}

static bool write_samples(pt_pass_run *run, void *context) {
    return pt_transact(((const sample_job *)context)->model, run, draft_samples, context);
}

bool pt_model_write_samples(pt_model *model, const char *samples, const char *preprocess, const char *folder,
                            pt_report *report, pt_error *error) {
    sample_job job = {model, samples, preprocess, .folder = folder};
    return pt_model_is_sound(model, error) &&
           pt_api_do(&(pt_job){.work = write_samples, .context = &job, .arena = model->arena, .report = report}, error);
}
