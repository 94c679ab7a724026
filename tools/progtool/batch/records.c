/* What is kept of each job. One file for each, replaced whole, needs no lock between shards or machines. */
#include "batch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *output_path(const batch *b, const job *j) {
    return formatted("%s/%s/%s", b->out, j->dtype, j->model->target);
}

static char *record_path(const batch *b, const job *j) {
    return formatted("%s/records/%s/%s.json", b->out, j->dtype, j->model->name);
}

static const char *const weight_extensions[] = {".pdiparams", ".pdparams", ".pdopt"};
enum { WEIGHT_FILES = sizeof weight_extensions / sizeof *weight_extensions };

static char *weights_beside(const char *program, size_t kind) {
    if (is_onnx_path(program))
        return formatted("%s.data", program);
    return formatted("%.*s%s", (int)(extension_of(program) - program), program, weight_extensions[kind]);
}

/* Weights that were not found may since have come. */
static stamp stamp_of_sources(const batch *b, const job *j, const json_t *outcome) {
    stamp s = {.sum = b->setup};
    add_to_stamp(b, &s, j->model->source);
    for (size_t kind = 0; kind < (j->model->has_folder ? 1 : WEIGHT_FILES); kind++) {
        char *beside = j->model->has_folder ? folder_of(j->model->source) : weights_beside(j->model->source, kind);
        add_to_stamp(b, &s, beside);
        free(beside);
    }
    add_to_stamp(b, &s, field(outcome, "params"));
    const json_t *read = json_object_get(outcome, "read");
    for (size_t i = 0; i < json_array_size(read); i++)
        if (json_is_string(json_array_get(read, i)))
            add_to_stamp(b, &s, json_string_value(json_array_get(read, i)));
    return s;
}

/* The names of what the job may have written, from the folder of its program. */
static json_t *output_names(const batch *b, const job *j) {
    char *folder = folder_of(j->model->source), *output = output_path(b, j);
    json_t *names = j->model->has_folder ? files_below(b, folder) : needed(json_array());
    if (!j->model->has_folder)
        json_array_append_new(names, json_string_nocheck(strrchr(output, '/') + 1));
    for (size_t kind = 0; !j->model->has_folder && kind < (is_onnx_path(output) ? 1 : WEIGHT_FILES); kind++) {
        char *weights = weights_beside(output, kind);
        json_array_append_new(names, json_string_nocheck(strrchr(weights, '/') + 1));
        free(weights);
    }
    free(output);
    free(folder);
    return names;
}

/* Counts the files on which `act` succeeds. */
static size_t for_outputs(const batch *b, const job *j, const json_t *names, int (*act)(const char *path)) {
    char *output = output_path(b, j), *folder = folder_of(output);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        char *path = formatted("%s%s", folder, name ? name : "");
        count += !strstr(path + strlen(folder), "../") && act(path) == 0;
        free(path);
    }
    free(folder);
    free(output);
    return count;
}

static int find(const char *path) {
    return access(path, F_OK);
}

/* All that has to be as it was for a record to hold. */
static json_t *conditions_of(const batch *b, const job *j, stamp sources) {
    json_t *names = output_names(b, j);
    json_t *text = json_sprintf("%llx-%zu", (unsigned long long)sources.sum, for_outputs(b, j, names, find));
    json_decref(names);
    return needed(json_pack("{s:i,s:s,s:o,s:o}", "version", RESULTS_VERSION, "progtool", pt_version(), "pipeline",
                            string_of(b->pipeline), "stamp", text));
}

static bool still_holds(const batch *b, const job *j, const json_t *record) {
    json_t *conditions = conditions_of(b, j, stamp_of_sources(b, j, record)), *value;
    const char *key;
    bool holds = true;
    json_object_foreach(conditions, key, value) {
        holds &= json_equal(value, json_object_get(record, key));
    }
    json_decref(conditions);
    return holds;
}

bool load_record(const batch *b, job *j) {
    char *path = record_path(b, j);
    json_t *record = json_load_file(path, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(record, "version"));
    bool is_known = version <= RESULTS_VERSION ||
                    failed(b->call, "%s: this record is of version %lld, which needs a later progtool", path, version);
    j->record = still_holds(b, j, record) ? json_incref(record) : NULL;
    json_decref(record);
    free(path);
    return is_known;
}

void forget_job(const batch *b, const job *j) {
    char *path = record_path(b, j);
    json_t *record = json_load_file(path, 0, NULL), *names = output_names(b, j);
    unlink(path);
    for_outputs(b, j, json_object_get(record, "files"), unlink);
    for_outputs(b, j, names, unlink);
    json_decref(names);
    json_decref(record);
    free(path);
}

static void list_folder(const batch *b, const job *j, json_t *record) {
    json_t *names = output_names(b, j);
    for (size_t i = 0; i < json_array_size(names); i++)
        json_array_set_new(names, i, string_of(json_string_value(json_array_get(names, i))));
    json_object_set_new(record, "files", names);
}

json_t *make_record(const batch *b, const job *j, json_t *outcome) {
    json_t *record = needed(
        json_pack("{s:i,s:o,s:s}", "version", RESULTS_VERSION, "model", string_of(j->model->name), "dtype", j->dtype));
    json_object_update(record, outcome);
    json_object_set_new(record, "source", string_of(j->model->source));
    if (has_status(outcome, CONVERTED) || has_status(outcome, NOTHING_TO_CONVERT)) {
        char *output = output_path(b, j);
        json_object_set_new(record, "output", string_of(output + strlen(b->out) + 1));
        free(output);
        if (j->model->has_folder)
            list_folder(b, j, record);
    }
    stamp sources = stamp_of_sources(b, j, outcome);
    double age = time_of_day() - sources.newest;
    sources.sum += age >= 0 && age < json_number_value(json_object_get(outcome, "seconds"));
    json_object_update_new(record, conditions_of(b, j, sources));
    json_decref(outcome);
    return record;
}

static void print_record(FILE *file, const void *record) {
    json_dumpf(record, file, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', file);
}

bool save_record(const batch *b, const job *j) {
    char *path = record_path(b, j);
    bool done = replace_file(b->call, path, print_record, j->record);
    free(path);
    return done;
}
