/* Hazards that show without a run. Each case stands between two products at O2, where nothing else keeps it in fp32. */
#include "support/programs.h"

typedef struct hazard {
    const char *ops;    /* from h to t */
    const char *victim; /* a variable that it keeps in fp32, or leaves low if there is no reason */
    const char *reason;
    bool spares_bf16;
} hazard;

static const hazard hazards[] = {
    {"cast(mask) -> m {in_dtype=bool, out_dtype=fp32}; scale(m) -> n {scale=-1.0, bias=1.0}\n"
     "scale(n) -> big {scale=-3.4028234e38}; elementwise_add(h, big) -> s; softmax(s) -> t",
     "s", "too large", false},
    {"fill_any_like(h) -> big {value=-1e9}; where(Condition=mask, X=h, Y=big) -> s; softmax(s) -> t", "s", "too large",
     true},
    {"cast(mask) -> m {in_dtype=bool, out_dtype=fp32}; scale(m) -> big {scale=-4e4}; elementwise_add(h, big) -> once\n"
     "elementwise_add(once, big) -> twice; softmax(twice) -> t",
     "twice", "mask", false},
    {"scale(h) -> s {scale=1e-7}; scale(s) -> t {scale=1e7}", "s", "too small", true},
    {"abs(h) -> a; reduce_sum(a) -> r {dim=[1], keep_dim=true}; scale(r) -> e {bias=1e-12}; elementwise_div(h, e) -> t",
     "e", "epsilon", true},
    {"abs(h) -> a; reduce_sum(a) -> r {dim=[1], keep_dim=true}; clip(r) -> e {min=1e-9, max=10.0}; elementwise_div(h, "
     "e) -> t",
     "e", "epsilon", true},
    {"abs(h) -> a; reduce_mean(a) -> r {dim=[1], keep_dim=true}; scale(r) -> e {bias=1e-12}; rsqrt(e) -> q; "
     "elementwise_mul(h, q) -> t",
     "q", "epsilon", true},
    {"square(h) -> s; reduce_mean(s) -> m {dim=[1], keep_dim=true}; sqrt(m) -> r; elementwise_sub(h, r) -> t", "m",
     "squares", true},
    {"elementwise_mul(h, h) -> s; reduce_sum(s) -> m {dim=[1], keep_dim=true}; elementwise_div(h, m) -> t", "s",
     "squares", true},
    {"exp(h) -> e; reduce_sum(e) -> m {dim=[1], keep_dim=true}; elementwise_div(e, m) -> t", "e", "exponentials", true},
    {"abs(h) -> a; tile(a) -> long {repeat_times=[1, 8000]}; reduce_sum(long) -> m {dim=[1], keep_dim=true}\n"
     "elementwise_div(h, m) -> t",
     "m", "long sum", true},
    {"scale(h) -> s {bias=1e4}; scale(s) -> t {bias=-1e4}", "s", "offset", false},
    {"scale(h) -> s {scale=3.0}; cast(s) -> i {in_dtype=fp32, out_dtype=int32}; cast(i) -> t {in_dtype=int32, "
     "out_dtype=fp32}",
     "s", "exact", false},
    {"scale(h) -> s {scale=2.0}; sin(s) -> t", "s", "angle", false},
    {"sigmoid(h) -> p; scale(p) -> q {scale=-1.0, bias=1.0}; log(q) -> t", "p", "near zero", false},
    {"softmax(h) -> p; log(p) -> t", "p", "near zero", false},
    {"exp(h) -> e; log1p(e) -> t", "e", "exponentials", true},
    {"input bias: fp32[4, 4]; elementwise_add(h, bias) -> s; softmax(s) -> t", "s", "mask", false},
    {"input rows: fp32[?, 4]; abs(rows) -> a; reduce_sum(a) -> m {dim=[0]}; elementwise_add(h, m) -> t", "m",
     "long sum", false},
    {"input wave: fp32[4, ?]; abs(wave) -> a; reduce_sum(a) -> m {dim=[1], keep_dim=true}; relu(m) -> r\n"
     "elementwise_div(h, r) -> t",
     "r", "long sum", true},

    {"fill_any_like(h) -> big {value=-inf}; where(Condition=mask, X=h, Y=big) -> s; sigmoid(s) -> t", "s", NULL, true},
    {"fill_any_like(h) -> big {value=-1e4}; where(Condition=mask, X=h, Y=big) -> s; softmax(s) -> t", "s", NULL, true},
    {"scale(h) -> s {bias=1e-12}; tanh(s) -> t", "s", NULL, true},
    {"pow(h) -> c {factor=3.0}; tanh(c) -> t", "c", NULL, true},
    {"scale(h) -> a {scale=0.01}; scale(a) -> b {scale=0.01}; scale(b) -> c {scale=0.01}; elementwise_add(h, c) -> t",
     "c", NULL, true},
};

