/* A run that is observed fuses nothing, so it is the reference. Fused runs have to give the same bits. */
#include "base/text.h"
#include "interp/session.h"
#include "support/programs.h"

#include <math.h>

static bool ignore(void *context, const pt_call *call, pt_error *error) {
    return true;
}

static pt_named_tensors results(pt_program *program, pt_run_request request) {
    pt_error error = {0};
    pt_named_tensors inputs = random_inputs(program, 2), outputs;
    request.inputs = inputs.at;
    request.input_count = inputs.count;
    pt_session *session = pt_session_new(program->arena, program, &error);
    for (int run = 0; run < 2; run++) /* the second shows a weight that the first overwrote */
        if (!session || !pt_session_run(session, &request, &outputs, &error))
            fail_msg("%s", error.message);
    return outputs;
}

static void check_fused(pt_arena *arena, const char *text, const char *fetch) {
    pt_program *program = parse_program(arena, text);
    give_random_weights(program, 1);
    const char *names[] = {"y", fetch};
    pt_run_request plain = {.fetch = names, .fetch_count = fetch ? 2 : 1, .observe = ignore}, fused = plain;
    fused.observe = NULL;
    fused.threads = 3;
    pt_named_tensors expected = results(program, plain), got = results(program, fused);
    for (size_t i = 0; i < expected.count; i++) {
        assert_int_equal(got.at[i].value.dtype, expected.at[i].value.dtype);
        assert_memory_equal(got.at[i].value.data, expected.at[i].value.data, pt_tensor_bytes(&expected.at[i].value));
    }
}

static const char *const dtypes[] = {"fp32", "fp16", "bf16"};

/* The op reads "b" and "x", and gives "c". NULL if it does not map, or has a test of its own. */
static const char *mapping_op(pt_arena *arena, const pt_op_def *def) {
    if (!(def->traits & PT_TRAIT_MAPS) || def->traits & PT_TRAIT_CAST || def->outputs.count != 1)
        return NULL;
    return pt_format(arena, "%s(b%s) -> c %s", def->type, pt_input_def(def, "Y") ? ", x" : "",
                     pt_attr_def_find(def, "min") ? "{min=-0.4, max=0.9}" : "");
}

static void every_op_that_maps_fuses(void **state) {
    for (size_t index = 0; index < pt_op_def_count * PT_COUNT(dtypes); index++) {
        const char *op = mapping_op(*state, pt_op_defs[index / PT_COUNT(dtypes)]);
        if (op)
            check_fused(*state,
                        pt_format(*state,
                                  "input x: %s[3, 301]; abs(x) -> a; scale(a) -> b {scale=1.1, bias=0.3}\n"
                                  "%s; scale(c) -> y {scale=0.7}",
                                  dtypes[index % PT_COUNT(dtypes)], op),
                        NULL);
    }
}

/* Sums of both signs reach past 6, and are infinite or NaN where the factor is huge. */
static void every_op_that_maps_follows_a_product(void **state) {
    for (size_t index = 0; index < pt_op_def_count * PT_COUNT(dtypes); index++) {
        const char *op = mapping_op(*state, pt_op_defs[index / PT_COUNT(dtypes)]),
                   *dtype = dtypes[index % PT_COUNT(dtypes)];
        for (int is_huge = 0; op && is_huge < 2; is_huge++)
            check_fused(*state,
                        pt_format(*state,
                                  "input x: %s[9, 43]; weight w: %s[43, 43]; scale(x) -> l {scale=%s}\n"
                                  "matmul_v2(l, w) -> b; %s; assign(c) -> y",
                                  dtype, dtype, is_huge ? "3e38" : "2", op),
                        NULL);
    }
}

