/* Opening, writing and freeing models. */
#include "api/api.h"

#include "api/onnx.h"
#include "api/paddle2.h"
#include "io/checkpoint/checkpoint.h"
#include "io/layout.h"
#include "io/model_save.h"
#include "io/onnx/onnx.h"
#include "io/params.h"

typedef struct model_paths {
    const char *program, *params;
} model_paths;

static bool construct_from_files(void *object, const void *arguments, pt_error *error) {
    pt_model *model = object;
    const model_paths *paths = arguments;
    model->program = pt_model_load(model->arena, paths->program, paths->params, &model->files, error);
    return model->program;
}

pt_model *pt_model_open(const char *path, const char *params, pt_error *error) {
    return pt_api_new(sizeof(pt_model), construct_from_files, &(model_paths){path, params}, error);
}

typedef struct model_bytes {
    pt_bytes program, params;
} model_bytes;

static bool construct_from_memory(void *object, const void *arguments, pt_error *error) {
    pt_model *model = object;
    const model_bytes *bytes = arguments;
    model->program = pt_model_parse(model->arena, bytes->program, &model->files.format, error);
    if (!model->program || !bytes->params.at)
        return model->program;
    pt_bytes params = {pt_duplicate(model->arena, bytes->params.at, bytes->params.count, 1), bytes->params.count};
    return pt_content_of(params) == PT_CONTENT_PICKLE
               ? pt_checkpoint_parse(model->program, (pt_bytes[]){params, {0}}, error)
               : pt_params_parse(model->program, params, error);
}

pt_model *pt_model_open_memory(const void *program, size_t program_size, const void *params, size_t params_size,
                               pt_error *error) {
    model_bytes bytes = {{program, program_size}, {params, params_size}};
    return pt_api_new(sizeof(pt_model), construct_from_memory, &bytes, error);
}

void pt_model_free(pt_model *model) {
    if (!model)
        return;
    model->is_freed = true;
    if (!model->runners)
        pt_arena_free(model->arena);
}

const char *pt_model_path(const pt_model *model) {
    return model->files.program;
}

const char *pt_model_params_path(const pt_model *model) {
    return model->files.params;
}

typedef struct file_question {
    const char *path;
    bool *answer;
    pt_arena *scratch;
} file_question;

static bool look_at_file(void *context, pt_error *error) {
    const file_question *question = context;
    *question->answer = pt_seems_program(question->scratch, question->path);
    return true;
}

bool pt_file_seems_program(const char *path, bool *answer, pt_error *error) {
    file_question question = {path, answer, pt_arena_root()};
    if (!question.scratch)
        return pt_no_memory(error);
    bool done = pt_guarded(question.scratch, look_at_file, &question, error);
    pt_arena_free(question.scratch);
    return done;
}

typedef struct model_and_path {
    pt_model *model;
    const char *tag, *path;
} model_and_path;

static bool derive_path(pt_pass_run *run, void *context) {
    model_and_path *m = context;
    if (!m->model->files.program)
        return pt_misuse(run->error, "a model from memory has no path");
    m->path = pt_model_tagged_path(m->model->arena, &m->model->files, m->tag);
    return true;
}

const char *pt_model_derived_path(pt_model *model, const char *tag, pt_error *error) {
    model_and_path m = {.model = model, .tag = tag};
    return pt_api_do(&(pt_job){.work = derive_path, .context = &m, .model = model}, error) ? m.path : NULL;
}

bool pt_model_aim_at(pt_model *model, const char *path, int opset, pt_error *error) {
    bool is_onnx = pt_format_of_path(path) == PT_FORMAT_ONNX;
    if (opset && !is_onnx)
        return pt_misuse(error, "an opset is for an output that ends in .onnx");
    if (opset && (opset < PT_ONNX_OLDEST_OPSET || opset > PT_ONNX_NEWEST_OPSET))
        return pt_misuse(error, "the opset should be from %d to %d", PT_ONNX_OLDEST_OPSET, PT_ONNX_NEWEST_OPSET);
    model->target = is_onnx ? "onnxruntime" : NULL;
    model->opset = opset;
    return true;
}

static pt_saving saving_of(const pt_model *model, const pt_pass_run *run, const pt_transaction *transaction) {
    return (pt_saving){model->program,
                       &model->files,
                       .outbox = transaction->outbox,
                       run->scratch,
                       run->error,
                       .for_paddle2 = pt_program_for_paddle2,
                       .for_onnx = pt_program_for_onnx,
                       .opset = model->opset};
}

static const char *copy_of(pt_arena *arena, const char *path) {
    return path ? pt_string(arena, path, strlen(path)) : NULL;
}

static bool expect_files(pt_pass_run *run, pt_transaction *transaction, void *context) {
    model_and_path *m = context;
    pt_saving saving = saving_of(m->model, run, transaction);
    if (!pt_model_expect(&saving, m->path))
        return false;
    m->path = copy_of(m->model->arena, saving.files.program);
    return true;
}

static bool check_output(pt_pass_run *run, void *context) {
    return pt_transact(((model_and_path *)context)->model, run, expect_files, context);
}

const char *pt_model_check_output(pt_model *model, const char *path, pt_error *error) {
    model_and_path m = {.model = model, .path = path};
    return pt_api_do(&(pt_job){.work = check_output, .context = &m, .arena = model->arena}, error) ? m.path : NULL;
}

static bool draft_files(pt_pass_run *run, pt_transaction *transaction, void *context) {
    const model_and_path *m = context;
    pt_saving saving = saving_of(m->model, run, transaction);
    if (!pt_model_draft(&saving, m->path))
        return false;
    pt_model_files written = {.program = copy_of(transaction->arena, saving.files.program),
                              .params = copy_of(transaction->arena, saving.files.params),
                              .state = copy_of(transaction->arena, saving.files.state)};
    PT_PUSH(transaction->arena, &transaction->models, written);
    return true;
}

static bool write_model(pt_pass_run *run, void *context) {
    return pt_transact(((model_and_path *)context)->model, run, draft_files, context);
}

bool pt_model_write(pt_model *model, const char *path, pt_report *report, pt_error *error) {
    model_and_path m = {.model = model, .path = path};
    return pt_model_is_sound(model, error) &&
           pt_api_do(&(pt_job){.work = write_model, .context = &m, .arena = model->arena, .report = report}, error);
}
