#include "ops/interface.h"
#include "support/programs.h"

static const char operands[] =
    "input x: fp32[?, 4]; input z: fp32[?, 4]; weight w: fp32[4]; weight b: fp32[4]\n"
    "input q: fp32[?, 4, 3, 4]; input k: fp32[?, 4, 3, 4]; input v: fp32[?, 4, 3, 4]; input mask: fp32[?, 1, 3, 3]\n"
    "input k2: fp32[?, 2, 3, 4]; input v2: fp32[?, 2, 3, 4]; input c: fp32[1, 1, 3, 4]; input s4: fp32[1, 1, 3, 4]\n"
    "weight ch: fp32[1, 4, 1, 4]; weight sh: fp32[1, 4, 1, 4]; weight rows: fp32[3, 4]\n";

#define MEAN "{dim=[-1], keep_dim=true}\n"
#define INVERSE_RMS "pow(x) -> s {factor=2.0}; reduce_mean(s) -> m " MEAN "scale(m) -> e {bias=0.001}; rsqrt(e) -> r\n"
#define RMS_NORM INVERSE_RMS "elementwise_mul(x, r) -> u; elementwise_mul(w, u) -> y\n"
#define ERF "scale(x) -> t {scale=0.70710678}; erf(t) -> e\n"
#define TANH_GELU(cubic)                                                                      \
    "pow(x) -> p {factor=3.0}; scale(p) -> t {scale=" cubic "}; elementwise_add(x, t) -> u\n" \
    "scale(u) -> a {scale=0.7978845608}; tanh(a) -> e; scale(e) -> g {bias=1.0}\n"            \
    "scale(x) -> h {scale=0.5}; elementwise_mul(h, g) -> y\n"

#define ROTARY "fused_rotary_position_embedding"
#define HALVES "split(q) -> [lo, hi] {axis=3, num=2}\n"
#define TURNED "scale(hi) -> n {scale=-1.0}; concat([n, lo]) -> t {axis=-1}\n"
#define ROTATED(cos, sin, out) \
    "elementwise_mul(q, " cos ") -> qc; elementwise_mul(" sin ", t) -> ts; elementwise_add(qc, ts) -> " out "\n"
#define NEIGHBOURS(first, second)                                                     \
    "strided_slice(q) -> lo {axes=[3], starts=[" first "], ends=[4], strides=[2]}\n"  \
    "strided_slice(q) -> hi {axes=[3], starts=[" second "], ends=[4], strides=[2]}\n" \
    "scale(hi) -> n {scale=-1.0}; stack([n, lo]) -> st {axis=-1}\n"                   \
    "flatten_contiguous_range(st) -> t {start_axis=3, stop_axis=4}\n"

#define SCORES(q, k, gain) "matmul_v2(" q ", " k ") -> qk {trans_y=true}; scale(qk) -> l {scale=" gain "}\n"
#define ATTENTION(q, k, v) \
    SCORES(q, k, "0.5") "elementwise_add(l, mask) -> lm; softmax(lm) -> a; matmul_v2(a, " v ") -> y\n"
#define SHARED(x)                                                                                     \
    "unsqueeze2(" x ") -> " x "u {axes=[2]}; tile(" x "u) -> " x "t {repeat_times=[1, 1, 2, 1, 1]}\n" \
    "flatten_contiguous_range(" x "t) -> " x "s {start_axis=1, stop_axis=2}\n"
#define DROPPED(mode) \
    "softmax(l) -> a; dropout(a) -> d {is_test=true, dropout_implementation=\"" mode "\"}; matmul_v2(d, v) -> y"

#define KEEP "fill_any_like(mask) -> zero; greater_than(mask, zero) -> keep\n"
#define FILTERED(fill, choices)                                                                              \
    "matmul_v2(q, k) -> qq {trans_y=true}; fill_any_like(qq) -> zero; less_than(zero, qq) -> keep\n" SCORES( \
        "q", "k", "0.5") "fill_any_like(l) -> f {value=" fill "}; where(" choices ", keep) -> lm\n"          \
                         "softmax(lm) -> a; matmul_v2(a, v) -> y\n"
