#include "batch.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MOST_PROCESSES = 256, USUAL_SECONDS = 600, LARGEST_NUMBER = 1000000000 };

/* Reads a number from 1 to `most` that `ending` follows. */
static const char *read_number(const char *text, char ending, long most, long *number) {
    char *end;
    *number = strtol(text, &end, 10);
    return *end == ending && *number >= 1 && *number <= most ? end + 1 : NULL;
}

static bool read_limit(invocation *call, const char *key, long most, long *number) {
    const char *text = flag_value(call, key);
    return !text || read_number(text, '\0', most, number) ||
           misused(call, "--%s takes a whole number from 1 to %ld, not \"%s\"", key, most, text);
}

static bool read_limits(batch *b) {
    cpu_set_t processors;
    b->processes = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
    b->processes = b->processes < MOST_PROCESSES ? b->processes : MOST_PROCESSES;
    if (!read_limit(b->call, "jobs", MOST_PROCESSES, &b->processes))
        return false;
    b->seconds = USUAL_SECONDS;
    b->megabytes = sysconf(_SC_PHYS_PAGES) / ((1 << 20) / sysconf(_SC_PAGESIZE)) / b->processes;
    return read_limit(b->call, "timeout", LARGEST_NUMBER, &b->seconds) &&
           read_limit(b->call, "memory", LARGEST_NUMBER, &b->megabytes);
}

static bool read_shard(batch *b) {
    const char *text = flag_value(b->call, "shard");
    b->shard = b->shards = 1;
    if (!text)
        return true;
    if (flag_value(b->call, "merge"))
        return misused(b->call, "--merge gathers all shards, so it takes no --shard");
    const char *rest = read_number(text, '/', LARGEST_NUMBER, &b->shard);
    return (rest && read_number(rest, '\0', LARGEST_NUMBER, &b->shards) && b->shard <= b->shards) ||
           misused(b->call, "--shard takes K/N with K from 1 to N, not \"%s\"", text);
}

