#include "ir/weight.h"
#include "ops/verify.h"
#include "support/programs.h"

#define INPUTS "input x: fp32[?, 4]; input h: fp16[?, 4]\n"

typedef struct fault_case {
    const char *rule, *program, *words;
} fault_case;

static const char *faults_of_rule(const pt_program *program, const char *rule, bool is_error) {
    pt_text text = {.arena = program->arena};
    pt_fault_list faults = pt_verify(program->arena, program, PT_FIND_ODDITIES_TOO);
    PT_EACH(fault, faults)
        if (pt_equal(fault->rule->name, rule) && fault->rule->is_error == is_error)
            pt_text_add_fault(&text, fault);
    return pt_text_string(&text);
}

static void errors_are_found_and_placed(void **state) {
    static const fault_case cases[] = {
        {"undeclared", "undeclared g; relu(g) -> x", "block 0, op 2 (relu): input X (\"g\") is not declared"},
        {"undeclared", "undeclared g; diag_v2(g) -> x", "input X (\"g\") is not declared"},
        {"unwritten", "var t: fp32[1]; output t", "op 2 (fetch): input X (\"t\") is never written"},
        {"unwritten", "var t: fp32[?, 4]; relu(t) -> y; relu(x) -> t", "(\"t\") is read before it is written"},
        {"unwritten", "var t: int64[1]; reduce_sum(x) -> y: fp32[?] {dim:var=t}", "attribute dim (\"t\") is never"},
        {"unwritten", "var t: fp32[1]; mystery() {b:block=1}; block 1; relu(t) -> y", "block 1, op 0 (relu)"},
        {"unwritten", "var t: fp32[?, 4]; relu(t) -> y; mystery() {b:block=1}; block 1; relu(x) -> t", "read before"},
        {"bad-operands", "matmul_v2(x) -> x", "input Y is missing"},
        {"bad-operands", "concat([x, @EMPTY@]) -> x", "item 1 of input X is missing"},
        {"bad-operands", "cast(x) -> x {in_dtype=fp32}", "attribute out_dtype is missing"},
        {"bad-operands", "scale(x) -> x {scale:string=\"2\"}", "attribute scale should be float"},
        {"mixed-types", "elementwise_add(x, h) -> y", "input Y (\"h\") is float16, but input X (\"x\") is float32"},
        {"mixed-types", "concat([x, x, h]) -> y", "(\"h\") is float16"},
        {"needs-fp32",
         "weight s: fp16[4]; weight m: fp32[4]; batch_norm(h, s, m, m, m) -> y, m, m, a: fp32[4], b: fp32[4]",
         "input Scale (\"s\") is float16, but has to stay float32"},
        {"stale-input-type", "cast(h) -> y {in_dtype=fp32, out_dtype=int64}",
         "op 2 (cast): in_dtype is float32, but its input \"h\" is float16"},
        {"output-type", "cast(x) -> y: fp32[?, 4] {in_dtype=fp32, out_dtype=bf16}", "out_dtype is bfloat16, but its"},
        {"output-type", "relu(h) -> y: fp32[?, 4]", "(\"y\") is declared as float32, but will be float16"},
        {"gradient-type", "relu(h) -> x@GRAD", "block 0: \"x@GRAD\" is float16, but its variable is float32"},
        {"bad-shapes", "weight w: fp32[3, 3]; relu(x) -> t: fp32[?, 3]; matmul_v2(t, w) -> y", "op 3 (matmul_v2)"},
        {"bad-block", "mystery() {sub_block:block=7}", "names block 7, which does not exist"},
        {"bad-block", "block 1; mystery() {sub_block:block=1}", "does not come after this one"},
        {"bad-block", "mystery() {b:block=1}; mystery() {b:block=1}; block 1",
         "op 3 (mystery): attribute b names block 1, which belongs to an earlier op"},
        {"bad-block", "block 1 forward=5", "block 1: it differentiates block 5"},
    };
    for (const fault_case *c = cases; c < cases + PT_COUNT(cases); c++)
        assert_contains(
            faults_of_rule(parse_program(*state, pt_format(*state, INPUTS "%s", c->program)), c->rule, true), c->words);
}

