#include "ops/conv.gen.h"

#include "base/text.h"
#include "kernels/conv.h"
#include "kernels/pixels.h"
#include "kernels/real.h"
#include "ops/families/image.h"
#include "ops/normalization.h"
#include "ops/stored.h"

#include <inttypes.h>

/* A transposed convolution is the gradient of a plain one, whose image is the op's output. */
typedef struct conv_plan {
    pt_convolution conv;
    pt_image output;
} conv_plan;

static bool size_transposed_axis(pt_call *call, const convolution_args *a, size_t index, pt_window_axis *axis) {
    axis->positions = axis->elements;
    if (axis->positions < 0 || axis->taps < 0) {
        axis->elements = a->output_size.count ? a->output_size.at[index] : PT_UNKNOWN;
        return true;
    }
    int64_t least = pt_dim_mul(PT_MAX(axis->positions - 1, 0), axis->stride) + pt_window_extent(axis) - axis->padding -
                    axis->padding_after;
    axis->elements = a->output_size.count ? a->output_size.at[index]
                                          : least + (a->output_padding.count ? a->output_padding.at[index] : 0);
    if (axis->elements < 1)
        return pt_call_fail(call, "the paddings leave no output");
    if (axis->elements < least || axis->elements >= least + PT_MAX(axis->stride, axis->dilation))
        return pt_call_fail(call,
                            "an output size of %" PRId64 " is asked for, but it should be from %" PRId64 " to %" PRId64,
                            axis->elements, least, least + PT_MAX(axis->stride, axis->dilation) - 1);
    return true;
}

static bool size_output(pt_call *call, const convolution_args *a, conv_plan *plan) {
    int axes = (int)a->axes, unused = PT_PLANE_AXES - axes;
    if (!a->transposed && !pt_window_count_positions(call, &plan->conv.window, false))
        return false;
    if ((a->output_size.count && !pt_expect_per_axis(call, "output_size", a->output_size, axes, 1)) ||
        (a->output_padding.count && !pt_expect_per_axis(call, "output_padding", a->output_padding, axes, 0)))
        return false;
    for (int index = unused; index < PT_PLANE_AXES; index++) {
        pt_window_axis *axis = &plan->conv.window.axes[index];
        if (a->transposed && !size_transposed_axis(call, a, (size_t)(index - unused), axis))
            return false;
        plan->output.sizes[index] = a->transposed ? axis->elements : axis->positions;
    }
    return true;
}

static bool plan_convolution(pt_call *call, const convolution_args *a, conv_plan *plan) {
    pt_image input;
    int axes = (int)a->axes;
    if (!pt_image_of(call, a->input, axes, a->data_format, &input) ||
        !pt_expect_rank(call, a->filter, axes + 2, axes + 2))
        return false;
    const int64_t *filter = a->filter->shape.dims;
    if (a->groups < 1 || (filter[0] >= 0 && filter[0] % a->groups))
        return pt_call_fail(call, "%" PRId64 " filters do not divide into %" PRId64 " groups", filter[0], a->groups);
    int64_t channels = pt_dim_mul(filter[1], a->groups), taken = a->transposed ? filter[0] : channels;
    if (!pt_dims_agree(input.channels, taken))
        return pt_call_fail(call, "the input has %" PRId64 " channels, but the filter takes %" PRId64, input.channels,
                            taken);
    *plan = (conv_plan){{.dtype = call->dtype,
                         .batch = input.batch,
                         .groups = a->groups,
                         .channels = filter[1],
                         .features = filter[0] / a->groups},
                        input};
    plan->output.channels = a->transposed ? channels : filter[0];
    pt_sliding sliding = {
        {filter + 2, (size_t)axes}, a->strides, a->paddings, a->dilations, (pt_padding_rule)a->padding_algorithm};
    return pt_window_over(call, &input, &sliding, &plan->conv.window) && size_output(call, a, plan);
}

