#include "base/text.h"
#include "io/path.h"
#include "support/command.h"
#include "support/testing.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PRODUCT "progtool 1\ninput x: fp32[2,3]; input y: fp32[3,4]; matmul_v2(x, y) -> z; output z\n"
#define NEEDS_WEIGHTS "progtool 1\ninput x: fp32[2,3]; weight w: fp32[3,4]; matmul_v2(x, w) -> z; output z\n"
#define INTEGERS "progtool 1\ninput x: int64[2]; elementwise_add(x, x) -> z; output z\n"

static test_folder make_collection(pt_arena *arena) {
    test_folder folder = make_test_folder(arena);
    put_file(folder, "in/a/net.ptxt", BYTES(PRODUCT));
    put_file(folder, "in/a/notes.json", BYTES("{\"about\": 1}"));
    put_file(folder, "in/b/c/bare.ptxt", BYTES(NEEDS_WEIGHTS));
    put_file(folder, "in/count.ptxt", BYTES(INTEGERS));
    return folder;
}

static const char *text_of(test_folder folder, const char *name) {
    pt_bytes bytes = get_file(folder, name);
    return pt_string(folder.arena, (const char *)bytes.at, bytes.count);
}

static bool exists(test_folder folder, const char *name) {
    return pt_path_exists(path_in(folder, name));
}

static const char *failing(test_folder folder, const char *words) {
    outcome result = run_progtool(folder, words);
    assert_int_equal(result.status, 1);
    return result.out;
}

#define WITH_SAMPLES(ops) "progtool 1\n" ops "; output z\n"

/* The command, made to run each program on a batch of `pixels`. */
static const char *measuring(test_folder folder, const char *words) {
    assert_int_equal(symlink(SOURCE_DIR "/examples/digits/inputs.npz", path_in(folder, "samples.npz")), 0);
    return pt_format(folder.arena, "%s --passes amp{tolerance=0.1,samples=samples.npz}", words);
}

static void each_job_has_a_status_and_a_place_in_the_mirror(void **state) {
    test_folder folder = make_collection(*state);
    assert_contains(progtool_output(folder, "batch in --out in/out --dtype FP16,bfloat16"),
                    "4 converted, 2 with nothing to convert, 0 failed\n");
    const char *csv = text_of(folder, "in/out/results.csv");
    assert_contains(csv, "1,\"a/net.ptxt\",\"bf16\",\"converted\",\"run\",0.00");
    assert_contains(csv, "1,\"b/c/bare.ptxt\",\"fp16\",\"converted\",\"verified\",,");
    assert_contains(text_of(folder, "in/out/results.jsonl"),
                    "{\"version\":1,\"model\":\"count.ptxt\",\"dtype\":\"fp16\",\"status\":\"nothing to convert\"");
    assert_contains(text_of(folder, "in/out/bf16/a/net.ptxt"), "bf16[");
    assert_contains(text_of(folder, "in/out/fp16/a/net.ptxt"), "fp16[");
    assert_contains(progtool_output(folder, "batch in --out in/out"), "2 converted, 1 with"); /* not its own outputs */
}

static void each_scheme_is_a_job(void **state) {
    test_folder folder = make_test_folder(*state);
    assert_int_equal(symlink(SOURCE_DIR "/examples/digits", path_in(folder, "digits")), 0);
    assert_contains(progtool_output(folder, "batch digits/model.pdmodel --out out --scheme w8,w4"), "2 converted");
    assert_contains(text_of(folder, "out/results.csv"), "\"w4\",\"converted\",\"run\",0.");
    assert_contains(progtool_output(folder, "info --in out/w8/model.pdmodel"), "2 in int8");
    assert_contains(progtool_output(folder, "batch digits/model.pdmodel --out out --scheme w8a8 --passes "
                                            "quantize{samples=digits/inputs.npz}"),
                    "1 converted");
    assert_contains(progtool_output(folder, "info --in out/w8a8/model.pdmodel"), "dequantize_linear");
}

static void failures_are_grouped_and_stop_nothing(void **state) {
    test_folder folder = make_collection(*state);
    put_file(folder, "in/=1+\"2\".pdmodel", BYTES(""));
    put_file(folder, "in/\xff/__model__", BYTES(""));
    const char *table = failing(folder, "batch in --out out");
    assert_contains(table, "2 failed like this: it is an empty file");
    assert_contains(table, "2 converted, 1 with nothing to convert, 2 failed");
    assert_contains(text_of(folder, "out/results.csv"), "\r\n1,\"'=1+\"\"2\"\".pdmodel\",\"fp16\",\"failed\"");
    json_t *report = json_loads(failing(folder, "batch in --out out --json"), 0, NULL);
    assert_int_equal(json_array_size(json_object_get(report, "results")), 5);
    assert_int_equal(json_array_size(json_object_get(report, "failures")), 1);
    json_decref(report);
}