static void an_epilogue_takes_operands_of_any_shape(void **state) {
    static const char *const shapes[] = {"1",         "40",       "13, 1",        "13, 40",
                                         "2, 13, 40", "2, 1, 40", "1, 2, 13, 40", "3, 1, 1, 1"};
    for (size_t index = 0; index < PT_COUNT(shapes) * PT_COUNT(dtypes); index++) {
        const char *dtype = dtypes[index % PT_COUNT(dtypes)];
        const char *text = pt_format(*state,
                                     "input x: %s[2, 13, 300]; weight w: %s[300, 40]; weight v: %s[%s]\n"
                                     "matmul_v2(x, w) -> a; elementwise_mul(v, a) -> b; elementwise_add(b, v) -> c\n"
                                     "relu(c) -> d; tanh(d) -> e; elementwise_add(e, c) -> y",
                                     dtype, dtype, dtype, shapes[index / PT_COUNT(dtypes)]);
        check_fused(*state, text, NULL);
        check_fused(*state, text, "a");
        check_fused(*state, text, "b");
    }
}

/* Direct, with groups, depthwise and by Winograd's method. */
static void each_kind_of_convolution_has_an_epilogue(void **state) {
    static const char *const kinds[][2] = {{"24, 1, 1", "groups=1"},
                                           {"8, 3, 3", "groups=3, paddings=[1, 1]"},
                                           {"1, 3, 3", "groups=24, paddings=[1, 1]"},
                                           {"24, 3, 3", "paddings=[1, 1]"}};
    for (size_t index = 0; index < PT_COUNT(kinds) * PT_COUNT(dtypes); index++) {
        const char *dtype = dtypes[index % PT_COUNT(dtypes)], *const *kind = kinds[index / PT_COUNT(dtypes)];
        check_fused(*state,
                    pt_format(*state,
                              "input x: %s[3, 24, 19, 21]; weight u: %s[24, 24, 1, 1]; weight w: %s[24, %s]\n"
                              "weight s: fp32[24]; weight b: fp32[24]; weight m: fp32[24]; weight variance: fp32[24]\n"
                              "conv2d(x, u) -> r; conv2d(r, w) -> a {%s}\n"
                              "batch_norm(a, s, b, m, variance) -> n, m, variance, sm, sv {is_test=true}\n"
                              "elementwise_add(r, n) -> sum; hard_swish(sum) -> y",
                              dtype, dtype, dtype, kind[0], kind[1]),
                    NULL);
    }
}

static void operands_broadcast_along_any_axes(void **state) {
    static const char *const shapes[] = {"1",       "1100",       "5, 1",       "5, 1100",   "4, 1, 1",
                                         "4, 5, 1", "4, 1, 1100", "4, 5, 1100", "2, 1, 1, 1"};
    for (size_t index = 0; index < PT_COUNT(shapes) * PT_COUNT(dtypes); index++) {
        const char *dtype = dtypes[index % PT_COUNT(dtypes)];
        const char *text =
            pt_format(*state,
                      "input x: %s[4, 5, 1100]; weight w: %s[%s]\n"
                      "tanh(x) -> a; elementwise_mul(w, a) -> b; elementwise_add(b, w) -> c; relu(c) -> y",
                      dtype, dtype, shapes[index / PT_COUNT(dtypes)]);
        check_fused(*state, text, NULL);
        check_fused(*state, text, "b");
    }
}

static void short_operands_cycle(void **state) {
    static const char *const shapes[] = {"7", "3, 1, 7", "3, 1, 1", "201, 1", "3, 201, 1"};
    for (size_t index = 0; index < PT_COUNT(shapes) * PT_COUNT(dtypes); index++) {
        const char *dtype = dtypes[index % PT_COUNT(dtypes)];
        check_fused(*state,
                    pt_format(*state,
                              "input x: %s[20, 3, 201, 7]; weight w: %s[%s]; elementwise_mul(x, w) -> a; abs(a) -> y",
                              dtype, dtype, shapes[index / PT_COUNT(dtypes)]),
                    NULL);
    }
}

static void casts_and_batch_norm_keep_their_roundings(void **state) {
    check_fused(*state,
                "input x: fp32[2, 3, 7, 49]; weight s: fp32[3]; weight b: fp32[3]; weight m: fp32[3]; weight variance: "
                "fp32[3]\n"
                "cast(x) -> h {in_dtype=fp32, out_dtype=fp16}\n"
                "batch_norm(h, s, b, m, variance) -> n, m, variance, sm, sv {is_test=true}\n"
                "cast(n) -> g {in_dtype=fp16, out_dtype=bf16}; cast(g) -> f {in_dtype=bf16, out_dtype=fp32}\n"
                "elementwise_sub(f, x) -> y",
                "sv");
}

