#include "api/api.h"

#include "api/compare_report.h"
#include "inspect/page.h"
#include "io/model_save.h"

static const double usual_threshold = 1e-2;

const pt_option_def *pt_compare_options(void) {
    static const pt_option_def options[] = {
        {"fetch", "NAME", "a variable to compare as an output; may repeat (default: those of the fetch ops)"},
        {"inputs", "NPZ|PICTURE", "arrays by variable name, or a picture, for both programs"},
        {"samples", "FOLDER", "or many of them"},
        {"preprocess", "FILE", "YAML that says how to prepare pictures (default: the config beside the reference)"},
        {"metric", PT_METRIC_NAMES, "how to compare the outputs (default: l2, or what fits labels and boxes)"},
        {"tolerance", "T", "fail if the outputs disagree by more than this"},
        {"report", "HTML", "also write a page that shows each sample and each op"},
        {"threads", "N", "how many threads to use (default: all processors)"},
        {0},
    };
    return options;
}

typedef struct comparing {
    pt_model *reference, *model;
    const pt_values *inputs;

    pt_pass_run *run;
    double tolerance;
    pt_survey_request request;
    pt_survey survey;
    pt_comparison ops; /* on the worst sample */
} comparing;

/* A program without outputs may be asked for any variable. */
static bool check_all_ops(const pt_comparison *c, pt_error *error) {
    for (size_t step = 0; step < c->graph.count; step++) {
        if (!isinf(c->ops[step].error))
            continue;
        pt_error_set(error, PT_FAILED, "only one of the programs has a NaN or an infinity here");
        pt_error_hint(error, "to judge only some variables, name them with --fetch");
        return pt_failed_in_op(error, c->graph.at[step].step->op);
    }
    return true;
}

static bool check_output(const comparing *c, size_t index, pt_error *error) {
    const pt_output_findings *output = &c->survey.outputs[index];
    const pt_output_scoring *scoring = &c->survey.scoring.outputs[index];
    const double disagreement = pt_disagreement(c->survey.tallies[index]);
    if (!output->is_comparable && !scoring->has_loose_rows)
        return pt_fail(error, "output \"%s\" cannot be compared with the reference's", output->name);
    if (output->losses.overflows)
        return pt_fail(error, "output \"%s\" has NaN or infinities where the reference is finite", output->name);
    if (isinf(output->distance.max_abs) && !scoring->has_loose_rows)
        return pt_fail(error, "output \"%s\" lacks NaN or infinities that the reference has", output->name);
    if (scoring->held == PT_HELD_BY_METRIC && disagreement > c->tolerance)
        return pt_fail(error, "output \"%s\" disagrees by %.3g in the metric %s, above the tolerance of %g",
                       output->name, disagreement, scoring->metric->name, c->tolerance);
    if (scoring->held == PT_HELD_BY_DISTANCE && output->distance.relative_l2 > c->tolerance)
        return pt_fail(error, "output \"%s\" has a relative error of %.2e, above the tolerance of %g", output->name,
                       output->distance.relative_l2, c->tolerance);
    return true;
}

static bool check_outputs(const comparing *c, pt_error *error) {
    if (!c->survey.scoring.count && isfinite(c->tolerance))
        return pt_fail(error, "there is no output to hold to the tolerance; name some with --fetch");
    for (size_t i = 0; i < c->survey.scoring.count; i++)
        if (!check_output(c, i, error))
            return false;
    return c->survey.scoring.count || check_all_ops(&c->ops, error);
}

static const char *name_of(const pt_model *model, const char *fallback) {
    return model->files.program ? model->files.program : fallback;
}

static bool open_samples(comparing *c) {
    const pt_pass_run *run = c->run;
    const char *inputs = pt_option_text(run, "inputs", NULL), *samples = pt_option_text(run, "samples", NULL);
    const pt_run_request *given = &c->request.run;
    if ((inputs != NULL) + (samples != NULL) + (given->input_count > 0) > 1)
        return pt_misuse(run->error, "give either inputs or samples");
    pt_sample_source source = {inputs ? inputs : samples, c->reference->program, c->reference->files.program,
                               pt_option_text(run, "preprocess", NULL)};
    pt_sample held = {.inputs = {(pt_named_tensor *)given->inputs, given->input_count, given->input_count}};
    c->request.samples = source.path
                             ? pt_samples_open(run->scratch, source, run->error)
                             : pt_samples_of(run->scratch, pt_duplicate(run->scratch, &held, 1, sizeof held), 1);
    return c->request.samples;
}