/* As paddle.where() and masked_fill() spell it when the shapes differ. */
#define BROADCAST(like)                                                                                             \
    KEEP SCORES(                                                                                                    \
        "q", "k",                                                                                                   \
        "0.5") "fill_constant() -> f {value=-3.4e38}\n"                                                             \
               "fill_any_like(l) -> zl; fill_any_like(f) -> zf {value=" like "}; fill_any_like(keep) -> zk\n"       \
               "cast(zk) -> zc {in_dtype=bool, out_dtype=fp32}; cast(keep) -> kc {in_dtype=bool, out_dtype=fp32}\n" \
               "elementwise_add(zl, zf) -> z2; elementwise_add(z2, zc) -> z3; elementwise_add(l, z3) -> lb\n"       \
               "elementwise_add(f, z3) -> fb; elementwise_add(kc, z3) -> kb; cast(kb) -> kw {in_dtype=fp32, "       \
               "out_dtype=bool}\n"                                                                                  \
               "where(lb, fb, kw) -> lw; elementwise_add(lw, mask) -> lm; softmax(lm) -> a; matmul_v2(a, v) -> y\n"

static pt_program *program_of(pt_arena *arena, const char *body) {
    pt_program *program = parse_program(arena, pt_format(arena, "%s%s\noutput y", operands, body));
    give_random_weights(program, 1);
    return program;
}

/* Fuses, checks that the result is the same, and counts the ops of a type. */
static size_t count_fused(pt_arena *arena, const char *body, const char *pipeline, const char *type) {
    pt_program *program = program_of(arena, body);
    const pt_tensor *expected = run_program(program, random_inputs(program, 2), "y");
    apply_passes(program, pipeline);
    assert_true(relative_error(run_program(program, random_inputs(program, 2), "y"), expected) < 1e-6);
    return count_ops(program, type);
}

static void each_pattern_is_found_in_its_spellings(void **state) {
    static const char *const found[][2] = {
        {"rms_norm", RMS_NORM},
        {"rms_norm", "square(x) -> s; reduce_mean(s) -> m {dim=[1], keep_dim=true}; sqrt(m) -> r\n"
                     "elementwise_div(x, r) -> u; elementwise_mul(u, w) -> p; elementwise_add(p, b) -> y"},
        {"layer_norm", "layer_norm(x, w, b) -> y, mean, variance"},
        {"swiglu", "silu(x) -> g; tanh(x) -> t; elementwise_mul(t, g) -> y"},
        {"gelu", "gelu(x) -> y"},
        {"gelu", ERF "scale(e) -> g {bias=1.0}; elementwise_mul(g, x) -> p; scale(p) -> y {scale=0.5}"},
        {"gelu", ERF "scale(e) -> g {bias=1.0}; scale(x) -> h {scale=0.5}; elementwise_mul(h, g) -> y"},
        {"gelu", "gelu(x) -> y {approximate=true}"},
        {"gelu", TANH_GELU("0.044715")},
        {ROTARY, HALVES TURNED ROTATED("c", "s4", "y")},
        {ROTARY, HALVES TURNED ROTATED("ch", "sh", "y")},
        {ROTARY,
         "slice(q) -> lo {axes=[3], starts=[0], ends=[2]}; slice(q) -> hi {axes=[3], starts=[2], ends=[99]}\n" TURNED
             ROTATED("rows", "rows", "y")},
        {ROTARY, NEIGHBOURS("0", "1") ROTATED("c", "s4", "y")},
        {"flash_attn", ATTENTION("q", "k", "v")},
        {"flash_attn", FILTERED("-3.4e38", "l, f")},
        {"flash_attn", FILTERED("-1e31", "f, l")},
        {"flash_attn", BROADCAST("0.0")},
        {"flash_attn", SHARED("k2") SHARED("v2") ATTENTION("q", "k2s", "v2s")},
        {"flash_attn", SHARED("k2") ATTENTION("q", "k2s", "v")},
        {"flash_attn", SCORES("q", "k", "0.5") DROPPED("upscale_in_train")},
        {"flash_attn", "scale(q) -> h {scale=0.5}; transpose2(k) -> kt {axis=[0, 1, 3, 2]}; matmul_v2(h, kt) -> l\n"
                       "softmax(l) -> a; matmul_v2(a, v) -> y"},
    };
    for (size_t i = 0; i < PT_COUNT(found); i++)
        assert_int_equal(count_fused(*state, found[i][1], "decompose{only=layer_norm,only=gelu},fuse", found[i][0]), 1);
}

