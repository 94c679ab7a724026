#include "passes/manager/changes.h"

void pt_changes_begin(const pt_pass_run *run) {
    json_object_set_new(run->json, "changes", json_array());
}

void pt_changes_add(const pt_pass_run *run, const pt_op *op, size_t position, const char *format, ...) {
    pt_error line; /* for its escaping */
    va_list arguments;
    va_start(arguments, format);
    pt_error_vset(&line, PT_OK, format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(run->json, "changes"),
                          json_pack("{si,sI,so,so}", "block", op->block->index, "op", (json_int_t)position, "op_type",
                                    pt_json_string(op->type), "message", pt_json_string(line.message)));
    pt_error_prefix(&line, "block %d, op %zu (%s)", op->block->index, position, op->type);
    pt_text_printf(run->text, "%s\n", line.message);
}
