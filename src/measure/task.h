/* Measures in the terms of a task: how many of the answers that a user reads from an output have changed. Unlike a
 * distance, such a measure is one share over all samples together. */
#ifndef PT_MEASURE_TASK_H
#define PT_MEASURE_TASK_H

#include "base/text.h"
#include "io/yaml.h"
#include "ir/tensor.h"

#include <jansson.h>

/* `amount` of `count` answers differ. For a divergence it is the sum over them. */
typedef struct pt_tally {
    double amount, count;
} pt_tally;

static inline void pt_tally_add(pt_tally *sum, pt_tally more) {
    *sum = (pt_tally){sum->amount + more.amount, sum->count + more.count};
}

static inline double pt_disagreement(pt_tally tally) {
    return tally.count ? tally.amount / tally.count : 0;
}

/* One output of one run, and how to read it. */
typedef struct pt_answers {
    const pt_tensor *value;
    const pt_tensor *row_counts; /* how many boxes each picture of the batch has; may be NULL */
    double threshold;            /* the score from which a box, or a pixel of a single class, counts */
    const pt_yaml *labels;       /* a list of names; may be NULL */
} pt_answers;

typedef struct pt_task_metric {
    const char *name;
    const char *changes; /* completes "3 of 40 ...", or NULL if the amount is no count */
    const char *form;    /* of the outputs that it takes */
    bool (*fits)(const pt_tensor *expected);
    /* `expected` fits. What `got` lacks, or has in another shape, has changed. */
    pt_tally (*tally)(pt_arena *scratch, const pt_answers *got, const pt_answers *expected);
    /* For a page: an object with `text`, `boxes` or `mask`. The answers fit. */
    json_t *(*show)(pt_arena *scratch, const pt_answers *answers);
} pt_task_metric;

extern const pt_task_metric pt_task_top1, pt_task_kl, pt_task_ctc, pt_task_boxes, pt_task_mask;

#define PT_METRIC_NAMES "l2|top1|kl|ctc|boxes|mask"
/* By its place in that list. NULL for l2. */
const pt_task_metric *pt_task_metric_at(int index);

/* Adds "3 of 40 lines read differently (ctc 0.075)". */
void pt_text_add_tally(pt_text *text, const pt_task_metric *metric, pt_tally tally);
/* {"metric", "disagreement", "count"} */
json_t *pt_json_of_tally(const pt_task_metric *metric, pt_tally tally);
/* The name of a class, or else its number. */
const char *pt_label_name(pt_arena *arena, const pt_yaml *labels, int64_t label);

#endif
