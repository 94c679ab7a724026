#include "progtool/progtool.h"
#include "support/folder.h"
#include "support/testing.h"

#include <pthread.h>

#define DIGITS SOURCE_DIR "/examples/digits/"

enum { THREADS = 4, ROUNDS = 3 };

typedef struct worker {
    pthread_t thread;
    const char *model_path, *outputs_path;
    bool done;
    pt_error error;
} worker;

static bool convert(const worker *w, pt_error *error) {
    pt_model *model = pt_model_open(DIGITS "model", NULL, error);
    bool done = model && pt_model_rewrite(model, "amp{level=O2},decompose", NULL, NULL, error) &&
                pt_model_write(model, w->model_path, NULL, error);
    pt_model_free(model);
    return done;
}

static bool run(const worker *w, pt_error *error) {
    pt_model *model = pt_model_open(w->model_path, NULL, error);
    pt_values *inputs = model ? pt_values_read(DIGITS "inputs.npz", error) : NULL;
    pt_runner *runner = inputs ? pt_runner_new(model, error) : NULL;
    const pt_values *outputs = runner ? pt_runner_run(runner, inputs, NULL, NULL, error) : NULL;
    bool done = outputs && pt_values_write(outputs, w->outputs_path, error);
    pt_runner_free(runner);
    pt_values_free(inputs);
    pt_model_free(model);
    return done;
}

static void *work(void *context) {
    worker *w = context;
    for (int round = 0; round < ROUNDS && w->done; round++)
        w->done = convert(w, &w->error) && run(w, &w->error);
    return NULL;
}

static void separate_models_need_no_locks(void **state) {
    test_folder folder = make_test_folder(*state);
    worker alone = {.model_path = path_in(folder, "alone.json"), path_in(folder, "alone.npz"), true}, workers[THREADS];
    work(&alone);
    assert_done(alone.done, alone.error);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.model_path = path_in(folder, pt_format(*state, "%d.json", i)),
                              path_in(folder, pt_format(*state, "%d.npz", i)),
                              true};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        assert_done(workers[i].done, workers[i].error);
        assert_same_bytes(get_file(folder, pt_format(*state, "%d.json", i)), get_file(folder, "alone.json"));
        assert_same_bytes(get_file(folder, pt_format(*state, "%d.npz", i)), get_file(folder, "alone.npz"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(separate_models_need_no_locks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