static bool is_word(const char *text, size_t length, const char *word) {
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static bool read_dtypes(batch *b) {
    static const char *const names[MOST_DTYPES][2] = {
        {"fp16", "float16"}, {"bf16", "bfloat16"}, {"w8", "w8"}, {"w4", "w4"}, {"w8a8", "w8a8"}};
    bool is_wanted[MOST_DTYPES] = {!flag_value(b->call, "dtype") && !flag_value(b->call, "scheme")};
    for (const flag *given = b->call->flags; given->key; given++) {
        const char *at = strcmp(given->key, "dtype") == 0 || strcmp(given->key, "scheme") == 0 ? given->value : "";
        for (size_t length; *at; at += length + (at[length] == ',')) {
            size_t type = 0;
            length = strcspn(at, ",");
            while (type < MOST_DTYPES && !is_word(at, length, names[type][0]) && !is_word(at, length, names[type][1]))
                type++;
            if (type == MOST_DTYPES)
                return misused(b->call,
                               "--dtype takes fp16, bf16 or both, and --scheme any of w8, w4 and w8a8, not \"%.*s\"",
                               (int)length, at);
            is_wanted[type] = true;
        }
    }
    for (size_t type = 0; type < MOST_DTYPES; type++)
        if (is_wanted[type])
            b->dtypes[b->dtype_count++] = names[type][0];
    if (!b->dtype_count)
        return misused(b->call, "--dtype or --scheme names no type");
    if (!b->pipeline)
        b->pipeline = is_scheme(b->dtypes[0]) ? "quantize" : AMP_PIPELINE;
    return is_scheme(b->dtypes[0]) == is_scheme(b->dtypes[b->dtype_count - 1]) ||
           misused(b->call, "--dtype and --scheme need different passes, so run batch once for each");
}

static bool read_format(batch *b) {
    const char *format = flag_value(b->call, "format");
    b->writes_onnx = format && strcasecmp(format, "onnx") == 0;
    if (format && !b->writes_onnx && strcasecmp(format, "same") != 0)
        return misused(b->call, "--format takes same or onnx, not \"%s\"", format);
    if (!read_opset(b->call, &b->opset))
        return false;
    if (!b->opset || flag_value(b->call, "alone"))
        return true;
    pt_model *empty = open_empty_model(&b->call->error);
    bool is_sound = empty && pt_model_aim_at(empty, b->writes_onnx ? "model.onnx" : "", b->opset, &b->call->error);
    pt_model_free(empty);
    return is_sound;
}

/* A slip in the pipeline is said once, and not for every model. */
static bool check_pipelines(const batch *b, json_t *files) {
    for (size_t type = 0; type < b->dtype_count; type++)
        if (!check_pipeline(b->pipeline, b->dtypes[type], files, &b->call->error))
            return false;
    return true;
}

static bool make_output_folder(batch *b) {
    char *inside = formatted("%s/", flag_value(b->call, "out"));
    make_folders_for(inside);
    b->out = realpath(inside, NULL);
    if (!b->out)
        (void)failed(b->call, "cannot make the folder %s: %s", inside, strerror(errno));
    free(inside);
    return b->out;
}

/* A job that is left without a record will be done. */
static bool recall_job(const batch *b, job *j) {
    if (!load_record(b, j))
        return false;
    if (flag_value(b->call, "merge")) {
        if (!j->record)
            j->record = make_record(b, j, needed(json_pack("{s:s}", "status", PENDING)));
    } else if (flag_value(b->call, "retry") && has_status(j->record, FAILED)) {
        json_decref(j->record);
        j->record = NULL;
    }
    return true;
}

/* Models are dealt to the shards in turn, which spreads a family of large ones. */
static bool list_jobs(batch *b) {
    b->jobs = needed(calloc(b->model_count, MOST_DTYPES * sizeof *b->jobs));
    for (size_t model = (size_t)b->shard - 1; model < b->model_count; model += (size_t)b->shards) {
        for (size_t type = 0; type < b->dtype_count; type++) {
            job *j = &b->jobs[b->job_count++];
            *j = (job){.model = &b->models[model], .dtype = b->dtypes[type]};
            if (!recall_job(b, j))
                return false;
        }
    }
    return true;
}

static bool set_up(batch *b) {
    json_t *files = needed(json_array());
    bool done = check_pipelines(b, files) && make_output_folder(b);
    stamp setup = {.sum = stamp_of_progtool() + (b->writes_onnx ? 1 + (uint64_t)b->opset : 0)};
    for (size_t i = 0; done && i < json_array_size(files); i++)
        add_to_stamp(b, &setup, json_string_value(json_array_get(files, i)));
    b->setup = setup.sum;
    json_decref(files);
    return done;
}

static bool convert_all(batch *b) {
    if (!read_limits(b) || !read_shard(b) || !set_up(b) || !find_models(b))
        return false;
    if (!list_jobs(b) || !run_jobs(b) || (!flag_value(b->call, "shard") && !write_results(b)))
        return false;
    print_results(b);
    size_t failures = count_jobs(b, FAILED), pending = count_jobs(b, PENDING);
    if (pending)
        return failed(b->call, "%zu of %zu jobs are not done; run their shards, or this without --merge", pending,
                      b->job_count);
    return !failures || failed(b->call, "%zu of %zu jobs failed", failures, b->job_count);
}

static bool convert_alone(const batch *b) {
    const char *source = flag_value(b->call, "in");
    if (!source || b->dtype_count > 1)
        return misused(b->call, "--alone takes one --in and one --dtype");
    json_t *outcome = convert_model(source, flag_value(b->call, "out"), b->pipeline, b->dtypes[0], b->opset);
    json_dumpf(outcome, stdout, JSON_INDENT(2));
    putchar('\n');
    bool done = !has_status(outcome, FAILED) || failed(b->call, "%s", field(outcome, "reason"));
    json_decref(outcome);
    return done;
}

static void free_batch(batch *b) {
    for (size_t i = 0; i < b->job_count; i++)
        json_decref(b->jobs[i].record);
    for (size_t i = 0; i < b->model_count; i++) {
        free(b->models[i].source);
        free(b->models[i].name);
        free(b->models[i].target);
    }
    free(b->jobs);
    free(b->models);
    free(b->out);
}

static bool run_batch(invocation *call) {
    if (!flag_value(call, "out") || (!flag_value(call, "in") && !flag_value(call, "list")))
        return misused(call, "batch needs folders or a --list, and --out FOLDER");
    batch b = {.call = call, .pipeline = flag_value(call, "passes")};
    bool done = read_dtypes(&b) && read_format(&b) && (flag_value(call, "alone") ? convert_alone(&b) : convert_all(&b));
    free_batch(&b);
    return done;
}

static const pt_option_def flags[] = {
    {"in", "PATH", "a folder to search for programs, or a program; may repeat, and may be given bare"},
    {"list", "FILE", "a file with such a path on each line, or - for standard input"},
    {"out", "FOLDER", "where the results go, and a mirror of the tree for each type"},
    {"dtype", "fp16|bf16|fp16,bf16", "the types to convert to (fp16)"},
    {"scheme", "w8|w4|w8a8", "or the schemes to quantize to; may repeat"},
    {"passes", "PIPELINE", "what to apply; its amp or quantize gets the type (" AMP_PIPELINE ", or quantize)"},
    {"format", "same|onnx", "write each model in its own format (default), or as ONNX"},
    OPSET_FLAG,
    {"jobs", "N", "how many processes to run at once (one for each processor)"},
    {"timeout", "SECONDS", "the time that one model may take in one type (600)"},
    {"memory", "MIB", "the memory that it may take, apart from mapped weights (the machine's, divided by --jobs)"},
    {"retry", NULL, "also do again what failed in an earlier run"},
    {"shard", "K/N", "do only the Kth of N parts, counted from 1"},
    {"merge", NULL, "convert nothing, and gather the results of the shards"},
    {"alone", NULL, "do one job in this process without limits, as for a debugger; --out is then the program"},
    {"json", NULL, "report as JSON"},
    {0},
};

const command batch_command = {
    .name = "batch",
    .summary = "convert whole folders of models, and say which failed and why",
    .example = "models --out converted --dtype fp16,bf16 --jobs 8",
    .flags = flags,
    .takes_many = true,
    .run = run_batch,
};
