/* A batch is a list of jobs: one for each model and type. A job runs in a process of its own and leaves a record, which
 * is all the state there is. So a batch resumes, and shards merge, by reading the records. */
#ifndef PROGTOOL_BATCH_H
#define PROGTOOL_BATCH_H

#include "command.h"

#include <jansson.h>
#include <stdio.h>

enum { RESULTS_VERSION = 1, MOST_DTYPES = 5 };

#define CONVERTED "converted"
#define NOTHING_TO_CONVERT "nothing to convert"
#define FAILED "failed"
#define PENDING "pending"

typedef struct model_entry {
    char *source;               /* absolute */
    char *name;                 /* the path below the folder that all sources share */
    char *target;               /* the path below the folder of a type */
    bool was_found, has_folder; /* by a search; and all in its folder belongs to it */
} model_entry;

typedef struct job {
    const model_entry *model;
    const char *dtype;
    json_t *record; /* NULL until it is done */
} job;

typedef struct batch {
    invocation *call;
    const char *pipeline, *dtypes[MOST_DTYPES];
    size_t dtype_count;
    bool writes_onnx;
    int opset;      /* or 0 */
    char *out;      /* absolute */
    uint64_t setup; /* a stamp of this program, and of the files that the pipeline names */
    long processes, seconds, megabytes, shard, shards;
    model_entry *models; /* in the order of their names */
    size_t model_count;
    job *jobs;
    size_t job_count;
} batch;

/* sources.c */
bool find_models(batch *b);
/* An array with the paths of the files below a folder, from there. Hidden folders and the output are left out. */
json_t *files_below(const batch *b, const char *folder);

/* processes.c: does the jobs that have no record. Fails only if one cannot be started or recorded. */
bool run_jobs(batch *b);

/* convert.c: what a job's process does. Returns the part of its record that does not depend on the batch. A target
 * that ends in a slash gets the whole folder of the source. */
json_t *convert_model(const char *source, const char *target, const char *pipeline, const char *dtype, int opset);
json_t *failure(const char *reason);
/* Fails as misuse if the pipeline is wrong whatever the model, or does not convert to that type. Sets the array to the
 * files that it reads. */
bool check_pipeline(const char *pipeline, const char *dtype, json_t *files, pt_error *error);

/* stamps.c: numbers that change when a file does. */
typedef struct stamp {
    uint64_t sum;
    double newest; /* when the last of its files changed, in seconds since 1970 */
} stamp;
/* A folder stands for the files below it. */
void add_to_stamp(const batch *b, stamp *s, const char *path);
/* From its content, so that it is the same on each machine. */
uint64_t stamp_of_progtool(void);
double time_of_day(void);

/* records.c */
char *output_path(const batch *b, const job *j);
/* Gives the job its record, unless the sources, the pipeline or progtool have changed or the output has gone since.
 * Fails on a record of a later version. */
bool load_record(const batch *b, job *j);
/* Removes the record and the outputs of an earlier attempt. */
void forget_job(const batch *b, const job *j);
/* Takes over `outcome`. If a source changed within the job's `seconds`, the record will not hold. */
json_t *make_record(const batch *b, const job *j, json_t *outcome);
bool save_record(const batch *b, const job *j);

/* results.c: every job has to have a record. */
size_t count_jobs(const batch *b, const char *status);
bool write_results(const batch *b);
void print_results(const batch *b);

/* support.c: these end the process when memory runs out, which loses nothing that was done. */
void *needed(void *allocation);
char *formatted(const char *format, ...) PT_PRINTF(1) __attribute__((returns_nonnull));
/* A JSON string of any bytes: where they are not UTF-8, those above ASCII become \xNN. */
json_t *string_of(const char *bytes);
/* "" if it is absent or no string. */
const char *field(const json_t *object, const char *key);
bool has_status(const json_t *record, const char *status);
/* Of the last part of the path, from its last dot; or the path's empty end. */
const char *extension_of(const char *path);
/* With its last slash. */
char *folder_of(const char *path);
/* Makes the missing folders that lead to a file. */
void make_folders_for(const char *path);
/* Has `print` fill a temporary file, which then takes the name. */
bool replace_file(invocation *call, const char *path, void (*print)(FILE *, const void *), const void *content);

/* A job's type is a 16-bit one, for `amp`, or a scheme of `quantize`. */
static inline bool is_scheme(const char *dtype) {
    return dtype[0] == 'w';
}

#endif
