/* The passes fix-casts and grad-casts, on programs with one defect each. */
#include "support/programs.h"

/* Paddle's backward pass for a product whose result is widened. The arguments are the types that a defect changes. */
static pt_program *widened(pt_arena *arena, const char *forward_in, const char *backward_in, const char *gradient) {
    return parse_program(arena, pt_format(arena,
                                          "input x: fp32[2, 2]; weight w: fp32[2, 2]; matmul_v2(x, w) -> h\n"
                                          "cast(h) -> d {in_dtype=%s, out_dtype=fp64}; mean(d) -> loss\n"
                                          "fill_constant() -> loss@GRAD {value=1.0, dtype=fp64, op_role=257}\n"
                                          "mean_grad(d, loss@GRAD) -> d@GRAD {op_role=1}\n"
                                          "cast(d@GRAD) -> h@GRAD: %s[2, 2] {in_dtype=%s, out_dtype=%s, op_role=1}\n"
                                          "matmul_v2_grad(x, w, h@GRAD) -> Y@GRAD=w@GRAD: fp32[2, 2] {op_role=1}",
                                          forward_in, gradient, backward_in, gradient));
}

static const char *fix(pt_program *program) {
    assert_string_not_equal(program_errors(program), "");
    const char *report = apply_passes(program, "fix-casts,grad-casts");
    assert_string_equal(program_errors(program), "");
    return report;
}

static void each_defect_is_undone(void **state) {
    pt_program *correct = widened(*state, "fp32", "fp64", "fp32");
    const char *text = program_text(correct);
    assert_null(strstr(apply_passes(correct, "fix-casts,grad-casts"), "is now"));
    assert_string_equal(program_text(correct), text);
    static const char *const defects[][4] = {
        {"fp16", "fp64", "fp32", "op 2 (cast): in_dtype is now float32 like \"h\", not float16"},
        {"fp32", "fp32", "fp32", "in_dtype is now float64 like \"d@GRAD\""},
        {"fp32", "fp64", "fp64", "\"h@GRAD\" is now float32 like \"h\", not float64"},
        {"fp16", "fp64", "fp16", "out_dtype is now float32"},
    };
    for (size_t i = 0; i < PT_COUNT(defects); i++) {
        pt_program *broken = widened(*state, defects[i][0], defects[i][1], defects[i][2]);
        assert_contains(fix(broken), defects[i][3]);
        assert_string_equal(program_text(broken), text);
    }
}

static void declarations_downstream_follow_out_dtype(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp32[2]; cast(x) -> h: fp32[2] {in_dtype=fp32, out_dtype=fp16}\n"
                              "relu(h) -> r; cast(r) -> y {in_dtype=fp32, out_dtype=fp32}; output y");
    fix(program);
    assert_contains(program_text(program),
                    "relu(h) -> r: fp16[2]\ncast(r) -> y: fp32[2] {in_dtype=fp16, out_dtype=fp32}");
}

static void a_false_declaration_gives_way_to_a_true_in_dtype(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[2, 3]; arg_max(x) -> i: fp32[2] {axis=1}\n"
                                                "cast(i) -> y {in_dtype=int64, out_dtype=int32}; output y");
    apply_passes(program, "fix-casts");
    assert_int_equal(find_var(program, "i")->dtype, PT_INT64);
    assert_contains(program_text(program), "{in_dtype=int64, out_dtype=int32}");
}

static void a_gradient_op_follows_a_forward_op_that_was_lowered(void **state) {
    pt_program *program = parse_program(
        *state, "input x: fp32[2, 2]; input g: fp16[2, 2]; cast(x) -> low {in_dtype=fp32, out_dtype=fp16}\n"
                "matmul_v2(low, low) -> y; assign(g) -> y@GRAD {op_role=1}\n"
                "matmul_v2_grad(x, x, y@GRAD) -> x@GRAD@RENAME@block0@0: fp16[2, 2], x@GRAD@RENAME@block0@1: fp16[2, "
                "2] {op_role=1}\n"
                "sum([x@GRAD@RENAME@block0@0, x@GRAD@RENAME@block0@1]) -> x@GRAD {op_role=1}");
    fix(program);
    assert_contains(program_text(program), "matmul_v2_grad(low, low, y@GRAD)");
    assert_int_equal(count_ops(program, "cast"), 3);
    pt_named_tensors inputs = NO_INPUTS;
    set_input(&inputs, program, "x", VALUES(1, 2, 3, 4));
    set_input(&inputs, program, "g", VALUES(1, 1, 1, 1));
    const pt_tensor *gradient = run_program(program, inputs, "x@GRAD");
    assert_int_equal(gradient->dtype, PT_FP32);
    assert_memory_equal(gradient->data, ((float[]){7, 11, 9, 13}), 4 * sizeof(float));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_defect_is_undone),
        TEST(declarations_downstream_follow_out_dtype),
        TEST(a_false_declaration_gives_way_to_a_true_in_dtype),
        TEST(a_gradient_op_follows_a_forward_op_that_was_lowered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