static bool infer_convolution(pt_call *call, const convolution_args *a) {
    conv_plan plan;
    if (!plan_convolution(call, a, &plan))
        return false;
    a->output->shape = pt_image_shape(&plan.output);
    return pt_expect_count(call, a->bias, plan.output.channels);
}

static bool give_workspace(pt_call *call, pt_convolution *conv, bool only_responds) {
    int64_t elements = (only_responds ? pt_conv_response_workspace : pt_conv_workspace)(conv);
    conv->workspace = pt_call_workspace(call, elements, pt_dtype_size(call->dtype));
    return conv->workspace;
}

static void connect(pt_convolution *conv, bool transposed, void *input, void *output) {
    conv->image = transposed ? output : input;
    conv->response = transposed ? input : output;
}

static bool has_activation(const convolution_args *a) {
    return a->fuse_relu || *a->fuse_activation;
}

static bool apply_fused_ops(pt_call *call, const convolution_args *a, const pt_image *output) {
    const char *activation = a->fuse_relu && !*a->fuse_activation ? "relu" : a->fuse_activation;
    bool leaks = pt_equal(activation, "leaky_relu"), caps = pt_equal(activation, "relu6");
    if (has_activation(a) && !leaks && !caps && !pt_equal(activation, "relu"))
        return pt_call_fail(call, "fuse_activation is \"%s\", but only relu, relu6 and leaky_relu can run", activation);
    double slope = !has_activation(a) ? 1 : leaks ? a->fuse_alpha : 0, ceiling = caps ? 6 : INFINITY;
    bool is_pixels = output->channels_last || a->output->is_pixels;
    int64_t run = is_pixels ? 1 : output->sizes[PT_DEPTH] * output->sizes[PT_HEIGHT] * output->sizes[PT_WIDTH];
    for (int64_t at = 0, channel = 0, count = pt_tensor_count(a->output); at < count;) {
        double bias = a->bias ? pt_real_get(call->dtype, a->bias->data, channel) : 0;
        channel = channel + 1 == output->channels ? 0 : channel + 1;
        for (int64_t end = at + run; at < end; at++) {
            double value = pt_real_get(call->dtype, a->output->data, at) + bias;
            pt_real_put(call->dtype, a->output->data, at, value < 0 ? slope * value : PT_MIN(ceiling, value));
        }
    }
    return true;
}

static bool convolve_planes(pt_call *call, const convolution_args *a, conv_plan *plan) {
    void *input = pt_call_widen(call, a->input) ? pt_planes_of(call, a->input, plan->output.channels_last) : NULL;
    if (!input || !pt_call_widen(call, a->filter) || !give_workspace(call, &plan->conv, !a->transposed))
        return false;
    plan->conv.filter = a->filter->data;
    connect(&plan->conv, a->transposed, input, a->output->data);
    (a->transposed ? pt_conv_image : pt_conv_response)(&plan->conv);
    return pt_restore_layout(call, a->output, plan->output.channels_last);
}

/* It takes the same way whatever the layouts, so that watching a run does not change its results. */
static bool convolve_natively(pt_call *call, const convolution_args *a, pt_convolution *conv) {
    if (!pt_may_run_natively(a->input, a->filter))
        return false;
    pt_convolution native = *conv;
    size_t size = pt_dtype_size(a->input->dtype);
    native.image = conv->image_is_pixels ? a->input->data : pt_call_workspace(call, pt_tensor_count(a->input), size);
    native.response = a->output->data;
    if (native.image && !conv->image_is_pixels)
        pt_planes_to_pixels(size, native.image, a->input->data, &a->input->shape);
    if (!native.image || !pt_convolve_natively(call, a->filter, &native))
        return false;
    conv->response_is_pixels = true;
    return true;
}

static void respond_later(void *context, const pt_epilogue *then) {
    pt_convolution *conv = context;
    conv->then = then;
    pt_conv_response(conv);
}

