#include "progtool/train.h"
#include "support/command.h"
#include "support/testing.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define DIGITS SOURCE_DIR "/examples/digits/"
#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void free_model(void *model) {
    pt_model_free(model);
}

static void free_values(void *values) {
    pt_values_free(values);
}

static pt_model *open_model(pt_arena *arena, const char *path) {
    pt_error error;
    pt_model *model = pt_model_open(path, NULL, &error);
    assert_done(model, error);
    pt_defer(arena, free_model, model);
    return model;
}

static pt_model *prepare(pt_arena *arena, const char *program, const char *startup, const char *passes) {
    pt_error error;
    pt_model *model = open_model(arena, program);
    assert_done(pt_model_initialize(model, open_model(arena, startup), NULL, &error), error);
    assert_done(pt_model_rewrite(model, passes, NULL, NULL, &error), error);
    return model;
}

static const pt_value *train(pt_arena *arena, pt_model *model, pt_training training, const char *const *options) {
    pt_error error;
    pt_values *results = pt_model_train(model, &training, options, NULL, &error);
    assert_done(results, error);
    pt_defer(arena, free_values, results);
    return pt_values_find(results, "losses");
}

static double accuracy_on_unseen_digits(pt_model *model) {
    pt_error error;
    pt_values *inputs = pt_values_read(DIGITS "inputs.npz", &error);
    pt_runner *runner = inputs ? pt_runner_new(model, &error) : NULL;
    const pt_values *outputs = runner ? pt_runner_run(runner, inputs, OPTIONS("fetch=accuracy"), NULL, &error) : NULL;
    assert_done(outputs, error);
    double accuracy = *(const float *)pt_value_data(pt_values_at(outputs, 0));
    pt_runner_free(runner);
    pt_values_free(inputs);
    return accuracy;
}

static void digits_are_learnt_as_well_in_16_bits(void **state) {
    const char *const lowerings[] = {"", ",amp{dtype=fp16,level=O2},fix-casts,grad-casts",
                                     ",amp{dtype=bf16,level=O2},fix-casts,grad-casts"};
    double accuracies[PT_COUNT(lowerings)];
    for (size_t i = 0; i < PT_COUNT(lowerings); i++) {
        const char *passes = pt_format(*state, "grad{loss=loss,optimizer=adam,learning-rate=0.02}%s", lowerings[i]);
        pt_model *model = prepare(*state, DIGITS "network.ptxt", DIGITS "startup.ptxt", passes);
        train(*state, model, (pt_training){.path = DIGITS "train.npz"}, OPTIONS("loss=loss", "steps=100"));
        accuracies[i] = accuracy_on_unseen_digits(model);
        assert_true(accuracies[i] > 0.96 && fabs(accuracies[i] - accuracies[0]) < 0.01);
    }
}

/* A program with dropout, its startup program, and three batches in which x is 1, 2 and 3. */
static test_folder make_job(pt_arena *arena) {
    test_folder folder = make_test_folder(arena);
    put_file(folder, "forward.ptxt",
             BYTES("progtool 1\ninput x: fp32[1]; weight w: fp32[32]; dropout(w) -> d {dropout_prob=0.5}\n"
                   "elementwise_sub(d, x) -> e; square(e) -> s; mean(s) -> loss; output loss"));
    put_file(folder, "startup.ptxt", BYTES("progtool 1\nweight w: fp32[32]; fill_constant() -> w {shape=[32]}"));
    pt_error error;
    pt_values *batch = pt_values_new(&error);
    pt_defer(arena, free_values, batch);
    for (int i = 1; i <= 3; i++) {
        assert_done(pt_values_set(batch, "x", PT_FP32, 1, &(int64_t){1}, &(float){(float)i}, &error), error);
        assert_done(pt_values_write(batch, path_in(folder, pt_format(arena, "batches/%d.npz", i)), &error), error);
    }
    return folder;
}

static pt_model *start_job(test_folder folder, const char *passes) {
    return prepare(folder.arena, path_in(folder, "forward.ptxt"), path_in(folder, "startup.ptxt"), passes);
}

static pt_bytes saved_weights(test_folder folder, pt_model *model, const char *stem) {
    pt_error error;
    assert_done(pt_model_write(model, path_in(folder, pt_format(folder.arena, "%s.pdmodel", stem)), NULL, &error),
                error);
    return get_file(folder, pt_format(folder.arena, "%s.pdiparams", stem));
}

