/* What the user asks of the pass, through its options and a policy file. */
#ifndef PT_AMP_SETTINGS_H
#define PT_AMP_SETTINGS_H

#include "measure/metric.h"
#include "measure/task.h"
#include "passes/manager/pass.h"
#include "target/target.h"

typedef enum pt_override {
    PT_OVERRIDE_KEEP,
    PT_OVERRIDE_LOW,
    PT_OVERRIDE_STORE_LOW,
    /* Of a quantization. These five name a weight's format. */
    PT_OVERRIDE_INT4,
    PT_OVERRIDE_INT8,
    PT_OVERRIDE_INT8G,
    PT_OVERRIDE_INT16,
    PT_OVERRIDE_FP32,
    PT_OVERRIDE_FLOAT_INPUTS,
    PT_OVERRIDE_COUNT
} pt_override;
extern const char *const pt_override_keys[PT_OVERRIDE_COUNT];

pt_number_format pt_format_of_override(pt_override override);
pt_override pt_override_for(pt_number_format format);

typedef struct pt_amp_pattern {
    const char *text;
    pt_override override;
} pt_amp_pattern;

typedef enum pt_loss_scaling { PT_SCALE_IF_NEEDED, PT_SCALE_DYNAMIC, PT_SCALE_FIXED, PT_SCALE_NONE } pt_loss_scaling;

#define PT_SCHEMES "w8|w4|w8a8"
typedef enum pt_scheme { PT_NO_SCHEME, PT_SCHEME_W8, PT_SCHEME_W4, PT_SCHEME_W8A8 } pt_scheme;

/* The formats that a weight may take besides fp32, smallest first. */
typedef struct pt_ladder {
    pt_number_format at[PT_FORMAT_COUNT];
    size_t count;
} pt_ladder;

typedef struct pt_amp_settings {
    pt_scheme scheme; /* of a quantization; mixed precision has none */
    pt_ladder ladder;
    pt_number_format format; /* the narrow one, which is the first of the ladder */
    pt_dtype dtype;          /* the 16-bit float that it is or, for integers, that stands for it in estimates */
    pt_amp_level level;
    int metric; /* its place in PT_METRIC_NAMES, or negative if none was named */
    const pt_target *target;
    bool lowers_interface;
    PT_VEC(pt_amp_pattern) patterns;

    const char *samples; /* a path, or NULL to make inputs up */
    bool runs_nothing;
    pt_limits limits;     /* on each output of each sample; that of the tolerance comes first */
    bool lifts_tolerance; /* a policy says that there is none */
    bool has_own_limits;  /* they are the user's, so to miss them is to fail */

    pt_loss_scaling scaling;
    double fixed_scale;
    bool has_startup; /* a startup program will make the state that is added */
} pt_amp_settings;

extern const pt_option_def pt_amp_options[], pt_quantize_options[];

/* `scheme` is the default one, and tells which of the two passes this is. */
bool pt_amp_read_settings(const pt_pass_run *run, pt_scheme scheme, pt_amp_settings *settings);
/* Such as "fp16" or "w8". */
const char *pt_precision_name(const pt_amp_settings *settings);
/* The format's place on the ladder, or 0 if it has none. */
size_t pt_rung_of(const pt_amp_settings *settings, pt_number_format format);
/* The first members of a policy that repeats these settings without a search. */
void pt_amp_print_settings(pt_text *text, const pt_amp_settings *settings);

#endif
