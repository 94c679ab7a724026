#include "base/text.h"
#include "io/model_files.h"
#include "io/pir/pir.h"
#include "io/pir/spelling.h"
#include "ops/interface.h"
#include "support/op_checks.h"
#include "support/op_pir.h"
#include "support/op_program.h"
#include "support/pir_files.h"
#include "support/recorded.h"

#include <sys/resource.h>

static void constant_operands_become_attributes(void **state) {
    pt_program *program = read_pir(
        *state, pir_file(*state, DATA(1, "x", ROW) FULL(2, 3.0)
                                     OP("1.scale", USE(1) "," USE(2),
                                        ATTR("bias", "0.a_f32", "1") "," ATTR("bias_after_scale", "0.a_bool", "true"),
                                        DEF(3, ROW)) FETCH(3, "y", 0)));
    assert_string_equal(program_text(program),
                        "input x: fp32[5]\nscale(x) -> y: fp32[5] {scale=3.0, bias=1.0}\noutput y\n");
    assert_non_null(pt_slots_find(&program->blocks.at[0]->ops.at[1]->inputs, "ScaleTensor"));
    assert_contains(pir_text(program), "\"version\":1}");
}

static void names_and_order_survive(void **state) {
    pt_program *program =
        read_pir(*state, pir_file(*state, DATA(1, "z", ROW) DATA(2, "名", ROW) OP("1.relu", USE(1), "", DEF(3, ROW))
                                              FETCH(3, "b", 1) FETCH(3, "a", 0) FETCH(2, "c", 2)));
    program = there_and_back(program);
    pt_var_list inputs = pt_program_inputs(*state, program), outputs = pt_program_outputs(*state, program);
    assert_string_equal(pt_format(*state, "%s %s > %s %s %s", inputs.at[0]->name, inputs.at[1]->name,
                                  outputs.at[0]->name, outputs.at[1]->name, outputs.at[2]->name),
                        "z 名 > a b c");
}

