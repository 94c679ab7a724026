/* The AMP pass on inference programs: text in, text out. */
#include "ir/weight.h"
#include "support/folder.h"
#include "support/programs.h"

static const char network[] = "input x: fp32[?, 8]; weight w: fp32[8, 8]; weight b: fp32[8]; weight v: fp32[8, 4]\n"
                              "matmul_v2(x, w) -> h; elementwise_add(h, b) -> a; relu(a) -> r\n"
                              "softmax(r) -> p; matmul_v2(p, v) -> y; output y";

static pt_program *weighted(pt_arena *arena, const char *text) {
    pt_program *program = parse_program(arena, text);
    give_random_weights(program, 1);
    return program;
}

static const char *amp(pt_program *program, const char *options) {
    return apply_passes(program, pt_format(program->arena, "amp{samples=none%s%s}", *options ? "," : "", options));
}

static pt_dtype dtype_of(const pt_program *program, const char *name) {
    return find_var(program, name)->dtype;
}

/* Rewrites the program, and checks that it then computes nearly the same and that a second run changes nothing. */
static pt_program *lowered(pt_arena *arena, const char *text, const char *options) {
    pt_program *original = weighted(arena, text), *program = weighted(arena, text);
    amp(program, options);
    const char *once = program_text(program);
    amp(program, options);
    assert_string_equal(program_text(program), once);
    pt_named_tensors inputs = random_inputs(original, 2);
    assert_true(relative_error(run_program(program, inputs, NULL), run_program(original, inputs, NULL)) < 2e-2);
    return program;
}

static void o1_keeps_softmax_and_the_interface(void **state) {
    assert_string_equal(program_text(lowered(*state, network, "")),
                        "input x: fp32[?, 8]\n"
                        "weight w: fp16[8, 8]\n"
                        "weight b: fp16[8]\n"
                        "weight v: fp16[8, 4]\n"
                        "cast(x) -> x.cast_fp16: fp16[?, 8] {in_dtype=fp32, out_dtype=fp16}\n"
                        "matmul_v2(x.cast_fp16, w) -> h: fp16[?, 8]\n"
                        "elementwise_add(h, b) -> a: fp16[?, 8]\n"
                        "relu(a) -> r: fp16[?, 8]\n"
                        "cast(r) -> r.cast_fp32: fp32[?, 8] {in_dtype=fp16, out_dtype=fp32}\n"
                        "softmax(r.cast_fp32) -> p: fp32[?, 8]\n"
                        "cast(p) -> p.cast_fp16: fp16[?, 8] {in_dtype=fp32, out_dtype=fp16}\n"
                        "matmul_v2(p.cast_fp16, v) -> y.cast_fp16: fp16[?, 4]\n"
                        "cast(y.cast_fp16) -> y: fp32[?, 4] {in_dtype=fp16, out_dtype=fp32}\n"
                        "output y\n");
}

static void od_lowers_only_products_and_o2_all(void **state) {
    const pt_program *least = lowered(*state, network, "level=OD"),
                     *most = lowered(*state, network, "level=O2,dtype=bf16");
    assert_int_equal(dtype_of(least, "h"), PT_FP16);
    assert_int_equal(dtype_of(least, "a"), PT_FP32);
    assert_int_equal(dtype_of(least, "b"), PT_FP32);
    assert_int_equal(dtype_of(most, "p"), PT_BF16);
    assert_int_equal(count_ops(most, "cast"), 2);
}

static void weights_round_to_nearest_even(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp32[1, 5]; weight w: fp32[5, 1]; matmul_v2(x, w) -> y; output y");
    give_weight(program, "w", VALUES(2049, 2051, 2049.5, 0, 0));
    assert_contains(amp(program, ""), "weights: 20 B -> 10 B (50%)");
    uint16_t bits[3];
    pt_weight_read(find_var(program, "w")->weight, 0, 3, bits);
    assert_memory_equal(bits, ((uint16_t[]){0x6800, 0x6802, 0x6801}), sizeof bits);
}