/* For the rest of this call. */
static bool turn_to_pixels(pt_call *call, pt_tensor *floats) {
    void *pixels = pt_call_workspace(call, pt_tensor_count(floats), sizeof(float));
    if (!pixels)
        return false;
    pt_planes_to_pixels(sizeof(float), pixels, floats->data, &floats->shape);
    floats->data = pixels;
    return true;
}

/* It then stands for a convolution of words. */
static bool take_integers(pt_call *call, const convolution_args *a, pt_convolution *conv, pt_epilogue *then) {
    if (!pt_is_on_grid(call, a->input) || !pt_conv_takes_integers(conv))
        return false;
    const pt_packing packing = pt_conv_packing(conv);
    pt_integer_factors factors;
    if (!conv->image_is_pixels && !turn_to_pixels(call, a->input))
        return false;
    conv->image = a->input->data;
    conv->image_is_pixels = true;
    if (!pt_take_integers(call, a->input, a->filter, &packing, &factors, then))
        return false;
    conv->image = factors.left;
    conv->channels = factors.row_words;
    conv->packed_filter = factors.right;
    conv->words = factors.words;
    conv->padding_byte = factors.zero;
    conv->response_is_pixels = true;
    return true;
}

static bool convolve_packed(pt_call *call, const convolution_args *a, pt_convolution *conv, bool is_last_step) {
    if (!pt_call_widen(call, a->input))
        return false;
    const pt_packing packing = pt_conv_packing(conv);
    pt_producer producer = {respond_later, .then = {a->output->data, .columns = conv->groups * conv->features}};
    conv->filter = a->filter->data;
    connect(conv, false, a->input->data, a->output->data);
    if ((!take_integers(call, a, conv, &producer.then) && pt_is_stored(a->filter) &&
         !pt_stored_panels(call, a->filter, &packing, false, &conv->packed_filter)) ||
        !give_workspace(call, conv, true))
        return false;
    producer.context = pt_duplicate(call->scratch, conv, 1, sizeof *conv);
    if (is_last_step)
        return pt_call_produce(call, &producer);
    respond_later(producer.context, &producer.then);
    return true;
}

/* In the layout that its readers take. */
static bool hand_over(pt_call *call, pt_tensor *output, bool is_turned) {
    if (is_turned)
        pt_tensor_mark_pixels(output);
    return call->leaves_pixels || pt_tensor_to_planes(output, call->pool, call->error);
}

static bool convolve_pixels(pt_call *call, const convolution_args *a, conv_plan *plan) {
    pt_convolution *conv = &plan->conv;
    bool channels_last = plan->output.channels_last;
    if (!pt_find_pixels(call, a->input, channels_last, &conv->image_is_pixels))
        return false;
    conv->image_is_pixels |= pt_planes_are_pixels(&a->input->shape);
    conv->response_is_pixels = channels_last || call->leaves_pixels || pt_planes_are_pixels(&a->output->shape);
    const bool is_last_step = conv->response_is_pixels && !a->bias && !has_activation(a);
    if (!convolve_natively(call, a, conv) && !convolve_packed(call, a, conv, is_last_step))
        return false;
    return hand_over(call, a->output, conv->response_is_pixels && !channels_last);
}

static bool convolve_tiles(pt_call *call, const convolution_args *a, conv_plan *plan) {
    pt_convolution *conv = &plan->conv;
    bool is_pixels;
    if (!pt_find_pixels(call, a->input, plan->output.channels_last, &is_pixels) || !pt_call_widen(call, a->input) ||
        !pt_call_widen(call, a->filter) || (!is_pixels && !turn_to_pixels(call, a->input)))
        return false;
    conv->workspace = pt_call_workspace(call, pt_tiling_conv_workspace(conv), sizeof(float));
    if (!conv->workspace)
        return false;
    conv->filter = a->filter->data;
    connect(conv, true, a->input->data, a->output->data);
    pt_tiling_conv_image(conv);
    return hand_over(call, a->output, !plan->output.channels_last);
}

