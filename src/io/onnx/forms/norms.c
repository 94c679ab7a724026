/* Normalization. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/forms/shared.h"

enum { NCHW, NHWC };

/* A vector of that type, with `absent` in place of a missing one. */
static pt_edge *parameter(pt_export *e, const pt_tensor *given, double absent, pt_size count, pt_dtype dtype) {
    return given ? pt_onnx_take_flat(e, given, dtype)
                 : pt_onnx_filled(pt_onnx_scalar(e->onnx, dtype, absent), SIZES(count));
}

static pt_edge *scaled_and_shifted(pt_edge *x, pt_edge *scale, pt_edge *bias, int axis) {
    if (scale)
        x = NODE(Mul, x, pt_onnx_along(scale, axis, x->shape.rank));
    return bias ? NODE(Add, x, pt_onnx_along(bias, axis, x->shape.rank)) : x;
}

/* Statistics do not fit 16 bits. */
bool pt_onnx_form_batch_norm(pt_export *e, const batch_norm_args *a) {
    if (!a->use_global_stats && (!a->is_test || a->trainable_statistics))
        return pt_onnx_decline(e, "it is in training mode");
    pt_edge *x = pt_onnx_take(e, a->x);
    int axis = a->data_layout == NHWC ? x->shape.rank - 1 : 1;
    pt_dtype wide = pt_onnx_widened(x)->dtype;
    pt_edge *scale = parameter(e, a->scale, 1, pt_onnx_dim(x, axis), wide), *mean = pt_onnx_take_flat(e, a->mean, wide);
    pt_edge *bias = parameter(e, a->bias, 0, pt_onnx_dim(x, axis), wide);
    pt_edge *variance = pt_onnx_take_flat(e, a->variance, wide);
    pt_onnx_give(e, a->mean_out, pt_onnx_take(e, a->mean));
    pt_onnx_give(e, a->variance_out, pt_onnx_take(e, a->variance));
    if (axis == 1)
        return pt_onnx_give(e, a->y,
                            NODE_WITH(BatchNormalization, (PT_FLOAT("epsilon", a->epsilon)), pt_onnx_widened(x), scale,
                                      bias, mean, variance));
    pt_edge *factor = NODE(Div, scale, NODE(Sqrt, pt_onnx_affine(variance, 1, a->epsilon)));
    return pt_onnx_give(e, a->y, scaled_and_shifted(NODE(Sub, pt_onnx_widened(x), mean), factor, bias, axis));
}

static pt_edge *standardized(pt_edge *x, pt_ints axes, double epsilon) {
    pt_edge *centred = NODE(Sub, x, pt_onnx_reduce(PT_ONNX_ReduceMean, x, axes, true));
    pt_edge *variance = pt_onnx_reduce(PT_ONNX_ReduceMean, NODE(Pow, centred, pt_onnx_number(x, 2)), axes, true);
    return NODE(Div, centred, NODE(Sqrt, pt_onnx_affine(variance, 1, epsilon)));
}

bool pt_onnx_form_layer_norm(pt_export *e, const sample_norm_args *a) {
    bool is_one_op = e->onnx->opset >= pt_onnx_schemas[PT_ONNX_LayerNormalization].since;
    pt_edge *x = is_one_op ? pt_onnx_take(e, a->x) : pt_onnx_take_wide(e, a->x);
    int rank = x->shape.rank, axis = pt_onnx_axis(e, a->begin_norm_axis, rank);
    pt_sizes sizes = pt_onnx_dims_between(x, axis, rank);
    pt_edge *scale = pt_onnx_reshape(parameter(e, a->scale, 1, pt_onnx_span(x, axis, rank), x->dtype), sizes);
    pt_edge *bias = a->bias ? pt_onnx_reshape(pt_onnx_take_as(e, a->bias, x->dtype), sizes) : NULL;
    if (is_one_op)
        return pt_onnx_give(
            e, a->y,
            NODE_WITH(LayerNormalization, (PT_INT("axis", axis), PT_FLOAT("epsilon", a->epsilon)), x, scale, bias));
    x = NODE(Mul, standardized(x, pt_onnx_axes(e->onnx, axis, rank), a->epsilon), scale);
    return pt_onnx_give(e, a->y, bias ? NODE(Add, x, bias) : x);
}

static pt_edge *by_instance(pt_export *e, const sample_norm_args *a, pt_edge *x, const pt_tensor *scale,
                            const pt_tensor *bias) {
    pt_size channels = pt_onnx_dim(x, 1);
    pt_edge *normal = NODE_WITH(InstanceNormalization, (PT_FLOAT("epsilon", a->epsilon)), x,
                                parameter(e, scale, 1, channels, x->dtype), parameter(e, bias, 0, channels, x->dtype));
    return pt_onnx_shaped(normal, x->shape);
}

