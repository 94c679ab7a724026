/* Stage 4: running the program, before and after. docs/measurement.md tells how and why. */
#ifndef PT_AMP_MEASURE_H
#define PT_AMP_MEASURE_H

#include "interp/session.h"
#include "passes/amp/training.h"

typedef struct pt_measurement pt_measurement;

/* Adds the pins that runs on samples, or on made-up inputs, show to be needed, and leaves the plan placed. Samples also
 * set the first loss scale. NULL if the samples do not run or a tolerance cannot be met. */
const pt_measurement *pt_amp_measure(pt_amp_plan *plan, const pt_pass_run *run, pt_amp_training *training);
/* Says what was run and how close it came, or why nothing was. */
void pt_amp_report_measurement(const pt_measurement *measurement);
/* How to run the first sample, made up or not, again. NULL if nothing was run. */
const pt_run_request *pt_amp_first_sample(const pt_measurement *measurement);

#endif