static bool convolve(pt_call *call, const convolution_args *a, conv_plan *plan) {
    if (a->transposed)
        return (pt_conv_tiles_image(&plan->conv) ? convolve_tiles : convolve_planes)(call, a, plan);
    return (pt_conv_takes_pixels(&plan->conv) ? convolve_pixels : convolve_planes)(call, a, plan);
}

static bool run_convolution(pt_call *call, const convolution_args *a) {
    conv_plan plan;
    if (!plan_convolution(call, a, &plan) || !convolve(call, a, &plan))
        return false;
    return (!a->bias && !has_activation(a)) || apply_fused_ops(call, a, &plan.output);
}

static bool infer_convolution_grad(pt_call *call, const convolution_args *a) {
    return !has_activation(a) || pt_call_fail(call, "a convolution with a fused activation has no gradient");
}

static void sum_planes(const pt_image *output, const void *planes, pt_tensor *sums) {
    int64_t elements = output->sizes[PT_DEPTH] * output->sizes[PT_HEIGHT] * output->sizes[PT_WIDTH];
    for (int64_t channel = 0; channel < output->channels; channel++) {
        double sum = 0;
        for (int64_t plane = channel; plane < output->batch * output->channels; plane += output->channels)
            for (int64_t at = plane * elements; at < (plane + 1) * elements; at++)
                sum += pt_real_get(sums->dtype, planes, at);
        pt_real_put(sums->dtype, sums->data, channel, sum);
    }
}

static bool run_convolution_grad(pt_call *call, const convolution_args *a) {
    conv_plan plan;
    if (!plan_convolution(call, a, &plan) || !give_workspace(call, &plan.conv, false))
        return false;
    plan.conv.filter = a->filter->data;
    void *output_grad = pt_planes_of(call, a->output_grad, plan.output.channels_last);
    if (!output_grad || !pt_expect_count(call, a->bias_grad, plan.output.channels))
        return false;
    if (a->bias_grad)
        sum_planes(&plan.output, output_grad, a->bias_grad);
    if (a->input_grad) {
        connect(&plan.conv, a->transposed, a->input_grad->data, output_grad);
        (a->transposed ? pt_conv_response : pt_conv_image)(&plan.conv);
        if (!pt_restore_layout(call, a->input_grad, plan.output.channels_last))
            return false;
    }
    if (a->filter_grad) {
        void *input = pt_planes_of(call, a->input, plan.output.channels_last);
        if (!input)
            return false;
        connect(&plan.conv, a->transposed, input, output_grad);
        plan.conv.filter = a->filter_grad->data;
        pt_conv_filter(&plan.conv);
    }
    return true;
}

/* The same op, for one of its gradients alone. */
static void keep_one_gradient(pt_rewrite *r, const pt_tensor *gradient, const char *slot) {
    if (!gradient)
        return;
    pt_op *op = pt_op_copy(r->builder.block, r->call->op);
    pt_var *wanted = pt_operand_var(r, gradient);
    pt_var *value = pt_var_new(op->block, r->builder.stem, wanted->dtype, wanted);
    pt_op_set_slot(op, &op->inputs, "Bias", NULL, 0);
    pt_op_remove_attr(op, "op_role_var");
    op->outputs.count = 0;
    pt_op_set_output(op, slot, value);
    pt_builder_emit(&r->builder, op);
    pt_give(r, gradient, value);
}

static bool split_convolution_grad(pt_rewrite *r, const convolution_args *a) {
    conv_plan plan;
    if (!a->bias_grad && !(a->input_grad && a->filter_grad))
        return pt_decline(r, PT_IS_PRIMITIVE);
    if (!plan_convolution(r->call, a, &plan))
        return pt_decline(r, "its shapes do not fit");
    keep_one_gradient(r, a->input_grad, "Input@GRAD");
    keep_one_gradient(r, a->filter_grad, "Filter@GRAD");
    pt_give_channel_sum(r, a->bias_grad, pt_take(r, a->output_grad), plan.output.channels_last ? (int)a->axes + 1 : 1);
    return true;
}
