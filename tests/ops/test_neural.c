/* What the recorded cases of the norms, losses and quantizers cannot show. */
#include "interp/session.h"
#include "progtool/progtool.h"
#include "support/programs.h"

#include <math.h>

static pt_named_tensors inputs_with(const pt_program *program, const char *name, pt_floats values) {
    pt_named_tensors inputs = random_inputs(program, 1);
    set_input(&inputs, program, name, values);
    return inputs;
}

static void layer_norm_keeps_its_digits_far_from_zero(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp32[1, 2]; layer_norm(x) -> y, m, v {epsilon=0.0}; output y");
    const pt_tensor *y = run_program(program, inputs_with(program, "x", VALUES(1e7, 1e7 + 2)), "y");
    assert_true(element_at(y, 0) == -1 && element_at(y, 1) == 1);
}

static void softmax_takes_masks_and_passes_nan_on(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[2, 3]; softmax(x) -> y; output y");
    const pt_tensor *y = run_program(program, inputs_with(program, "x", VALUES(3e38, -INFINITY, 3e38, 1, NAN, 2)), "y");
    assert_true(element_at(y, 0) == 0.5 && element_at(y, 1) == 0);
    assert_true(isnan(element_at(y, 3)) && isnan(element_at(y, 5)));
}

static void cross_entropy2_has_its_own_gradient_op(void **state) {
    pt_program *program = parse_program(*state, "weight p: fp32[1, 2]; input label: int64[1, 1]\n"
                                                "cross_entropy2(p, label) -> y, xs, match; mean(y) -> loss");
    give_weight(program, "p", VALUES(0.75, 0.25));
    apply_passes(program, "grad{loss=loss}");
    assert_int_equal(count_ops(program, "cross_entropy_grad2"), 1);
    const pt_tensor *grad = run_program(program, inputs_with(program, "label", VALUES(1)), "p@GRAD");
    assert_true(element_at(grad, 0) == 0 && element_at(grad, 1) == -4);
}

static void the_gradient_goes_straight_through_rounding(void **state) {
    pt_program *program =
        parse_program(*state, "weight w: fp32[4]; fake_quantize_dequantize_abs_max(w) -> y, s; mean(y) -> loss");
    give_random_weights(program, 1);
    apply_passes(program, "grad{loss=loss}");
    assert_int_equal(count_ops(program, "stright_throuth_estimator_grad"), 1);
    assert_true(element_at(run_program(program, NO_INPUTS, "w@GRAD"), 3) == 0.25);
}

static void an_observer_in_inference_leaves_its_scale(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp32[2]; weight s: fp32[1]\n"
                              "moving_average_abs_max_scale(X=x) -> Out=y, OutScale=s {is_test=true}\n"
                              "elementwise_mul(y, s) -> z; output z");
    give_weight(program, "s", VALUES(3));
    assert_true(element_at(run_program(program, inputs_with(program, "x", VALUES(1, 2)), "z"), 1) == 6);
}

/* Each sequence passes its one input through, doubled or dropped, and its gradient has to do the same. */
static void the_gradient_of_rnn_drops_what_the_forward_run_did(void **state) {
    pt_program *program = parse_program(
        *state,
        "weight x: fp64[1, 32, 1]; weight h: fp64[2, 32, 1]; weight w: fp64[1, 1]; weight b: fp64[1]\n"
        "rnn(Input=x, PreState=[h], WeightList=[w, w, w, w, b, b, b, b]) -> Out=y, State=[last], Reserve=r: uint8[?]"
        " {mode=\"RNN_RELU\", num_layers=2, hidden_size=1, input_size=1, dropout_prob=0.5}\n"
        "mean(y) -> loss");
    give_weight(program, "x", VALUES(1));
    give_weight(program, "w", VALUES(1));
    give_weight(program, "h", VALUES(0));
    give_weight(program, "b", VALUES(0));
    apply_passes(program, "grad{loss=loss}");
    const pt_tensor *y = run_program(program, NO_INPUTS, "y"), *grad = run_program(program, NO_INPUTS, "x@GRAD");
    int kept = 0;
    for (int i = 0; i < 32; i++) {
        assert_true(element_at(grad, i) == element_at(y, i) / 32);
        kept += element_at(y, i) == 2;
    }
    assert_in_range(kept, 4, 28);
}

