/* The expected values are worked out by hand. */
#include "measure/scoring.h"
#include "support/command.h"
#include "support/programs.h"

#include <math.h>

static pt_tensor doubles(pt_shape shape, pt_floats values) {
    assert_int_equal(pt_shape_count(&shape), values.count);
    return (pt_tensor){PT_VALUE_TENSOR, PT_FP64, shape, .data = (void *)values.at};
}

static pt_tensor integers(pt_shape shape, pt_ints values) {
    return (pt_tensor){PT_VALUE_TENSOR, PT_INT64, shape, .data = (void *)values.at};
}

static pt_tally tally_of(pt_arena *arena, const pt_task_metric *metric, pt_tensor got, pt_tensor expected) {
    assert_true(metric->fits(&expected));
    return metric->tally(arena, &(pt_answers){&got, .threshold = 0.5}, &(pt_answers){&expected, .threshold = 0.5});
}

#define assert_tally(tally, changed, all)                \
    do {                                                 \
        pt_tally found = tally;                          \
        assert_float_equal(found.amount, changed, 1e-6); \
        assert_int_equal(found.count, all);              \
    } while (0)

static void labels_and_pixels_are_counted(void **state) {
    pt_tensor scores = doubles(PT_SHAPE(3, 2), VALUES(1, 2, 4, 3, 5, 5));
    assert_tally(tally_of(*state, &pt_task_top1, doubles(PT_SHAPE(3, 2), VALUES(0, 9, 3, 4, 6, 5)), scores), 1, 3);
    assert_tally(tally_of(*state, &pt_task_top1, doubles(PT_SHAPE(2, 3), VALUES(1, 2, 4, 3, 5, 5)), scores), 3, 3);
    pt_shape two_classes = PT_SHAPE(1, 2, 1, 3), one_class = PT_SHAPE(1, 1, 1, 3), labels = PT_SHAPE(1, 1, 3);
    assert_tally(tally_of(*state, &pt_task_mask, doubles(two_classes, VALUES(1, 1, 1, 2, 2, 0)),
                          doubles(two_classes, VALUES(1, 1, 1, 9, 0, 0))),
                 1, 3);
    assert_tally(tally_of(*state, &pt_task_mask, doubles(one_class, VALUES(0.51, 0.1, 0.9)),
                          doubles(one_class, VALUES(0.49, 0.4, 0.6))),
                 1, 3);
    assert_tally(
        tally_of(*state, &pt_task_mask, integers(labels, PT_INTS(0, 18, 2)), integers(labels, PT_INTS(1, 0, 2))), 2, 3);
}

static void divergence_takes_logits_or_probabilities(void **state) {
    const double expected = 0.5 * log(0.5 / 0.25) + 0.5 * log(0.5 / 0.75);
    pt_shape row = PT_SHAPE(1, 2);
    assert_tally(tally_of(*state, &pt_task_kl, doubles(row, VALUES(0.25, 0.75)), doubles(row, VALUES(0.5, 0.5))),
                 expected, 1);
    assert_tally(tally_of(*state, &pt_task_kl, doubles(row, VALUES(1000, 1000 + log(3))), doubles(row, VALUES(7, 7))),
                 expected, 1);
    assert_tally(tally_of(*state, &pt_task_kl, doubles(row, VALUES(0, 1)), doubles(row, VALUES(1e-9, 1))), 0, 1);
    assert_true(isinf(tally_of(*state, &pt_task_kl, doubles(row, VALUES(NAN, 1)), doubles(row, VALUES(7, 7))).amount));
}

static void a_line_changes_only_with_its_text(void **state) {
    pt_shape lines = PT_SHAPE(3, 4);
    assert_tally(tally_of(*state, &pt_task_ctc, integers(lines, PT_INTS(0, 1, 2, 2, /**/ 1, 1, 1, 0, /**/ 0, 0, 0, 3)),
                          integers(lines, PT_INTS(1, 1, 0, 2, /**/ 1, 0, 1, 0, /**/ 3, 3, 3, 3))),
                 1, 3);
}

#define BOXES(...) doubles(PT_SHAPE((int64_t)VALUES(__VA_ARGS__).count / 6, 6), VALUES(__VA_ARGS__))
#define CAT 0, 0.9, 0, 0, 10, 10
#define DOG 1, 0.8, 20, 20, 30, 30