static size_t count_in(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void each_op_has_the_attributes_of_its_results(void **state) {
    const char *text = pir_text(
        read_pir(*state, pir_file(*state, DATA(1, "x", ROW) OP("1.relu", USE(1), "", DEF(2, ROW)) FETCH(2, "y", 0))));
    assert_int_equal(count_in(text, "\"OA\":["), 3);
}

static void an_in_place_op_changes_its_operand(void **state) {
    pt_program *program = read_pir(
        *state, pir_file(*state, DATA(1, "x", ONE) FULL(2, 3.0) OP("1.add_", USE(2) "," USE(1), "", DEF(3, ONE))
                                     OP("1.clip", USE(1) "," USE(2) "," USE(2), "", DEF(4, ONE)) FETCH(4, "y", 0)));
    assert_gives(program, VALUES(10), "y", VALUES(13));
    assert_gives(there_and_back(program), VALUES(10), "y", VALUES(13));
}

static void a_detached_value_shares_its_memory(void **state) {
#define DETACHED DATA(1, "x", ONE) OP("1.relu", USE(1), "", DEF(2, ONE)) OP("1.share_data_", USE(2), "", DEF(3, ONE))
    assert_gives(read_pir(*state, pir_file(*state, DETACHED FETCH(3, "y", 0))), VALUES(10), "y", VALUES(10));
    pt_program *program =
        read_pir(*state, pir_file(*state, DETACHED OP("1.add_", USE(3) "," USE(1), "", DEF(4, ONE)) FETCH(2, "y", 0)));
    assert_gives(program, VALUES(10), "y", VALUES(20));
}

static void a_declared_type_counts_only_if_the_op_asks_for_it(void **state) {
#define INTEGER TENSOR("i64", "[1]")
    pt_program *program = read_pir(
        *state, pir_file(*state, DATA(1, "x", INTEGER) OP("1.exp", USE(1), "", DEF(2, INTEGER)) FETCH(2, "y", 0)));
    assert_gives(program, VALUES(1), "y", VALUES(2.7182818));
    program = read_pir(*state, pir_file(*state, DATA(1, "x", ONE) FULL(2, 0.0) FULL(3, 1.0)
                                                    OP("1.arange", USE(2) "," USE(1) "," USE(3), DTYPE("int64"),
                                                       DEF(4, INTEGER)) FETCH(4, "y", 0)));
    assert_int_equal(pt_program_outputs(*state, program).at[0]->dtype, PT_INT64);
}

static void ops_that_paddle_2_lacks_are_written_out(void **state) {
#define MATRIX TENSOR("f32", "[1,1,1]")
    pt_program *program =
        read_pir(*state, pir_file(*state, DATA(1, "x", ROW) FULL(2, 3.0)
                                              OP("1.less_than", USE(1) "," USE(2), "", DEF(3, TENSOR("bool", "[5]")))
                                                  OP("1.masked_fill", USE(1) "," USE(3) "," USE(2), "", DEF(4, ROW))
                                                      FETCH(4, "y", 0)));
    assert_gives(there_and_back(program), VALUES(1, 5, 2, 4, 3), "y", VALUES(3, 5, 3, 4, 3));
    program = read_pir(*state, pir_file(*state, DATA(1, "x", MATRIX)
                                                    OP("1.baddbmm", USE(1) "," USE(1) "," USE(1),
                                                       ATTR("beta", "0.a_f32", "0.5") "," ATTR("alpha", "0.a_f32", "2"),
                                                       DEF(2, MATRIX)) FETCH(2, "y", 0)));
    assert_gives(program, VALUES(3), "y", VALUES(19.5));
}

/* Paddle 2's predictor crashes on a fill_constant that nothing reads. */
static void a_tensor_that_is_only_filled_is_dropped(void **state) {
#define FILLING                                        \
    ATTR("shape", "0.a_array", "[" ITEM("i32", 1) "]") \
    "," DTYPE("float32") "," ATTR("values", "0.a_array", "[" ITEM("f64", 2.5) "]")
    pt_program *program = read_pir(
        *state, pir_file(*state, DATA(1, "x", ONE) FULL(2, 0.0) OP("1.assign_value_", USE(2), FILLING, DEF(3, ONE))
                                     OP("1.add", USE(1) "," USE(2), "", DEF(4, ONE)) FETCH(4, "y", 0)));
    assert_int_equal(count_ops(program, "fill_constant"), 0);
    assert_gives(program, VALUES(1), "y", VALUES(3.5));
}

/* The expected values are those of Paddle 3.3.1 when reading and of 2.6.2 when writing. */
static void differences_between_releases_are_translated(void **state) {
#define SLICE(end, result)                                           \
    OP("1.strided_slice", USE(1) "," USE(2) "," USE(end) "," USE(3), \
       ATTR("axes", "0.a_array", "[" ITEM("i32", 0) "]"), DEF(result, TENSOR("f32", "[-1]")))
    pt_program *read =
        read_pir(*state, pir_file(*state, DATA(1, "x", ROW) INT_ARRAY(2, 3) INT_ARRAY(3, -1) INT_ARRAY(4, -6)
                                              SLICE(3, 5) SLICE(4, 6) OP("1.round", USE(1), "", DEF(7, ROW))
                                                  FETCH(5, "none", 0) FETCH(6, "all", 1) FETCH(7, "even", 2)));
    pt_floats x = VALUES(-2.5, -0.5, 0.6, 1.5, 2.5);
    assert_gives(read, x, "none", (pt_floats){0});
    assert_gives(read, x, "all", VALUES(1.5, 0.6, -0.5, -2.5));
    assert_gives(read, x, "even", VALUES(-2, 0, 1, 2, 2));
    pt_program *written = there_and_back(parse_program(
        *state, "input x: fp32[5]; strided_slice(x) -> all {axes=[0], starts=[3], ends=[-1], strides=[-1]}\n"
                "round(x) -> away; output all; output away"));
    assert_gives(written, x, "all", VALUES(1.5, 0.6, -0.5, -2.5));
    assert_gives(written, x, "away", VALUES(-3, -1, 1, 2, 3));
}

static void loop_values_are_assigned_at_once(void **state) {
#define BODY                                               \
    OP("1.add", USE(-1) "," USE(-2), "", DEF(5, ONE))      \
    OP("1.less_than", USE(5) "," USE(1), "", DEF(6, FLAG)) \
    "{'#':'2.yield','I':[" USE(6) "," USE(5) "," USE(-1) "],'A':[],'O':[]}"
    pt_program *fibonacci = read_pir(
        *state,
        pir_file(
            *state,
            DATA(1, "x", ONE) FULL(2, 1.0)
                OP("1.less_than", USE(2) "," USE(1), "", DEF(3, FLAG)) "{'#':'1.while','I':[" USE(3) "," USE(2) "," USE(
                    2) "],'A':[],'O':[" DEF(7, ONE) "," DEF(8, ONE) "],"
                                                                    "'regions':[{'blocks':[{'args':[{'#':-1,'TT':" ONE
                                                                    "},{'#':-2,'TT':" ONE "}],'ops':[" BODY
                                                                    "]}]}]}," FETCH(8, "before", 0)));
    assert_gives(fibonacci, VALUES(20), "before", VALUES(13));
    assert_gives(fibonacci, VALUES(0), "before", VALUES(1));
    assert_gives(there_and_back(fibonacci), VALUES(20), "before", VALUES(13));
}

static void branches_within_a_loop_keep_their_meaning(void **state) {
    pt_program *program = there_and_back(parse_program(
        *state, "input x: fp32[1]; var seen: array fp32[1]; var a: fp32[1]; var b: fp32[1]; var s: scopes\n"
                "fill_constant() -> limit {shape=[1], value=9.0}; fill_constant() -> four {shape=[1], value=4.0}\n"
                "assign(x) -> v; less_than(v, limit) -> go\n"
                "while(X=[v, limit, four, seen], Condition=go) -> Out=[v, go, seen, a, b], StepScopes=s {sub_block=1}\n"
                "tensor_array_to_tensor(seen) -> y: fp32[?]; output y\n"
                "block 1 parent=0\n"
                "var t: scopes; less_than(v, four) -> small; scale(v) -> b {bias=3.0}\n"
                "conditional_block(Cond=small, Input=v) -> Out=a, Scope=t {sub_block=2, is_scalar_condition=true}\n"
                "cast(small) -> mask {in_dtype=bool, out_dtype=int32}; select_input([b, a], mask) -> v\n"
                "lod_array_length(seen) -> n; write_to_array(v, n) -> seen; less_than(v, limit) -> go\n"
                "block 2 parent=1\n"
                "scale(v) -> a {scale=2.0}"));
    assert_gives(program, VALUES(1), "y", VALUES(2, 4, 7, 10));
}

static void a_written_weight_is_overwritten(void **state) {
    const pt_program *program =
        parse_program(*state, "weight w: fp32[1]; scale(w) -> w {bias=1.0}; assign(w) -> y; output y");
    assert_contains(pir_text(program), "\"1.assign_out_\"");
    assert_contains(program_text(there_and_back(program)), ") -> w\n");
}

static void frozen_statistics_are_not_overwritten(void **state) {
    const pt_program *program =
        parse_program(*state, "input x: fp32[2]; weight s: fp32[1]\n"
                              "fake_quantize_moving_average_abs_max(x, s) -> y, s {is_test=true}; output y");
    assert_null(strstr(pir_text(program), "assign_out_"));
}

static void a_test_run_still_writes_its_result_to_a_weight(void **state) {
    const pt_program *program =
        parse_program(*state, "input x: fp32[2]; weight w: fp32[2]; dropout(x) -> w {is_test=true}; output w");
    assert_contains(pir_text(program), "assign_out_");
}

/* Paddle 2's matmul_v2 would drop the offsets. */
static void sequences_come_back_ragged(void **state) {
    const char *back = program_text(
        there_and_back(parse_program(*state, "input x: fp32[?, 2] lod=1; input d: fp32[?, 2]; weight w: fp32[2, 2]\n"
                                             "mul(x, w) -> a; tanh(a) -> b; sequence_pool(b) -> y: fp32[?, 2]\n"
                                             "mul(x, w) -> beside; mul(d, w) -> dense; output y, beside, dense")));
    assert_contains(back, "input x: fp32[?, 2] lod=1\ninput d: fp32[?, 2]\n");
    assert_contains(back, "matmul(x, w) -> beside: fp32[?, 2] lod=1\n");
    assert_contains(back, "matmul_v2(d, w) -> dense: fp32[?, 2]\n");
    assert_null(strstr(back, "matmul_v2(x"));
}

/* Each block names the next, though all say that they lie in block 0. */
static void a_long_chain_of_blocks_is_refused_by_its_depth(void **state) {
    enum { BLOCKS = 5000, MOST_BYTES_A_BLOCK = 6000 };
    pt_text text = {.arena = *state};
    pt_text_add(&text, "input c: bool[1]; var s: scopes\n");
    for (int block = 1; block <= BLOCKS; block++)
        pt_text_printf(&text,
                       "conditional_block(Cond=c) -> Scope=s {sub_block=%d, is_scalar_condition=true}\nblock %d\n",
                       block, block);
    const pt_program *program = parse_program(*state, text.at);
    struct rusage before, after;
    pt_error error;
    getrusage(RUSAGE_SELF, &before);
    assert_refused(pt_pir_print(*state, program, &(pt_bytes){0}, &error), error, "nested more than 200 deep");
    getrusage(RUSAGE_SELF, &after);
#ifndef __SANITIZE_ADDRESS__ /* which holds on to freed memory */
    assert_true((after.ru_maxrss - before.ru_maxrss) * 1024 < (long)BLOCKS * MOST_BYTES_A_BLOCK);
#endif
}

static void old_ops_feed_one_another(void **state) {
    pt_program *program = there_and_back(
        parse_program(*state, "input x: int64[?, 1]; weight table: fp32[2, 2]; weight w: fp32[2, 1]\n"
                              "lookup_table(W=table, Ids=x) -> rows {is_sparse=true}; mul(rows, w) -> y; output y"));
    give_weight(program, "table", VALUES(1, 2, 3, 4));
    give_weight(program, "w", VALUES(10, 1));
    assert_gives(program, VALUES(1, 0), "y", VALUES(34, 12));
}

static void extreme_numbers_survive(void **state) {
    const pt_program *program =
        parse_program(*state, "input x: fp32[1]; scale(x) -> y {scale=nan, bias=-inf}; output y\n"
                              "fill_constant() -> n {dtype=int64, str_value=\"1152921504606846977\"}; output n");
    assert_contains(pir_text(program), "\"VD\":\"NAN\"");
    const char *back = program_text(there_and_back(program));
    assert_contains(back, "bias=-inf");
    assert_contains(back, "str_value=\"1152921504606846977\"");
}

static void an_unknown_op_survives_only_as_pir(void **state) {
    pt_program *program = read_pir(
        *state,
        pir_file(*state, DATA(1, "x", ROW) OP("0.combine", USE(1) "," USE(1), "", DEF(2, "{'#':'0.t_vec','D':[]}"))
                             OP("1.novel", USE(2) "," USE(0), ATTR("k", "1.a_new", "[1.5]"),
                                DEF(3, ROW) "," DEF(4, "{'#':'NULL'}"))
                                 OP("1.relu", USE(3), ATTR("slope", "0.a_f32", "2"), DEF(5, ROW)) FETCH(5, "y", 0)));
    const char *json = pir_text(there_and_back(program));
    assert_contains(
        json,
        "{\"#\":\"1.novel\",\"I\":[{\"%\":2},{\"%\":0}],\"A\":[{\"AT\":{\"#\":\"1.a_new\",\"D\":[1.5]},\"N\":\"k\"}]");
    assert_contains(json, "{\"#\":\"NULL\"}");
    pt_error error;
    assert_refused(pt_model_print(*state, program, PT_FORMAT_PROGRAM_DESC, &(pt_bytes){0}, &error), error,
                   "cannot express these ops: pir:1.novel, pir:1.relu (attribute slope is unknown)");
}

static void an_op_that_the_record_cannot_hold_stays_untranslated(void **state) {
#define TOO_LARGE                                      \
    ATTR("shape", "0.a_array", "[" ITEM("i32", 1) "]") \
    "," DTYPE("int32") "," ATTR("values", "0.a_array", "[" ITEM("f64", 1e30) "]")
    const char *cases[][2] = {
        {OP("1.assign_value", "", TOO_LARGE, DEF(2, TENSOR("i32", "[1]"))), "int32_values does not fit"},
        {DATA(1, "x", ROW) OP("1.round", USE(1), ATTR("decimals", "1.a_new", "2"), DEF(2, ROW)),
         "decimals has an unusual"},
    };
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_refused(pt_pir_check_translated(read_pir(*state, pir_file(*state, cases[i][0])), &error), error,
                       cases[i][1]);
}

static void every_op_that_pir_lacks_is_named(void **state) {
    const pt_program *program =
        parse_program(*state, "input x: fp32[2]; novel(X=x) -> Out=a: fp32[2]; novel(X=a) -> Out=b: fp32[2]\n"
                              "hard_swish(b) -> c {offset=1.0}; relu(c) -> d; output d");
    pt_error error;
    assert_refused(pt_pir_print(*state, program, &(pt_bytes){0}, &error), error,
                   "PIR cannot express these ops: novel, hard_swish (with this value of offset)");
}

static void damage_is_located(void **state) {
    const char *cases[][2] = {
        {DATA(1, "x", ROW) "{'#':,", "line 2, column"},
        {DATA(1, "x", ROW) OP("1.relu", USE(2), "", DEF(2, ROW)), "op 1 (1.relu): operand 0 is not defined"},
        {DATA(1, "x", ROW) OP("1.relu", USE(1), "", DEF(1, ROW)),
         "op 1 (1.relu): the number of a result is already taken"},
        {DATA(1, "x", ROW) DATA(2, "x", ROW), "op 1 (1.data): the name \"x\" is empty or used twice"},
        {DATA(1, "x", TENSOR("f7", "[]")), "is no dense tensor of a known element type"},
        {DATA(1, "x", FLAG) OP("1.if", USE(1), "", ""), "op 1 (1.if): region 0: a region has to be one block"},
        {DATA(1, "x", ROW) OP("0.slice", USE(1), ATTR("index", "0.a_i32", "-1"), DEF(2, ROW)), "more than the tuple's"},
        {DATA(1, "x", ROW) FETCH(1, "y", 4294967296), "an output cannot have the position 4294967296"},
        {"{'#':'p','A':[0,1,1,'w'],'O':" DEF(1, ROW) ",'OA':[null,0,1]},", "the flags of \"w\" should be 0 or 1"},
    };
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_refused(pt_model_parse(*state, pir_file(*state, cases[i][0]), NULL, &error), error, cases[i][1]);
}

static bool survives(const op_case *source, bool backward, pt_bytes json, pt_error *error) {
    pt_program *program = pt_pir_parse(source->arena, json, error);
    op_case checked = op_case_copy(source), result;
    PT_EACH(input, checked.inputs)
        input->has_grad &= input->grad.kind != PT_VALUE_NONE;
    PT_EACH(output, checked.outputs)
        output->has_grad &= backward;
    return program && pt_pir_check_translated(program, error) &&
           op_case_run_program(&checked, program, backward, &result, error) &&
           (source->random.slot || op_case_compare(&checked, &result, backward, error));
}

/* tests/conformance/through_pir.py runs the same files in Paddle. */
static void check_recorded_cases(pt_arena *arena, bool backward) {
    op_cases cases = recorded_cases(arena);
    pt_error error;
    size_t spelled = 0, written = 0, failures = 0;
    PT_EACH(each, cases) {
        pt_bytes json;
        if (each->covered_by || !pt_pir_column_of(each->def->type).name || (backward && !each->has_gradient))
            continue;
        spelled++;
        if (!op_case_print_pir(each, backward, &json, &error))
            continue;
        written++;
        if (!survives(each, backward, json, &error)) {
            print_error("%s (%s): %s\n", each->def->type, each->name, error.message);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
    assert_true(written > spelled * 9 / 10);
}

static void recorded_cases_survive(void **state) {
    check_recorded_cases(*state, false);
}

static void recorded_gradients_survive(void **state) {
    check_recorded_cases(*state, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(constant_operands_become_attributes),
        TEST(names_and_order_survive),
        TEST(each_op_has_the_attributes_of_its_results),
        TEST(an_in_place_op_changes_its_operand),
        TEST(a_detached_value_shares_its_memory),
        TEST(a_declared_type_counts_only_if_the_op_asks_for_it),
        TEST(ops_that_paddle_2_lacks_are_written_out),
        TEST(a_tensor_that_is_only_filled_is_dropped),
        TEST(differences_between_releases_are_translated),
        TEST(loop_values_are_assigned_at_once),
        TEST(branches_within_a_loop_keep_their_meaning),
        TEST(a_written_weight_is_overwritten),
        TEST(frozen_statistics_are_not_overwritten),
        TEST(a_test_run_still_writes_its_result_to_a_weight),
        TEST(sequences_come_back_ragged),
        TEST(a_long_chain_of_blocks_is_refused_by_its_depth),
        TEST(old_ops_feed_one_another),
        TEST(extreme_numbers_survive),
        TEST(an_unknown_op_survives_only_as_pir),
        TEST(an_op_that_the_record_cannot_hold_stays_untranslated),
        TEST(every_op_that_pir_lacks_is_named),
        TEST(damage_is_located),
        TEST(recorded_cases_survive),
        TEST(recorded_gradients_survive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
