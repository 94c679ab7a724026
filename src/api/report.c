#include "api/api.h"

#include <stdlib.h>

static bool construct_report(void *object, const void *arguments, pt_error *error) {
    pt_report *report = object;
    report->text.arena = report->arena;
    report->json = json_object();
    return report->json || pt_no_memory(error);
}

pt_report *pt_report_new(pt_error *error) {
    return pt_api_new(sizeof(pt_report), construct_report, NULL, error);
}

void pt_report_free(pt_report *report) {
    if (!report)
        return;
    free(report->dumped);
    json_decref(report->json);
    pt_arena_free(report->arena);
}

void pt_report_on_progress(pt_report *report, pt_progress_function *function, void *context) {
    report->progress = function;
    report->progress_context = context;
}

const char *pt_report_text(const pt_report *report) {
    return pt_text_string(&report->text);
}

const char *pt_report_json(pt_report *report) {
    free(report->dumped);
    size_t length = json_dumpb(report->json, NULL, 0, JSON_INDENT(2)); /* see pt_json_print() */
    report->dumped = length ? calloc(length + 1, 1) : NULL;
    if (report->dumped && json_dumpb(report->json, report->dumped, length, JSON_INDENT(2)) != length)
        return NULL;
    return report->dumped;
}

json_t *pt_describe_tensor(pt_text *text, const char *name, pt_dtype dtype, const pt_shape *shape) {
    pt_text_add_shown(text, name);
    pt_text_printf(text, ": %s %s", pt_dtype_name(dtype), pt_shape_text(shape).text);
    json_t *dims = shape->rank < 0 ? json_null() : json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        json_array_append_new(dims, json_integer(shape->dims[axis]));
    return json_pack("{s:o,s:s,s:o}", "name", pt_json_string(name), "dtype", pt_dtype_name(dtype), "shape", dims);
}
