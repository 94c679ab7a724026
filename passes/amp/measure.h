/* Stage 4: running the program, before and after. docs/measurement.md tells how and why. */
#ifndef PT_AMP_MEASURE_H
#define PT_AMP_MEASURE_H

#include "passes/amp/training.h"

typedef struct pt_measurement pt_measurement;

/* Adds the pins that runs on samples, or on made-up inputs, show to be needed, and leaves the plan placed. Samples also
 * set the first loss scale. NULL if the samples do not run or a tolerance cannot be met. */
const pt_measurement *pt_amp_measure(pt_amp_plan *plan, const pt_pass_run *run, pt_amp_training *training);
/* Says what was run and how close it came, or why nothing was. */
void pt_amp_report_measurement(const pt_measurement *measurement);
/* The largest finite magnitude that a variable of the plan had in fp32, or a negative number if no run saw it. */
double pt_amp_measured_peak(const pt_measurement *measurement, const pt_var *var);

#endif
