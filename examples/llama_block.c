/* Builds a Llama block under autocast, differentiates it, decomposes it and runs it. */
#include "progtool/builder.h"

#include <math.h>
#include <stdio.h>

enum { STEPS = 5, WIDTH = 16, HEADS = 4, KEY_HEADS = 2, DEPTH = WIDTH / HEADS, HIDDEN = 32 };

static const float *noise(float *data, int count, const char *seed) {
    for (int i = 0; i < count; i++)
        data[i] = 0.3F * sinf((float)(i * i + seed[0] * (i + 1)));
    return data;
}

static pt_term *linear(pt_net *net, const char *name, pt_term *x, int from, int to) {
    float data[WIDTH * HIDDEN];
    pt_term *weight = pt_net_weight(net, name, PT_FP32, 2, (int64_t[]){from, to}, noise(data, from * to, name));
    return pt_do_matmul_v2(net, x, weight, NULL);
}

static pt_term *norm(pt_net *net, const char *name, pt_term *x) {
    float data[WIDTH];
    pt_term *weight = pt_net_weight(net, name, PT_FP32, 1, (int64_t[]){WIDTH}, noise(data, WIDTH, name));
    return pt_do_rms_norm(net, x, weight, PT_WITH(PT_SET_INT("begin_norm_axis", 2)));
}

static pt_term *heads(pt_net *net, const char *name, pt_term *x, int count) {
    pt_term *joined = linear(net, name, x, WIDTH, count * DEPTH);
    return pt_do_reshape2(net, joined, PT_WITH(PT_SET_INT("shape", 0, 0, count, DEPTH)));
}

static pt_term *attention(pt_net *net, pt_term *x) {
    pt_term *q = heads(net, "q", x, HEADS), *k = heads(net, "k", x, KEY_HEADS), *v = heads(net, "v", x, KEY_HEADS);
    q = pt_do_fused_rotary_position_embedding(net, q, PT_WITH(PT_SET_INPUT("k", k), PT_GET_OUTPUT("out_k", &k, 1)));
    pt_term *mixed = pt_do_flash_attn(net, q, k, v, PT_WITH(PT_SET_INT("causal", true)));
    return linear(net, "out", pt_do_reshape2(net, mixed, PT_WITH(PT_SET_INT("shape", 0, 0, WIDTH))), WIDTH, WIDTH);
}

static pt_term *feed_forward(pt_net *net, pt_term *x) {
    pt_term *gate = linear(net, "gate", x, WIDTH, HIDDEN), *up = linear(net, "up", x, WIDTH, HIDDEN);
    return linear(net, "down", pt_do_swiglu(net, gate, PT_WITH(PT_SET_INPUT("y", up))), HIDDEN, WIDTH);
}

static pt_term *block_loss(pt_net *net) {
    pt_term *x = pt_net_input(net, "x", PT_FP32, 3, (int64_t[]){-1, -1, WIDTH});
    pt_autocast_begin(net, (const char *[]){"dtype=bf16", "target=native", NULL});
    x = pt_do_elementwise_add(net, x, attention(net, norm(net, "attention_norm", x)), NULL);
    x = pt_do_elementwise_add(net, x, feed_forward(net, norm(net, "feed_forward_norm", x)), NULL);
    pt_autocast_end(net);
    return pt_net_output(net, "loss", pt_do_mean(net, pt_do_square(net, x, NULL), NULL));
}

static float first_of(const pt_value *value) {
    return *(const float *)pt_value_data(value);
}

static bool run_built(const pt_values *inputs, float *loss, pt_error *error) {
    pt_net *net = pt_net_new(error);
    if (!net)
        return false;
    block_loss(net);
    pt_model *model = pt_net_finish(net, error);
    bool is_ready = model && pt_model_rewrite(model, "grad,decompose{backend=primitive}", NULL, NULL, error);
    pt_runner *runner = is_ready ? pt_runner_new(model, error) : NULL;
    const char *options[] = {"fetch=loss", "fetch=q@GRAD", NULL};
    const pt_values *outputs = runner ? pt_runner_run(runner, inputs, options, NULL, error) : NULL;
    if (outputs) {
        *loss = first_of(pt_values_find(outputs, "loss"));
        printf("built: the loss is %g, and q@GRAD begins with %g\n", *loss,
               first_of(pt_values_find(outputs, "q@GRAD")));
    }
    pt_runner_free(runner);
    pt_model_free(model);
    return outputs != NULL;
}

static bool run_eagerly(const pt_values *inputs, float *loss, pt_error *error) {
    pt_net *net = pt_net_new_eager(inputs, error);
    const pt_term *result = net ? block_loss(net) : NULL;
    bool done = net && pt_net_check(net, error);
    if (done) {
        *loss = first_of(pt_term_value(result));
        printf("eager: the loss is %g\n", *loss);
    }
    pt_net_free(net);
    return done;
}

int main(void) {
    pt_error error;
    float x[STEPS * WIDTH], built = 0, eager = 0;
    pt_values *inputs = pt_values_new(&error);
    bool done =
        inputs &&
        pt_values_set(inputs, "x", PT_FP32, 3, (int64_t[]){1, STEPS, WIDTH}, noise(x, STEPS * WIDTH, "x"), &error) &&
        run_built(inputs, &built, &error) && run_eagerly(inputs, &eager, &error);
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    pt_values_free(inputs);
    return done && fabsf(built - eager) < 1e-3F * eager ? 0 : 1;
}
