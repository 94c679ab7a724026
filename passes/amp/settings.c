/* Options win over a policy file. */
#include "passes/amp/settings.h"

#include "io/file.h"
#include "io/json.h"
#include "ops/attrs.h"
#include "ops/mirror.h"

#include <float.h>
#include <math.h>

enum { POLICY_VERSION = 1 };
static const char version_key[] = "progtool_policy";
const char *const pt_override_keys[PT_OVERRIDE_COUNT] = {"keep",  "low",   "store-low", "int4",        "int8",
                                                         "int8g", "int16", "fp32",      "float-inputs"};

static const struct {
    const char *name;
    pt_ladder ladder;
    double tolerance;
} schemes[] = {
    [PT_SCHEME_W8] = {"w8", {{PT_FORMAT_INT8, PT_FORMAT_INT8G, PT_FORMAT_INT16}, 3}, 3e-2},
    [PT_SCHEME_W4] = {"w4", {{PT_FORMAT_INT4, PT_FORMAT_INT8, PT_FORMAT_INT8G, PT_FORMAT_INT16}, 4}, 0.15},
    [PT_SCHEME_W8A8] = {"w8a8", {{PT_FORMAT_INT8, PT_FORMAT_INT8G, PT_FORMAT_INT16}, 3}, 0.1},
};

pt_number_format pt_format_of_override(pt_override override) {
    return pt_format_named(pt_override_keys[override]);
}

pt_override pt_override_for(pt_number_format format) {
    pt_override override = PT_OVERRIDE_INT4;
    while (override < PT_OVERRIDE_FP32 && pt_format_of_override(override) != format)
        override++;
    return override;
}

const char *pt_precision_name(const pt_amp_settings *settings) {
    return settings->scheme ? schemes[settings->scheme].name : pt_dtype_short_name(settings->dtype);
}

size_t pt_rung_of(const pt_amp_settings *settings, pt_number_format format) {
    size_t rung = settings->ladder.count - 1;
    while (rung && settings->ladder.at[rung] != format)
        rung--;
    return rung;
}

/* A policy of one pass means nothing to the other. */
static bool is_option(const pt_amp_settings *settings, const char *key) {
    const pt_option_def *row = settings->scheme ? pt_quantize_options : pt_amp_options;
    while (row->key && !pt_equal(row->key, key))
        row++;
    return row->key != NULL;
}

static bool read_choice(const char *key, const char *value, const char *choices, int *index, pt_error *error) {
    *index = pt_choice_index(choices, value);
    return *index >= 0 || pt_misuse(error, "%s is \"%s\", but should be one of %s", key, value, choices);
}

/* `*known` is false for a key that is no setting. */
static bool apply(pt_arena *arena, pt_amp_settings *settings, pt_option option, bool *known, pt_error *error) {
    int choice = 0;
    bool done = true;
    *known = is_option(settings, option.key);
    if (!*known)
        return true;
    for (int override = 0; override < PT_OVERRIDE_COUNT; override++) {
        if (pt_equal(option.key, pt_override_keys[override])) {
            PT_PUSH(arena, &settings->patterns,
                    (pt_amp_pattern){.text = option.value, .override = (pt_override) override});
            return true;
        }
    }
    if (pt_equal(option.key, "dtype")) {
        settings->dtype = pt_dtype_parse(option.value);
        done = pt_dtype_is_low(settings->dtype) ||
               pt_misuse(error, "dtype is \"%s\", but should be fp16 or bf16", option.value);
    } else if (pt_equal(option.key, "scheme")) {
        done = read_choice(option.key, option.value, PT_SCHEMES, &choice, error);
        settings->scheme = done ? (pt_scheme)(PT_SCHEME_W8 + choice) : settings->scheme;
    } else if (pt_equal(option.key, "tolerance") && pt_equal(option.value, "none")) {
        settings->lifts_tolerance = true;
    } else if (pt_equal(option.key, "level")) {
        done = read_choice(option.key, option.value, PT_AMP_LEVELS, &choice, error);
        settings->level = (pt_amp_level)choice;
    } else if (pt_equal(option.key, "target")) {
        settings->target = pt_target_load(arena, option.value, error);
        done = settings->target != NULL;
    } else if (pt_equal(option.key, "io")) {
        done = read_choice(option.key, option.value, "keep|low", &choice, error);
        settings->lowers_interface = choice == 1;
    } else if (pt_equal(option.key, "samples")) {
        settings->runs_nothing = pt_equal(option.value, "none");
        settings->samples = settings->runs_nothing ? NULL : option.value;
    } else {
        *known = false;
    }
    return done;
}