static void batches_are_taken_in_turn(void **state) {
    test_folder folder = make_job(*state);
    pt_model *model = start_job(folder, "grad{optimizer=sgd,learning-rate=1e-9}");
    pt_training training = {.path = path_in(folder, "batches")};
    assert_int_equal(pt_value_dims(train(*state, model, training, OPTIONS("loss=loss")))[0], 3);
    const double *losses = pt_value_data(train(*state, model, training, OPTIONS("loss=loss", "steps=4")));
    for (int i = 0; i < 4; i++)
        assert_float_equal(losses[i], pow(i % 3 + 1, 2), 1e-5);
}

static bool until_the_fourth_step(void *context, int64_t step, double loss) {
    return step < 3;
}

static void stopped_training_resumes_exactly(void **state) {
    test_folder folder = make_job(*state);
    pt_training training = {.path = path_in(folder, "batches")}, stopping = training;
    stopping.after_step = until_the_fourth_step;
    pt_model *whole = start_job(folder, "grad{optimizer=adam}"), *part = start_job(folder, "grad{optimizer=adam}");
    train(*state, whole, training, OPTIONS("loss=loss", "steps=9"));
    assert_int_equal(pt_value_dims(train(*state, part, stopping, OPTIONS("loss=loss", "steps=9")))[0], 4);
    saved_weights(folder, part, "part");
    pt_model *resumed = open_model(*state, path_in(folder, "part.pdmodel"));
    train(*state, resumed, training, OPTIONS("loss=loss", "steps=5"));
    pt_bytes expected = saved_weights(folder, whole, "whole");
    assert_same_bytes(saved_weights(folder, resumed, "resumed"), expected);

    pt_model *reseeded = start_job(folder, "grad{optimizer=adam}");
    train(*state, reseeded, training, OPTIONS("loss=loss", "steps=9", "seed=1"));
    assert_memory_not_equal(saved_weights(folder, reseeded, "reseeded").at, expected.at, expected.count);
}

static void a_failure_leaves_the_weights(void **state) {
    test_folder folder = make_job(*state);
    pt_error error;
    pt_training training = {.path = path_in(folder, "batches")};
    pt_model *model = start_job(folder, "grad{optimizer=sgd,learning-rate=1e30}");
    pt_bytes before = saved_weights(folder, model, "before");
    assert_refused(pt_model_train(model, &training, OPTIONS("loss=loss", "steps=30"), NULL, &error), error,
                   "become NaN");
    assert_refused(pt_model_train(model, &training, OPTIONS("loss=s"), NULL, &error), error, "must be one number");
    assert_refused(pt_model_train(model, &training, NULL, NULL, &error), error, "needs the name of the loss");
    assert_refused(pt_model_train(model, &(pt_training){0}, OPTIONS("loss=loss"), NULL, &error), error,
                   "step 1: the input \"x\"");
    assert_refused(
        pt_model_initialize(
            model,
            open_model(*state, put_file(folder, "wrong.ptxt",
                                        BYTES("progtool 1\nweight w: fp32[3]; fill_constant() -> w {shape=[3]}"))),
            NULL, &error),
        error, "\"w\" is declared as float32 [32], but has become float32 [3]");
    assert_same_bytes(saved_weights(folder, model, "after"), before);
    assert_refused(pt_model_train(start_job(folder, "grad"), &training, OPTIONS("loss=loss"), NULL, &error), error,
                   "has no optimizer");
}

/* The batch comes through a pipe, which opens only once the command has begun to train. */
static void an_interrupt_saves_the_state(void **state) {
    test_folder folder = make_job(*state);
    saved_weights(folder, start_job(folder, "grad{optimizer=sgd}"), "job");
    const char *pipe = path_in(folder, "pipe.npz");
    assert_int_equal(mkfifo(pipe, 0600), 0);
    const char *command = BINARY_DIR "/progtool";
    const char *words[] = {
        command,   "train",   "--in",      path_in(folder, "job.pdmodel"), "--inputs", pipe, "--loss", "loss",
        "--steps", "1000000", "--outputs", path_in(folder, "losses.npz"),  NULL};
    pid_t child;
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&quiet, STDOUT_FILENO, STDERR_FILENO);
    assert_int_equal(posix_spawn(&child, words[0], &quiet, NULL, (char **)words, environ), 0);
    posix_spawn_file_actions_destroy(&quiet);
    pt_bytes batch = get_file(folder, "batches/1.npz");
    FILE *writer = fopen(pipe, "wb");
    assert_non_null(writer);
    kill(child, SIGINT);
    fwrite(batch.at, 1, batch.count, writer);
    fclose(writer);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 1);

    pt_model *twin = open_model(*state, path_in(folder, "job.pdmodel"));
    train(*state, twin, (pt_training){.path = path_in(folder, "batches/1.npz")}, OPTIONS("loss=loss"));
    assert_same_bytes(get_file(folder, "job.trained.pdiparams"), saved_weights(folder, twin, "twin"));
}

