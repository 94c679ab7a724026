/* Each allocation of a whole job fails in turn. The job then gives an error, or the same result as ever. */
#include "progtool/progtool.h"
#include "support/folder.h"
#include "support/testing.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS SOURCE_DIR "/examples/digits/"

/* How many allocations succeed before one fails. It is negative once that has happened. */
static long allowance = LONG_MAX;

static void *refuse(void) {
    errno = ENOMEM;
    return NULL;
}

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's --wrap sets these names
#define FAILING(name, parameters, arguments)                          \
    void *__real_##name parameters, *__wrap_##name parameters;        \
    void *__wrap_##name parameters {                                  \
        return allowance-- == 0 ? refuse() : __real_##name arguments; \
    }
FAILING(malloc, (size_t size), (size))
FAILING(calloc, (size_t count, size_t size), (count, size))
FAILING(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

typedef struct job {
    const char *source, *pipeline, *inputs, *result;
} job;

static bool run_model(pt_model *model, const char *path, pt_report *report, pt_error *error) {
    pt_values *inputs = pt_values_read(path, error);
    pt_runner *runner = inputs ? pt_runner_new(model, error) : NULL;
    bool done = runner && pt_runner_run(runner, inputs, (const char *[]){"threads=1", NULL}, report, error);
    pt_runner_free(runner);
    pt_values_free(inputs);
    return done;
}

static bool carry_out(job work, pt_error *error) {
    pt_report *report = pt_report_new(error);
    pt_model *model = report ? pt_model_open(work.source, NULL, error) : NULL;
    bool done = model && pt_model_check(model, NULL, report, error) &&
                (!work.pipeline || pt_model_rewrite(model, work.pipeline, NULL, report, error)) &&
                (!work.inputs || run_model(model, work.inputs, report, error)) &&
                pt_model_write(model, work.result, report, error);
    pt_model_free(model);
    pt_report_free(report);
    return done;
}

static void fail_each_allocation(test_folder folder, job work) {
    pt_error error;
    const char *name = work.result;
    work.result = path_in(folder, name);
    allowance = LONG_MAX;
    assert_done(carry_out(work, &error), error);
    long allocations = LONG_MAX - allowance, refusals = 0;
    pt_bytes expected = get_file(folder, name);
    const char *files = list_files(folder);
    for (long spared = 0; spared < allocations; spared++) {
        allowance = spared;
        bool done = carry_out(work, &error);
        allowance = LONG_MAX;
        if (!done && error.status != PT_NO_MEMORY)
            fail_msg("allocation %ld: %s", spared, error.message);
        refusals += !done;
        test_folder scratch = {pt_arena_new(folder.arena), folder.path};
        assert_same_bytes(get_file(scratch, name), expected);
        assert_string_equal(list_files(scratch), files);
        pt_arena_free(scratch.arena);
    }
    assert_true(refusals > 10);
}

static void rewriting_and_running(void **state) {
    fail_each_allocation(make_test_folder(*state),
                         (job){DIGITS "model", "amp{level=O2}", DIGITS "inputs.npz", "low.pdmodel"});
}

static void differentiating_and_decomposing(void **state) {
    fail_each_allocation(make_test_folder(*state),
                         (job){DIGITS "network.ptxt", "grad{loss=loss},decompose", NULL, "train.ptxt"});
}

static void writing_and_reading_pir(void **state) {
    test_folder folder = make_test_folder(*state);
    const char *source = put_file(folder, "a.ptxt",
                                  BYTES("progtool 1; input a_name_longer_than_a_token_buffer: fp32[2]\n"
                                        "softmax(a_name_longer_than_a_token_buffer) -> y; output y"));
    fail_each_allocation(folder, (job){source, .result = "b.json"});
    fail_each_allocation(folder, (job){path_in(folder, "b.json"), .result = "c.ptxt"});
}

int main(void) {
    json_set_alloc_funcs(malloc, free);
    const struct CMUnitTest tests[] = {TEST(rewriting_and_running), TEST(differentiating_and_decomposing),
                                       TEST(writing_and_reading_pir)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
