/* The clean-up passes and `widen`. */
#include "base/rng.h"
#include "base/text.h"
#include "support/programs.h"

#define X "input x: fp32[2, 4]\n"
#define TO_FP16 " {in_dtype=fp32, out_dtype=fp16}\n"
#define FROM_FP16 " {in_dtype=fp16, out_dtype=fp32}\n"

/* Applies the passes, and checks that the first output stays within `tolerance`. */
static pt_program *cleaned(pt_arena *arena, const char *text, const char *passes, double tolerance) {
    pt_program *original = parse_program(arena, text), *program = parse_program(arena, text);
    give_random_weights(original, 1);
    give_random_weights(program, 1);
    apply_passes(program, passes);
    pt_named_tensors inputs = random_inputs(original, 2);
    double error = relative_error(run_program(program, inputs, NULL), run_program(original, inputs, NULL));
    if (!(error <= tolerance))
        fail_msg("%s is off by %g on\n%s\nwhich became\n%s", passes, error, text, program_text(program));
    return program;
}

static void assert_unchanged(pt_arena *arena, const char *text, const char *passes) {
    assert_string_equal(program_text(cleaned(arena, text, passes, 0)), program_text(parse_program(arena, text)));
}

static void dead_code_goes_by_write(void **state) {
    pt_program *program = cleaned(*state,
                                  X "weight w: fp32[4, 4]; weight steps: fp32[1]\n"
                                    "matmul_v2(x, w) -> y; tanh(x) -> y; exp(y) -> unused\n"
                                    "scale(steps) -> steps {bias=1}; output y",
                                  "dead-code", 0);
    assert_string_equal(program_text(program), X "weight steps: fp32[1]\ntanh(x) -> y: fp32[2, 4]\n"
                                                 "scale(steps) -> steps {bias=1.0}\noutput y\n");
    assert_null(pt_block_find(program->blocks.at[0], "w"));
}

static void branches_are_kept_or_dropped_whole(void **state) {
    pt_program *program = cleaned(*state,
                                  X "input c: bool[1]; exp(x) -> inner; relu(x) -> y; relu(x) -> z\n"
                                    "conditional_block(c) {sub_block=1, is_scalar_condition=true}\n"
                                    "conditional_block(c, x) -> z {sub_block=2, is_scalar_condition=true}; output y\n"
                                    "block 1; assign(inner) -> y\nblock 2; tanh(x) -> t; assign(t) -> z",
                                  "dead-code", 0);
    assert_int_equal(program->blocks.count, 2);
    assert_int_equal(count_ops(program, "exp"), 1);
    assert_int_equal(count_ops(program, "relu"), 1);
}

static void what_may_matter_stays(void **state) {
    pt_program *program = parse_program(
        *state, "var x: fp32[2]; relu(x) -> y; tanh(x) -> z; exp(x) -> e; log(X=e)-> Out=l; mystery(X=e)");
    assert_contains(apply_passes(program, "dead-code"), "every variable is preserved");
    assert_contains(apply_passes(program, "dead-code{preserve=z}"), "5 ops became 3");
    pt_error error;
    assert_refused(try_passes(program, "dead-code{preserve=y}", &error), error, "there is no variable \"y\"");
}

static void repeats_are_merged(void **state) {
    pt_program *program =
        cleaned(*state,
                X "scale(x) -> a {scale=2, bias=1}; scale(x) -> b {bias=1, scale=2, op_callstack=[\"b\"]}\n"
                  "scale(x) -> c {scale=3, bias=1}; tanh(a) -> d; tanh(b) -> e\n"
                  "sum([c, d, e]) -> y; output y",
                "merge-repeats", 0);
    assert_contains(program_text(program), "sum([c, d, d])");
    assert_int_equal(count_ops(program, "scale"), 2);
}

static void lookalikes_are_not_merged(void **state) {
    static const char *const programs[] = {
        X "relu(x) -> t; tanh(t) -> a; exp(t) -> t; tanh(t) -> b; sum([a, b]) -> y; output y",
        X "tanh(x) -> a; exp(a) -> a; tanh(x) -> b; sum([a, b]) -> y; output y",
        X "tanh(x) -> a; tanh(x) -> b; output a; output b",
        "gaussian_random() -> a {shape=[4]}; gaussian_random() -> b {shape=[4]}; sum([a, b]) -> y; output y",
    };
    for (size_t i = 0; i < PT_COUNT(programs); i++)
        assert_unchanged(*state, programs[i], "merge-repeats");
}