static void what_only_looks_alike_is_left(void **state) {
    static const char *const left[][2] = {
        {"rms_norm", INVERSE_RMS "elementwise_mul(z, r) -> u; elementwise_mul(u, w) -> y"},
        {"rms_norm", INVERSE_RMS "elementwise_mul(x, r) -> u; elementwise_mul(u, z) -> y"},
        {"rms_norm", INVERSE_RMS "elementwise_mul(x, r) -> u; assign(b) -> w; elementwise_mul(u, w) -> y"},
        {"rms_norm", RMS_NORM "output r"},
        {"rms_norm", "square(x) -> s; reduce_mean(s) -> m {dim=[0], keep_dim=true}; rsqrt(m) -> r\n"
                     "elementwise_mul(x, r) -> u; elementwise_mul(u, w) -> y"},
        {"swiglu", "silu(x) -> g; elementwise_mul(g, w) -> y"},
        {"swiglu", "silu(x) -> g; tanh(x) -> t; assign(z) -> x; elementwise_mul(g, t) -> y"},
        {"gelu", ERF "scale(e) -> g {bias=1.0}; elementwise_mul(x, g) -> y"},
        {"gelu", TANH_GELU("0.0447")},
        {ROTARY, HALVES "scale(lo) -> n {scale=-1.0}; concat([n, hi]) -> t {axis=-1}\n" ROTATED("c", "s4", "y")},
        {ROTARY, HALVES "concat([hi, lo]) -> t {axis=-1}\n" ROTATED("c", "s4", "y")},
        {ROTARY, HALVES TURNED ROTATED("k", "v", "y")},
        {ROTARY, NEIGHBOURS("1", "0") ROTATED("c", "s4", "y")},
        {"flash_attn", ATTENTION("q", "k", "v") "output a"},
        {"flash_attn", ATTENTION("q", "c", "s4")},
        {"flash_attn", FILTERED("-1e4", "l, f")},
        {"flash_attn", BROADCAST("1.0")},
        {"layer_norm",
         "reduce_mean(x) -> mx " MEAN "elementwise_sub(x, mx) -> d; square(d) -> s; reduce_mean(s) -> m " MEAN
         "scale(m) -> e {bias=0.01}; sqrt(e) -> r; elementwise_div(d, r) -> u; elementwise_mul(u, w) -> y"},
        {"flash_attn", SCORES("q", "k", "0.25") "softmax(l) -> a; matmul_v2(a, v) -> y"},
        {"flash_attn", SCORES("q", "k", "0.5") "softmax(l) -> a {axis=2}; matmul_v2(a, v) -> y"},
        {"flash_attn", SCORES("q", "k", "0.5") DROPPED("downgrade_in_infer")},
    };
    for (size_t i = 0; i < PT_COUNT(left); i++)
        assert_int_equal(count_fused(*state, left[i][1], "fuse", left[i][0]), 0);
}

static void a_back_end_gets_only_ops_that_it_has(void **state) {
    assert_int_equal(count_fused(*state, RMS_NORM, "fuse{backend=transformer-npu}", "rms_norm"), 1);
    assert_int_equal(count_fused(*state, RMS_NORM, "fuse{backend=fusing-compiler}", "rms_norm"), 0);
    assert_int_equal(count_fused(*state, ATTENTION("q", "k", "v"), "fuse{backend=fusing-compiler}", "flash_attn"), 0);
    assert_int_equal(
        count_fused(*state, ATTENTION("q", "k", "v"), "fuse{backend=fusing-compiler,dtype=bf16}", "flash_attn"), 1);
}

static void fused_neighbours_need_no_transposes_between_them(void **state) {
    const char *body = HALVES TURNED ROTATED("c", "s4", "r") SHARED("k2") SHARED("v2") ATTENTION("r", "k2s", "v2s");
    assert_int_equal(count_fused(*state, body, "fuse", "tile"), 0);
    assert_int_equal(count_fused(*state, body, "fuse", "transpose2"), 6); /* the five inputs and the output */
}

