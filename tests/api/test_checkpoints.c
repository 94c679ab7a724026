/* Which files the command reads and writes for a program that comes with a checkpoint, or from Paddle 3. */
#include "io/model_files.h"
#include "support/command.h"
#include "support/programs.h"

#define LAYER "input x: fp32[?, 2]; weight w: fp32[2, 3] is_parameter; weight b: fp32[3] is_parameter\n"

static void put_text(test_folder folder, const char *name, const char *text) {
    const char *whole = pt_join(folder.arena, "progtool 1\n", text, "");
    put_file(folder, name, (pt_bytes){(const uint8_t *)whole, strlen(whole)});
}

/* model.ptxt, and beside it a layer's state_dict that Paddle saved. */
static test_folder folder_with_layer(pt_arena *arena) {
    test_folder folder = make_test_folder(arena), fixtures = {arena, SOURCE_DIR "/tests/io/checkpoints"};
    put_text(folder, "model.ptxt",
             LAYER "matmul_v2(x, w) -> t; elementwise_add(t, b) -> y; mean(y) -> loss; output loss");
    put_file(folder, "model.pdparams", get_file(fixtures, "paddle3-layer.pdparams"));
    return folder;
}

static test_folder folder_with_job(pt_arena *arena) {
    test_folder folder = folder_with_layer(arena);
    assert_contains(progtool_output(folder, "grad --in model.ptxt --loss loss --optimizer adam --out job.pdmodel"),
                    "wrote job.pdmodel, job.pdparams and job.pdopt");
    return folder;
}

static void a_rewritten_job_keeps_both_files(void **state) {
    test_folder folder = folder_with_job(*state);
    progtool_output(folder, "amp --in job.pdmodel --level O2 --samples none --out job.pdmodel");
    assert_contains(progtool_output(folder, "convert --in job.pdmodel --out other/"), "other/job.pdopt");
    assert_same_bytes(get_file(folder, "other/job.pdopt"), get_file(folder, "job.pdopt"));
    pt_error error;
    const pt_program *job = pt_model_load(*state, path_in(folder, "job.pdmodel"), NULL, NULL, &error);
    assert_done(job, error);
    assert_false(job->lacks_weights);
    assert_non_null(find_var(job, "loss_scaling_0")->weight);
}

static void a_model_for_the_predictor_gets_records(void **state) {
    test_folder folder = folder_with_job(*state);
    assert_contains(progtool_output(folder, "cut --in job.pdmodel --output y --out cut.pdmodel"), "and cut.pdiparams");
    assert_contains(progtool_output(folder, "convert --in model.ptxt --params job.pdparams --out named.pdmodel"),
                    "and named.pdiparams");
    assert_same_bytes(get_file(folder, "cut.pdiparams"), get_file(folder, "named.pdiparams"));
}

static void a_twin_may_share_the_checkpoint_but_not_change_it(void **state) {
    test_folder folder = folder_with_job(*state);
    progtool_output(folder, "convert --in job.pdmodel --out job.ptxt");
    assert_contains(run_progtool(folder, "amp --in job.pdmodel --samples none --out job.ptxt").err,
                    "job.pdopt: writing it would change the weights of job.pdmodel");
}

static void a_model_in_json_has_only_parameters(void **state) {
    test_folder folder = folder_with_layer(*state);
    put_text(folder, "model.ptxt", "weight w: fp32[2, 3]; weight b: fp32[3]; elementwise_add(w, b) -> y; output y");
    progtool_output(folder, "convert --in model.ptxt --out new.json");
    assert_same_bytes(get_file(folder, "new.pdopt"), BYTES("\x80\4}."));
    assert_contains(progtool_output(folder, "run --in new.json"), "from 5.5 to 10.5");
}

static void nothing_is_lost_or_hidden(void **state) {
    test_folder folder = folder_with_job(*state);
    assert_contains(run_progtool(folder, "convert --in model.ptxt --out model.ptxt").err,
                    "model.pdparams: it holds more than a program's arrays");
    assert_contains(run_progtool(folder, "convert --in job.pdmodel --out job.pdopt").err, "the name for the weights");
    put_file(folder, "next.pdiparams", BYTES("\0\0\0\0"));
    assert_contains(run_progtool(folder, "convert --in job.pdmodel --out next.pdmodel").err,
                    "next.pdiparams: it would be taken for the weights");
    assert_string_equal(list_files(folder),
                        "job.pdmodel job.pdopt job.pdparams model.pdparams model.ptxt next.pdiparams");
}

static void ops_that_paddle_2_lacks_are_decomposed_for_it(void **state) {
    test_folder folder = folder_with_layer(*state);
    put_text(folder, "model.ptxt", LAYER "linear_v2(x, w, b) -> y; output y");
    progtool_output(folder, "amp --in model.ptxt --samples none --out low.json");
    assert_contains(progtool_output(folder, "print --in low.json"), "linear_v2");
    progtool_output(folder, "convert --in low.json --out old.pdmodel");
    pt_error error;
    const pt_program *old = pt_model_load(*state, path_in(folder, "old.pdmodel"), NULL, NULL, &error);
    assert_done(old, error);
    assert_int_equal(count_ops(old, "linear_v2"), 0);
    assert_int_equal(count_ops(old, "matmul_v2"), 1);
    assert_int_equal(count_ops(old, "cast"), 3); /* input, small bias and output, so the product is still in fp16 */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_rewritten_job_keeps_both_files),
        TEST(a_model_for_the_predictor_gets_records),
        TEST(a_twin_may_share_the_checkpoint_but_not_change_it),
        TEST(a_model_in_json_has_only_parameters),
        TEST(nothing_is_lost_or_hidden),
        TEST(ops_that_paddle_2_lacks_are_decomposed_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
