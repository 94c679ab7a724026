/* With no option given, the result is right on inputs that the pass never saw. */
#include "base/rng.h"
#include "base/text.h"
#include "ir/weight.h"
#include "kernels/convert.h"
#include "support/programs.h"

/* Uniform numbers in this range for the first input. An unknown size is `size`, but a batch is 4. */
static pt_named_tensors fresh_inputs(const pt_program *program, int64_t size, double low, double high, uint64_t seed) {
    pt_error error;
    pt_named_tensors inputs = random_inputs(program, seed);
    pt_tensor *first = &inputs.at[0].value;
    pt_shape shape = pt_var_shape(find_var(program, inputs.at[0].name));
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] >= 0 ? shape.dims[axis] : axis ? size : 4;
    assert_done(pt_tensor_create(first, pt_pool_new(program->arena), first->dtype, &shape, &error), error);
    pt_rng rng = {seed};
    for (int64_t i = 0; i < pt_shape_count(&shape); i++)
        pt_convert(first->dtype, (char *)first->data + (size_t)i * pt_dtype_size(first->dtype), PT_FP64,
                   &(double){low + (high - low) * pt_rng_uniform(&rng)}, 1);
    return inputs;
}

static void multiply_weight(pt_program *program, const char *name, double factor) {
    const pt_weight *weight = find_var(program, name)->weight;
    size_t count = (size_t)pt_shape_count(&weight->shape);
    double *values = PT_ARRAY(program->arena, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = factor * pt_load_double(weight->source_dtype, weight->source, (int64_t)i);
    give_weight(program, name, (pt_floats){values, count});
}

static double error_after(pt_program *original, const char *pipeline, pt_named_tensors inputs) {
    pt_program *program = pt_program_clone(original->arena, original);
    apply_passes(program, pipeline);
    return relative_error(run_program(program, inputs, NULL), run_program(original, inputs, NULL));
}

#define OVERFLOWS(from, to)                                                                                   \
    "weight up: fp32[8, 8]; weight down: fp32[8, 8]; matmul_v2(" from ", up) -> a; matmul_v2(a, down) -> b\n" \
    "scale(b) -> " to " {scale=1e-3}\n"
#define LOOP(body)                                                                                                    \
    "var steps: scopes; fill_constant() -> i {shape=[1], dtype=int64}\n"                                              \
    "fill_constant() -> n {shape=[1], dtype=int64, value=1500.0}; less_than(i, n) -> go; fill_any_like(h) -> total\n" \
    "while([h, w, total, i, n], go) -> [total, i, go], steps {sub_block=1}; matmul_v2(total, w) -> y; output y\n"     \
    "block 1 parent=0\n" body "; increment(i) -> i; less_than(i, n) -> go"

/* Each goes wrong where nothing is run, and is right by default. The weights `up` and `down` are 400 times as large. */
static void the_probe_finds_what_real_data_would_show(void **state) {
    static const struct {
        const char *text;
        int64_t size;
        double low, high;
    } rows[] = {
        /* The type tells the range. */
        {"input p: uint8[?, 8]; weight up: fp32[8, 8]; cast(p) -> x {in_dtype=uint8, out_dtype=fp32}\n"
         "matmul_v2(x, up) -> a; scale(a) -> y {scale=1e-3}; output y",
         0, 0, 255},
        /* A later division does. */
        {"input x: fp32[?, 8]; weight up: fp32[8, 8]; matmul_v2(x, up) -> a; scale(a) -> y {scale=0.0078431, "
         "bias=-1.0}\n"
         "output y",
         0, 0, 255},
        /* The name misleads: on ones, the difference of neighbours would be zero. */
        {"input mask_scale: fp32[?, 8]; roll(mask_scale) -> r {shifts=[1], axis=[1]}; weight w: fp32[8, 8]\n"
         "matmul_v2(mask_scale, w) -> p; matmul_v2(r, w) -> q; elementwise_sub(p, q) -> d\n" OVERFLOWS("d",
                                                                                                       "y") "output y",
         0, -1, 1},
        /* A free size has to be a multiple of 56. */
        {"input x: fp32[1, ?]; reshape2(x) -> r {shape=[-1, 7, 8]}\n" OVERFLOWS("r", "y") "output y", 112, -1, 1},
        /* Or has to give a product its depth. */
        {"input x: fp32[?, 2, ?]; weight w: fp32[26, 8]; flatten_contiguous_range(x) -> f {start_axis=1, stop_axis=2}\n"
         "matmul_v2(f, w) -> h\n" OVERFLOWS("h", "y") "output y",
         13, -1, 1},
        /* The data decides on a branch, and no made-up input takes it. */
        {"input x: fp32[?, 8]; weight up: fp32[8, 8]; weight down: fp32[8, 8]; var s: scopes; reduce_min(x) -> least "
         "{reduce_all=true}\n"
         "fill_constant() -> bound {shape=[1], value=0.9}; greater_than(least, bound) -> c; assign(x) -> y\n"
         "conditional_block([c], [x, up, down]) -> [y], s {sub_block=1, is_scalar_condition=true}; output y\n"
         "block 1 parent=0\nmatmul_v2(x, up) -> a; matmul_v2(a, down) -> b; scale(b) -> y {scale=1e-3}",
         0, 1, 2},
        /* A loop is too long to run to its end. */
        {"input x: fp32[?, 8]; weight w: fp32[8, 8]\n" OVERFLOWS("x", "h") LOOP("assign(h) -> total"), 0, -1, 1},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_program *program = parse_program(*state, rows[i].text);
        give_random_weights(program, 1);
        multiply_weight(program, "up", 400);
        if (strstr(rows[i].text, "down"))
            multiply_weight(program, "down", 400);
        pt_named_tensors inputs = fresh_inputs(program, rows[i].size, rows[i].low, rows[i].high, 5);
        double unchecked = error_after(program, "amp{samples=none}", inputs),
               error = error_after(program, "amp", inputs);
        if (unchecked < 2e-2 || error > 2e-2)
            fail_msg("row %zu has an error of %g, and of %g without the probe", i, error, unchecked);
    }
}

static void what_stands_around_an_unknown_op_is_checked(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp32[?, 8]; custom(X=x) -> Out=c: fp32[?, 8]\n" OVERFLOWS("c", "y") "output y");
    give_weight(program, "up", VALUES(400));
    give_weight(program, "down", VALUES(400));
    assert_contains(apply_passes(program, "amp"), "first those of custom");
    assert_int_equal(find_var(program, "b")->dtype, PT_FP32);
}

/* The statistics are those of inputs of this size, whose variance is a third of its square. */
static void batch_norms_tell_the_size_of_real_inputs(void **state) {
    static const double sizes[] = {6e4, 3e-8};
    for (size_t i = 0; i < PT_COUNT(sizes); i++) {
        pt_program *program = parse_program(
            *state,
            "input x: fp32[?, 4, 3, 3]; weight w: fp32[4, 4, 3, 3]; weight mean: fp32[4]; weight variance: fp32[4]\n"
            "weight v: fp32[4, 4, 1, 1]; scale(x) -> doubled {scale=2.0}; conv2d(doubled, w) -> h\n"
            "batch_norm(X=h, Mean=mean, Variance=variance) -> Y=n, MeanOut=mean, VarianceOut=variance, SavedMean=a, "
            "SavedVariance=b {is_test=true, epsilon=1e-30}; conv2d(n, v) -> y; output y");
        give_weight(program, "mean", VALUES(0));
        give_weight(program, "variance", VALUES(16 * sizes[i] * sizes[i]));
        give_random_weights(program, 1);
        assert_true(error_after(program, "amp", fresh_inputs(program, 0, -sizes[i], sizes[i], 5)) < 2e-3);
        assert_contains(apply_passes(program, "amp"), "1 of 2 products");
    }
}

/* No run shows these, so they hold without one. */
static void some_values_need_fp32_for_where_they_stand(void **state) {
    static const struct {
        const char *text, *pipeline;
        int64_t size;
    } rows[] = {
        {"input x: fp32[?, 8]; weight w: fp32[8, 8]; matmul_v2(x, w) -> h\n" LOOP(
             "matmul_v2(h, w) -> p; sigmoid(p) -> term; elementwise_add(total, term) -> next; assign(next) -> total"),
         "amp{samples=none,dtype=bf16}", 0},
        {"input x: fp32[1, 4, ?]; matmul_v2(x, x) -> gram {trans_y=true}; scale(gram) -> y {scale=1e-5}; output y",
         "amp{samples=none}", 300000},
        {"input x: fp32[?, 8]; weight w: fp32[8, 8]; weight decay: fp32[1]; matmul_v2(x, w) -> h\n"
         "scale(decay) -> rate {scale=-1.0, bias=1.0}; elementwise_mul(h, rate) -> u; matmul_v2(u, w) -> y; output y",
         "amp{samples=none}", 0},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_program *program = parse_program(*state, rows[i].text);
        if (strstr(rows[i].text, "decay"))
            give_weight(program, "decay", VALUES(0.9997));
        give_random_weights(program, 1);
        assert_true(error_after(program, rows[i].pipeline, fresh_inputs(program, rows[i].size, -1, 1, 5)) < 1e-2);
    }
}

static void a_weight_of_one_number_costs_neither_digits_nor_a_cast(void **state) {
    pt_program *program =
        parse_program(*state, "input x: fp32[?, 8]; weight w: fp32[8, 8]; weight gain: fp32[1]\n"
                              "matmul_v2(x, w) -> h; elementwise_mul(gain, h) -> u; matmul_v2(u, w) -> y; output y");
    give_weight(program, "gain", VALUES(0.9997));
    give_random_weights(program, 1);
    assert_contains(apply_passes(program, "amp"), "2 casts added");
    assert_contains(program_text(program), "scale(h) -> u: fp16[?, 8] {scale=0.9997");
}

/* Neither a near tie nor an output that is all but zero says anything of real data. */
static void the_probe_raises_no_false_alarm(void **state) {
    static const char *const endings[] = {"arg_max(h) -> y {axis=1}",
                                          "scale(h) -> low {scale=8.0, bias=-70.0}; sigmoid(low) -> y"};
    for (size_t i = 0; i < PT_COUNT(endings); i++) {
        pt_program *program = parse_program(
            *state,
            pt_format(*state, "input x: fp32[256, 8]; weight w: fp32[8, 512]; matmul_v2(x, w) -> h; %s; output y",
                      endings[i]));
        give_random_weights(program, 1);
        assert_contains(apply_passes(program, "amp{dtype=bf16}"), "after 1 trial");
    }
}

/* Residual layers, some of which have a hazard planted in them. Each goes from hN to hN+1. */
static const char *const layers[] = {
    "matmul_v2(h@, w@) -> a@; tanh(a@) -> t@",
    "matmul_v2(h@, w@) -> a@; relu(a@) -> r@; scale(r@) -> t@ {scale=0.3}",
    "matmul_v2(h@, w@) -> a@; softmax(a@) -> t@",
    /* An overflow, and an underflow. */
    "scale(w@) -> big@ {scale=300.0}; matmul_v2(h@, big@) -> a@; matmul_v2(a@, big@) -> b@; scale(b@) -> t@ "
    "{scale=2e-6}",
    "scale(w@) -> small@ {scale=1e-4}; matmul_v2(h@, small@) -> a@; matmul_v2(a@, small@) -> b@; scale(b@) -> t@ "
    "{scale=2e7}",
    /* A difference of nearly equal products, and an offset that weights add. */
    "scale(h@) -> m@ {bias=1e-3}; matmul_v2(h@, w@) -> a@; matmul_v2(m@, w@) -> b@; elementwise_sub(b@, a@) -> d@\n"
    "scale(d@) -> t@ {scale=500.0}",
    "fill_any_like(h@) -> o@ {value=25.0}; matmul_v2(o@, w@) -> p@; scale(p@) -> f@ {scale=40.0}; elementwise_add(h@, "
    "f@) -> a@\n"
    "matmul_v2(a@, w@) -> b@; matmul_v2(f@, w@) -> c@; elementwise_sub(b@, c@) -> t@",
    /* Squares of large values, and a large angle. */
    "scale(w@) -> big@ {scale=300.0}; matmul_v2(h@, big@) -> a@; square(a@) -> s@; reduce_mean(s@) -> m@ {dim=[1], "
    "keep_dim=true}\n"
    "rsqrt(m@) -> q@; elementwise_mul(a@, q@) -> t@",
    "matmul_v2(h@, w@) -> a@; scale(a@) -> angle@ {scale=5.0}; sin(angle@) -> t@",
};

static const char *random_network(pt_arena *arena, pt_rng *rng) {
    pt_text text = {.arena = arena};
    int depth = 2 + (int)pt_rng_below(rng, 3);
    pt_text_add(&text, "input h0: fp32[?, 16]\n");
    for (int i = 0; i < depth; i++) {
        pt_text_printf(&text, "weight w%d: fp32[16, 16]\n", i);
        for (const char *at = layers[pt_rng_below(rng, PT_COUNT(layers))]; *at; at++)
            pt_text_printf(&text, "%c", *at == '@' ? '0' + i : *at);
        pt_text_printf(&text, "\nelementwise_add(h%d, t%d) -> h%d\n", i, i, i + 1);
    }
    pt_text_printf(&text, "output h%d", depth);
    return text.at;
}

static void no_planted_hazard_survives(void **state) {
    enum { PROGRAMS = 150 };
    pt_rng rng = {11};
    int harmful = 0;
    for (int i = 0; i < PROGRAMS; i++) {
        pt_arena *arena = pt_arena_new(*state);
        const char *text = random_network(arena, &rng), *options = i % 2   ? "dtype=bf16"
                                                                   : i % 4 ? "level=O2"
                                                                           : "level=O1";
        double limit = i % 2 ? 5e-2 : 1e-2;
        pt_program *program = parse_program(arena, text);
        give_random_weights(program, (uint64_t)i);
        pt_named_tensors inputs = fresh_inputs(program, 0, -1.5, 1.5, (uint64_t)i);
        double error = error_after(program, pt_format(arena, "amp{%s}", options), inputs);
        if (error > 2 * limit)
            fail_msg("program %d has an error of %g with %s:\n%s", i, error, options, text);
        harmful += error_after(program, pt_format(arena, "amp{%s,samples=none}", options), inputs) > 2 * limit;
        pt_arena_free(arena);
    }
    assert_true(harmful > PROGRAMS / 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_probe_finds_what_real_data_would_show),
        TEST(what_stands_around_an_unknown_op_is_checked),
        TEST(batch_norms_tell_the_size_of_real_inputs),
        TEST(some_values_need_fp32_for_where_they_stand),
        TEST(a_weight_of_one_number_costs_neither_digits_nor_a_cast),
        TEST(the_probe_raises_no_false_alarm),
        TEST(no_planted_hazard_survives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
