/* The results of a batch: as a table, as JSON, as JSON Lines and as CSV. */
#include "base/utf8.h"
#include "batch.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { COMPACT = JSON_COMPACT | JSON_REAL_PRECISION(6) };

size_t count_jobs(const batch *b, const char *status) {
    size_t count = 0;
    for (size_t i = 0; i < b->job_count; i++)
        count += has_status(b->jobs[i].record, status);
    return count;
}

static void print_lines(FILE *file, const void *content) {
    const batch *b = content;
    for (size_t i = 0; i < b->job_count; i++) {
        json_dumpf(b->jobs[i].record, file, COMPACT);
        fputc('\n', file);
    }
}

/* A spreadsheet takes a cell that starts like a formula for one, even in quotes, unless an apostrophe comes first. */
static void print_cell(FILE *file, const json_t *value) {
    const char *text = json_string_value(value);
    if (json_is_number(value))
        json_dumpf(value, file, COMPACT | JSON_ENCODE_ANY);
    if (!text || !*text)
        return;
    fputs(strchr("=+-@\t\r\n", *text) ? "\"'" : "\"", file);
    for (; *text; text++)
        fprintf(file, *text == '"' ? "\"%c" : "%c", *text);
    fputc('"', file);
}

static void print_csv(FILE *file, const void *content) {
    static const char *const columns[] = {"version",
                                          "model",
                                          "dtype",
                                          "status",
                                          "checked",
                                          "relative_l2",
                                          "max_abs",
                                          "ops",
                                          "ops_lowered",
                                          "weight_bytes_before",
                                          "weight_bytes_after",
                                          "errors_left",
                                          "seconds",
                                          "output",
                                          "op_type",
                                          "reason"};
    enum { COUNT = sizeof columns / sizeof *columns };
    const batch *b = content;
    for (size_t column = 0; column < COUNT; column++)
        fprintf(file, "%s%s", columns[column], column + 1 < COUNT ? "," : "\r\n");
    for (size_t i = 0; i < b->job_count; i++) {
        for (size_t column = 0; column < COUNT; column++) {
            print_cell(file, json_object_get(b->jobs[i].record, columns[column]));
            fputs(column + 1 < COUNT ? "," : "\r\n", file);
        }
    }
}

bool write_results(const batch *b) {
    char *lines = formatted("%s/results.jsonl", b->out), *csv = formatted("%s/results.csv", b->out);
    bool done = replace_file(b->call, lines, print_lines, b) && replace_file(b->call, csv, print_csv, b);
    free(lines);
    free(csv);
    return done;
}

/* How long the path, quoted name or number is that starts here, or 0. */
static size_t particular_length(const char *at, bool starts_word) {
    const char *end = NULL;
    if (*at == '"' && (end = strchr(at + 1, '"')))
        return (size_t)(end + 1 - at);
    if (starts_word && *at == '/' && (end = strstr(at, ": ")))
        return (size_t)(end - at);
    return starts_word ? strspn(at, "0123456789") : 0;
}

/* The reason with a star for each particular, so that failures of one kind have the same. */
static char *cause_of(const char *reason) {
    char *cause = formatted("%s", reason), *end = cause;
    for (const char *at = reason; *at;) {
        size_t length = particular_length(at, at == reason || !(isalnum((unsigned char)at[-1]) || at[-1] == '_'));
        *end++ = (char)(length ? '*' : *at);
        at += length ? length : 1;
    }
    *end = '\0';
    return cause;
}

/* For each cause, the records of the jobs that failed from it. */
static json_t *group_failures(const batch *b) {
    json_t *groups = needed(json_object());
    for (const job *j = b->jobs; j < b->jobs + b->job_count; j++) {
        if (!has_status(j->record, FAILED))
            continue;
        char *cause = cause_of(field(j->record, "reason"));
        if (!json_object_get(groups, cause))
            json_object_set_new(groups, cause, json_array());
        json_array_append(json_object_get(groups, cause), j->record);
        free(cause);
    }
    return groups;
}

/* Names come from files, and must not steer the terminal. */
static void print_shown(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    for (const char *end = text + strlen(text); text < end;) {
        size_t length = pt_printable_length(text, (size_t)(end - text));
        printf("%.*s", length ? (int)length : 1, length ? text : "?");
        text += length ? length : 1;
    }
    fputs(after, stdout);
}

static void print_row(const json_t *record) {
    char error[32] = "", lowered[48] = "";
    const json_t *distance = json_object_get(record, "relative_l2"), *ops = json_object_get(record, "ops");
    if (json_is_number(distance))
        snprintf(error, sizeof error, "%.1e", json_number_value(distance));
    if (ops)
        snprintf(lowered, sizeof lowered, "%lld/%lld", json_integer_value(json_object_get(record, "ops_lowered")),
                 json_integer_value(ops));
    printf("%-6s%-20s%-10s%-9s%-13s", field(record, "dtype"), field(record, "status"), field(record, "checked"), error,
           lowered);
    print_shown("", field(record, "model"), "\n");
}

/* Nothing fails for its error unless the pipeline has a tolerance, but a large one must not pass unseen. */
static void print_large_errors(const batch *b) {
    const double large = 0.1;
    bool is_first = true;
    for (const job *j = b->jobs; j < b->jobs + b->job_count; j++) {
        if (json_number_value(json_object_get(j->record, "relative_l2")) <= large)
            continue;
        if (is_first)
            printf("\nthese have a relative error above %g; compare them on real inputs:\n", large);
        is_first = false;
        printf("  %s", j->dtype);
        print_shown("  ", field(j->record, "model"), "");
        printf(" (largest difference %.1e)\n", json_number_value(json_object_get(j->record, "max_abs")));
    }
}

static void print_table(const batch *b, json_t *groups) {
    printf("%-6s%-20s%-10s%-9s%-13s%s\n", "type", "status", "checked", "error", "ops lowered", "model");
    for (size_t i = 0; i < b->job_count; i++)
        print_row(b->jobs[i].record);
    print_large_errors(b);
    const char *cause;
    json_t *records;
    json_object_foreach(groups, cause, records) {
        printf("\n%zu failed", json_array_size(records));
        print_shown(" like this: ", field(json_array_get(records, 0), "reason"), "\n");
        for (size_t i = 0; i < json_array_size(records); i++) {
            printf("  %s", field(json_array_get(records, i), "dtype"));
            print_shown("  ", field(json_array_get(records, i), "model"), "\n");
        }
    }
    printf("\n%zu converted, %zu with nothing to convert, %zu failed", count_jobs(b, CONVERTED),
           count_jobs(b, NOTHING_TO_CONVERT), count_jobs(b, FAILED));
    printf(count_jobs(b, PENDING) ? ", %zu pending\n" : "\n", count_jobs(b, PENDING));
}

static void print_json(const batch *b, json_t *groups) {
    json_t *results = json_array();
    for (size_t i = 0; i < b->job_count; i++)
        json_array_append(results, b->jobs[i].record);
    json_t *failures = json_array(), *records;
    const char *cause;
    json_object_foreach(groups, cause, records) {
        json_array_append_new(failures, needed(json_pack("{s:s,s:O}", "cause", cause, "results", records)));
    }
    json_t *all =
        needed(json_pack("{s:i,s:o,s:o}", "version", RESULTS_VERSION, "results", results, "failures", failures));
    json_dumpf(all, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(all);
}

void print_results(const batch *b) {
    json_t *groups = group_failures(b);
    if (flag_value(b->call, "json"))
        print_json(b, groups);
    else
        print_table(b, groups);
    json_decref(groups);
}