static void exact_casts_are_folded(void **state) {
    pt_program *program = cleaned(*state,
                                  "input h: fp16[4]; cast(h) -> a" FROM_FP16 "cast(a) -> b" TO_FP16 "tanh(b) -> c\n"
                                  "cast(c) -> y {in_dtype=fp16, out_dtype=fp16}; output y",
                                  "fold-casts", 0);
    assert_string_equal(program_text(program), "input h: fp16[4]\ntanh(h) -> y: fp16[4]\noutput y\n");
    assert_unchanged(*state, X "cast(x) -> h" TO_FP16 "cast(h) -> y" FROM_FP16 "output y", "fold-casts");
    assert_unchanged(*state,
                     "input h: fp16[4]; cast(h) -> a" FROM_FP16 "exp(h) -> h; cast(a) -> b" TO_FP16
                     "sum([b, h]) -> y; output y",
                     "fold-casts");
}

static void constants_become_weights(void **state) {
    pt_program *program = cleaned(*state,
                                  X "weight w: fp32[40, 4]; fill_constant() -> k {shape=[1], value=3}\n"
                                    "transpose2(w) -> t, XShape=s {axis=[1, 0]}; elementwise_mul(t, k) -> v\n"
                                    "matmul_v2(x, v) -> y; output y",
                                  "fold-constants", 0);
    assert_string_equal(program_text(program),
                        X "weight v: fp32[4, 40]\nmatmul_v2(x, v) -> y: fp32[2, 40]\noutput y\n");
}

static void state_and_large_results_are_not_folded(void **state) {
    static const char *const programs[] = {
        X "weight w: fp32[4]; exp(w) -> t; sum([w, t]) -> w; elementwise_add(x, t) -> y; output y",
        X "weight w: fp32[4, 1]; tile(w) -> t {repeat_times=[1, 9999]}; matmul_v2(x, t) -> y; output y",
        X "uniform_random() -> r {shape=[4]}; exp(r) -> t; elementwise_add(x, t) -> y; output y",
    };
    for (size_t i = 0; i < PT_COUNT(programs); i++)
        assert_unchanged(*state, programs[i], "fold-constants");
}

static const char *normalised(pt_arena *arena, const char *convolution, const char *settings, const char *after) {
    return pt_format(arena,
                     "weight s: fp32[6]; weight b: fp32[6]; weight m: fp32[6]; weight variance: fp32[6]\n%s\n"
                     "batch_norm(c, s, b, m, variance) -> y, m, variance, p: fp32[6], q: fp32[6] {epsilon=0.1, %s}\n"
                     "output y\n%s",
                     convolution, settings, after);
}

#define IMAGE "input x: fp32[2, 4, 5, 4]\n"
#define BIASED(shape) \
    IMAGE "weight w: fp32[6, 4, 1, 1]; weight k: fp32" shape "; conv2d(x, w) -> t; elementwise_add(t, k) -> c"
#define PLAIN_CONVOLUTION IMAGE "weight w: fp32[6, 4, 3, 3]; conv2d(x, w) -> c"

