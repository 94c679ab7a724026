#include "command.h"

static bool write_samples(invocation *call) {
    const char *samples = flag_value(call, "samples"), *out = flag_value(call, "out");
    if (!samples || !out)
        return misused(call, "samples needs --samples FOLDER and --out FOLDER");
    return pt_model_write_samples(call->model, samples, flag_value(call, "preprocess"), out, call->report,
                                  &call->error) &&
           commit(call);
}

static const pt_option_def flags[] = {
    {"samples", "FOLDER|PICTURE", "the pictures"},
    PREPROCESS_FLAG,
    {"out", "FOLDER", "where to write NAME.npz for each picture"},
    {0},
};

const command samples_command = {
    .name = "samples",
    .summary = "write the arrays that a program gets for each picture",
    .example = "--in model_folder --samples photos --out prepared",
    .flags = flags,
    .run = write_samples,
};
