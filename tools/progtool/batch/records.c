/* What is kept of each job. One file for each, replaced whole, needs no lock between shards or machines. */
#include "batch.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *output_path(const batch *b, const job *j) {
    return formatted("%s/%s/%s", b->out, j->dtype, j->model->target);
}

static char *record_path(const batch *b, const job *j) {
    return formatted("%s/records/%s/%s.json", b->out, j->dtype, j->model->name);
}

static uint64_t stamp_of_file(const struct stat *status) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    return ((uint64_t)status->st_size * odd + (uint64_t)status->st_mtim.tv_sec) * odd + status->st_mtim.tv_nsec;
}

/* Changes with the size or time of the file, or of any file in the folder. */
static uint64_t stamp_of(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    DIR *folder = S_ISDIR(status.st_mode) ? opendir(path) : NULL;
    if (!folder)
        return stamp_of_file(&status);
    uint64_t stamp = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            stamp += stamp_of_file(&status);
    closedir(folder);
    return stamp;
}

static char *weights_beside(const char *program) {
    return formatted("%.*s.pdiparams", (int)(extension_of(program) - program), program);
}

/* All that has to be as it was for a record to hold. Weights that were not found may since have come. */
static json_t *conditions_of(const batch *b, const job *j, const json_t *outcome) {
    char *usual = weights_beside(j->model->source), *output = output_path(b, j), *weights = weights_beside(output);
    const char *params = *field(outcome, "params") ? field(outcome, "params") : usual;
    json_t *stamp =
        json_sprintf("%llx-%llx-%d%d", (unsigned long long)stamp_of(j->model->source),
                     (unsigned long long)stamp_of(params), access(output, F_OK) == 0, access(weights, F_OK) == 0);
    free(usual);
    free(output);
    free(weights);
    return needed(json_pack("{s:i,s:s,s:o,s:o}", "version", RESULTS_VERSION, "progtool", pt_version(), "pipeline",
                            string_of(b->pipeline), "stamp", stamp));
}

static bool still_holds(const batch *b, const job *j, const json_t *record) {
    json_t *conditions = conditions_of(b, j, record), *value;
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
    char *output = output_path(b, j), *paths[] = {record_path(b, j), output, weights_beside(output)};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        unlink(paths[i]);
        free(paths[i]);
    }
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
    }
    json_object_update_new(record, conditions_of(b, j, outcome));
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
