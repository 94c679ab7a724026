#include "progtool/train.h"

#include "command.h"

#include "process.h"
#include <string.h>

static bool goes_on(void *context, int64_t step, double loss) {
    return !was_interrupted();
}

static bool start_up(invocation *call, const char *path) {
    pt_model *startup = open_model(call, path, NULL);
    bool done = startup && pt_model_initialize(call->model, startup, library_options(call), &call->error);
    pt_model_free(startup);
    return done;
}

/* Whoever asks only for the losses gets no copy of the model, unless the work would be lost unfinished. */
static bool wants_model(const invocation *call) {
    return flag_value(call, "out") || !flag_value(call, "outputs") || was_interrupted();
}

/* `out` is NULL if the model was not wanted at the start. */
static bool save(invocation *call, const char *out, const pt_values *losses) {
    const char *outputs = flag_value(call, "outputs");
    if (!out && wants_model(call) && !(out = model_output(call, "trained", NULL)))
        return false;
    return (!out || pt_model_write(call->model, out, call->report, &call->error)) &&
           (!outputs || pt_transaction_write_values(call->files, losses, outputs, &call->error)) && commit(call);
}

/* Said at once, since the write that would fail comes after all the work. */
static bool check_format(invocation *call) {
    const char *out = flag_value(call, "out");
    bool takes_steps = true;
    for (const char *const *option = library_options(call); option && *option; option++)
        if (strncmp(*option, "steps=", strlen("steps=")) == 0)
            takes_steps = strcmp(*option, "steps=0") != 0;
    return !out || !is_onnx_path(out) || !takes_steps ||
           misused(call, "ONNX cannot hold a training job; write it as .pdmodel, and `cut` its forward part to ONNX");
}

static bool train(invocation *call) {
    if (!check_format(call))
        return false;
    const char *startup = flag_value(call, "startup"), *out = NULL;
    if ((startup && !start_up(call, startup)) || (wants_model(call) && !(out = model_output(call, "trained", NULL))))
        return false;
    tolerate_an_interrupt();
    pt_training training = {.path = flag_value(call, "inputs"), .after_step = goes_on};
    pt_values *losses = pt_model_train(call->model, &training, library_options(call), call->report, &call->error);
    bool done = losses && save(call, out, losses);
    pt_values_free(losses);
    if (!done || !was_interrupted())
        return done;
    pt_error_set(&call->error, PT_FAILED, "training was interrupted, and its state is saved");
    pt_error_hint(&call->error, "to go on, train the written program");
    return false;
}

static const pt_option_def flags[] = {
    {"inputs", "NPZ|FOLDER", "one batch, or a folder of them to take in turn"},
    {"startup", "PATH", "a program that gives the weights their first values"},
    {"out", "PATH", "where to write the trained program (default: beside the input, unless --outputs is given)"},
    {"outputs", "NPZ", "where to write the array `losses`"},
    {0},
};

const command train_command = {
    .name = "train",
    .summary = "run steps of a training program, and save its weights",
    .example = "--in train.pdmodel --inputs batches --loss mean_0.tmp_0 --steps 1000 --out trained.pdmodel",
    .flags = flags,
    .options = pt_train_options,
    .run = train,
};
