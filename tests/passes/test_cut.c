#include "support/programs.h"

static const char two_layers[] =
    "input x: fp32[?, 4]; input z: fp32[?, 2]; weight v: fp32[4, 3]; weight w: fp32[3, 2]\n"
    "matmul_v2(x, v) -> h; relu(h) -> h; matmul_v2(h, w) -> t\n"
    "elementwise_add(t, z) -> y; output y; output t";

static pt_program *cut(pt_arena *arena, const char *text, const char *options) {
    pt_program *program = parse_program(arena, text);
    give_random_weights(program, 1);
    apply_passes(program, pt_format(arena, "cut{%s}", options));
    return program;
}

static void the_halves_compose(void **state) {
    pt_program *whole = cut(*state, two_layers, ""), *head = cut(*state, two_layers, "output=h");
    pt_program *tail = cut(*state, two_layers, "input=h");
    assert_string_equal(program_text(head), "input x: fp32[?, 4]\nweight v: fp32[4, 3]\n"
                                            "matmul_v2(x, v) -> h: fp32[?, 3]\nrelu(h) -> h\noutput h\n");
    assert_contains(program_text(tail),
                    "input z: fp32[?, 2]\ninput h: fp32[?, 3]\nweight w: fp32[3, 2]\nmatmul_v2(h, w)");
    assert_null(pt_block_find(tail->blocks.at[0], "v"));
    pt_named_tensors inputs = random_inputs(whole, 2);
    pt_named_tensor middle = {"h", *run_program(head, inputs, NULL)};
    PT_PUSH(*state, &inputs, middle);
    assert_true(relative_error(run_program(tail, inputs, NULL), run_program(whole, inputs, NULL)) == 0);
}

static void ports_are_added_dropped_and_renamed(void **state) {
    const char *text =
        program_text(cut(*state, two_layers, "add-output=h,drop=y,drop=z,rename=x=image,rename=t=logits,input=w"));
    assert_contains(text, "input image: fp32[?, 4]\ninput w: fp32[3, 2]\nweight v");
    assert_contains(text, "matmul_v2(h, w) -> logits: fp32[?, 2]\noutput logits\noutput h\n");
}

static void an_op_that_stays_does_not_overwrite_an_input(void **state) {
    pt_program *program =
        cut(*state, "input x: fp32[2]; split(x) -> [a, b] {num=2}; elementwise_sub(a, b) -> y; output y", "input=a");
    pt_named_tensors inputs = {0};
    set_input(&inputs, program, "x", VALUES(1, 2));
    set_input(&inputs, program, "a", VALUES(10));
    assert_true(element_at(run_program(program, inputs, NULL), 0) == 8);
}

static void shapes_are_inferred_again(void **state) {
    const char *text = "input x: fp32[1, 4, 6]; shape(x) -> s\n"
                       "slice(s) -> n {axes=[0], starts=[0], ends=[1]}\n"
                       "fill_constant() -> rest {shape=[1], dtype=int32, value=-1}\n"
                       "reshape2(X=x, ShapeTensor=[n, rest]) -> Out=f: fp32[1, 24]; relu(f) -> y\n"
                       "mystery(X=y) -> Out=u: fp32[1, 7]; output y; output u";
    const char *fixed = program_text(cut(*state, text, "shape=x=3x4x5"));
    assert_contains(fixed, "y: fp32[3, 20]");
    assert_contains(fixed, "u: fp32[?, ?]");
    assert_contains(program_text(cut(*state, text, "shape=x=?x4x6")), "y: fp32[?, ?]");
    assert_contains(program_text(cut(*state, text, "shape=x=1x4x6")), "u: fp32[1, 7]");
    assert_contains(program_text(cut(*state, two_layers, "shape=x=5x4")), "t: fp32[5, 2]");
}

static void training_becomes_inference(void **state) {
    pt_program *program =
        parse_program(*state, "var x: fp32[2, 4]; var label: fp32[2, 4]; weight w: fp32[4, 4] is_parameter\n"
                              "matmul_v2(x, w) -> h\n"
                              "dropout(x) -> d, Mask=mask {dropout_implementation=upscale_in_train}\n"
                              "elementwise_add(h, d) -> y; elementwise_mul(y, label) -> e; mean(e) -> loss");
    give_weight(program, "w", VALUES(0));
    apply_passes(program, "grad{loss=loss}");
    assert_contains(apply_passes(program, "cut{output=y}"), "put 1 op in test mode\ninputs: x [2, 4]\n");
    assert_int_equal(pt_program_op_count(program), 5);
    pt_named_tensors inputs = random_inputs(program, 1);
    assert_true(relative_error(run_program(program, inputs, NULL), &inputs.at[0].value) == 0);
}

static void impossible_cuts_are_refused(void **state) {
    static const char *const cases[][3] = {
        {two_layers, "output=hh", "there is no variable \"hh\""},
        {two_layers, "drop=x", "the outputs depend on \"x\""},
        {two_layers, "drop=h", "is no input or output"},
        {two_layers, "drop=y,drop=t", "no output"},
        {two_layers, "input=t,output=h", "no output depends on the input \"t\""},
        {two_layers, "rename=x=y", "the name \"y\" is taken"},
        {two_layers, "rename=x", "OLD=NEW"},
        {two_layers, "shape=x=2x5", "the new shapes do not fit: block 0, op 2 (matmul_v2)"},
        {two_layers, "shape=x=2y4", "a shape reads like"},
        {two_layers, "shape=h=2x3", "\"h\" is no input"},
        {"input x: fp32[1]; relu(x) -> t; exp(t) -> a; tanh(t) -> t; sum([a, t]) -> y; output y", "input=t",
         "op 2 (exp): it is needed, and reads \"t\" before that has its final value"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_error error;
        const char *pipeline = pt_format(*state, "cut{%s}", cases[i][1]);
        assert_refused(try_passes(parse_program(*state, cases[i][0]), pipeline, &error), error, cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_halves_compose),
        TEST(ports_are_added_dropped_and_renamed),
        TEST(an_op_that_stays_does_not_overwrite_an_input),
        TEST(shapes_are_inferred_again),
        TEST(training_becomes_inference),
        TEST(impossible_cuts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