static void amp_leaves_scales_and_zero_points_in_fp32(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[2, 3]; weight w: fp32[3, 3]\n"
                                                "weight s: fp32[3]; weight zero: fp32[3]\n"
                                                "quantize_linear(X=w, Scale=s, ZeroPoint=zero) -> q\n"
                                                "dequantize_linear(X=q, Scale=s, ZeroPoint=zero) -> d\n"
                                                "matmul_v2(x, d) -> y; output y");
    give_random_weights(program, 1);
    apply_passes(program, "amp{level=O2,target=native,samples=none},fix-casts");
    assert_contains(program_text(program), "fp16");
    assert_int_equal(find_var(program, "s")->dtype, PT_FP32);
    assert_int_equal(find_var(program, "zero")->dtype, PT_FP32);
    assert_int_equal(find_var(program, "q")->dtype, PT_FP32);
}

static const char quantizing[] = "progtool 1\ninput x: fp32[2, 2]; input s: fp32[2]; input z: int32[2]\n"
                                 "quantize_linear(X=x, Scale=s, ZeroPoint=z) -> q {quant_axis=1, bit_length=4}\n"
                                 "dequantize_linear(X=q, Scale=s, ZeroPoint=z) -> y {quant_axis=%d, bit_length=4}\n"
                                 "output q; output y";

static void the_api_describes_a_quantized_value(void **state) {
    pt_error error;
    const char *text = pt_format(*state, quantizing, 1);
    pt_model *model = pt_model_open_memory(text, strlen(text), NULL, 0, &error);
    assert_done(model, error);
    pt_values *inputs = pt_values_new(&error);
    assert_done(pt_values_set(inputs, "x", PT_FP32, 2, (int64_t[]){2, 2}, (float[]){2, 2, -2, 7}, &error), error);
    assert_done(pt_values_set(inputs, "s", PT_FP32, 1, (int64_t[]){2}, (float[]){2, 7}, &error), error);
    assert_done(pt_values_set(inputs, "z", PT_INT32, 1, (int64_t[]){2}, (int32_t[]){0, 1}, &error), error);
    pt_runner *runner = pt_runner_new(model, &error);
    const pt_values *outputs = pt_runner_run(runner, inputs, NULL, NULL, &error);
    assert_done(outputs, error);
    const pt_quantization *q = pt_value_quantization(pt_values_find(outputs, "q"));
    assert_true(q && q->scheme == PT_PER_CHANNEL && q->axis == 1 && q->largest_level == 7 && q->count == 2);
    assert_true(q && q->scales[0] == 2 && q->scales[1] == 7 && q->zero_points[0] == 0 && q->zero_points[1] == 1);
    assert_memory_equal(pt_value_data(pt_values_find(outputs, "q")), ((float[]){7, 2, -7, 7}), 4 * sizeof(float));
    assert_null(pt_value_quantization(pt_values_find(outputs, "y")));
    pt_runner_free(runner);
    pt_values_free(inputs);
    pt_model_free(model);
}

static void levels_are_not_restored_along_another_axis(void **state) {
    pt_error error;
    pt_program *program = parse_program(*state, pt_format(*state, quantizing, 0));
    pt_named_tensors inputs = random_inputs(program, 1), outputs;
    pt_run_request request = {.inputs = inputs.at, .input_count = inputs.count};
    assert_refused(pt_session_run(pt_session_new(*state, program, &error), &request, &outputs, &error), error,
                   "X was quantized along axis 1, but quant_axis is 0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(layer_norm_keeps_its_digits_far_from_zero), TEST(softmax_takes_masks_and_passes_nan_on),
        TEST(cross_entropy2_has_its_own_gradient_op),    TEST(the_gradient_goes_straight_through_rounding),
        TEST(an_observer_in_inference_leaves_its_scale), TEST(the_gradient_of_rnn_drops_what_the_forward_run_did),
        TEST(the_api_describes_a_quantized_value),       TEST(levels_are_not_restored_along_another_axis),
        TEST(amp_leaves_scales_and_zero_points_in_fp32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
