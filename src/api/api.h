/* What the functions of progtool.h share. Each object owns a root arena, and all work runs through pt_api_do(). */
#ifndef PT_API_API_H
#define PT_API_API_H

#include "interp/session.h"
#include "io/model_files.h"
#include "io/outbox.h"
#include "passes/manager/options.h"
#include "progtool/progtool.h"

enum { PT_MOST_THREADS = 1024 };

struct pt_report {
    pt_arena *arena;
    pt_text text;
    json_t *json;
    char *dumped;
    pt_progress_function *progress;
    void *progress_context;
};

struct pt_model {
    pt_arena *arena;
    pt_program *program;
    pt_model_files files;        /* without paths for a model from memory */
    pt_transaction *transaction; /* or NULL */
    size_t runners;
    const char *target; /* that the output's format implies, or NULL */
    int opset;          /* for ONNX; 0 unless one was chosen */
    bool is_spoiled, is_freed;
};

struct pt_values {
    pt_arena *arena;
    pt_pool *pool;
    pt_named_tensors tensors;
    pt_map places; /* by name, for the first `indexed` tensors */
    size_t indexed;
};

struct pt_transaction {
    pt_arena *arena;
    pt_outbox *outbox;
    PT_VEC(pt_model_files) models; /* those that wait for the commit */
};

/* Adds or replaces a value. The set takes over the tensor, which is of its pool. */
void pt_values_put(pt_values *values, const char *name, pt_tensor tensor);

typedef struct pt_job {
    /* Gets what a pass gets. `run->scratch` goes when it returns. */
    bool (*work)(pt_pass_run *run, void *context);
    void *context;
    pt_model *model; /* if given, it must not be spoiled, and its path goes before errors that are not misuse */
    pt_arena *arena; /* for work without a model, or whose errors name their own files */
    const pt_option_def *option_defs;
    const char *const *options;
    pt_report *report; /* may be NULL */
} pt_job;

/* Checks the options and does the work, in the C locale and guarded against the exhaustion of memory. */
bool pt_api_do(const pt_job *job, pt_error *error);
/* Makes an object whose first member is its root arena, and has `construct` fill in the rest. */
typedef bool pt_constructor(void *object, const void *arguments, pt_error *error);
void *pt_api_new(size_t size, pt_constructor *construct, const void *arguments, pt_error *error);
bool pt_model_is_sound(const pt_model *model, pt_error *error);

/* Does the work within the model's transaction or, if it has none, within one that is committed if the work succeeds.
 */
typedef bool pt_transacted(pt_pass_run *run, pt_transaction *transaction, void *context);
bool pt_transact(pt_model *model, pt_pass_run *run, pt_transacted *work, void *context);
/* The options `report` and `save-...` name outputs. Those whose value is a FILE, FOLDER, PATH or NPZ name inputs, which
 * the report lists as `read`. One that names a waiting output is changed to lead to its draft. */
bool pt_add_option_files(const pt_pass_run *run, pt_outbox *outbox, const pt_option_def *defs, pt_option_list options);

/* From the inputs, which may be NULL, and the options `fetch` and `threads`. */
bool pt_run_request_of(const pt_pass_run *run, const pt_values *inputs, pt_run_request *request);

/* Adds "x: float32 [?, 3]" to the text, and returns {"name", "dtype", "shape"}. */
json_t *pt_describe_tensor(pt_text *text, const char *name, pt_dtype dtype, const pt_shape *shape);

#endif
