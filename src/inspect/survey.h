/* Running two programs on many samples, to see how their outputs differ on each. Only a few numbers are kept of a
 * sample. */
#ifndef PT_INSPECT_SURVEY_H
#define PT_INSPECT_SURVEY_H

#include "inspect/compare.h"
#include "measure/samples.h"
#include "measure/scoring.h"

typedef struct pt_survey_request {
    pt_program *reference, *program;
    const pt_target *target; /* whose kernels the second program meets; may be NULL */
    const pt_samples *samples;
    pt_scoring_request scoring;
    pt_run_request run; /* without inputs */
    bool wants_exhibits;
    void (*progress)(void *context, const char *stage, size_t done, size_t total); /* may be NULL */
    void *progress_context;
} pt_survey_request;

typedef struct pt_sample_findings {
    size_t index;
    const char *name;
    bool is_broken; /* one program has NaN or infinities that the other lacks */
    pt_tally tally; /* of the leading output */
    double error;   /* the largest relative error of the outputs for which that means something, or else 0 */
} pt_sample_findings;

typedef struct pt_survey {
    pt_scoring scoring;
    size_t leading;                     /* the first output that has a metric, or `scoring.count` */
    pt_output_findings *outputs;        /* at their worst */
    pt_tally *tallies;                  /* by output, over all samples */
    PT_VEC(pt_sample_findings) samples; /* worst first */
    /* For the worst samples: `name`, the answers `reference` and `result`, and perhaps `picture`. May be NULL. */
    json_t *exhibits;
} pt_survey;

/* If a sample fails, `samples` has those before it. */
bool pt_survey_samples(pt_arena *arena, const pt_survey_request *request, pt_survey *survey, pt_error *error);

/* NULL if no output has one. */
static inline const pt_task_metric *pt_leading_metric(const pt_survey *survey) {
    return survey->leading < survey->scoring.count ? survey->scoring.outputs[survey->leading].metric : NULL;
}

#endif
