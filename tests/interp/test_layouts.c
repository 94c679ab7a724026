/* In fp32 a session packs its weights and leaves images as pixels. In fp64 it does neither, so that is the reference.
 */
#include "base/text.h"
#include "interp/session.h"
#include "support/programs.h"

/* Each `T` of the text stands for the type. */
static pt_program *program_in(pt_arena *arena, const char *dtype, const char *text) {
    pt_text typed = {.arena = arena};
    for (; *text; text++)
        pt_text_add(&typed, text[0] == 'T' && text[1] == '[' ? dtype : pt_string(arena, text, 1));
    pt_program *program = parse_program(arena, pt_text_string(&typed));
    give_random_weights(program, 1);
    return program;
}

static const pt_tensor *fetch(pt_session *session, pt_named_tensors inputs, const char *name) {
    pt_error error;
    pt_named_tensors outputs;
    pt_run_request request = {.inputs = inputs.at, .input_count = inputs.count, .fetch = &name, .fetch_count = 1};
    assert_done(pt_session_run(session, &request, &outputs, &error), error);
    return &outputs.at[0].value;
}

static pt_session *session_of(pt_program *program) {
    pt_error error;
    pt_session *session = pt_session_new(program->arena, program, &error);
    assert_done(session, error);
    return session;
}

/* One session gives each variable in turn. A weight that is fetched is loaded, so those come last. */
static void check_in(pt_arena *arena, const char *dtype, double tolerance, const char *text) {
    pt_program *exact = program_in(arena, "fp64", text), *program = program_in(arena, dtype, text);
    pt_session *reference = session_of(exact), *session = session_of(program);
    pt_named_tensors inputs = random_inputs(exact, 2);
    for (int weights = 0; weights < 2; weights++)
        PT_EACH(var, program->vars) {
            const char *name = (*var)->name;
            if ((*var)->kind != PT_VAR_TENSOR || !(*var)->block || pt_var_is_stored(*var) != weights)
                continue;
            double error = relative_error(fetch(session, inputs, name), fetch(reference, inputs, name));
            if (!(error <= tolerance))
                fail_msg("%s in %s is off by %g", name, dtype, error);
        }
}

static void check(pt_arena *arena, const char *text) {
    check_in(arena, "fp32", 2e-6, text);
    check_in(arena, "fp16", 1e-2, text);
    check_in(arena, "bf16", 8e-2, text);
}

#define STEM "input x: T[2, 3, 9, 10]; weight w: T[11, 3, 3, 3]; conv2d(x, w) -> c {paddings=[1, 1]}\n"

static void a_network_passes_pixels_along(void **state) {
    check(*state, STEM "weight bias: T[11]; elementwise_add(c, bias) -> b {axis=1}; relu(b) -> r\n"
                       "weight each: T[11, 1, 3, 3]; depthwise_conv2d(r, each) -> d {groups=11, paddings=[1, 1]}\n"
                       "pool2d(d) -> mean {pooling_type=avg, ksize=[1, 1], global_pooling=true}\n"
                       "weight gate: T[11, 11, 1, 1]; conv2d(mean, gate) -> g; elementwise_mul(d, g) -> e\n"
                       "elementwise_add(e, r) -> sum\n"
                       "pool2d(sum) -> small {pooling_type=max, ksize=[3, 3], strides=[2, 2], paddings=[1, 1]}\n"
                       "nearest_interp_v2(small) -> near {interp_method=nearest, out_h=9, out_w=10}\n"
                       "bilinear_interp_v2(small) -> smooth {out_h=9, out_w=10}\n"
                       "concat(X=[near, smooth, r]) -> all {axis=1}; concat(X=[all, all]) -> tall {axis=-2}\n"
                       "weight up: T[33, 2, 2, 2]; conv2d_transpose(tall, up) -> y {strides=[2, 2]}");
}

static void pixels_meet_planes(void **state) {
    check(*state, STEM "input z: T[2, 11, 9, 10]; elementwise_add(c, z) -> a; concat(X=[c, z]) -> y {axis=1}");
    check(*state, STEM "weight line: T[10]; weight plane: T[9, 10]; weight image: T[11, 9, 10]; tanh(c) -> t\n"
                       "elementwise_mul(t, line) -> a; elementwise_add(a, plane) -> b; elementwise_add(b, image) -> y");
    check(*state, STEM "weight higher: T[4, 1, 1, 1, 1]; elementwise_mul(c, higher) -> y");
    check(*state, STEM "weight higher: T[2, 11, 9, 10, 2]; elementwise_mul(higher, c) -> y {axis=0}");
    check(*state, STEM "relu(c) -> r; reshape2(r) -> y {shape=[2, -1]}");
}

static void an_op_with_channels_last_reads_the_stated_axes(void **state) {
    check(*state, STEM "weight v: T[5, 10, 1, 2]; conv2d(c, v) -> y {data_format=NHWC}");
    check(*state, STEM "pool2d(c) -> y {pooling_type=avg, ksize=[2, 2], data_format=NHWC}");
    check(*state, STEM "bilinear_interp_v2(c) -> y {out_h=4, out_w=13, data_layout=NHWC}");
}

static void a_fused_bias_follows_the_channels(void **state) {
    check(*state, STEM "weight v: T[5, 11, 1, 1]; weight b: T[5]; conv2d(c, v, b) -> y {fuse_relu=true}");
}

static void one_weight_is_read_in_several_ways(void **state) {
    check(*state, "input ids: int64[5]; weight table: T[37, 20]; lookup_table_v2(table, ids) -> rows\n"
                  "matmul_v2(rows, table) -> logits {trans_y=true}; matmul_v2(logits, table) -> y");
    check(*state, "input x: T[3, 20]; weight w: T[20, 20]; matmul_v2(x, w) -> a; matmul_v2(w, a) -> y {trans_y=true}");
}

static void every_product_takes_a_stored_weight(void **state) {
    check(*state,
          "input x: T[18, 18]; weight a: T[18, 18]; weight b: T[18, 2, 9]; weight c: T[22, 22]; weight d: T[18]\n"
          "weight e: T[18, 18]; weight f: T[2, 18, 18]; weight g: T[18, 3]\n"
          "matmul(x, a) -> p {alpha=0.5, transpose_X=true}; mul(x, b) -> q\n"
          "fc(x, c, d) -> r {padding_weights=true}; addmm(Input=x, X=r, Y=e) -> s\n"
          "matmul_v2(x, f) -> t; matmul_v2(s, g) -> y");
}

static void what_a_run_stores_is_in_the_usual_order(void **state) {
    static const char text[] = STEM "weight kept: T[2, 11, 9, 10]; relu(c) -> kept; abs(kept) -> y";
    pt_program *exact = program_in(*state, "fp64", text), *program = program_in(*state, "fp32", text);
    pt_session *session = session_of(program);
    pt_named_tensors inputs = random_inputs(exact, 2);
    fetch(session, inputs, "c");
    assert_true(relative_error(pt_session_state(session, find_var(program, "kept")), run_program(exact, inputs, "y")) <
                2e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_network_passes_pixels_along),
        TEST(pixels_meet_planes),
        TEST(an_op_with_channels_last_reads_the_stated_axes),
        TEST(a_fused_bias_follows_the_channels),
        TEST(one_weight_is_read_in_several_ways),
        TEST(every_product_takes_a_stored_weight),
        TEST(what_a_run_stores_is_in_the_usual_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