bool pt_onnx_form_instance_norm(pt_export *e, const sample_norm_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x);
    pt_ints added = pt_onnx_axes(e->onnx, x->shape.rank, 3);
    return pt_onnx_give(e, a->y,
                        pt_onnx_squeeze(by_instance(e, a, pt_onnx_unsqueeze(x, added), a->scale, a->bias), added));
}

bool pt_onnx_form_group_norm(pt_export *e, const sample_norm_args *a) {
    pt_edge *x = pt_onnx_channels_first(pt_onnx_take(e, a->x), a->data_layout == NHWC);
    pt_edge *groups = pt_onnx_reshape(x, SIZES(pt_onnx_dim(x, 0), KNOWN(a->groups), KNOWN(-1)));
    x = pt_onnx_reshape(by_instance(e, a, groups, NULL, NULL), pt_onnx_dims(x));
    x = scaled_and_shifted(x, pt_onnx_take_as(e, a->scale, x->dtype), pt_onnx_take_as(e, a->bias, x->dtype), 1);
    return pt_onnx_give(e, a->y, pt_onnx_channels_back(x, a->data_layout == NHWC));
}

bool pt_onnx_form_affine_channel(pt_export *e, const affine_channel_args *a) {
    int axis = a->data_layout == NCHW ? 1 : a->x->shape.rank - 1;
    return pt_onnx_give(
        e, a->out,
        scaled_and_shifted(pt_onnx_take(e, a->x), pt_onnx_take(e, a->scale), pt_onnx_take(e, a->bias), axis));
}

bool pt_onnx_form_normalize(pt_export *e, const norm_args *a) {
    pt_edge *x = pt_onnx_take_wide(e, a->x);
    pt_edge *squares =
        pt_onnx_reduce(PT_ONNX_ReduceSum, NODE(Mul, x, x), pt_onnx_axis_set(e, PT_INTS(a->axis), x->shape.rank), true);
    pt_edge *norm = NODE(Sqrt, pt_onnx_affine(squares, 1, a->epsilon));
    return pt_onnx_give(e, a->out, NODE(Div, x, norm)) && pt_onnx_give(e, a->norm, norm);
}

/* ONNX divides alpha by the size of the window. */
bool pt_onnx_form_lrn(pt_export *e, const lrn_args *a) {
    pt_edge *x = pt_onnx_channels_first(pt_onnx_take(e, a->x), a->data_format == NHWC);
    if (a->alpha <= 0 || a->beta <= 0)
        return pt_onnx_decline(e, "ONNX Runtime wants alpha and beta above 0");
    pt_edge *out = NODE_WITH(LRN,
                             (PT_INT("size", a->n), PT_FLOAT("alpha", a->alpha * (double)a->n),
                              PT_FLOAT("beta", a->beta), PT_FLOAT("bias", a->k)),
                             x);
    return pt_onnx_give(e, a->out, pt_onnx_channels_back(pt_onnx_shaped(out, x->shape), a->data_format == NHWC));
}

/* A slot's first column counts how often it was shown, and one that never was is left out. */
static pt_edge *without_unshown(pt_edge *x, pt_edge *y, int64_t slot) {
    pt_edge *columns = pt_onnx_range(x->onnx, pt_onnx_dim(x, 1), PT_INT64);
    pt_edge *firsts = NODE(Sub, columns, NODE(Mod, columns, pt_onnx_integer(x->onnx, slot)));
    pt_edge *is_unshown = NODE(Less, NODE(Abs, pt_onnx_gather(x, 1, firsts)), pt_onnx_number(x, 1e-7));
    return NODE(Where, is_unshown, pt_onnx_number(y, 0), y);
}

bool pt_onnx_form_data_norm(pt_export *e, const data_norm_args *a) {
    pt_edge *x = pt_onnx_take_wide(e, a->x), *size = pt_onnx_take_flat(e, a->batch_size, x->dtype);
    pt_edge *means = NODE(Div, pt_onnx_take_flat(e, a->batch_sum, x->dtype), size);
    pt_edge *scales = NODE(Sqrt, NODE(Div, size, pt_onnx_take_flat(e, a->batch_square_sum, x->dtype)));
    pt_edge *y = NODE(Mul, NODE(Sub, x, means), scales);
    if (a->enable_scale_and_shift)
        y = scaled_and_shifted(y, pt_onnx_take_as(e, a->scale_w, x->dtype), pt_onnx_take_as(e, a->bias, x->dtype), 1);
    return pt_onnx_give(e, a->y, a->slot_dim > 0 ? without_unshown(x, y, a->slot_dim) : y) &&
           pt_onnx_give(e, a->means, means) && pt_onnx_give(e, a->scales, scales);
}