static test_folder saved_job(pt_arena *arena, const char *passes) {
    test_folder folder = make_job(arena);
    saved_weights(folder, start_job(folder, passes), "job");
    return folder;
}

static void put_batch(test_folder folder, const char *file, float x, const char *weight, float value) {
    pt_error error;
    pt_values *batch = pt_values_new(&error);
    pt_defer(folder.arena, free_values, batch);
    assert_done(pt_values_set(batch, "x", PT_FP32, 1, &(int64_t){1}, &x, &error), error);
    if (weight)
        assert_done(pt_values_set(batch, weight, PT_FP32, 0, NULL, &value, &error), error);
    assert_done(pt_values_write(batch, path_in(folder, file), &error), error);
}

static void skipped_steps_are_counted_and_may_not_be_all(void **state) {
    test_folder folder = saved_job(*state, "grad{optimizer=sgd},amp{loss-scale=8},fix-casts,grad-casts");
    put_batch(folder, "batches/4.npz", NAN, NULL, 0);
    assert_contains(
        progtool_output(folder, "train --in job.pdmodel --inputs batches --loss loss --steps 8 --out a.pdmodel"),
        "loss scaling skipped 2 of 8 steps");
    outcome stalled = run_progtool(folder, "train --in job.pdmodel --inputs batches/4.npz --loss loss --steps 8 "
                                           "--out b.pdmodel --outputs losses.npz");
    assert_int_equal(stalled.status, 1);
    assert_contains(stalled.err, "no step was taken");
    assert_true(access(path_in(folder, "b.pdmodel"), F_OK) != 0 && access(path_in(folder, "losses.npz"), F_OK) != 0);
}

/* The gradient is finite, but Adam's mean of its square is not, so each update is zero. */
static void an_infinite_moment_is_a_failure(void **state) {
    test_folder folder = saved_job(*state, "grad{optimizer=adam}");
    put_batch(folder, "huge.npz", 1e25F, NULL, 0);
    outcome stalled = run_progtool(folder, "train --in job.pdmodel --inputs huge.npz --loss loss");
    assert_int_equal(stalled.status, 1);
    assert_contains(stalled.err, "\"w_moment2_0\" has become infinite");
}

/* A step shrinks w - x by the factor 1 - 2 rate / 32. The second batch leaves the rate of the first. */
static void a_fed_learning_rate_is_used_and_kept(void **state) {
    test_folder folder = make_job(*state);
    put_file(folder, "forward.ptxt",
             BYTES("progtool 1\ninput x: fp32[1]; weight w: fp32[32]\n"
                   "elementwise_sub(w, x) -> e; square(e) -> s; mean(s) -> loss; output loss"));
    put_batch(folder, "batches/1.npz", 1, "learning_rate_0", 8);
    put_batch(folder, "batches/2.npz", 1, NULL, 0);
    put_batch(folder, "batches/3.npz", 1, "learning_rate_0", 4);
    pt_model *model = start_job(folder, "grad{optimizer=sgd}");
    pt_training training = {.path = path_in(folder, "batches")};
    train(*state, model, training, OPTIONS("loss=loss", "steps=1"));
    const double *losses = pt_value_data(train(*state, model, training, OPTIONS("loss=loss", "steps=3")));
    const double distances[] = {0.5, 0.5 * 0.5, 0.5 * 0.5 * 0.75};
    for (size_t i = 0; i < PT_COUNT(distances); i++)
        assert_float_equal(losses[i], distances[i] * distances[i], 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(digits_are_learnt_as_well_in_16_bits), TEST(batches_are_taken_in_turn),
        TEST(stopped_training_resumes_exactly),     TEST(a_failure_leaves_the_weights),
        TEST(an_interrupt_saves_the_state),         TEST(skipped_steps_are_counted_and_may_not_be_all),
        TEST(an_infinite_moment_is_a_failure),      TEST(a_fed_learning_rate_is_used_and_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