static void a_large_error_is_pointed_out(void **state) {
    test_folder folder = make_test_folder(*state);
    put_file(folder, "in/cancels.ptxt",
             BYTES("progtool 1\ninput x: fp32[4,4]; scale(x) -> y {bias=1000}; "
                   "elementwise_sub(y, x) -> c; elementwise_sub(y, c) -> z; output z\n"));
    const char *table =
        progtool_output(folder, "batch in --out out --dtype bf16 --passes amp{low=scale,low=elementwise_sub}");
    assert_contains(table, "on real inputs:\n  bf16  cancels.ptxt (largest");
}

static void a_failure_names_its_op(void **state) {
    test_folder folder = make_test_folder(*state);
    put_file(folder, "in/a.ptxt", BYTES(WITH_SAMPLES("input pixels: fp32[?,?]; matmul_v2(pixels, pixels) -> z")));
    failing(folder, measuring(folder, "batch in --out out"));
    assert_contains(text_of(folder, "out/results.jsonl"), "\"op_type\":\"matmul_v2\"");
}

static void limits_end_only_the_job_that_exceeds_them(void **state) {
    test_folder folder = make_collection(*state);
    assert_int_equal(mkfifo(path_in(folder, "in/silent"), 0600), 0);
    put_file(folder, "list", BYTES("\xEF\xBB\xBF# models\r\nin/silent\r\n \r\nin/b/../a\r\nin/a/net.ptxt\r\n"));
    const char *table = failing(folder, "batch --list list --out out --timeout 2 --jobs 2");
    assert_contains(table, "more than the 2 s that --timeout allows\n  fp16  silent\n");
    assert_contains(table, "1 converted, 0 with nothing to convert, 1 failed");

    put_file(
        folder, "large.ptxt",
        BYTES(WITH_SAMPLES("input pixels: fp32[?,64]; "
                           "fill_constant() -> x {shape=[8000,8000], value=1, dtype=fp32}; matmul_v2(x, x) -> z")));
    assert_contains(failing(folder, measuring(folder, "batch large.ptxt --out out --memory 100")),
                    "more than the 100 MiB that --memory allows");
}

static void only_what_has_changed_is_done_again(void **state) {
    test_folder folder = make_collection(*state);
    progtool_output(folder, "batch in --out out");
    put_file(folder, "out/fp16/a/net.ptxt", BYTES("untouched"));
    assert_int_equal(unlink(path_in(folder, "out/fp16/count.ptxt")), 0);
    put_file(folder, "in/b/c/bare.ptxt", BYTES("damaged"));
    failing(folder, "batch in --out out");
    assert_string_equal(text_of(folder, "out/fp16/a/net.ptxt"), "untouched");
    assert_true(exists(folder, "out/fp16/count.ptxt"));
    assert_false(exists(folder, "out/fp16/b/c/bare.ptxt"));
    failing(folder, "batch in --out out --passes amp{level=O2}");
    assert_contains(text_of(folder, "out/fp16/a/net.ptxt"), "matmul_v2");
}

