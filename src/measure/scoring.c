#include "measure/scoring.h"

#include "ir/op.h"
#include "kernels/convert.h"
#include "ops/def.h"

static const pt_task_metric *metric_of_task(pt_task task) {
    static const pt_task_metric *const metrics[] = {[PT_TASK_CLASSIFICATION] = &pt_task_top1,
                                                    [PT_TASK_TEXT_RECOGNITION] = &pt_task_ctc,
                                                    [PT_TASK_TEXT_DETECTION] = &pt_task_mask,
                                                    [PT_TASK_DETECTION] = &pt_task_boxes,
                                                    [PT_TASK_SEGMENTATION] = &pt_task_mask};
    return metrics[task];
}

/* Bytes are left out, since they are usually the levels of a picture or of a quantized tensor. */
static bool is_label_type(pt_dtype dtype) {
    return dtype == PT_INT64 || dtype == PT_INT32 || dtype == PT_BOOL;
}

/* Whether some op picks elements by their values, as NMS and top-k do. */
static bool selects(const pt_program *program) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if ((*op)->def)
                PT_EACH(slot, (*op)->def->outputs)
                    if (slot->flags & PT_SLOT_LATE || slot->role == PT_SLOT_INDEX)
                        return true;
    return false;
}

/* An empty table says nothing of its columns, so the declaration has to. */
static bool seems_boxes(const pt_program *program, const pt_named_tensor *output) {
    const pt_var *var = pt_block_find(program->blocks.at[0], output->name);
    return pt_task_boxes.fits(&output->value) &&
           (output->value.shape.dims[1] == 6 || (var && var->dims.count == 2 && var->dims.at[1] == 6)) &&
           selects(program);
}

static pt_output_scoring fitting_scoring(const pt_program *program, const pt_named_tensor *output,
                                         const pt_task_metric *of_task) {
    const pt_tensor *value = &output->value;
    const bool fits_task = of_task && of_task->fits(value);
    if ((fits_task && of_task == &pt_task_boxes) || seems_boxes(program, output))
        return (pt_output_scoring){PT_HELD_BY_METRIC, .metric = &pt_task_boxes};
    if (is_label_type(value->dtype) && pt_task_top1.fits(value))
        return (pt_output_scoring){PT_HELD_BY_METRIC, .metric = fits_task                ? of_task
                                                                : value->shape.rank >= 3 ? &pt_task_mask
                                                                                         : &pt_task_top1};
    return (pt_output_scoring){PT_HELD_BY_DISTANCE, .metric = fits_task ? of_task : NULL};
}

static bool counts_rows_of(const pt_tensor *counts, const pt_tensor *boxes) {
    uint64_t sum = 0;
    for (int64_t i = 0; counts->shape.rank == 1 && counts->data && i < counts->shape.dims[0]; i++)
        sum += (uint64_t)pt_load_integer(counts->dtype, counts->data, i);
    return counts->shape.rank == 1 && sum == (uint64_t)boxes->shape.dims[0];
}

/* The whole numbers beside boxes are their counts, indices or masks, which change with the order of the rows. */
static void attach_to_boxes(pt_scoring *scoring, const pt_named_tensor *outputs, size_t boxes) {
    scoring->outputs[boxes].has_loose_rows = true;
    for (size_t i = scoring->count; i--;) {
        if (!is_label_type(outputs[i].value.dtype))
            continue;
        scoring->outputs[i] = (pt_output_scoring){PT_HELD_BY_OTHERS, .has_loose_rows = true};
        if (counts_rows_of(&outputs[i].value, &outputs[boxes].value))
            scoring->row_counts = i;
    }
}

static bool refuse_metric(const pt_task_metric *metric, const pt_named_tensor *outputs, size_t count, pt_error *error) {
    pt_error_set(error, PT_FAILED, "the metric %s needs %s, and no output is that", metric->name, metric->form);
    if (count)
        pt_error_hint(error, "the first is %s %s", pt_dtype_name(outputs->value.dtype),
                      pt_shape_text(&outputs->value.shape).text);
    return false;
}

bool pt_choose_scoring(pt_arena *arena, const pt_scoring_request *request, const pt_program *program,
                       const pt_named_tensor *outputs, size_t count, pt_scoring *scoring, pt_error *error) {
    const pt_config *config = request->config;
    const pt_task_metric *asked = request->metric, *of_task = config ? metric_of_task(config->task) : NULL;
    *scoring = (pt_scoring){PT_ARRAY(arena, pt_output_scoring, count), count, .row_counts = count,
                            .threshold = config ? config->threshold : 0.5, .labels = config ? config->labels : NULL};
    bool fits_any = false;
    for (size_t i = 0; i < count; i++) {
        const bool fits = asked && asked->fits(&outputs[i].value);
        pt_output_scoring *chosen = &scoring->outputs[i];
        *chosen = asked
                      ? (pt_output_scoring){fits ? PT_HELD_BY_METRIC : PT_HELD_BY_OTHERS, .metric = fits ? asked : NULL}
                      : fitting_scoring(program, &outputs[i], of_task);
        if (request->is_explicit && !asked)
            chosen->held = PT_HELD_BY_DISTANCE;
        fits_any |= fits;
    }
    for (size_t i = 0; i < count; i++)
        if (scoring->outputs[i].metric == &pt_task_boxes && scoring->outputs[i].held == PT_HELD_BY_METRIC)
            attach_to_boxes(scoring, outputs, i);
    return !asked || fits_any || refuse_metric(asked, outputs, count, error);
}

static pt_answers answers_of(const pt_scoring *scoring, size_t output, const pt_named_tensor *outputs) {
    const pt_tensor *counts = scoring->row_counts < scoring->count ? &outputs[scoring->row_counts].value : NULL;
    return (pt_answers){&outputs[output].value, counts && counts->data ? counts : NULL, scoring->threshold,
                        scoring->labels};
}

/* Boxes fit by their values, which may be odd on one sample. Anything else fits by its shape. */
pt_tally pt_score(pt_arena *scratch, const pt_scoring *scoring, size_t output, const pt_named_tensor *got,
                  const pt_named_tensor *expected) {
    const pt_task_metric *metric = scoring->outputs[output].metric;
    const pt_answers found = answers_of(scoring, output, got), wanted = answers_of(scoring, output, expected);
    if (metric != &pt_task_boxes && !metric->fits(wanted.value))
        return (pt_tally){0};
    pt_arena *arena = pt_arena_new(scratch);
    pt_tally tally = metric->tally(arena, &found, &wanted);
    pt_arena_free(arena);
    return tally;
}

json_t *pt_show_answers(pt_arena *scratch, const pt_scoring *scoring, size_t output, const pt_named_tensor *outputs) {
    const pt_task_metric *metric = scoring->outputs[output].metric;
    const pt_answers answers = answers_of(scoring, output, outputs);
    return metric->fits(answers.value) ? metric->show(scratch, &answers) : NULL;
}