static void batch_norm_is_folded(void **state) {
    static const char *const cases[][2] = {
        {PLAIN_CONVOLUTION, "is_test=true"},
        {BIASED("[6]") " {axis=1}", "is_test=true"},
        {BIASED("[1, 6, 1, 1]"), "is_test=true"},
        {PLAIN_CONVOLUTION " {data_format=NHWC}", "use_global_stats=true, data_layout=NHWC"},
        {IMAGE "weight w: fp32[4, 3, 2, 2]; conv2d_transpose(x, w) -> c {groups=2}", "is_test=true"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_program *program =
            cleaned(*state, normalised(*state, cases[i][0], cases[i][1], ""), "fold-batch-norm", 1e-6);
        assert_int_equal(count_ops(program, "batch_norm"), 0);
        assert_null(pt_block_find(program->blocks.at[0], "variance"));
    }
}

static void batch_norm_stays_where_folding_would_show(void **state) {
    static const char *const cases[][3] = {
        {PLAIN_CONVOLUTION, "is_test=false", ""},
        {BIASED("[6, 5, 4]"), "is_test=true", ""},
        {"input x: fp32[2, 4, 5, 6]; weight w: fp32[6, 4, 1, 1]; weight k: fp32[6]\n"
         "conv2d(x, w) -> t; elementwise_add(t, k) -> c",
         "is_test=true", ""},
        {PLAIN_CONVOLUTION, "is_test=true, trainable_statistics=true", ""},
        {PLAIN_CONVOLUTION " {fuse_activation=relu}", "is_test=true", ""},
        {PLAIN_CONVOLUTION, "is_test=true", "output c"},
        {PLAIN_CONVOLUTION, "is_test=true", "conv2d(x, w) -> d; output d"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_unchanged(*state, normalised(*state, cases[i][0], cases[i][1], cases[i][2]), "fold-batch-norm");
}

/* Few names, so that they are overwritten often, and now and then a branch. */
static const char *random_program(pt_arena *arena, pt_rng *rng) {
    enum { OPS = 14 };
    static const char *const forms[] = {
        "tanh(%s) -> %s\n",
        "scale(%s) -> %s {bias=1}\n",
        "cast(%s) -> %s {in_dtype=fp32, out_dtype=fp32}\n",
    };
    const char *names[OPS + 2] = {"x", "w"};
    int64_t count = 2, blocks = 0;
    pt_text text = {.arena = arena}, bodies = {.arena = arena};
    pt_text_add(&text, X "input c: bool[1]; weight w: fp32[2, 4]\n");
    for (int i = 0; i < OPS; i++) {
        const char *a = names[pt_rng_below(rng, count)], *b = names[pt_rng_below(rng, count)];
        int64_t kind = pt_rng_below(rng, 10);
        if (kind == 0) {
            pt_text_printf(&text, "conditional_block(c, %s) -> %s {is_scalar_condition=true, sub_block=%d}\n", a, b,
                           (int)++blocks);
            pt_text_printf(&bodies, "block %d; sin(%s) -> %s\n", (int)blocks, a, b);
            continue;
        }
        const char *out = pt_rng_below(rng, 5) ? names[count++] = pt_format(arena, "t%d", i) : b;
        if (kind == 1)
            pt_text_printf(&text,
                           "cast(%s) -> d%d {in_dtype=fp32, out_dtype=fp64}\n"
                           "cast(d%d) -> %s {in_dtype=fp64, out_dtype=fp32}\n",
                           a, i, i, out);
        else if (kind < 4)
            pt_text_printf(&text, "elementwise_sub(%s, %s) -> %s\n", a, b, out);
        else
            pt_text_printf(&text, forms[kind % 3], a, out);
    }
    return pt_format(arena, "%sconcat([%s, %s, %s]) -> y; output y; output %s\n%s", text.at, names[count - 1],
                     names[count / 2], names[pt_rng_below(rng, count)], names[pt_rng_below(rng, count)],
                     pt_text_string(&bodies));
}

static void random_programs_keep_their_results(void **state) {
    static const char *const passes[] = {"dead-code", "merge-repeats", "fold-casts", "fold-constants",
                                         "fold-casts,merge-repeats,fold-constants"};
    pt_rng rng = {7};
    for (size_t round = 0; round < 1500; round++) {
        pt_arena *arena = pt_arena_new(*state);
        cleaned(arena, random_program(arena, &rng), passes[round % PT_COUNT(passes)], 0);
        pt_arena_free(arena);
    }
}

static void widen_undoes_amp(void **state) {
    const char *text =
        X "weight w: fp32[4, 4]\nmatmul_v2(x, w) -> t: fp32[2, 4]\nsoftmax(t) -> y: fp32[2, 4]\noutput y\n";
    pt_program *program = cleaned(*state, text, "amp{dtype=bf16},widen,fold-casts", 1e-2);
    assert_int_equal(count_ops(program, "cast"), 0);
    assert_null(strstr(program_text(program), "bf16["));
    assert_true(relative_error(run_program(program, random_inputs(program, 2), "w"),
                               run_program(cleaned(*state, text, "", 0), random_inputs(program, 2), "w")) > 1e-4);
}

static void widen_refuses_what_it_cannot_vouch_for(void **state) {
    pt_error error;
    assert_refused(try_passes(parse_program(*state, "input h: fp16[1]; mystery(X=h)"), "widen", &error), error,
                   "op 1 (mystery): this op is unknown");
    assert_refused(try_passes(parse_program(*state, "weight w: fp16[1]"), "widen", &error), error, "were not found");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(dead_code_goes_by_write),
        TEST(branches_are_kept_or_dropped_whole),
        TEST(what_may_matter_stays),
        TEST(repeats_are_merged),
        TEST(lookalikes_are_not_merged),
        TEST(exact_casts_are_folded),
        TEST(constants_become_weights),
        TEST(state_and_large_results_are_not_folded),
        TEST(batch_norm_is_folded),
        TEST(batch_norm_stays_where_folding_would_show),
        TEST(random_programs_keep_their_results),
        TEST(widen_undoes_amp),
        TEST(widen_refuses_what_it_cannot_vouch_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
