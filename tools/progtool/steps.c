/* The steps that several commands share. */
#include "command.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

pt_values *read_inputs(invocation *call) {
    const char *path = flag_value(call, "inputs");
    return path ? pt_model_read_inputs(call->model, path, flag_value(call, "preprocess"), &call->error)
                : pt_values_new(&call->error);
}

pt_model *open_empty_model(pt_error *error) {
    static const char text[] = "progtool 1\n";
    return pt_model_open_memory(text, sizeof text - 1, NULL, 0, error);
}

pt_model *open_model(invocation *call, const char *path, const char *params) {
    pt_model *model = pt_model_open(path, params, &call->error);
    if (!model || pt_transaction_add_model(call->files, model, &call->error))
        return model;
    pt_model_free(model);
    return NULL;
}

bool read_opset(invocation *call, int *opset) {
    const char *text = flag_value(call, "opset");
    char *end = "";
    long number = text ? strtol(text, &end, 10) : 0;
    *opset = (int)number;
    return !text || (!*end && number > 0 && number <= INT_MAX) ||
           misused(call, "--opset takes a whole number such as 17, not \"%s\"", text);
}

bool is_onnx_path(const char *path) {
    const char *extension = strrchr(path, '.');
    return extension && strcasecmp(extension, ".onnx") == 0;
}

const char *model_output(invocation *call, const char *tag, const char **program) {
    const char *out = flag_value(call, "out");
    if (!out)
        out = pt_model_derived_path(call->model, tag, &call->error);
    int opset;
    bool is_aimed = out && read_opset(call, &opset) && pt_model_aim_at(call->model, out, opset, &call->error);
    const char *checked = is_aimed ? pt_model_check_output(call->model, out, &call->error) : NULL;
    if (program)
        *program = checked;
    return checked ? out : NULL;
}

bool commit(invocation *call) {
    return pt_transaction_commit(call->files, call->report, &call->error);
}

bool rewrite_with(invocation *call, const char *pipeline) {
    const char *out = model_output(call, call->command->name, NULL);
    return out && pt_model_rewrite(call->model, pipeline, library_options(call), call->report, &call->error) &&
           pt_model_write(call->model, out, call->report, &call->error) && commit(call);
}

bool rewrite(invocation *call) {
    return rewrite_with(call, call->command->passes);
}
