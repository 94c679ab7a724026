#include "api/api.h"

#include "inspect/measure.h"
#include "inspect/watch.h"
#include "ops/interface.h"
#include "ops/types.h"

#include <math.h>
#include <stdlib.h>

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
        {"target", "NAME|FILE", "need this runtime's 16-bit kernels, and add the error of those that sum in 16 bits"},
        {"repeat", "N", "run N times, and report the time"},
        {"profile", NULL, "report the time of each type of op; with repeat, that of the fastest run"},
        {"stop-at-nan", NULL, "fail at the first op that gives NaN or an infinity, and name it"},
        {"allow-inf", NULL, "with stop-at-nan, let infinities pass, such as those of masks"},
        {0},
    };
    return options;
}

/* Adds the range of the finite elements, and how many others there are. */
static void describe_elements(pt_text *text, json_t *json, const pt_tensor *tensor) {
    pt_extent extent = PT_NO_EXTENT;
    pt_extent_include(&extent, tensor);
    double least = extent.least, most = extent.most;
    int64_t not_finite = extent.nans + extent.infinities;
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
        if (pt_is_measurable(tensor))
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

static void describe_profile(pt_pass_run *run, pt_profile *profile) {
    json_object_set_new(run->json, "profile",
                        json_pack("{s:[],s:I}", "ops", "live_bytes", (json_int_t)profile->live_bytes));
    pt_profile_sort(profile);
    pt_text_printf(run->text, "%10s %6s %7s  op\n", "ms", "share", "calls");
    PT_EACH(op, profile->types) {
        pt_text_printf(run->text, "%10.3f %5.1f%% %7lld  %s\n", op->seconds * 1e3, 100 * op->seconds / profile->seconds,
                       (long long)op->calls, op->type);
        json_array_append_new(
            pt_json_list(json_object_get(run->json, "profile"), "ops"),
            json_pack("{s:s,s:I,s:f}", "type", op->type, "calls", (json_int_t)op->calls, "seconds", op->seconds));
    }
    pt_text_printf(run->text, "at most %.1f MB were live beside the weights\n", (double)profile->live_bytes / 1e6);
}

/* The array of an .npy file has no name, which does for a program with one input. */
static const pt_named_tensor *named_inputs(const pt_pass_run *run, const pt_named_tensors *given) {
    if (given->count != 1 || *given->at[0].name)
        return given->at;
    pt_var_list wanted = pt_program_inputs(run->scratch, run->program);
    pt_named_tensor input = {wanted.count == 1 ? wanted.at[0]->name : "", given->at[0].value};
    return pt_duplicate(run->scratch, &input, 1, sizeof input);
}

bool pt_run_request_of(const pt_pass_run *run, const pt_values *inputs, pt_run_request *request) {
    int64_t threads = 0;
    if (!pt_option_integer(run, "threads", 1, PT_MOST_THREADS, &threads))
        return false;
    pt_named_tensors given = inputs ? inputs->tensors : (pt_named_tensors){0};
    pt_name_list fetch = pt_option_all(run, "fetch");
    *request = (pt_run_request){.inputs = named_inputs(run, &given),
                                .input_count = given.count,
                                .fetch = fetch.at,
                                .fetch_count = fetch.count,
                                .threads = (int)threads};
    return true;
}

typedef struct run_job {
    pt_runner *runner;
    const pt_values *inputs;
    bool reports;
} run_job;

static void stop_modelling(void *session) {
    pt_session_model(session, NULL);
}

/* For this run alone. */
static bool model_target(const pt_pass_run *run, pt_session *session) {
    const char *name = pt_option_text(run, "target", NULL);
    if (!name)
        return true;
    const pt_target *target = pt_target_load(run->scratch, name, run->error);
    if (!target)
        return false;
    PT_EACH(block, run->program->blocks)
        PT_EACH(op, (*block)->ops)
            if (pt_target_lacks_kernel(target, *op))
                return pt_fail(run->error, "%s has no kernel for it in %s", name,
                               pt_dtype_name(pt_op_precision(*op))) ||
                       pt_failed_in_op(run->error, *op);
    pt_defer(run->scratch, stop_modelling, session);
    pt_session_model(session, target);
    return true;
}

static bool run_program(pt_pass_run *run, void *context) {
    enum { MOST_REPEATS = 10000000 };
    const run_job *job = context;
    int64_t repeats = 1;
    pt_run_request request;
    if (job->inputs == &job->runner->outputs)
        return pt_misuse(run->error,
                         "a runner's outputs go when its next run begins, so copy those that it is to read");
    if (!pt_run_request_of(run, job->inputs, &request) || !pt_option_integer(run, "repeat", 1, MOST_REPEATS, &repeats))
        return false;
    if (!model_target(run, job->runner->session))
        return false;
    if (pt_option_switch(run, "stop-at-nan"))
        request.observe = pt_option_switch(run, "allow-inf") ? pt_stop_at_nan : pt_stop_at_nan_or_infinity;
    pt_named_tensors *outputs = &job->runner->outputs.tensors;
    double *seconds = PT_ARRAY(run->scratch, double, repeats);
    pt_profile latest = {.arena = run->scratch}, fastest = {.arena = run->scratch, .seconds = INFINITY};
    request.profile = pt_option_switch(run, "profile") ? &latest : NULL;
    for (size_t i = 0; i < (size_t)repeats; i++) {
        *outputs = (pt_named_tensors){0};
        double start = pt_seconds();
        if (!pt_session_run(job->runner->session, &request, outputs, run->error))
            return false;
        seconds[i] = pt_seconds() - start;
        pt_profile_keep_faster(&fastest, &latest);
        pt_pass_progress(run, "running", i + 1, (size_t)repeats);
    }
    if (job->reports)
        describe_outputs(run, outputs);
    if (request.profile)
        describe_profile(run, &fastest);
    if (pt_option_text(run, "repeat", NULL))
        describe_times(run, seconds, (size_t)repeats);
    return true;
}

const pt_values *pt_runner_run(pt_runner *runner, const pt_values *inputs, const char *const *options,
                               pt_report *report, pt_error *error) {
    run_job context = {runner, inputs, report != NULL};
    pt_job job = {.work = run_program,
                  .context = &context,
                  .model = runner->model,
                  .option_defs = pt_run_options(),
                  .options = options,
                  .report = report};
    return pt_api_do(&job, error) ? &runner->outputs : NULL;
}