/* Between two products, only the inputs and the output are cast. */
static void amp_leaves_no_island_for_a_native_op(void **state) {
    const char *body = "weight m1: fp32[4, 4]; weight m2: fp32[4, 4]; matmul_v2(x, m1) -> h\n"
                       "square(h) -> s; reduce_mean(s) -> m " MEAN "scale(m) -> e {bias=1e-6}; rsqrt(e) -> r\n"
                       "elementwise_mul(h, r) -> u; elementwise_mul(w, u) -> n; matmul_v2(n, m2) -> y";
    static const struct {
        const char *pipeline;
        size_t casts;
    } runs[] = {{"amp{target=transformer-npu,store-low=w}", 4},
                {"fuse,amp{target=native}", 4},
                {"fuse{backend=transformer-npu},amp{target=transformer-npu,store-low=w}", 2}};
    for (size_t i = 0; i < PT_COUNT(runs); i++) {
        pt_program *program = program_of(*state, body);
        const pt_tensor *expected = run_program(program, random_inputs(program, 2), "y");
        apply_passes(program, runs[i].pipeline);
        assert_int_equal(count_ops(program, "cast"), runs[i].casts);
        assert_true(relative_error(run_program(program, random_inputs(program, 2), "y"), expected) < 5e-3);
    }
}

static void a_huge_mask_leaves_native_attention_in_16_bits(void **state) {
    const char *body =
        "scale(mask) -> m0 {scale=0.0, bias=-3.4e38}; tril_triu(m0) -> huge {diagonal=1, lower=false}\n" SCORES(
            "q", "k", "0.5") "elementwise_add(l, huge) -> lm; softmax(lm) -> a; matmul_v2(a, v) -> o\n"
                             "square(o) -> sq; mean(sq) -> y";
    static const char *const pipelines[] = {"grad{for=q},amp{target=fusing-compiler}",
                                            "amp{target=fusing-compiler},grad{for=q}"};
    pt_program *plain = program_of(*state, body);
    apply_passes(plain, "grad{for=q}");
    const pt_tensor *expected = run_program(plain, random_inputs(plain, 2), "q@GRAD");
    for (size_t i = 0; i < PT_COUNT(pipelines); i++) {
        pt_program *program = program_of(*state, body);
        apply_passes(program, pt_format(*state, "fuse,%s,fix-casts,grad-casts", pipelines[i]));
        assert_int_equal(find_var(program, "o")->dtype, PT_FP16);
        PT_EACH(op, program->blocks.at[0]->ops)
            if (pt_op_input(*op, "attn_mask"))
                assert_int_equal(pt_op_input(*op, "attn_mask")->dtype, PT_FP32);
        assert_true(relative_error(run_program(program, random_inputs(program, 2), "q@GRAD"), expected) < 5e-3);
    }
}

static void a_fill_that_loses_its_readers_goes(void **state) {
    assert_int_equal(count_fused(*state, BROADCAST("0.0"), "fuse", "fill_constant"), 0);
    assert_int_equal(count_fused(*state, BROADCAST("0.0") "output f", "fuse", "fill_constant"), 1);
}

static void a_stopped_gradient_stays_stopped(void **state) {
    pt_program *program = program_of(*state, RMS_NORM);
    find_var(program, "x")->flags &= ~PT_STOP_GRADIENT;
    find_var(program, "r")->flags |= PT_STOP_GRADIENT;
    apply_passes(program, "fuse");
    assert_int_equal(count_ops(program, "rms_norm"), 0);
}

/* Three trips, each of which overwrites the operands of what is fused. `r` outlives the loop in the second program. */
static void loops_are_fused_too(void **state) {
    for (int escapes = 0; escapes < 2; escapes++) {
        pt_program *program = parse_program(
            *state,
            pt_format(
                *state,
                "%s%s fill_constant() -> i {shape=[1]}; fill_constant() -> trips {shape=[1], value=3.0}; less_than(i, "
                "trips) -> go\n"
                "while([x, w, q, k, v, c, s4, mask, i, trips], go) -> [x, q, i, go] {sub_block=1}; output x; output q\n"
                "block 1 parent=0\n" INVERSE_RMS
                "elementwise_mul(x, r) -> u; elementwise_mul(w, u) -> normed; assign(normed) -> x\n" HALVES TURNED
                    ROTATED("c", "s4", "turned")
                        ATTENTION("turned", "k", "v") "assign(y) -> q; increment(i) -> i; less_than(i, trips) -> go",
                operands, escapes ? "var r: fp32[?, 1]\n" : ""));
        give_random_weights(program, 1);
        pt_program *original = pt_program_clone(*state, program);
        apply_passes(program, "fuse");
        assert_int_equal(count_ops(program, "rms_norm"), !escapes);
        assert_int_equal(count_ops(program, ROTARY) + count_ops(program, "flash_attn"), 2);
        assert_int_equal(count_ops(program, "transpose2"), 6);
        for (const char *const *name = (const char *[]){"x", "q", NULL}; *name; name++)
            assert_true(relative_error(run_program(program, random_inputs(program, 2), *name),
                                       run_program(original, random_inputs(original, 2), *name)) < 1e-5);
    }
}