static void a_result_follows_all_that_made_it(void **state) {
    static const char command[] = "batch in --out out --passes amp{policy=policy.json}";
    test_folder folder = make_test_folder(*state);
    const char *source = put_file(folder, "in/a/model.ptxt", BYTES(PRODUCT "# 1"));
    put_file(folder, "in/a/old.txt", BYTES("side"));
    put_file(folder, "policy.json", BYTES("{\"progtool_policy\": 1}"));
    assert_contains(progtool_output(folder, command), "1 converted");
    assert_string_equal(text_of(folder, "out/fp16/a/old.txt"), "side");
    put_file(folder, "policy.json", BYTES("{\"progtool_policy\": 1, \"keep\": [\"z\"]}"));
    assert_contains(progtool_output(folder, command), "0 converted, 1 with");

    assert_int_equal(rename(path_in(folder, "in/a/old.txt"), path_in(folder, "in/a/new.txt")), 0);
    progtool_output(folder, command);
    assert_string_equal(list_files((test_folder){*state, path_in(folder, "out/fp16/a")}), "model.ptxt new.txt");

    struct stat before;
    assert_int_equal(stat(source, &before), 0);
    put_file(folder, "in/a/model.ptxt", BYTES(PRODUCT "bad"));
    assert_int_equal(utimensat(AT_FDCWD, source, (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
    failing(folder, command);
    assert_false(exists(folder, "out/fp16/a/new.txt"));
}

static void a_killed_batch_resumes(void **state) {
    test_folder folder = make_collection(*state);
    char *late = (char *)path_in(folder, "in/late.ptxt");
    assert_int_equal(mkfifo(late, 0600), 0);
    char *words[] = {"progtool", "batch", (char *)path_in(folder, "in"),  late,
                     "--jobs=1", "--out", (char *)path_in(folder, "out"), NULL};
    pid_t child;
    assert_int_equal(posix_spawn(&child, BINARY_DIR "/progtool", NULL, NULL, words, environ), 0);
    for (int i = 0; i < 3000 && !exists(folder, "out/records/fp16/count.ptxt.json"); i++)
        usleep(10000);
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_false(exists(folder, "out/results.csv"));

    const char *before = text_of(folder, "out/records/fp16/a/net.ptxt.json"); /* it holds the time taken */
    assert_int_equal(unlink(late), 0);
    put_file(folder, "in/late.ptxt", BYTES(PRODUCT));
    assert_contains(progtool_output(folder, "batch in --out out"), "3 converted, 1 with");
    assert_string_equal(text_of(folder, "out/records/fp16/a/net.ptxt.json"), before);
}

static void a_failure_is_tried_again_on_request(void **state) {
    test_folder folder = make_collection(*state);
    put_file(folder, "out/fp16/a", BYTES("in the way"));
    failing(folder, "batch in --out out");
    assert_int_equal(unlink(path_in(folder, "out/fp16/a")), 0);
    failing(folder, "batch in --out out");
    progtool_output(folder, "batch in --out out --retry");
}

static void shards_merge_and_a_missing_one_shows(void **state) {
    test_folder folder = make_collection(*state);
    assert_contains(progtool_output(folder, "batch in --out out --shard 1/2"), "1 converted, 1 with");
    assert_false(exists(folder, "out/results.csv"));
    assert_contains(failing(folder, "batch in --out out --merge"), "0 failed, 1 pending");
    progtool_output(folder, "batch in --out out --shard 2/2");
    assert_contains(progtool_output(folder, "batch in --out out --merge"), "2 converted, 1 with");
}

static void programs_of_one_stem_get_weights_of_their_own(void **state) {
    test_folder folder = make_test_folder(*state);
    put_file(folder, "in/net.ptxt", BYTES(PRODUCT));
    progtool_output(folder, "convert --in in/net.ptxt --out in/net.pdmodel");
    progtool_output(folder, "convert --in in/net.ptxt --out in/old/__model__");
    progtool_output(folder, "batch in --out out");
    assert_true(exists(folder, "out/fp16/net.ptxt/model.ptxt"));
    assert_true(exists(folder, "out/fp16/net.pdmodel/model.pdmodel"));
    assert_true(exists(folder, "out/fp16/old/__model__"));
}

static void wrong_usage_is_said_once(void **state) {
    static const char *const slips[][2] = {
        {"in", "--out FOLDER"},
        {"in --out in", "inside --out"},
        {"in --out out --dtype fp8", "fp16, bf16 or both"},
        {"in --out out --shard 0/2", "K from 1 to N"},
        {"in --out out --shard 3/2", "K from 1 to N"},
        {"in --out out -j 2", "two hyphens"},
        {"in --out out --jobs many", "whole number"},
        {"in --out out --passes amp{levle=O2}", "levle"},
        {"in --out out --passes amp{dtype=bf16}", "converts to bf16 and not to fp16"},
        {"in --out out --dtype fp16,bf16 --passes amp{dtype=fp16}", "converts to fp16 and not to bf16"},
        {"in --out out --scheme w8 --dtype fp16", "once for each"},
        {"in --out out --scheme w8a8", "needs samples"},
        {"in --out out --passes fuse", "lacks amp"},
    };
    test_folder folder = make_collection(*state);
    for (size_t i = 0; i < PT_COUNT(slips); i++) {
        outcome result = run_progtool(folder, pt_format(*state, "batch %s", slips[i][0]));
        assert_contains(result.err, slips[i][1]);
        assert_int_equal(result.status, 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_job_has_a_status_and_a_place_in_the_mirror),
        TEST(each_scheme_is_a_job),
        TEST(failures_are_grouped_and_stop_nothing),
        TEST(a_large_error_is_pointed_out),
        TEST(a_failure_names_its_op),
        TEST(limits_end_only_the_job_that_exceeds_them),
        TEST(only_what_has_changed_is_done_again),
        TEST(a_result_follows_all_that_made_it),
        TEST(a_killed_batch_resumes),
        TEST(a_failure_is_tried_again_on_request),
        TEST(shards_merge_and_a_missing_one_shows),
        TEST(programs_of_one_stem_get_weights_of_their_own),
        TEST(wrong_usage_is_said_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