static void values_that_are_still_needed_survive(void **state) {
    check_fused(*state,
                "input x: fp32[700]; weight w: fp32[700]; exp(w) -> a; reshape2(a) -> view {shape=[700]}\n"
                "tanh(a) -> b; square(b) -> b; elementwise_add(b, x) -> c; elementwise_mul(c, view) -> d; "
                "elementwise_add(d, b) -> y",
                NULL);
}

static void a_result_serves_several_later_ops(void **state) {
    for (size_t index = 0; index < PT_COUNT(dtypes); index++) {
        const char *text =
            pt_format(*state,
                      "input x: %s[3, 700]; softmax(x) -> s; scale(s) -> a {scale=900, bias=-1}\n"
                      "tanh(a) -> b; exp(b) -> c; elementwise_mul(c, a) -> d; elementwise_sub(s, d) -> e\n"
                      "elementwise_add(e, b) -> f; softmax(c) -> g; elementwise_add(f, g) -> y",
                      dtypes[index]);
        check_fused(*state, text, NULL);
        check_fused(*state, text, "a");
    }
}

static void a_product_with_a_packed_weight_keeps_its_sequences(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp32[5, 8]; weight w: fp32[8, 32]; mul(x, w) -> a; relu(a) -> y");
    give_random_weights(program, 1);
    pt_error error;
    pt_named_tensors inputs = random_inputs(program, 2);
    assert_done(
        pt_tensor_set_lod(&inputs.at[0].value, pt_pool_new(*state), &(pt_ints){(int64_t[]){0, 2, 5}, 3}, 1, &error),
        error);
    assert_true(pt_same_lod(run_program(program, inputs, "y"), &inputs.at[0].value));
}

static void a_fused_run_sees_the_peak_of_each_value(void **state) {
    pt_program *program = parse_program(*state, "input x: fp32[700, 40]; weight w: fp32[40, 40]; matmul_v2(x, w) -> a\n"
                                                "scale(a) -> b {scale=-3.0}; relu(b) -> c; exp(c) -> d; exp(d) -> e\n"
                                                "softmax(a) -> f; matmul_v2(f, w) -> y");
    give_random_weights(program, 1);
    float *peaks = PT_ARRAY(*state, float, program->vars.count);
    results(program, (pt_run_request){.fetch = (const char *[]){"y"}, 1, .threads = 3, .peaks = peaks});
    for (const char *name = "abcdefy"; *name; name++) {
        const pt_tensor *value = run_program(program, random_inputs(program, 2), (char[]){*name, 0});
        double peak = 0;
        for (int64_t i = 0; i < pt_tensor_count(value); i++)
            peak = isfinite(element_at(value, i)) ? fmax(peak, fabs(element_at(value, i))) : peak;
        assert_true(peaks[find_var(program, (char[]){*name, 0})->id] == peak);
    }
}

static void a_long_chain_is_split(void **state) {
    pt_text text = {.arena = *state};
    pt_text_add(&text, "input x: fp32[10000]; softmax(x) -> v0\n");
    for (int i = 0; i < 20; i++)
        pt_text_printf(&text, "scale(v%d) -> v%d {scale=1.5, bias=0.1}\n", i, i + 1);
    pt_text_add(&text, "sqrt(v20) -> y");
    check_fused(*state, text.at, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_op_that_maps_fuses),
        TEST(every_op_that_maps_follows_a_product),
        TEST(an_epilogue_takes_operands_of_any_shape),
        TEST(each_kind_of_convolution_has_an_epilogue),
        TEST(operands_broadcast_along_any_axes),
        TEST(short_operands_cycle),
        TEST(casts_and_batch_norm_keep_their_roundings),
        TEST(values_that_are_still_needed_survive),
        TEST(a_result_serves_several_later_ops),
        TEST(a_product_with_a_packed_weight_keeps_its_sequences),
        TEST(a_fused_run_sees_the_peak_of_each_value),
        TEST(a_long_chain_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
