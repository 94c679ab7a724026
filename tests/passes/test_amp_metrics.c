/* The search under a task's metric, and its verdict on samples that it has not seen. */
#include "base/text.h"
#include "io/npz.h"
#include "support/command.h"
#include "support/testing.h"

#include <stdlib.h>

/* Doubling both scores and swapping them is exact, so fp16 errs only where it cannot tell the two apart. */
#define SCORES                                                                                          \
    "progtool 1\ninput x: fp32[?, 2]; input w: fp32[2, 2]; input v: fp32[2, 2]; matmul_v2(x, w) -> y\n" \
    "matmul_v2(v, v) -> other\n"

static pt_named_tensor floats(const char *name, pt_shape shape, const float *values) {
    return (pt_named_tensor){name, {PT_VALUE_TENSOR, PT_FP32, shape, .data = (void *)values}};
}

/* Each sample has one row, which is a near tie in fp16 if its bit is set. */
static test_folder with_samples(pt_arena *arena, pt_bytes program, int count, unsigned ties) {
    static const float swap[] = {0, 2, 2, 0};
    test_folder folder = make_test_folder(arena);
    put_file(folder, "model.ptxt", program);
    for (int i = 0; i < count; i++) {
        const float row[] = {ties >> i & 1 ? 1.0003F : 1.5F, 1};
        const pt_named_tensor inputs[] = {floats("x", PT_SHAPE(1, 2), row), floats("w", PT_SHAPE(2, 2), swap),
                                          floats("v", PT_SHAPE(2, 2), swap)};
        pt_error error;
        assert_done(pt_npz_save(arena, path_in(folder, pt_format(arena, "s/%02d.npz", i)), inputs, 3, &error), error);
    }
    return folder;
}

static const char *amp(test_folder folder, const char *flags) {
    return progtool_output(folder, pt_format(folder.arena, "amp --in model.ptxt --samples s%s", flags));
}

static void the_tolerance_is_a_share_of_all_samples(void **state) {
    test_folder folder = with_samples(*state, BYTES(SCORES "output y"), 4, 1);
    assert_contains(amp(folder, ""), "2 of 2 products");
    const char *lenient = amp(folder, " --metric top1 --tolerance 0.25");
    assert_contains(lenient, "2 of 2 products");
    assert_contains(lenient, "y: 1 of 4 labels differ");
    const char *strict = amp(folder, " --metric top1 --tolerance 0");
    assert_contains(strict, "1 of 2 products");
    assert_contains(strict, "y: 0 of 4 labels differ");
    assert_contains(progtool_output(folder, "compare model.ptxt model.amp.ptxt --samples s --metric top1"), "0 of 4");
}

static void labels_get_their_metric_unasked(void **state) {
    test_folder folder = with_samples(*state, BYTES(SCORES "arg_max(y) -> label {axis=1}; output label"), 4, 1);
    assert_contains(amp(folder, ""), "label: 0 of 4 labels differ (top1 0)\n");
    assert_contains(amp(folder, " --tolerance 0.3"), "label: 1 of 4 labels differ (top1 0.25)\n");
}

static void every_fourth_of_many_samples_judges_the_result(void **state) {
    assert_null(strstr(amp(with_samples(*state, BYTES(SCORES "output y"), 7, 0), ""), "kept out"));
    test_folder folder = with_samples(*state, BYTES(SCORES "output y"), 12, 1 << 3);
    const char *lenient = amp(folder, " --metric top1 --tolerance 0.5");
    assert_contains(lenient, "y: 1 of 12 labels differ");
    assert_contains(lenient, "3 of them were kept out of the search, and give:\n  y: 1 of 3 labels differ");
    const char *strict = amp(folder, " --metric top1 --tolerance 0");
    assert_contains(strict, "y: 0 of 12 labels differ");
    assert_contains(strict, "missed, so none is unseen now. They gave:\n  y: 1 of 3 labels differ");
}

/* Only the first of these outputs are kept. The tie is in a sample whose reference has to be computed again. */
static void large_outputs_are_judged_alike(void **state) {
    test_folder folder =
        with_samples(*state, BYTES(SCORES "tile(y) -> z {repeat_times=[270000, 1]}; output z"), 14, 1 << 13);
    assert_contains(amp(folder, " --metric top1 --tolerance 0.1"), "z: 270000 of 3780000 labels differ");
}

static void threads_change_neither_result_nor_verdict(void **state) {
    test_folder folder = with_samples(*state, BYTES(SCORES "output y"), 30, 1 << 9 | 1 << 22 | 1 << 23);
    const char *printed[2];
    for (int i = 0; i < 2; i++) {
        setenv("OMP_NUM_THREADS", i ? "5" : "1", true);
        const char *lenient = amp(folder, " --metric top1 --tolerance 0.5");
        assert_contains(lenient, "y: 3 of 30 labels differ");
        const char *compared = progtool_output(folder, "compare model.ptxt model.amp.ptxt --samples s --metric top1");
        assert_contains(compared, "3 of 30 labels differ");
        printed[i] = pt_join(*state, lenient, compared, amp(folder, " --metric top1 --tolerance 0"));
    }
    assert_string_equal(printed[0], printed[1]);
    put_file(folder, "s/13.npz", BYTES("damaged"));
    put_file(folder, "s/14.npz", BYTES("damaged"));
    assert_contains(run_progtool(folder, "amp --in model.ptxt --samples s").err, "13.npz");
    assert_contains(run_progtool(folder, "compare model.ptxt model.amp.ptxt --samples s").err, "13.npz");
    unsetenv("OMP_NUM_THREADS");
}

static void a_metric_that_cannot_apply_is_refused(void **state) {
    test_folder folder = with_samples(*state, BYTES(SCORES "output y"), 1, 0);
    assert_contains(run_progtool(folder, "amp --in model.ptxt --metric top1").err, "needs samples");
    assert_contains(run_progtool(folder, "amp --in model.ptxt --samples s --metric boxes").err, "no output is that");
    folder = with_samples(
        *state, BYTES(SCORES "tile(y) -> z {repeat_times=[1, 3]}; scale(z) -> faint {scale=0.0}; output faint"), 1, 0);
    assert_contains(run_progtool(folder, "amp --in model.ptxt --samples s --metric boxes").err,
                    "no box has a score above 0.5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_tolerance_is_a_share_of_all_samples),        TEST(labels_get_their_metric_unasked),
        TEST(every_fourth_of_many_samples_judges_the_result), TEST(large_outputs_are_judged_alike),
        TEST(threads_change_neither_result_nor_verdict),      TEST(a_metric_that_cannot_apply_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
