#include "api/compare_report.h"

enum { WORST_LISTED = 5, LABEL_WIDTH = 16 };

static void describe_distance(pt_text *text, const pt_output_findings *output, bool shows_top1) {
    const pt_distance *d = &output->distance;
    if (!output->is_comparable)
        pt_text_printf(text, "the shapes or offsets differ (%s, and %s in the reference)",
                       pt_shape_text(&output->shape).text, pt_shape_text(&output->reference_shape).text);
    else if (output->losses.overflows)
        pt_text_printf(text, "%lld elements are NaN or infinite, unlike the reference's",
                       (long long)output->losses.overflows);
    else if (isinf(d->relative_l2))
        pt_text_add(text, "the reference has NaN or infinities that this lacks");
    else
        pt_text_printf(text, "relative error %.2e, largest %.2e, cosine %.6f", d->relative_l2, d->max_abs, d->cosine);
    if (shows_top1 && output->has_rows && isfinite(d->relative_l2))
        pt_text_printf(text, ", top-1 %.4g%%", 100 * d->top1);
}

void pt_text_add_output(pt_text *text, const pt_survey *survey, size_t index) {
    const pt_task_metric *metric = survey->scoring.outputs[index].metric;
    pt_text_add_shown(text, survey->outputs[index].name);
    pt_text_add(text, ": ");
    if (metric) {
        pt_text_add_tally(text, metric, survey->tallies[index]);
        pt_text_add(text, survey->scoring.outputs[index].has_loose_rows ? "" : "; ");
    }
    if (!survey->scoring.outputs[index].has_loose_rows)
        describe_distance(text, &survey->outputs[index], !metric);
    else if (!metric)
        pt_text_add(text, "it follows the boxes");
    pt_text_add(text, "\n");
}

static void describe_output(pt_pass_run *run, const pt_survey *survey, size_t index) {
    const pt_output_findings *output = &survey->outputs[index];
    const pt_task_metric *metric = survey->scoring.outputs[index].metric;
    const pt_distance *d = &output->distance;
    pt_text_printf(run->text, "%-*s", LABEL_WIDTH, "output");
    pt_text_add_output(run->text, survey, index);
    json_array_append_new(
        pt_json_list(run->json, "outputs"),
        json_pack("{s:o,s:o,s:b,s:o?,s:o?,s:o?,s:o?,s:I,s:I,s:o?}", "name", pt_json_string(output->name),
                  "reference_name", pt_json_string(output->reference_name), "comparable", output->is_comparable,
                  "relative_l2", json_real(d->relative_l2), "max_abs", json_real(d->max_abs), "cosine",
                  json_real(d->cosine), "top1", output->has_rows ? json_real(d->top1) : NULL, "overflows",
                  (json_int_t)output->losses.overflows, "underflows", (json_int_t)output->losses.underflows, "task",
                  metric ? pt_json_of_tally(metric, survey->tallies[index]) : NULL));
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

void pt_report_survey(pt_pass_run *run, const pt_survey *survey) {
    const pt_task_metric *metric = pt_leading_metric(survey);
    json_object_set_new(run->json, "outputs", json_array());
    json_object_set_new(run->json, "samples", json_array());
    for (size_t i = 0; i < survey->scoring.count; i++)
        describe_output(run, survey, i);
    PT_EACH(sample, survey->samples)
        json_array_append_new(pt_json_list(run->json, "samples"),
                              json_pack("{s:o,s:o,s:o?}", "name", pt_json_string(sample->name), "relative_l2",
                                        pt_json_number(sample->error), "task",
                                        metric ? pt_json_of_tally(metric, sample->tally) : NULL));
    if (survey->samples.count < 2)
        return;
    pt_text_printf(run->text, "%-*s%zu; the ops below are those of the worst, ", LABEL_WIDTH, "samples",
                   survey->samples.count);
    pt_text_add_shown(run->text, survey->samples.at[0].name);
    pt_text_add(run->text, "\n");
}

void pt_report_comparison(pt_pass_run *run, const pt_comparison *c, double threshold) {
    json_object_set_new(run->json, "worst", json_array());
    describe_totals(run, c);
    describe_first(run, c, "first_different", "first to differ", 0);
    describe_first(run, c, "first_apart", pt_format(run->scratch, "first > %.3g ", threshold), threshold);
    describe_worst(run, c);
}
