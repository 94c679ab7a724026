#include "api/api.h"

#include "interp/session.h"
#include "kernels/convert.h"
#include "ops/interface.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_THREADS = 1024 };

struct pt_runner {
    pt_model *model;
    pt_session *session;
    pt_values outputs; /* its arena, below the model's, is the runner's */
};

static bool start_runner(pt_pass_run *run, void *context) {
    pt_runner *draft = context;
    draft->outputs.arena = pt_arena_new(draft->model->arena);
    draft->session = pt_session_new(draft->outputs.arena, run->program, run->error);
    return draft->session;
}

pt_runner *pt_runner_new(pt_model *model, pt_error *error) {
    pt_runner *runner = calloc(1, sizeof *runner);
    if (!runner) {
        (void)pt_no_memory(error);
        return NULL;
    }
    runner->model = model;
    model->runners++;
    if (pt_api_do(&(pt_job){.work = start_runner, .context = runner, .model = model}, error))
        return runner;
    pt_runner_free(runner);
    return NULL;
}

void pt_runner_free(pt_runner *runner) {
    if (!runner)
        return;
    if (runner->outputs.arena)
        pt_arena_free(runner->outputs.arena);
    runner->model->runners--;
    if (runner->model->is_freed)
        pt_model_free(runner->model);
    free(runner);
}

const pt_option_def *pt_run_options(void) {
    static const pt_option_def options[] = {
        {"fetch", "NAME", "a variable to return; may repeat (default: those of the fetch ops)"},
        {"threads", "N", "how many threads to use (default: all processors)"},
        {"repeat", "N", "run N times, and report the time"},
        {0},
    };
    return options;
}

/* Adds the range of the finite elements, and how many others there are. */
static void describe_elements(pt_text *text, json_t *json, const pt_tensor *tensor) {
    enum { CHUNK = 512 };
    double chunk[CHUNK], least = INFINITY, most = -INFINITY;
    int64_t count = pt_tensor_count(tensor), not_finite = 0;
    for (int64_t first = 0; first < count; first += CHUNK) {
        int64_t size = PT_MIN(CHUNK, count - first);
        const char *source = (const char *)tensor->data + (size_t)first * pt_dtype_size(tensor->dtype);
        pt_convert(PT_FP64, chunk, tensor->dtype, source, size);
        for (int64_t i = 0; i < size; i++) {
            not_finite += !isfinite(chunk[i]);
            least = isfinite(chunk[i]) ? PT_MIN(least, chunk[i]) : least;
            most = isfinite(chunk[i]) ? PT_MAX(most, chunk[i]) : most;
        }
    }
    if (least == most)
        pt_text_printf(text, " = %g", least);
    else if (least < most)
        pt_text_printf(text, ", from %g to %g", least, most);
    if (not_finite)
        pt_text_printf(text, ", %lld NaN or infinite", (long long)not_finite);
    json_object_update_new(json, json_pack("{s:o?,s:o?,s:I}", "min", json_real(least), "max", json_real(most),
                                           "not_finite", (json_int_t)not_finite));
}

static void describe_outputs(pt_pass_run *run, const pt_named_tensors *outputs) {
    json_object_set_new(run->json, "outputs", json_array());
    PT_EACH(output, *outputs) {
        const pt_tensor *tensor = &output->value;
        json_t *json = pt_describe_tensor(run->text, output->name, tensor->dtype, &tensor->shape);
        json_array_append_new(pt_json_list(run->json, "outputs"), json);
        if (tensor->kind == PT_VALUE_TENSOR && tensor->data && pt_dtype_is_real(tensor->dtype))
            describe_elements(run->text, json, tensor);
        pt_text_add(run->text, "\n");
    }
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void describe_times(pt_pass_run *run, double *seconds, size_t count) {
    double first = seconds[0];
    qsort(seconds, count, sizeof *seconds, compare_times);
    pt_text_add_count(run->text, count, "run");
    pt_text_printf(run->text, ": first %.3f ms, best %.3f ms, median %.3f ms\n", first * 1e3, seconds[0] * 1e3,
                   seconds[count / 2] * 1e3);
    json_object_set_new(run->json, "seconds",
                        json_pack("{s:f,s:f,s:f}", "first", first, "best", seconds[0], "median", seconds[count / 2]));
}

/* The array of an .npy file has no name, which does for a program with one input. */
static const pt_named_tensor *named_inputs(const pt_pass_run *run, const pt_named_tensors *given) {
    if (given->count != 1 || *given->at[0].name)
        return given->at;
    pt_var_list wanted = pt_program_inputs(run->scratch, run->program);
    pt_named_tensor input = {wanted.count == 1 ? wanted.at[0]->name : "", given->at[0].value};
    return pt_duplicate(run->scratch, &input, 1, sizeof input);
}

typedef struct run_job {
    pt_runner *runner;
    pt_named_tensors inputs;
    bool reports;
} run_job;

static bool run_program(pt_pass_run *run, void *context) {
    enum { MOST_REPEATS = 10000000 };
    const run_job *job = context;
    int64_t threads = 0, repeats = 1;
    if (!pt_option_integer(run, "threads", 1, MOST_THREADS, &threads) ||
        !pt_option_integer(run, "repeat", 1, MOST_REPEATS, &repeats))
        return false;
    pt_name_list fetch = pt_option_all(run, "fetch");
    pt_run_request request = {.inputs = named_inputs(run, &job->inputs),
                              .input_count = job->inputs.count,
                              .fetch = fetch.at,
                              .fetch_count = fetch.count,
                              .threads = (int)threads};
    pt_named_tensors *outputs = &job->runner->outputs.tensors;
    double *seconds = PT_ARRAY(run->scratch, double, repeats);
    for (size_t i = 0; i < (size_t)repeats; i++) {
        *outputs = (pt_named_tensors){0};
        double start = pt_seconds();
        if (!pt_session_run(job->runner->session, &request, outputs, run->error))
            return false;
        seconds[i] = pt_seconds() - start;
        pt_pass_progress(run, "running", i + 1, (size_t)repeats);
    }
    if (job->reports)
        describe_outputs(run, outputs);
    if (pt_option_text(run, "repeat", NULL))
        describe_times(run, seconds, (size_t)repeats);
    return true;
}

const pt_values *pt_runner_run(pt_runner *runner, const pt_values *inputs, const char *const *options,
                               pt_report *report, pt_error *error) {
    run_job context = {runner, inputs ? inputs->tensors : (pt_named_tensors){0}, report != NULL};
    pt_job job = {.work = run_program,
                  .context = &context,
                  .model = runner->model,
                  .option_defs = pt_run_options(),
                  .options = options,
                  .report = report};
    return pt_api_do(&job, error) ? &runner->outputs : NULL;
}
