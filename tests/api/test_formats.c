/* The files in promised/ were written for version 1 of each of our formats. They keep their meaning, and a file of a
 * version that is still to come is refused as such. */
#include "base/text.h"
#include "progtool/progtool.h"
#include "support/command.h"
#include "support/testing.h"

#include <unistd.h>

static test_folder make_folder(pt_arena *arena) {
    test_folder folder = make_test_folder(arena);
    assert_int_equal(symlink(SOURCE_DIR "/tests/api/promised", path_in(folder, "old")), 0);
    assert_int_equal(symlink(SOURCE_DIR "/examples/digits", path_in(folder, "digits")), 0);
    return folder;
}

/* An .npz in which x is one row of four such numbers. */
static void put_input(test_folder folder, const char *name, float number) {
    pt_error error;
    pt_values *values = pt_values_new(&error);
    assert_done(
        pt_values_set(values, "x", PT_FP32, 2, (int64_t[]){1, 4}, (float[]){number, number, number, number}, &error) &&
            pt_values_write(values, path_in(folder, name), &error),
        error);
    pt_values_free(values);
}

static void assert_too_new(test_folder folder, const char *words) {
    outcome result = run_progtool(folder, words);
    assert_contains(result.err, "version 99");
    assert_contains(result.err, " needs a ");
    assert_int_equal(result.status, 1);
}

static void text_programs(void **state) {
    test_folder folder = make_folder(*state);
    put_input(folder, "x.npz", 2);
    assert_string_equal(progtool_output(folder, "run --in old/program.ptxt --inputs x.npz"),
                        "y: float32 [1, 4] = 0.25\nz: float32 [1] = 32\n");
    progtool_output(folder, "convert --in old/statements.ptxt --out statements.pdmodel");
    assert_same_bytes(get_file(folder, "statements.pdmodel"), get_file(folder, "old/statements.pdmodel"));
    put_file(folder, "new.ptxt", BYTES("progtool 99\nsomething new"));
    assert_too_new(folder, "info --in new.ptxt");
}

static void policies(void **state) {
    test_folder folder = make_folder(*state);
    const char *report = progtool_output(folder, "amp --in digits/model --policy old/policy.json --out low.ptxt");
    assert_contains(report, "bf16 O2 for native: 1 of 2 products");
    assert_contains(report, "unchecked");
    const char *low = progtool_output(folder, "print --in low.ptxt --brief");
    assert_contains(low, "scores.w: bf16[");
    assert_contains(low, "scores.product: fp32[");
    put_file(folder, "new.json", BYTES("{\"something\": \"new\", \"progtool_policy\": 99}"));
    assert_too_new(folder, "amp --in digits/model --policy new.json --out low.ptxt");
}

static void back_ends(void **state) {
    test_folder folder = make_folder(*state);
    put_file(folder, "both.ptxt",
             BYTES("progtool 1; input a: bf16[2]; input b: fp32[2]; softmax(a) -> whole; softmax(b) -> parts\n"
                   "log_softmax(b) -> excluded; silu(b) -> other; output whole, parts, excluded"));
    progtool_output(folder, "decompose --in both.ptxt --backend old/backend.json");
    const char *result = progtool_output(folder, "print --in both.decompose.ptxt --brief");
    assert_contains(result, "\nsoftmax(a)");
    assert_contains(result, "\nlog_softmax(b)");
    assert_null(strstr(result, "\nsoftmax(b)"));
    put_file(folder, "new.json", BYTES("{\"something\": \"new\", \"progtool_backend\": 99}"));
    assert_too_new(folder, "decompose --in both.ptxt --backend new.json");
}

/* The loss is the mean of w x. The job has had one step, on the first of three batches, which left w at 1/2. */
static void training_state(void **state) {
    test_folder folder = make_folder(*state);
    put_input(folder, "batches/1.npz", 2);
    put_input(folder, "batches/2.npz", 6);
    put_input(folder, "batches/3.npz", 10);
    assert_contains(progtool_output(folder, "train --in old/trained --inputs batches --loss loss --steps 1 --out a.pb"),
                    "step 2: loss 3\n");
    put_file(folder, "later.ptxt",
             BYTES("progtool 1; weight @TRAIN_STATE@: int64[2]\n"
                   "fill_constant() -> @TRAIN_STATE@ {shape=[2], dtype=int64, value=99}"));
    assert_too_new(folder, "train --in old/trained --startup later.ptxt --inputs batches --loss loss --out a.pb");
}

/* A record holds only for the files that it was made from, so this one's job is done again. */
static void batch_records(void **state) {
    test_folder folder = make_folder(*state);
    const char *record = "out/records/fp16/program.ptxt.json";
    put_file(folder, record, get_file(folder, "old/record.json"));
    assert_contains(run_progtool(folder, "batch old/program.ptxt --out out --merge").out, "1 pending");
    assert_contains(progtool_output(folder, "batch old/program.ptxt --out out"), "1 converted");
    put_file(folder, record, BYTES("{\"version\": 99}"));
    assert_too_new(folder, "batch old/program.ptxt --out out");
    assert_same_bytes(get_file(folder, record), BYTES("{\"version\": 99}"));
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(text_programs), TEST(policies), TEST(back_ends), TEST(training_state),
                                       TEST(batch_records)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
