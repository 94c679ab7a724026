#include "api/api.h"

#include "inspect/page.h"

enum { WORST_LISTED = 5, LABEL_WIDTH = 16 };
static const double usual_threshold = 1e-2;

const pt_option_def *pt_compare_options(void) {
    static const pt_option_def options[] = {
        {"fetch", "NAME", "a variable to compare as an output; may repeat (default: those of the fetch ops)"},
        {"tolerance", "REL_L2", "fail if an output's relative error is above this"},
        {"report", "HTML", "also write a page that shows every op"},
        {"threads", "N", "how many threads to use (default: all processors)"},
        {0},
    };
    return options;
}

static void describe_output(pt_pass_run *run, const pt_output_findings *output) {
    const pt_distance *d = &output->distance;
    pt_text *text = run->text;
    pt_text_printf(text, "%-*s", LABEL_WIDTH, "output");
    pt_text_add_shown(text, output->name);
    if (!output->is_comparable)
        pt_text_printf(text, ": the shapes or offsets differ (%s, and %s in the reference)",
                       pt_shape_text(&output->shape).text, pt_shape_text(&output->reference_shape).text);
    else if (output->losses.overflows)
        pt_text_printf(text, ": %lld elements are NaN or infinite, unlike the reference's",
                       (long long)output->losses.overflows);
    else if (isinf(d->relative_l2))
        pt_text_add(text, ": the reference has NaN or infinities that this lacks");
    else
        pt_text_printf(text, ": relative error %.2e, largest %.2e, cosine %.6f", d->relative_l2, d->max_abs, d->cosine);
    if (output->has_rows && isfinite(d->relative_l2))
        pt_text_printf(text, ", top-1 %.4g%%", 100 * d->top1);
    pt_text_add(text, "\n");
    json_array_append_new(
        pt_json_list(run->json, "outputs"),
        json_pack("{s:o,s:o,s:b,s:o?,s:o?,s:o?,s:o?,s:I,s:I}", "name", pt_json_string(output->name), "reference_name",
                  pt_json_string(output->reference_name), "comparable", output->is_comparable, "relative_l2",
                  json_real(d->relative_l2), "max_abs", json_real(d->max_abs), "cosine", json_real(d->cosine), "top1",
                  output->has_rows ? json_real(d->top1) : NULL, "overflows", (json_int_t)output->losses.overflows,
                  "underflows", (json_int_t)output->losses.underflows));
}

/* Adds a line about the op, and returns the same as an object. */
static json_t *describe_op(pt_text *text, const char *label, const pt_comparison *c, const pt_op_findings *found) {
    const pt_node *node = &c->graph.at[found - c->ops];
    const pt_op *op = node->step->op;
    const char *name = node->name ? node->name->name : "";
    pt_text_printf(text, "%-*sblock %d, op %zu (%s, %s) ", LABEL_WIDTH, label, op->block->index, node->place, op->type,
                   pt_dtype_short_name(node->precision));
    pt_text_add_shown(text, name);
    pt_text_printf(text, ": error %.2e after %.2e", found->error, found->inherited);
    if (found->losses.overflows)
        pt_text_printf(text, ", %lld overflowed", (long long)found->losses.overflows);
    if (found->losses.overflows && found->extent.least <= found->extent.most)
        pt_text_printf(text, " (the reference reaches %.6g)", fmax(-found->extent.least, found->extent.most));
    if (found->losses.underflows)
        pt_text_printf(text, ", %lld underflowed", (long long)found->losses.underflows);
    pt_text_add(text, "\n");
    return json_pack("{s:i,s:I,s:s,s:o,s:o?,s:o?,s:I,s:I}", "block", op->block->index, "op", (json_int_t)node->place,
                     "op_type", op->type, "variable", pt_json_string(name), "relative_l2", json_real(found->error),
                     "inherited", json_real(found->inherited), "overflows", (json_int_t)found->losses.overflows,
                     "underflows", (json_int_t)found->losses.underflows);
}

static void describe_first(pt_pass_run *run, const pt_comparison *c, const char *key, const char *label, double above) {
    size_t step = 0;
    while (step < c->graph.count && !(c->ops[step].error > above))
        step++;
    json_object_set_new(run->json, key,
                        step < c->graph.count ? describe_op(run->text, label, c, &c->ops[step]) : json_null());
}

