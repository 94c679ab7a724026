/* One job: rewrite a model, write it, read it back, and say what came of it. */
#include "batch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

json_t *failure(const char *reason) {
    json_t *outcome = needed(json_pack("{s:s,s:o}", "status", FAILED, "reason", string_of(reason)));
    char type[128];
    const char *place = strstr(reason, ", op ");
    if (place && sscanf(place, ", op %*[0-9] (%127[^,)]", type) == 1)
        json_object_set_new(outcome, "op_type", string_of(type));
    return outcome;
}

/* Without the program's path, which the record has anyway. */
static json_t *failure_of(const pt_error *error, const char *path) {
    pt_error place; /* which spells the path as any message does */
    pt_error_set(&place, PT_FAILED, "%s: ", path);
    size_t length = strlen(place.message);
    return failure(error->message + (strncmp(error->message, place.message, length) == 0 ? length : 0));
}

/* Frees the report. */
static json_t *parse_report(pt_report *report) {
    const char *text = pt_report_json(report);
    json_t *json = needed(text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL);
    pt_report_free(report);
    return json;
}

static json_int_t number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* The rewrite has verified the program in memory. This verifies the files, in the formats that can be read. */
static bool check_written(const char *target, json_int_t errors_left, pt_error *error) {
    pt_model *written = pt_model_open(target, NULL, error);
    if (!written)
        return false;
    pt_report *report = needed(pt_report_new(error));
    bool is_clean = pt_model_check(written, NULL, report, error);
    json_t *found = parse_report(report);
    bool is_no_worse = is_clean || (number(found, "errors") && number(found, "errors") <= errors_left);
    const json_t *faults = json_object_get(found, "faults");
    for (size_t i = json_array_size(faults); !is_no_worse && i--;)
        if (strcmp(field(json_array_get(faults, i), "severity"), "error") == 0)
            snprintf(error->message, sizeof error->message, "as written, %s",
                     field(json_array_get(faults, i), "message"));
    json_decref(found);
    pt_model_free(written);
    return is_no_worse;
}

/* The report of the last `amp` or `quantize`. It ran what was written only if no later pass changed anything. */
static json_t *find_amp(const json_t *passes, bool *is_final) {
    *is_final = true;
    for (size_t i = json_array_size(passes); i--;) {
        json_t *pass = json_array_get(passes, i), *report = json_object_get(pass, "report");
        if (strcmp(field(pass, "name"), "amp") == 0 || strcmp(field(pass, "name"), "quantize") == 0)
            return report;
        const json_t *changes = json_object_get(report, "changes");
        *is_final &= json_is_array(changes) && !json_array_size(changes);
    }
    return NULL;
}

/* The largest error of any result, or negative if one is not finite. */
static double worst_error(const json_t *results, const char *measure) {
    double worst = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *error = json_object_get(json_array_get(results, i), measure);
        if (json_is_false(json_object_get(json_array_get(results, i), "has_distance")))
            continue;
        if (!json_is_number(error))
            return -1;
        worst = json_number_value(error) > worst ? json_number_value(error) : worst;
    }
    return worst;
}

static const char *key_of(const char *dtype) {
    return is_scheme(dtype) ? "scheme" : "dtype";
}

/* An option in braces outranks the job's, and would put one type into the other's folder. */
static bool check_dtype(const json_t *report, const char *dtype, pt_error *error) {
    bool is_final;
    const json_t *amp = find_amp(json_object_get(report, "passes"), &is_final);
    const char *key = key_of(dtype);
    if (!json_object_get(amp, key))
        return pt_misuse(error, "the pipeline lacks %s, so it converts nothing", is_scheme(dtype) ? "quantize" : "amp");
    return strcmp(field(amp, key), dtype) == 0 ||
           pt_misuse(error, "the pipeline converts to %s and not to %s; give the type with --%s alone", field(amp, key),
                     dtype, key);
}