/* A value is a string, or {"match": string, "why": a remark for people}. */
static bool apply_entry(const pt_pass_run *run, pt_amp_settings *settings, const char *key, const json_t *entry) {
    const json_t *text = json_is_object(entry) ? json_object_get(entry, "match") : entry;
    if (!json_is_string(text))
        return pt_fail(run->error, "\"%s\" should hold text", key);
    bool known;
    pt_option option = {key, pt_format(run->scratch, "%s", json_string_value(text))};
    return apply(run->scratch, settings, option, &known, run->error) &&
           (known || pt_fail(run->error, "\"%s\" is no setting of a policy", key));
}

static bool apply_policy(const pt_pass_run *run, pt_amp_settings *settings, pt_bytes bytes) {
    json_t *policy = pt_json_parse(run->scratch, bytes, JSON_REJECT_DUPLICATES, run->error);
    if (!policy)
        return false;
    json_int_t version = json_integer_value(json_object_get(policy, version_key));
    if (version < 1)
        return pt_fail(run->error, "this is no policy: it lacks \"%s\": %d", version_key, POLICY_VERSION);
    if (version > POLICY_VERSION)
        return pt_fail(run->error, "this policy is of version %lld, which needs a later progtool", version);
    json_object_del(policy, version_key);
    for (void *at = json_object_iter(policy); at; at = json_object_iter_next(policy, at)) {
        const json_t *value = json_object_iter_value(at);
        for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++)
            if (!apply_entry(run, settings, json_object_iter_key(at),
                             json_is_array(value) ? json_array_get(value, i) : value))
                return false;
    }
    return true;
}

static bool read_policy_and_options(const pt_pass_run *run, pt_amp_settings *settings) {
    const char *path = pt_option_text(run, "policy", NULL);
    pt_bytes bytes;
    if (path && !pt_file_read(run->scratch, path, &bytes, run->error))
        return false;
    if (path && !apply_policy(run, settings, bytes)) {
        run->error->status = PT_FAILED; /* a fault in a file is no misuse */
        return pt_failed_at(run->error, "%s", path);
    }
    bool known;
    PT_EACH(option, run->options)
        if (!apply(run->scratch, settings, *option, &known, run->error))
            return false;
    return true;
}

static double as_it_is(double value) {
    return value;
}

static double root_of_complement(double value) {
    return sqrt(1 - value);
}

static double complement(double value) {
    return 1 - value;
}

static bool read_metric(const pt_pass_run *run, pt_amp_settings *settings) {
    settings->metric = -1;
    return pt_option_choice(run, "metric", PT_METRIC_NAMES, &settings->metric) &&
           (settings->metric <= 0 || settings->samples || pt_misuse(run->error, "this metric needs samples"));
}

static double default_tolerance(const pt_amp_settings *settings) {
    if (settings->scheme)
        return schemes[settings->scheme].tolerance;
    return settings->format == PT_FORMAT_BF16 ? 5e-2 : 1e-2;
}

static bool read_limits(const pt_pass_run *run, pt_amp_settings *settings) {
    static const struct {
        const char *key;
        const pt_metric *metric;
        double most;
        double (*disagreement)(double value);
    } flags[] = {{"tolerance", &pt_metric_l2, INFINITY, as_it_is},
                 {"max-abs-error", &pt_metric_max_abs, INFINITY, as_it_is},
                 {"min-cosine", &pt_metric_angle, 1, root_of_complement},
                 {"min-top1", &pt_metric_top1, 1, complement}};
    bool is_lifted = pt_equal(pt_option_text(run, "tolerance", ""), "none");
    for (size_t i = is_lifted; i < PT_COUNT(flags); i++) {
        double value = NAN;
        if (!pt_option_number(run, flags[i].key, &value))
            return false;
        if (isnan(value))
            continue;
        bool allows_no_change = i == 0 && value == 0 && settings->metric > 0;
        if ((value <= 0 && !allows_no_change) || value > flags[i].most)
            return pt_misuse(run->error, "%s is %g, but should be above 0%s", flags[i].key, value,
                             flags[i].most == 1 ? " and at most 1" : "");
        if (settings->runs_nothing)
            return pt_misuse(run->error, "%s needs samples or made-up inputs to be measured on", flags[i].key);
        PT_PUSH(run->scratch, &settings->limits, (pt_limit){flags[i].metric, flags[i].disagreement(value)});
    }
    settings->has_own_limits = settings->limits.count > 0;
    if (!settings->has_own_limits && !is_lifted && !settings->lifts_tolerance && !settings->runs_nothing)
        PT_PUSH(run->scratch, &settings->limits, (pt_limit){&pt_metric_l2, default_tolerance(settings)});
    return true;
}