static void absent_weights_are_cast_in_the_program(void **state) {
    pt_program *program = parse_program(*state, network);
    assert_contains(amp(program, ""), "there are no weights here");
    assert_int_equal(dtype_of(program, "w"), PT_FP32);
    assert_contains(program_text(program), "matmul_v2(x.cast_fp16, w.cast_fp16)");
}

static void a_table_is_stored_low_though_its_rows_are_wanted_in_fp32(void **state) {
    const pt_program *program = lowered(*state,
                                        "input ids: int64[2]; weight table: fp32[5000, 8]\n"
                                        "lookup_table_v2(Ids=ids, W=table) -> rows; softmax(rows) -> y; output y",
                                        "");
    assert_int_equal(dtype_of(program, "table"), PT_FP16);
}

static void the_target_decides_which_kernels_exist(void **state) {
    const char *text = "input x: fp32[2, 4]; weight w: fp32[4, 4]; fc(x, w) -> h; relu(h) -> y; output y";
    pt_program *program = weighted(*state, text);
    const char *report = amp(program, "dtype=bf16,low=fc");
    assert_contains(report, "the target has no 16-bit kernel: 1 fc");
    assert_contains(report, "1 of the ops that --low names cannot run in 16 bits");
    assert_int_equal(count_ops(program, "cast"), 0);
    assert_int_equal(dtype_of(lowered(*state, text, "dtype=bf16,target=native"), "h"), PT_BF16);
}

static void patterns_override_by_type_name_and_glob(void **state) {
    assert_int_equal(dtype_of(lowered(*state, network, "low=softmax"), "p"), PT_FP16);
    assert_int_equal(count_ops(lowered(*state, network, "keep=matmul*"), "cast"), 0);
    const pt_program *by_weight = lowered(*state, network, "keep=w,low=matmul_v2");
    assert_int_equal(dtype_of(by_weight, "h"), PT_FP32);
    assert_int_equal(dtype_of(by_weight, "v"), PT_FP16);
    assert_int_equal(dtype_of(lowered(*state, network, "keep=matmul_v2,low=h"), "h"), PT_FP16);
    const pt_program *stored = lowered(*state, network, "keep=h,store-low=w");
    assert_contains(program_text(stored), "matmul_v2(x, w.cast_fp32)");
}

static void a_pattern_that_matches_nothing_is_refused(void **state) {
    pt_error error;
    assert_refused(try_passes(weighted(*state, network), "amp{keep=sofmax}", &error), error,
                   "\"sofmax\" matches no op type");
    assert_contains(error.hint, "did you mean \"softmax\"");
    assert_refused(try_passes(weighted(*state, network), "amp{dtype=int8}", &error), error, "should be fp16 or bf16");
    assert_int_equal(error.status, PT_MISUSED);
}

static const char *with_policy(pt_arena *arena, const char *json) {
    const char *path =
        put_file(make_test_folder(arena), "policy.json", (pt_bytes){(const uint8_t *)json, strlen(json)});
    return pt_format(arena, "amp{samples=none,dtype=bf16,policy=\"%s\"}", path);
}

static void a_policy_file_does_what_options_do(void **state) {
    pt_program *program = weighted(*state, network);
    apply_passes(program,
                 with_policy(*state, "\xef\xbb\xbf{\"dtype\": \"fp16\", \"low\": \"softmax\",\r\n"
                                     "\"keep\": [{\"match\": \"h\", \"why\": \"a test\"}], \"progtool_policy\": 1}"));
    assert_int_equal(dtype_of(program, "h"), PT_FP32);
    assert_int_equal(dtype_of(program, "p"), PT_BF16);
    static const char *const faulty[][2] = {{"{\"progtool_policy\": 1, \"kep\": []\n", "policy.json: line 2"},
                                            {"{\"progtool_policy\": 1, \"kep\": \"h\"}", "\"kep\" is no setting"},
                                            {"{\"progtool_policy\": 2}", "needs a later progtool"},
                                            {"[]", "this is no policy"}};
    for (size_t i = 0; i < PT_COUNT(faulty); i++) {
        pt_error error;
        assert_refused(try_passes(weighted(*state, network), with_policy(*state, faulty[i][0]), &error), error,
                       faulty[i][1]);
        assert_int_equal(error.status, PT_FAILED);
    }
}

