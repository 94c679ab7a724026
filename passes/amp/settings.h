/* What the user asks of the pass, through its options and a policy file. */
#ifndef PT_AMP_SETTINGS_H
#define PT_AMP_SETTINGS_H

#include "measure/metric.h"
#include "measure/task.h"
#include "passes/manager/pass.h"
#include "target/target.h"

typedef enum pt_override { PT_OVERRIDE_KEEP, PT_OVERRIDE_LOW, PT_OVERRIDE_STORE_LOW, PT_OVERRIDE_COUNT } pt_override;
extern const char *const pt_override_keys[PT_OVERRIDE_COUNT];

typedef struct pt_amp_pattern {
    const char *text;
    pt_override override;
} pt_amp_pattern;

typedef enum pt_loss_scaling { PT_SCALE_IF_NEEDED, PT_SCALE_DYNAMIC, PT_SCALE_FIXED, PT_SCALE_NONE } pt_loss_scaling;

typedef struct pt_amp_settings {
    pt_number_format format; /* the narrow one */
    pt_dtype dtype;          /* the 16-bit float that it is or, for integers, that stands for it in estimates */
    pt_amp_level level;
    int metric; /* its place in PT_METRIC_NAMES, or negative if none was named */
    const pt_target *target;
    bool lowers_interface;
    PT_VEC(pt_amp_pattern) patterns;

    const char *samples; /* a path, or NULL to make inputs up */
    bool runs_nothing;
    pt_limits limits;    /* on each output of each sample; that of the tolerance comes first */
    bool has_own_limits; /* they are the user's, so to miss them is to fail */

    pt_loss_scaling scaling;
    double fixed_scale;
    bool has_startup; /* a startup program will make the state that is added */
} pt_amp_settings;

extern const pt_option_def pt_amp_options[];

bool pt_amp_read_settings(const pt_pass_run *run, pt_amp_settings *settings);
/* The first members of a policy that repeats these settings without running anything. */
void pt_amp_print_settings(pt_text *text, const pt_amp_settings *settings);

#endif