static void describe_worst(pt_pass_run *run, const pt_comparison *c) {
    json_t *list = pt_json_list(run->json, "worst");
    bool *is_listed = PT_ARRAY(run->scratch, bool, c->graph.count);
    for (int rank = 0; rank < WORST_LISTED; rank++) {
        const pt_op_findings *worst = NULL;
        for (size_t step = 0; step < c->graph.count; step++)
            if (!is_listed[step] && pt_added_error(&c->ops[step]) > (worst ? pt_added_error(worst) : 0))
                worst = &c->ops[step];
        if (!worst)
            return;
        is_listed[worst - c->ops] = true;
        json_array_append_new(list, describe_op(run->text, rank ? "" : "add most error", c, worst));
    }
}

static void describe_totals(pt_pass_run *run, const pt_comparison *c) {
    json_int_t paired = 0, overflows = 0, underflows = 0;
    for (size_t step = 0; step < c->graph.count; step++) {
        paired += c->ops[step].is_paired;
        overflows += c->ops[step].losses.overflows;
        underflows += c->ops[step].losses.underflows;
    }
    pt_text_printf(run->text, "%-*s%lld of %zu ops; %lld elements overflowed and %lld underflowed\n", LABEL_WIDTH,
                   "compared", (long long)paired, c->graph.count, (long long)overflows, (long long)underflows);
    json_object_update_new(run->json, json_pack("{s:I,s:I,s:I,s:I}", "ops", (json_int_t)c->graph.count, "compared_ops",
                                                paired, "overflows", overflows, "underflows", underflows));
}

static void describe(pt_pass_run *run, const pt_comparison *c, double threshold) {
    json_object_set_new(run->json, "outputs", json_array());
    json_object_set_new(run->json, "worst", json_array());
    PT_EACH(output, c->outputs)
        describe_output(run, output);
    describe_totals(run, c);
    describe_first(run, c, "first_different", "first to differ", 0);
    describe_first(run, c, "first_apart", pt_format(run->scratch, "first > %.3g ", threshold), threshold);
    describe_worst(run, c);
}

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

static bool check_outputs(const pt_comparison *c, double tolerance, pt_error *error) {
    if (!c->outputs.count && isfinite(tolerance))
        return pt_fail(error, "there is no output to hold to the tolerance; name some with --fetch");
    if (!c->outputs.count)
        return check_all_ops(c, error);
    PT_EACH(output, c->outputs) {
        if (!output->is_comparable)
            return pt_fail(error, "output \"%s\" cannot be compared with the reference's", output->name);
        if (output->losses.overflows)
            return pt_fail(error, "output \"%s\" has NaN or infinities where the reference is finite", output->name);
        if (isinf(output->distance.max_abs))
            return pt_fail(error, "output \"%s\" lacks NaN or infinities that the reference has", output->name);
        if (output->distance.relative_l2 > tolerance)
            return pt_fail(error, "output \"%s\" has a relative error of %.2e, above the tolerance of %g", output->name,
                           output->distance.relative_l2, tolerance);
    }
    return true;
}

typedef struct compare_job {
    pt_model *reference, *model;
    const pt_values *inputs;
} compare_job;

static const char *name_of(const pt_model *model, const char *fallback) {
    return model->files.program ? model->files.program : fallback;
}

static bool compare(pt_pass_run *run, void *context) {
    const compare_job *job = context;
    const char *first = name_of(job->reference, "the reference"), *second = name_of(job->model, "the second model");
    const char *page_path = pt_option_text(run, "report", NULL);
    double tolerance = INFINITY;
    pt_run_request request;
    run->program = job->reference->program;
    if (!pt_option_number(run, "tolerance", &tolerance) || !pt_run_request_of(run, job->inputs, &request))
        return false;
    if (!(tolerance >= 0))
        return pt_misuse(run->error, "the tolerance cannot be negative");
    pt_comparison c;
    bool ran = pt_compare(run->scratch, job->reference->program, job->model->program, &request, &c, run->error);
    if (!c.ops)
        return pt_failed_at(run->error, "%s", first);
    describe(run, &c, isfinite(tolerance) ? tolerance : usual_threshold);
    pt_page page = {pt_format(run->scratch, "%s against %s", second, first), run->text->at, &c.graph, c.ops, NULL};
    if (page_path && !pt_page_write(run->scratch, &page, page_path, run->error))
        return false;
    return (ran && check_outputs(&c, tolerance, run->error)) || pt_failed_at(run->error, "%s", second);
}

bool pt_model_compare(pt_model *reference, pt_model *model, const pt_values *inputs, const char *const *options,
                      pt_report *report, pt_error *error) {
    compare_job context = {reference, model, inputs};
    pt_job job = {.work = compare,
                  .context = &context,
                  .arena = model->arena,
                  .option_defs = pt_compare_options(),
                  .options = options,
                  .report = report};
    return pt_model_is_sound(reference, error) && pt_model_is_sound(model, error) && pt_api_do(&job, error);
}