static void the_interface_is_lowered_on_request(void **state) {
    pt_program *program = weighted(*state, network);
    amp(program, "io=low,level=O2");
    assert_int_equal(dtype_of(program, "x"), PT_FP16);
    assert_int_equal(dtype_of(program, "y"), PT_FP16);
    assert_int_equal(count_ops(program, "cast"), 0);
}

static void a_users_cast_keeps_its_meaning(void **state) {
    const pt_program *program =
        lowered(*state,
                "input x: fp32[2, 4]; weight w: fp32[4, 4]; weight u: fp64[4, 4]; matmul_v2(x, w) -> h\n"
                "cast(h) -> d {in_dtype=fp32, out_dtype=fp64}; matmul_v2(d, u) -> y; output y",
                "");
    assert_contains(program_text(program), "cast(h) -> d: fp64[2, 4] {in_dtype=fp16, out_dtype=fp64}\nmatmul_v2(d, u)");
}

static void an_overwritten_variable_is_cast_again(void **state) {
    const pt_program *program = lowered(*state,
                                        "input x: fp32[2, 4]; weight w: fp32[4, 4]; matmul_v2(x, w) -> a\n"
                                        "softmax(a) -> x; matmul_v2(x, w) -> b; elementwise_add(a, b) -> y; output y",
                                        "");
    assert_contains(program_text(program), "matmul_v2(x.cast_fp16_1, w)");
}

static void new_names_avoid_those_in_use(void **state) {
    const pt_program *program = lowered(*state,
                                        "input x: fp32[2, 2]; softmax(x) -> x.cast_fp16; matmul_v2(x, x) -> h\n"
                                        "elementwise_add(h, x.cast_fp16) -> y; output y",
                                        "");
    assert_int_equal(dtype_of(program, "x.cast_fp16"), PT_FP32);
    assert_int_equal(dtype_of(program, "x.cast_fp16_1"), PT_FP16);
}

static void an_unknown_op_keeps_its_operands(void **state) {
    pt_program *program = weighted(*state, "input x: fp32[2, 4]; weight w: fp32[4, 4]; matmul_v2(x, w) -> h\n"
                                           "custom(X=h) -> Out=c: fp32[2, 4]; matmul_v2(c, w) -> y; output y");
    assert_contains(amp(program, "level=O2"), "unknown to progtool: 1 custom");
    assert_contains(program_text(program), "custom(X=h) -> Out=c: fp32[2, 4]");
    assert_int_equal(dtype_of(program, "h"), PT_FP32);
}

static void a_constant_follows_with_its_dtype_attribute(void **state) {
    const pt_program *program =
        lowered(*state,
                "input x: fp32[2, 2]; matmul_v2(x, x) -> h; fill_any_like(h) -> ones {value=1.0}\n"
                "fill_any_like(h) -> wide {value=2.0}; fill_constant() -> half {shape=[2, 2], value=0.5}\n"
                "elementwise_add(h, half) -> a; matmul_v2(a, ones) -> b; softmax(wide) -> s\n"
                "elementwise_add(b, s) -> y; output y",
                "");
    assert_int_equal(dtype_of(program, "half"), PT_FP16);
    assert_int_equal(dtype_of(program, "ones"), PT_FP16);
    assert_contains(program_text(program), "fill_any_like(h) -> wide: fp32[2, 2] {value=2.0, dtype=fp32}");
}

static void a_mask_that_an_old_file_declares_fp32_gets_its_true_type(void **state) {
    const pt_program *program =
        lowered(*state,
                "input x: fp32[2, 2]; matmul_v2(x, x) -> h\n"
                "dropout(h) -> Out=d, Mask=mask: fp32[2, 2] {is_test=true}; matmul_v2(d, d) -> y; output y",
                "");
    assert_int_equal(dtype_of(program, "mask"), PT_UINT8);
    assert_int_equal(count_ops(program, "cast"), 2);
}