/* Gives each free size of each input 1 or 3 in every way. Wherever the program runs, it has to give the same once
 * fused. */
static pt_program *fused_for_all_sizes(pt_arena *arena, const char *text) {
    pt_program *original = parse_program(arena, text);
    give_random_weights(original, 1);
    pt_program *fused = pt_program_clone(arena, original);
    apply_passes(fused, "fuse");
    size_t runs = 0;
    for (unsigned choice = 0, unused = 0; !unused; choice++) {
        pt_program *sized = pt_program_clone(arena, original);
        pt_var_list inputs = pt_program_inputs(arena, sized);
        unused = choice;
        PT_EACH(var, inputs) {
            pt_shape shape = pt_var_shape(*var);
            for (int axis = 0; axis < shape.rank; axis++) {
                if (shape.dims[axis] < 0) {
                    shape.dims[axis] = unused & 1 ? 3 : 1;
                    unused >>= 1;
                }
            }
            pt_var_set_shape(*var, &shape);
        }
        pt_named_tensors given = random_inputs(sized, choice);
        if (strcmp(run_error(original, given), "(no error)") != 0)
            continue;
        assert_true(relative_error(run_program(fused, given, "y"), run_program(original, given, "y")) < 1e-5);
        runs++;
    }
    assert_true(runs > 2);
    return fused;
}

static void what_may_broadcast_stays_as_it_is(void **state) {
    static const char *const left[][2] = {
        {"swiglu", "input x: fp32[?, 4]; input z: fp32[?, 4]; silu(x) -> g; elementwise_mul(z, g) -> y"},
        {"swiglu", "input x: fp32[?, 4]; slice(x) -> z {axes=[0], starts=[0], ends=[1]}\n"
                   "silu(x) -> g; elementwise_mul(z, g) -> y"},
        {"swiglu", "input x: fp32[?, 4]; input z: fp32[?, 4]; elementwise_add(x, z) -> both\n"
                   "silu(x) -> g; elementwise_mul(both, g) -> y"},
        {"swiglu", "input x: fp32[?, ?]; transpose2(x) -> z {axis=[1, 0]}; silu(x) -> g; elementwise_mul(z, g) -> y"},
        {ROTARY, "input q: fp32[?, 2, ?, 4]; input c: fp32[?, 4]\n" HALVES TURNED ROTATED("c", "c", "y")},
        {"flash_attn", "input q: fp32[2, ?, 3, 4]; input k: fp32[2, ?, 3, 4]; input mask: fp32[2, ?, 3, 3]\n" ATTENTION(
                           "q", "k", "k")},
        {"flash_attn", "input q: fp32[2, ?, 3, 4]; input mask: fp32[2, ?, 3, 3]\n" ATTENTION("q", "q", "q")},
    };
    for (size_t i = 0; i < PT_COUNT(left); i++)
        assert_int_equal(
            count_ops(fused_for_all_sizes(*state, pt_format(*state, "%s\noutput y", left[i][1])), left[i][0]), 0);
}

static void attention_broadcasts_as_the_expression_did(void **state) {
    static const char *const texts[] = {
        "input q: fp32[?, 2, ?, 4]; input k: fp32[?, 2, ?, 4]; input v: fp32[?, 2, ?, 4]; input mask: fp32[?, 1, ?, "
        "?]\n" ATTENTION("q", "k", "v") "output y",
        "input q: fp32[?, 2, ?, 4]; input mask: fp32[?, ?]\n" ATTENTION("q", "q", "q") "output y",
        "input q: fp32[?, 2, ?, 4]; input k: fp32[?, 2, ?, 4]; input v: fp32[?, 2, ?, 4]; input mask: fp32[?, 1, ?, "
        "?]\n" BROADCAST("0.0") "output y",
    };
    for (size_t i = 0; i < PT_COUNT(texts); i++)
        assert_int_equal(count_ops(fused_for_all_sizes(*state, texts[i]), "flash_attn"), 1);
}

