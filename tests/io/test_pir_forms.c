/* The forms that runtimes insist on. tests/conformance/deployed.py runs such results in them. */
#include "base/text.h"
#include "io/pir/pir.h"
#include "progtool/progtool.h"
#include "support/pir_files.h"

#include <sys/resource.h>

static size_t occurrences(const char *text, const char *word) {
    size_t count = 0;
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

/* It comes first, since it measures the peak of the process. */
static void reading_keeps_no_tree_of_the_file(void **state) {
    enum { OPS = 30000, MOST_BYTES_AN_OP = 1500 };
    pt_text ops = {.arena = *state};
    pt_text_add(&ops, DATA(1, "x", ROW));
    for (int id = 1; id <= OPS; id++)
        pt_text_printf(&ops, "{'#':'1.relu','I':[{'%%':%d}],'A':[],'O':[{'%%':%d,'TT':%s}]},", id, id + 1, ROW);
    pt_bytes file = pir_file(*state, ops.at);
    struct rusage before, after;
    pt_error error;
    getrusage(RUSAGE_SELF, &before);
    const pt_program *program = pt_pir_parse(*state, file, &error);
    getrusage(RUSAGE_SELF, &after);
    assert_done(program, error);
    assert_int_equal(count_ops(program, "relu"), OPS);
#ifndef __SANITIZE_ADDRESS__ /* which holds on to freed memory */
    assert_in_range((after.ru_maxrss - before.ru_maxrss) * 1024, 0, (long)OPS * MOST_BYTES_AN_OP);
#endif
}

static void brackets_in_a_name_do_not_end_an_op(void **state) {
    pt_program *program = read_pir(*state, pir_file(*state, DATA(1, "],}\\'[\\\\", ROW) FETCH(1, "y", 0)));
    assert_non_null(pt_block_find(program->blocks.at[0], "],}\"[\\"));
}

static void any_version_is_read_and_the_first_is_written(void **state) {
#define STRIDES ATTR("strides", "0.a_array", "[" ITEM("i64", 2) "]")
#define SLOPE ATTR("negative_slope", "0.a_f32", "0.5")
    pt_bytes file = pir_file(*state, DATA(1, "x", ROW) OP("1.pool3d", USE(1), STRIDES, DEF(2, ROW))
                                         OP("1.leaky_relu_grad", USE(2), SLOPE, DEF(3, ROW)) FETCH(3, "y", 0));
    for (const char *version = "09"; *version; version++) {
        strstr((char *)file.at, "version")[strlen("version': ")] = *version;
        const char *text = pir_text(read_pir(*state, file));
        assert_contains(text, "\"version\":1}");
        assert_contains(text, "{\"#\":\"0.a_i32\",\"D\":2}]},\"N\":\"strides\"");
        assert_contains(text, "{\"#\":\"0.a_f64\",\"D\":0.5},\"N\":\"negative_slope\"");
    }
}

static void no_release_is_said_to_have_written_it(void **state) {
    pt_bytes file = pir_file(*state, DATA(1, "x", ROW) FETCH(1, "y", 0));
    pt_error error;
    pt_model *model = pt_model_open_memory(file.at, file.count, NULL, 0, &error);
    pt_report *report = pt_report_new(&error);
    assert_done(model && report && pt_model_describe(model, report, &error), error);
    assert_contains(pt_report_text(report), " PIR\n");
    pt_report_free(report);
    pt_model_free(model);
}

static void a_branch_is_selected_from_and_comes_back_as_one_if(void **state) {
#define REGION(op, id) "{'blocks':[{'ops':[" op "{'#':'2.yield','I':[" USE(id) "],'A':[],'O':[]}]}]}"
#define IF                                           \
    "{'#':'1.if','I':[" USE(3) "],'A':[],'O':[" DEF( \
        6, ONE) "],"                                 \
                "'regions':[" REGION(OP("1.square", USE(1), "", DEF(4, ONE)), 4) "," REGION("", 2) "]},"
    pt_program *program =
        read_pir(*state, pir_file(*state, DATA(1, "x", ONE) FULL(2, 3.0) OP("1.less_than", USE(1) "," USE(2), "",
                                                                            DEF(3, FLAG)) IF FETCH(6, "y", 0)));
    for (int trip = 0; trip < 2; trip++, program = there_and_back(program)) {
        assert_int_equal(count_ops(program, "select_input"), 1);
        assert_int_equal(occurrences(pir_text(program), "\"1.if\""), 1);
        assert_null(strstr(pir_text(program), "logical_not"));
        assert_gives(program, VALUES(2), "y", VALUES(4));
        assert_gives(program, VALUES(5), "y", VALUES(3));
    }
}

static void a_branch_without_a_scalar_condition_needs_inputs(void **state) {
    pt_program *program = there_and_back(
        parse_program(*state, "input x: fp32[2]; var s: scopes; fill_constant() -> y {shape=[], value=0.0}\n"
                              "greater_than(x, y) -> mask; masked_select(x, mask) -> some: fp32[?]\n"
                              "conditional_block(Cond=x, Input=some) -> Out=y, Scope=s {sub_block=1}; output y\n"
                              "block 1 parent=0\nmean(some) -> y"));
    assert_gives(program, VALUES(-1, 3), "y", VALUES(3));
    assert_gives(program, VALUES(-1, -3), "y", VALUES(0));
}

static void a_loop_value_has_one_type(void **state) {
    const pt_program *program = parse_program(
        *state,
        "input x: fp32[1]; var s: scopes; var last: int64[]; var all: fp32[?]\n"
        "fill_constant() -> last {shape=[1], value=1e27}; assign(x) -> all\n"
        "fill_constant() -> three {shape=[], dtype=int64, value=3.0}; size(all) -> n; less_than(n, three) -> go\n"
        "while(X=[x, three, all], Condition=go) -> Out=[all, last, go], StepScopes=s {sub_block=1}\n"
        "output all; output last\n"
        "block 1 parent=0\n"
        "concat([all, x]) -> more; assign(more) -> all; size(all) -> last; less_than(last, three) -> go");
    const char *text = pir_text(program);
    assert_contains(text, "\"args\":[{\"#\":-1,\"TT\":{\"#\":\"0.t_dtensor\",\"D\":[{\"#\":\"0.t_f32\"},[-1]");
    assert_contains(text, "{\"#\":-2,\"TT\":{\"#\":\"0.t_dtensor\",\"D\":[{\"#\":\"0.t_i64\"},[]");
    assert_contains(text, "\"1.cast\"");
    pt_program *back = there_and_back(program);
    assert_gives(back, VALUES(7), "all", VALUES(7, 7, 7));
    assert_gives(back, VALUES(7), "last", VALUES(3));
}

static void unequal_items_are_joined_in_a_loop(void **state) {
    const pt_program *program =
        parse_program(*state, "input x: fp32[2]; var items: array fp32[?]; concat([x, x]) -> twice\n"
                              "fill_constant() -> i {shape=[1], dtype=int64}; write_to_array(x, i) -> items\n"
                              "increment(i) -> i; write_to_array(twice, i) -> items\n"
                              "tensor_array_to_tensor(items) -> y: fp32[?]; output y");
    assert_null(strstr(pir_text(program), "array_to_tensor"));
    assert_gives(there_and_back(program), VALUES(1, 2), "y", VALUES(1, 2, 1, 2, 1, 2));
}

/* With three bits and a scale of 3, the levels are the whole numbers from -4 to 3. */
static void quantizing_is_written_as_arithmetic(void **state) {
    pt_program *program = there_and_back(parse_program(
        *state, "input x: fp32[4]; fill_constant() -> s {shape=[1], value=3.0}; scale(s) -> twice {scale=2.0}\n"
                "quantize_linear(x, s, s) -> even {quant_axis=-1, bit_length=3}\n"
                "quantize_linear(x, s, s) -> away {quant_axis=-1, bit_length=3, round_type=1}\n"
                "dequantize_linear(even, twice, s) -> back {quant_axis=-1, bit_length=3}; output even, away, back"));
    assert_null(strstr(program_text(program), "quantize_linear("));
    assert_gives(program, VALUES(-9, 0.5, 2.5, 9), "even", VALUES(-4, 0, 2, 3));
    assert_gives(program, VALUES(-9, 0.5, 2.5, 9), "away", VALUES(-3, 1, 3, 3));
    assert_gives(program, VALUES(-9, 0.5, 2.5, 9), "back", VALUES(-8, 0, 4, 6));
}

static void computed_sizes_and_bounds_suit_paddle_2(void **state) {
#define LONGS(name, value) ATTR(name, "0.a_array", "[" ITEM("i64", value) "]")
#define BOUNDS LONGS("axes", 0) "," LONGS("infer_flags", 1) "," ATTR("decrease_axis", "0.a_array", "[]")
    const char *text = program_text(
        read_pir(*state, pir_file(*state, DATA(1, "x", ONE) DATA(2, "n", TENSOR("i64", "[1]")) INT_ARRAY(3, 0)
                                              OP("1.expand", USE(1) "," USE(2), "", DEF(4, TENSOR("f32", "[-1]")))
                                                  OP("1.slice", USE(4) "," USE(3) "," USE(2), BOUNDS, DEF(5, ROW))
                                                      FETCH(5, "y", 0))));
    assert_contains(text, "infer_flags=[-1]");
    assert_contains(text, "out_dtype=int32");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reading_keeps_no_tree_of_the_file),
        TEST(brackets_in_a_name_do_not_end_an_op),
        TEST(any_version_is_read_and_the_first_is_written),
        TEST(no_release_is_said_to_have_written_it),
        TEST(a_branch_is_selected_from_and_comes_back_as_one_if),
        TEST(a_branch_without_a_scalar_condition_needs_inputs),
        TEST(a_loop_value_has_one_type),
        TEST(unequal_items_are_joined_in_a_loop),
        TEST(quantizing_is_written_as_arithmetic),
        TEST(computed_sizes_and_bounds_suit_paddle_2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