static void oddities_are_no_errors(void **state) {
    static const fault_case cases[] = {
        {"unknown-op", "mystery(X=x, Y=h) -> Out=y: int8[1]", "(mystery): this op is unknown"},
        {"unknown-input", "relu(X=x, Extra=x) -> y", "input Extra"},
        {"missing-attribute", "scale(x) -> y verbatim", "attribute bias is missing"},
        {"attribute-type", "scale(x) -> y {scale:int=2}", "attribute scale is int, where Paddle 2.6 has float"},
        {"false-type", "shape(x) -> y: fp32[2]", "declared as float32, but will be int32"},
        {"false-shape", "weight w: fp32[4, 4]; relu(x) -> t: fp32[?, 3]; matmul_v2(t, w) -> y: fp32[?, 4]",
         "(\"t\") is declared as [?, 3], but will be [?, 4]"},
        {"doubtful-shapes", "mystery() -> Out=t: fp32[9]; elementwise_add(x, t) -> y: fp32[?, 4]", "declared shapes"},
        {"conflicting-declarations", "var t: fp32[1]; var t: int32[1]", "both as float32 and as int32"},
    };
    for (const fault_case *c = cases; c < cases + PT_COUNT(cases); c++) {
        const pt_program *program = parse_program(*state, pt_format(*state, INPUTS "%s", c->program));
        assert_contains(faults_of_rule(program, c->rule, false), c->words);
        assert_string_equal(program_errors(program), "");
    }
}

static void sound_programs_pass(void **state) {
    static const char *const programs[] = {
        /* no feed ops, and an input that is overwritten */
        "var x: fp32[2]; relu(x) -> x",
        /* dimensions that nobody inferred */
        INPUTS "weight w: fp32[4, 4]; mystery() -> Out=t: fp32[]; matmul_v2(t, w) -> y: fp32[]",
        /* a value that only a branch writes, and whose shape that changes */
        INPUTS "input c: bool[1]; weight w: fp32[8, 8]; relu(x) -> t\n"
               "conditional_block(c, x) -> t {sub_block=1}; matmul_v2(t, w) -> y: fp32[?, 8]\n"
               "block 1; concat([x, x]) -> t {axis=1}",
        /* lists that are not in step, as Paddle writes them */
        INPUTS "input i: int64[1]; var s: scopes\n"
               "while_grad(X=x, Out=[i, x], StepScopes=s, Out@GRAD=x) -> X@GRAD=g: fp32[?, 4] {sub_block=1}; block 1",
        /* an optimizer that takes an fp32 gradient for a 16-bit weight */
        "weight p: fp16[2]; weight m: fp32[2]; weight b: fp32[1]; var g: fp32[2]\n"
        "adam(Param=p, Grad=g, LearningRate=b, Moment1=m, Moment2=m, Beta1Pow=b, Beta2Pow=b, MasterParam=m) -> "
        "ParamOut=p, Moment1Out=m, Moment2Out=m, Beta1PowOut=b, Beta2PowOut=b, MasterParamOut=m {multi_precision=true}",
    };
    for (size_t i = 0; i < PT_COUNT(programs); i++)
        assert_string_equal(program_errors(parse_program(*state, programs[i])), "");
}

static void weights_have_their_declared_type(void **state) {
    pt_program *program = parse_program(*state, "weight w: fp32[2]");
    give_random_weights(program, 1);
    assert_string_equal(program_errors(program), "");
    pt_var_set_dtype(find_var(program, "w"), PT_FP16);
    assert_contains(program_errors(program), "\"w\" is declared as float16 [2], but stored as float32 [2]");
}

static const pt_fault *fault_since(const pt_program *program, pt_fault_list before) {
    return pt_new_fault(program->arena, before, pt_verify(program->arena, program, PT_FIND_ERRORS));
}

static void a_fault_that_moved_is_not_new(void **state) {
    pt_program *program = parse_program(*state, INPUTS "var unset: fp32[4]; relu(h) -> a: fp32[?, 4]\n"
                                                       "tanh(unset) -> b; exp(unset) -> c");
    pt_fault_list before = pt_verify(*state, program, PT_FIND_ERRORS);
    assert_int_equal(before.count, 2);
    pt_op **last = &program->blocks.at[0]->ops.at[program->blocks.at[0]->ops.count - 1], *relu = last[-2];
    last[-2] = *last;
    *last = relu;
    pt_var_rename(find_var(program, "a"), "renamed");
    assert_null(fault_since(program, before));
}

static void a_new_fault_cannot_hide_behind_a_mended_one(void **state) {
    pt_program *program = parse_program(*state, INPUTS "relu(h) -> a: fp32[?, 4]; relu(h) -> b");
    pt_fault_list before = pt_verify(*state, program, PT_FIND_ERRORS);
    pt_var_set_dtype(find_var(program, "a"), PT_FP16);
    assert_null(fault_since(program, before));
    pt_var_set_dtype(find_var(program, "b"), PT_FP32);
    assert_non_null(fault_since(program, before));
    assert_string_equal(fault_since(program, before)->variable, "b");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(errors_are_found_and_placed),   TEST(oddities_are_no_errors),
        TEST(sound_programs_pass),           TEST(weights_have_their_declared_type),
        TEST(a_fault_that_moved_is_not_new), TEST(a_new_fault_cannot_hide_behind_a_mended_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