/* As models are exported: the table's length comes from the input's shape, and the mask is an input of its own. */
static void sizes_are_followed_through_a_transformer(void **state) {
    const char *text =
        "input x: fp32[?, ?, 8]; input padding: fp32[?, ?]; weight rates: fp32[1, 4]; weight w: fp32[4, 4]\n"
        "shape(x) -> sizes; slice(sizes) -> steps {axes=[0], starts=[1], ends=[2]}\n"
        "cast(steps) -> end {in_dtype=int32, out_dtype=fp32}\n"
        "fill_constant() -> start {shape=[1]}; fill_constant() -> step {shape=[1], value=1.0}\n"
        "range(start, end, step) -> places; unsqueeze2(places) -> column {axes=[1]}; matmul_v2(column, rates) -> "
        "table\n"
        "unsqueeze2(padding) -> mask {axes=[1, 2]}\n"
        "reshape2(x) -> heads {shape=[0, -1, 2, 4]}; transpose2(heads) -> q {axis=[0, 2, 1, 3]}\n" HALVES TURNED
            ROTATED("table", "table", "r")
                SCORES("r", "q", "0.5") "elementwise_add(l, mask) -> lm; softmax(lm) -> a; matmul_v2(a, q) -> o; "
                                        "elementwise_add(q, o) -> h\n"
                                        "matmul_v2(h, w) -> up; silu(h) -> gate; elementwise_mul(gate, up) -> q2\n"
                                        "matmul_v2(q2, h) -> qk2 {trans_y=true}; scale(qk2) -> l2 {scale=0.5}; "
                                        "elementwise_add(l2, mask) -> lm2\n"
                                        "softmax(lm2) -> a2; matmul_v2(a2, up) -> y; output y";
    pt_program *fused = fused_for_all_sizes(*state, text);
    assert_int_equal(count_ops(fused, ROTARY), 1);
    assert_int_equal(count_ops(fused, "swiglu"), 1);
    assert_int_equal(count_ops(fused, "flash_attn"), 2);
    assert_int_equal(count_ops(fused, "fill_constant_batch_size_like"), 3); /* in the first layer alone */
}

static void assert_same_gradients(pt_arena *arena, const char *body, const char *const *names) {
    for (; *names; names++) {
        const pt_tensor *gradients[2];
        for (int fuses = 0; fuses < 2; fuses++) {
            pt_program *program =
                program_of(arena, pt_format(arena, "%s square(y) -> y2; mean(y2) -> loss; output loss", body));
            if (fuses)
                apply_passes(program, "fuse");
            assert_int_equal(count_ops(program, "flash_attn") + count_ops(program, ROTARY), fuses);
            apply_passes(program, pt_format(arena, "grad{loss=loss,for=%s}", *names));
            gradients[fuses] = run_program(program, random_inputs(program, 2), pt_format(arena, "%s@GRAD", *names));
        }
        assert_true(relative_error(gradients[1], gradients[0]) < 1e-5);
    }
}

static void fusing_changes_no_gradient(void **state) {
    assert_same_gradients(*state, ATTENTION("q", "k", "v"), (const char *[]){"q", "mask", NULL});
    assert_same_gradients(*state, HALVES TURNED ROTATED("ch", "sh", "y"), (const char *[]){"q", "ch", "sh", NULL});
    /* Three random signs hide one row in eight whole. */
    assert_same_gradients(*state, FILTERED("-3.4e38", "l, f"), (const char *[]){"q", "k", "v", NULL});
    assert_same_gradients(*state, FILTERED("-3.4e38", "f, l"), (const char *[]){"q", "k", "v", NULL});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_pattern_is_found_in_its_spellings),
        TEST(what_only_looks_alike_is_left),
        TEST(a_back_end_gets_only_ops_that_it_has),
        TEST(fused_neighbours_need_no_transposes_between_them),
        TEST(amp_leaves_no_island_for_a_native_op),
        TEST(a_huge_mask_leaves_native_attention_in_16_bits),
        TEST(a_fill_that_loses_its_readers_goes),
        TEST(a_stopped_gradient_stays_stopped),
        TEST(loops_are_fused_too),
        TEST(what_may_broadcast_stays_as_it_is),
        TEST(attention_broadcasts_as_the_expression_did),
        TEST(sizes_are_followed_through_a_transformer),
        TEST(fusing_changes_no_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
