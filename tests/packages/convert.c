/* Converts a model to bf16 and runs it, through the installed API alone. */
#include <progtool/progtool.h>

#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 4)
        return fputs("usage: convert MODEL OUT INPUTS.npz\n", stderr), 2;
    pt_error error;
    pt_model *model = pt_model_open(argv[1], NULL, &error);
    bool written = model && pt_model_rewrite(model, "amp{dtype=bf16},fix-casts,grad-casts", NULL, NULL, &error) &&
                   pt_model_write(model, argv[2], NULL, &error);
    pt_values *inputs = written ? pt_values_read(argv[3], &error) : NULL;
    pt_runner *runner = inputs ? pt_runner_new(model, &error) : NULL;
    const pt_values *outputs = runner ? pt_runner_run(runner, inputs, NULL, NULL, &error) : NULL;
    if (outputs)
        puts(pt_value_name(pt_values_at(outputs, 0)));
    else
        fprintf(stderr, "%s\n", error.message);
    pt_runner_free(runner);
    pt_values_free(inputs);
    pt_model_free(model);
    return !outputs;
}