static pt_program *between_products(pt_arena *arena, const char *ops) {
    pt_program *program = parse_program(
        arena, pt_format(arena,
                         "input x: fp32[4, 4]; input mask: bool[4, 4]; weight w: fp32[4, 4]; weight v: fp32[4, 4]\n"
                         "matmul_v2(x, w) -> h\n%s\nmatmul_v2(t, v) -> y; output y",
                         ops));
    give_random_weights(program, 1);
    return program;
}

static void check(pt_arena *arena, const hazard *each, pt_dtype dtype) {
    pt_program *original = between_products(arena, each->ops), *program = between_products(arena, each->ops);
    const char *pipeline = pt_format(arena, "amp{samples=none,level=O2,dtype=%s}", pt_dtype_short_name(dtype));
    const char *report = apply_passes(program, pipeline), *once = program_text(program);
    bool applies = each->reason && !(dtype == PT_BF16 && each->spares_bf16);
    if (find_var(program, each->victim)->dtype != (applies ? PT_FP32 : dtype))
        fail_msg("%s has the wrong type in\n%s", each->victim, once);
    assert_contains(report, "2 of 2 products");
    if (applies)
        assert_contains(report, each->reason);
    apply_passes(program, pipeline);
    assert_string_equal(program_text(program), once);
    pt_named_tensors inputs = random_inputs(original, 3);
    if (dtype == PT_FP16)
        assert_true(relative_error(run_program(program, inputs, NULL), run_program(original, inputs, NULL)) < 1e-2);
}

static void hazards_stay_in_fp32_and_nothing_else(void **state) {
    for (size_t i = 0; i < PT_COUNT(hazards); i++) {
        check(*state, &hazards[i], PT_FP16);
        check(*state, &hazards[i], PT_BF16);
    }
}

static void a_weight_out_of_range_keeps_its_product(void **state) {
    static const double extremes[] = {7e4, 1e-6};
    for (size_t i = 0; i < PT_COUNT(extremes); i++) {
        pt_program *program = between_products(*state, "relu(h) -> t");
        give_weight(program, "w", VALUES(extremes[i]));
        assert_contains(apply_passes(program, "amp{samples=none}"), "1 of 2 products");
        assert_int_equal(find_var(program, "w")->dtype, PT_FP32);
    }
}

static void positions_times_frequencies_is_no_layer(void **state) {
    pt_program *program = parse_program(*state, "input position: fp32[?, 1]; weight frequency: fp32[1, 8]\n"
                                                "matmul_v2(position, frequency) -> angle; cos(angle) -> y; output y");
    give_random_weights(program, 1);
    assert_contains(apply_passes(program, "amp{samples=none,level=O2}"), "0 of 1 products");
}

static void a_weight_keeps_the_bits_that_one_reader_needs(void **state) {
    pt_program *program =
        between_products(*state, "scale(w) -> phase {scale=3000.0}; sin(phase) -> s; elementwise_add(h, s) -> t");
    apply_passes(program, "amp{samples=none,level=O2}");
    assert_int_equal(find_var(program, "w")->dtype, PT_FP32);
    assert_contains(program_text(program), "matmul_v2(x.cast_fp16, w.cast_fp16)");
}

static void low_overrides_a_hazard(void **state) {
    pt_program *program = between_products(*state, "scale(h) -> s {scale=2.0}; sin(s) -> t");
    apply_passes(program, "amp{samples=none,low=s,low=sin}");
    assert_int_equal(find_var(program, "s")->dtype, PT_FP16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(hazards_stay_in_fp32_and_nothing_else),
        TEST(a_weight_out_of_range_keeps_its_product),
        TEST(positions_times_frequencies_is_no_layer),
        TEST(a_weight_keeps_the_bits_that_one_reader_needs),
        TEST(low_overrides_a_hazard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