static void an_op_with_an_fp32_result_reads_fp32(void **state) {
    const pt_program *program = lowered(*state,
                                        "input x: fp32[2, 2]; input label: int64[2, 1]; matmul_v2(x, x) -> h\n"
                                        "top_k_v2(h) -> Out=best, Indices=guess {k=1}; accuracy(best, guess, label) -> "
                                        "share, correct, total; output share",
                                        "");
    assert_contains(program_text(program), "accuracy(best.cast_fp32, guess, label)");
}

static const char loop[] =
    "input x: fp32[2, 4]; input w: fp32[4, 4]; var steps: scopes\n"
    "fill_constant() -> i {shape=[1], dtype=int64}; fill_constant() -> n {shape=[1], dtype=int64, value=3.0}\n"
    "less_than(i, n) -> more; matmul_v2(x, x) -> g {trans_x=true}; softmax(x) -> h\n"
    "while([h, w, g, i, n], more) -> [h, i, more], steps {sub_block=1}; matmul_v2(h, g) -> y; output y\n"
    "block 1 parent=0\n"
    "matmul_v2(h, w) -> p; softmax(p) -> h; increment(i) -> i; less_than(i, n) -> more";

static void invariant_casts_leave_a_loop_and_others_stay(void **state) {
    const char *text = program_text(lowered(*state, loop, ""));
    const char *body = strstr(text, "block 1");
    assert_contains(text, "while([h, w, g, i, n, w.cast_fp16], more)");
    assert_true(strstr(text, "cast(w)") < strstr(text, "while("));
    assert_null(strstr(body, "cast(w)"));
    assert_contains(body, "matmul_v2(h");
}

static void branches_join_in_one_precision(void **state) {
    const pt_program *program = lowered(
        *state,
        "input x: fp32[2, 2]; input c: bool[1]; var a: fp32[2, 2]; var b: fp32[2, 2]; var s: scopes; var t: scopes\n"
        "conditional_block([c], [x]) -> [a], s {sub_block=1, is_scalar_condition=true}; logical_not(c) -> d\n"
        "conditional_block([d], [x]) -> [b], t {sub_block=2, is_scalar_condition=true}\n"
        "cast(c) -> mask {in_dtype=bool, out_dtype=int32}; select_input([b, a], mask) -> j: fp32[2, 2]; matmul_v2(j, "
        "j) -> y; "
        "output y\n"
        "block 1 parent=0\nmatmul_v2(x, x) -> p; assign(p) -> a\n"
        "block 2 parent=0\nsoftmax(x) -> q; assign(q) -> b",
        "");
    assert_int_equal(dtype_of(program, "a"), PT_FP16);
    assert_int_equal(dtype_of(program, "b"), PT_FP16);
    assert_int_equal(dtype_of(program, "q"), PT_FP32);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(o1_keeps_softmax_and_the_interface),
        TEST(od_lowers_only_products_and_o2_all),
        TEST(weights_round_to_nearest_even),
        TEST(absent_weights_are_cast_in_the_program),
        TEST(a_table_is_stored_low_though_its_rows_are_wanted_in_fp32),
        TEST(the_target_decides_which_kernels_exist),
        TEST(patterns_override_by_type_name_and_glob),
        TEST(a_pattern_that_matches_nothing_is_refused),
        TEST(a_policy_file_does_what_options_do),
        TEST(the_interface_is_lowered_on_request),
        TEST(a_users_cast_keeps_its_meaning),
        TEST(an_overwritten_variable_is_cast_again),
        TEST(new_names_avoid_those_in_use),
        TEST(an_unknown_op_keeps_its_operands),
        TEST(a_constant_follows_with_its_dtype_attribute),
        TEST(a_mask_that_an_old_file_declares_fp32_gets_its_true_type),
        TEST(an_op_with_an_fp32_result_reads_fp32),
        TEST(invariant_casts_leave_a_loop_and_others_stay),
        TEST(branches_join_in_one_precision),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