static bool read_training(const pt_pass_run *run, pt_amp_settings *settings) {
    settings->has_startup = pt_option_switch(run, "retype-absent");
    const char *scale = pt_option_text(run, "loss-scale", NULL);
    if (!scale)
        return true;
    if (pt_equal(scale, "dynamic") || pt_equal(scale, "none")) {
        settings->scaling = pt_equal(scale, "none") ? PT_SCALE_NONE : PT_SCALE_DYNAMIC;
        return true;
    }
    settings->scaling = PT_SCALE_FIXED;
    bool is_number = pt_option_number(run, "loss-scale", &settings->fixed_scale);
    return (is_number && settings->fixed_scale >= FLT_MIN && settings->fixed_scale <= FLT_MAX) ||
           pt_misuse(run->error, "loss-scale is \"%s\", but should be dynamic, none or a positive number", scale);
}

static bool choose_target_and_format(const pt_pass_run *run, pt_amp_settings *settings) {
    const pt_target *target =
        settings->target ? settings->target : pt_target_load(run->scratch, PT_DEFAULT_TARGET, run->error);
    if (target && target->for_training && pt_program_has_backward(run->program))
        target = pt_target_load(run->scratch, target->for_training, run->error);
    if (!target)
        return false;
    settings->target = target;
    bool names_format = target->only_stores && target->stored != PT_FORMAT_FP32;
    settings->format = names_format ? target->stored : pt_format_named(pt_dtype_short_name(settings->dtype));
    if (pt_dtype_is_low(pt_format_dtype(settings->format)))
        settings->dtype = pt_format_dtype(settings->format);
    settings->ladder = (pt_ladder){{settings->format}, 1};
    return true;
}

/* Ops go on computing in fp32 on any target. bf16 has that type's range, so it raises no hazard of overflow. */
static bool choose_target_and_ladder(const pt_pass_run *run, pt_amp_settings *settings) {
    const pt_target *given =
        settings->target ? settings->target : pt_target_load(run->scratch, "paddle-cpu", run->error);
    if (!given)
        return false;
    pt_target *target = pt_duplicate(run->scratch, given, 1, sizeof *given);
    target->only_stores = true;
    settings->target = target;
    settings->ladder = schemes[settings->scheme].ladder;
    settings->format = settings->ladder.at[0];
    settings->dtype = PT_BF16;
    return settings->scheme != PT_SCHEME_W8A8 || settings->samples ||
           pt_misuse(run->error, "w8a8 needs samples of real inputs, since they set the range of each activation");
}

bool pt_amp_read_settings(const pt_pass_run *run, pt_scheme scheme, pt_amp_settings *settings) {
    *settings = (pt_amp_settings){.scheme = scheme, .dtype = PT_FP16, .level = PT_AMP_O1};
    if (!read_policy_and_options(run, settings) || !read_training(run, settings) ||
        !(scheme ? choose_target_and_ladder : choose_target_and_format)(run, settings))
        return false;
    if ((settings->samples || settings->runs_nothing) && pt_option_text(run, "shape", NULL))
        return pt_misuse(run->error, "shape is for made-up inputs, so it does not go with samples");
    return read_metric(run, settings) && read_limits(run, settings);
}

void pt_amp_print_settings(pt_text *text, const pt_amp_settings *settings) {
    pt_text_printf(text, "  \"%s\": %d", version_key, POLICY_VERSION);
    const pt_option options[] = {
        {"scheme", pt_precision_name(settings)},
        {"dtype", pt_precision_name(settings)},
        {"level", pt_choice_name(text->arena, PT_AMP_LEVELS, (int)settings->level)},
        {"target", settings->target->name},
        {"io", settings->lowers_interface ? "low" : "keep"},
        {"samples", settings->scheme && settings->samples ? settings->samples : "none"},
        {"tolerance", settings->scheme ? "none" : NULL},
    };
    for (size_t i = 0; i < PT_COUNT(options); i++) {
        if (!options[i].value || !is_option(settings, options[i].key))
            continue;
        pt_text_printf(text, ",\n  \"%s\": ", options[i].key);
        pt_text_add_json(text, pt_json_string(options[i].value));
    }
}