static void boxes_are_matched_in_any_order(void **state) {
    const pt_tensor both = BOXES(CAT, DOG);
    const struct {
        pt_tensor got;
        double changed, all;
    } cases[] = {
        {BOXES(DOG, 0, 0.1, 50, 50, 60, 60, CAT), 0, 2}, /* a faint one does not count */
        {BOXES(CAT, 1, 0.45, 23, 20, 33, 30), 0, 2},     /* 70 of 130 overlap */
        {BOXES(CAT, 1, 0.8, 24, 20, 34, 30), 2, 3},      /* 60 of 140 */
        {BOXES(CAT, 0, 0.8, 20, 20, 30, 30), 2, 3},
        {BOXES(CAT, 1, 0.1, 20, 20, 30, 30), 1, 2},
        {BOXES(CAT, DOG, DOG), 1, 3},
        {BOXES(CAT, 1, 0.8, NAN, 20, 30, 30), 2, 3},
        {doubles(PT_SHAPE(1, 1), VALUES(-1)), 2, 2},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_tally(tally_of(*state, &pt_task_boxes, cases[i].got, both), cases[i].changed, cases[i].all);
    const pt_tensor one_each = integers(PT_SHAPE(2), PT_INTS(1, 1)),
                    both_in_first = integers(PT_SHAPE(2), PT_INTS(2, 0));
    assert_tally(pt_task_boxes.tally(*state, &(pt_answers){&both, &both_in_first, .threshold = 0.5},
                                     &(pt_answers){&both, &one_each, .threshold = 0.5}),
                 2, 3);
}

static void the_fitting_metric_is_chosen(void **state) {
    const pt_named_tensor outputs[] = {{"boxes", BOXES(CAT, DOG)},
                                       {"count", integers(PT_SHAPE(1), PT_INTS(2))},
                                       {"features", doubles(PT_SHAPE(1, 2), VALUES(1, 2))}};
    const pt_program *plain = parse_program(*state, "input x: fp32[2, 6]; relu(x) -> y");
    const pt_program *selecting = parse_program(*state, "input x: fp32[2, 6]; top_k_v2(x) -> y, i {k=1}");
    pt_scoring s;
    pt_error error;
    assert_done(pt_choose_scoring(*state, &(pt_scoring_request){0}, selecting, outputs, 3, &s, &error), error);
    assert_true(s.outputs[0].metric == &pt_task_boxes && s.outputs[1].held == PT_HELD_BY_OTHERS && s.row_counts == 1 &&
                s.outputs[2].held == PT_HELD_BY_DISTANCE);
    assert_done(pt_choose_scoring(*state, &(pt_scoring_request){0}, plain, outputs, 3, &s, &error), error);
    assert_true(s.outputs[0].held == PT_HELD_BY_DISTANCE && s.outputs[1].metric == &pt_task_top1);
    pt_scoring_request classifier = {.config = &(pt_config){.task = PT_TASK_CLASSIFICATION}};
    assert_done(pt_choose_scoring(*state, &classifier, plain, outputs + 2, 1, &s, &error), error);
    assert_true(s.outputs[0].held == PT_HELD_BY_DISTANCE && s.outputs[0].metric == &pt_task_top1);
    assert_refused(
        pt_choose_scoring(*state, &(pt_scoring_request){true, &pt_task_ctc, NULL}, plain, outputs, 3, &s, &error),
        error, "ctc needs scores [N, frames, classes]");
}

/* One program says which channel of a picture is the brightest, and the other swaps red and blue. */
static void compare_pools_a_metric_over_pictures(void **state) {
    test_folder folder = make_test_folder(*state), pictures = {*state, SOURCE_DIR "/tests/io/pictures"};
#define BRIGHTEST "progtool 1\ninput x: fp32[1, 3, ?, ?]; reduce_mean(x) -> y {dim=[2, 3]}\n"
    put_file(folder, "a/model.ptxt", BYTES(BRIGHTEST "output y"));
    put_file(folder, "b.ptxt", BYTES(BRIGHTEST "flip(y) -> z {axis=[1]}; output z"));
    put_file(folder, "a/inference.yml",
             BYTES("PreProcess: {transform_ops: [NormalizeImage: {mean: [0.4, 0.6, 0.6], std: 1}, ToCHWImage]}\n"
                   "PostProcess: {Topk: {label_list: [red, green, '</script>blue']}}"));
    put_file(folder, "photos/1.png", get_file(pictures, "L.png"));
    put_file(folder, "photos/2.jpg", get_file(pictures, "L.jpg"));
    assert_contains(progtool_output(folder, "compare a a --samples photos --metric top1 --tolerance 0"),
                    "0 of 2 labels differ");
    assert_contains(progtool_output(folder, "compare a b.ptxt --samples photos"), "2 of 2 labels differ");
    outcome result =
        run_progtool(folder, "compare a b.ptxt --samples photos --metric top1 --tolerance 0.9 --report p.html");
    assert_contains(result.err, "disagrees by 1 in the metric top1");
    pt_bytes bytes = get_file(folder, "p.html");
    const char *page = pt_string(*state, (const char *)bytes.at, bytes.count);
    assert_contains(page, "\"reference\":{\"text\":\"red\"},\"result\":{\"text\":\"\\u003c/script>blue\"}");
    assert_contains(page, "data:image/jpeg;base64,/9j/");
    assert_contains(run_progtool(folder, "compare a b.ptxt --samples photos --report a/inference.yml").err,
                    "would destroy");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(labels_and_pixels_are_counted),     TEST(divergence_takes_logits_or_probabilities),
        TEST(a_line_changes_only_with_its_text), TEST(boxes_are_matched_in_any_order),
        TEST(the_fitting_metric_is_chosen),      TEST(compare_pools_a_metric_over_pictures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
