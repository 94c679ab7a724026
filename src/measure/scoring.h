/* Which measure each output of a program is held to. */
#ifndef PT_MEASURE_SCORING_H
#define PT_MEASURE_SCORING_H

#include "io/picture/config.h"
#include "ir/program.h"
#include "measure/task.h"

typedef struct pt_scoring_request {
    bool is_explicit;             /* the user named a metric */
    const pt_task_metric *metric; /* which is NULL for l2 */
    const pt_config *config;      /* may be NULL */
} pt_scoring_request;

/* `metric` is a place in PT_METRIC_NAMES, or negative if the user named none. */
static inline pt_scoring_request pt_scoring_request_for(int metric, const pt_config *config) {
    return (pt_scoring_request){metric >= 0, metric >= 0 ? pt_task_metric_at(metric) : NULL, config};
}

/* What a tolerance limits. */
typedef enum pt_held {
    PT_HELD_BY_DISTANCE,
    PT_HELD_BY_METRIC,
    PT_HELD_BY_OTHERS, /* nothing: another output speaks for it, as the boxes do for their count */
} pt_held;

typedef struct pt_output_scoring {
    pt_held held;
    const pt_task_metric *metric; /* it is reported even where it limits nothing; may be NULL */
    bool has_loose_rows;          /* they are boxes or go with them, so they may differ in number and order */
} pt_output_scoring;

typedef struct pt_scoring {
    pt_output_scoring *outputs;
    size_t count;
    size_t row_counts; /* the output that counts each picture's boxes, or `count` */
    double threshold;
    const pt_yaml *labels;
} pt_scoring;

/* From what the reference gives on a first sample. Fails if the metric that was asked for fits no output. */
bool pt_choose_scoring(pt_arena *arena, const pt_scoring_request *request, const pt_program *program,
                       const pt_named_tensor *outputs, size_t count, pt_scoring *scoring, pt_error *error);

/* Whether its relative error is worth showing: not for labels, nor for rows that come in any order. */
static inline bool pt_distance_means_something(const pt_scoring *scoring, size_t output, pt_dtype dtype) {
    const pt_output_scoring *own = &scoring->outputs[output];
    return own->held == PT_HELD_BY_DISTANCE || (pt_dtype_is_float(dtype) && !own->has_loose_rows);
}

/* For an output that has a metric, from all outputs of a run. Nothing stays in `scratch`. */
pt_tally pt_score(pt_arena *scratch, const pt_scoring *scoring, size_t output, const pt_named_tensor *got,
                  const pt_named_tensor *expected);
/* NULL if the output does not fit its metric this time. */
json_t *pt_show_answers(pt_arena *scratch, const pt_scoring *scoring, size_t output, const pt_named_tensor *outputs);

#endif