static bool read_request(comparing *c) {
    pt_pass_run *run = c->run;
    int metric = -1;
    run->program = c->reference->program;
    c->tolerance = INFINITY;
    c->request = (pt_survey_request){.reference = c->reference->program,
                                     .program = c->model->program,
                                     .wants_exhibits = pt_option_text(run, "report", NULL),
                                     .progress = run->progress,
                                     .progress_context = run->progress_context};
    bool has_tolerance = !pt_equal(pt_option_text(run, "tolerance", "none"), "none");
    if ((has_tolerance && !pt_option_number(run, "tolerance", &c->tolerance)) ||
        !pt_option_choice(run, "metric", PT_METRIC_NAMES, &metric) ||
        !pt_run_request_of(run, c->inputs, &c->request.run))
        return false;
    if (!(c->tolerance >= 0))
        return pt_misuse(run->error, "the tolerance cannot be negative");
    if (!open_samples(c))
        return false;
    c->request.scoring = pt_scoring_request_for(metric, c->request.samples->config);
    return true;
}

static bool compare_ops(comparing *c, size_t index, pt_error *error) {
    const pt_samples *samples = c->request.samples;
    pt_run_request request = c->request.run;
    pt_sample sample;
    if (!samples->load(samples, index, c->run->scratch, &sample, error))
        return false;
    request.inputs = sample.inputs.at;
    request.input_count = sample.inputs.count;
    return pt_compare(c->run->scratch, c->reference->program, c->model->program, &request, &c->ops, error);
}

/* `failure` is NULL if the comparison passed. */
static bool write_page(const comparing *c, const char *first, const char *second, const pt_error *failure) {
    const pt_pass_run *run = c->run;
    const char *path = pt_option_text(run, "report", NULL);
    if (!path)
        return true;
    pt_text verdict = {.arena = run->scratch}, sizes = {.arena = run->scratch};
    if (failure || isfinite(c->tolerance))
        pt_text_printf(&verdict, "%s\n", failure ? failure->message : "Within the tolerance.");
    for (size_t i = 0; i < c->survey.scoring.count; i++)
        pt_text_add_output(&verdict, &c->survey, i);
    pt_text_add_weight_sizes(&sizes, c->reference->program, c->model->program);
    pt_page page = {.title = pt_format(run->scratch, "%s against %s", second, first),
                    .summary = run->text->at,
                    .graph = &c->ops.graph,
                    .findings = c->ops.ops,
                    .command = pt_command_line(run, (const char *[]){"compare", first, second, NULL}),
                    .verdict = pt_text_string(&verdict),
                    .sizes = sizes.at,
                    .has_failed = failure,
                    .survey = &c->survey};
    return pt_page_write(run->scratch, &page, path, run->error);
}

/* Where the survey stops, the ops on that sample show what was found until then. */
static bool compare(pt_pass_run *run, void *context) {
    comparing *c = context;
    const char *first = name_of(c->reference, "the reference"), *second = name_of(c->model, "the second model");
    pt_error failure, ignored;
    c->run = run;
    if (!read_request(c))
        return false;
    bool passed = pt_survey_samples(run->scratch, &c->request, &c->survey, &failure);
    const size_t failed = PT_MIN(c->survey.samples.count, c->request.samples->count - 1);
    const size_t index = passed ? c->survey.samples.at[0].index : failed;
    if (!passed)
        c->survey = (pt_survey){0};
    passed &= compare_ops(c, index, passed ? &failure : &ignored);
    if (c->ops.ops) {
        passed = passed && check_outputs(c, &failure);
        bool limits_distance = isfinite(c->tolerance) && !c->request.scoring.metric;
        pt_report_survey(run, &c->survey);
        pt_report_comparison(run, &c->ops, limits_distance ? c->tolerance : usual_threshold);
        if (!write_page(c, first, second, passed ? NULL : &failure))
            return false;
    }
    if (!passed)
        *run->error = failure;
    return passed || pt_failed_at(run->error, "%s", c->ops.ops ? second : first);
}

/* The page is wanted most when the comparison fails, so it does not wait for a commit. It is only checked. */
static bool check_files(pt_pass_run *run, pt_transaction *transaction, void *context) {
    const comparing *c = context;
    return pt_model_protect(transaction->outbox, run->scratch, &c->reference->files, run->error) &&
           pt_add_option_files(run, transaction->outbox, pt_compare_options(), run->options);
}

static bool check_and_compare(pt_pass_run *run, void *context) {
    return pt_transact(((comparing *)context)->model, run, check_files, context) && compare(run, context);
}

bool pt_model_compare(pt_model *reference, pt_model *model, const pt_values *inputs, const char *const *options,
                      pt_report *report, pt_error *error) {
    comparing context = {reference, model, .inputs = inputs};
    pt_job job = {.work = check_and_compare,
                  .context = &context,
                  .arena = model->arena,
                  .option_defs = pt_compare_options(),
                  .options = options,
                  .report = report};
    return pt_model_is_sound(reference, error) && pt_model_is_sound(model, error) && pt_api_do(&job, error);
}