/* The report lists what the options name, but a policy may name a target's file too. */
static json_t *files_read(const json_t *report) {
    bool is_final;
    json_t *files = needed(json_array());
    const char *target = field(find_amp(json_object_get(report, "passes"), &is_final), "target");
    json_array_extend(files, json_object_get(report, "read"));
    if (access(target, F_OK) == 0)
        json_array_append_new(files, json_string(target));
    return files;
}

/* Returns the report, which is the caller's to free, also after a failure. */
static json_t *apply_pipeline(pt_model *model, const char *pipeline, const char *dtype, bool *done, pt_error *error) {
    char *option = formatted("%s=%s", key_of(dtype), dtype);
    pt_report *report = needed(pt_report_new(error));
    *done = pt_model_rewrite(model, pipeline, (const char *[]){option, NULL}, report, error);
    json_t *found = parse_report(report);
    *done = *done && check_dtype(found, dtype, error);
    free(option);
    return found;
}

bool check_pipeline(const char *pipeline, const char *dtype, json_t *files, pt_error *error) {
    pt_transaction *never_committed = pt_transaction_new(error);
    pt_model *empty = never_committed ? open_empty_model(error) : NULL;
    bool done = empty && pt_transaction_add_model(never_committed, empty, error), is_sound = done;
    if (done) {
        json_t *report = apply_pipeline(empty, pipeline, dtype, &done, error);
        json_array_clear(files);
        json_array_extend(files, json_object_get(report, "read"));
        json_decref(report);
        is_sound = done || error->status != PT_MISUSED;
    }
    pt_model_free(empty);
    pt_transaction_free(never_committed);
    return is_sound;
}

static json_t *outcome_of(const json_t *report) {
    bool is_final;
    const json_t *amp = find_amp(json_object_get(report, "passes"), &is_final);
    const json_t *results = json_object_get(json_object_get(amp, "measured"), "results");
    bool was_run = is_final && json_array_size(results);
    bool is_changed = number(amp, "ops_lowered") || number(amp, "weights_lowered");
    if (was_run && worst_error(results, "relative_l2") < 0)
        return failure("the result has infinities or NaN that the original lacks");
    json_t *outcome = needed(json_pack("{s:s,s:s}", "status", is_changed ? CONVERTED : NOTHING_TO_CONVERT, "checked",
                                       was_run ? "run" : "verified"));
    if (was_run)
        json_object_update_new(outcome, json_pack("{s:f,s:f}", "relative_l2", worst_error(results, "relative_l2"),
                                                  "max_abs", worst_error(results, "max_abs")));
    json_object_set(outcome, "errors_left", json_object_get(report, "errors_left"));
    static const char *const copied[] = {"ops", "ops_lowered", "weight_bytes_before", "weight_bytes_after", "notes"};
    for (size_t i = 0; i < sizeof copied / sizeof *copied; i++)
        json_object_set(outcome, copied[i], json_object_get(amp, copied[i]));
    return outcome;
}

json_t *convert_model(const char *source, const char *target, const char *pipeline, const char *dtype, int opset) {
    pt_error error;
    const char *slash = strrchr(target, '/');
    char *folder = slash && !slash[1] ? folder_of(source) : NULL;
    pt_model *model = pt_model_open(folder && *folder ? folder : source, NULL, &error);
    free(folder);
    if (!model)
        return failure_of(&error, source);
    bool done = pt_model_aim_at(model, target, opset, &error);
    json_t *found = done ? apply_pipeline(model, pipeline, dtype, &done, &error) : NULL;
    done = done && pt_model_write(model, target, NULL, &error) &&
           (is_onnx_path(target) || check_written(target, number(found, "errors_left"), &error));
    json_t *outcome = done ? outcome_of(found) : failure_of(&error, pt_model_path(model));
    json_object_set_new(outcome, "read", files_read(found));
    if (pt_model_params_path(model))
        json_object_set_new(outcome, "params", string_of(pt_model_params_path(model)));
    json_decref(found);
    pt_model_free(model);
    return outcome;
}
