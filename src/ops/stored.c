#include "ops/stored.h"

#include "kernels/onednn.h"
#include "ops/host.h"
#include "ops/weights.h"

static const pt_var *var_of(const pt_call *call, const pt_tensor *input) {
    return pt_operand_of(call, input)->var;
}

void pt_stored_row(const pt_call *call, const pt_tensor *matrix, int64_t row, void *out) {
    pt_weights_read_row(call->host->weights, var_of(call, matrix), row, out);
}

bool pt_stored_panels(pt_call *call, const pt_tensor *input, const pt_packing *packing, pt_matrix *packed) {
    const void *panels = pt_weights_panels(call->host->weights, var_of(call, input), packing, call->error);
    *packed = (pt_matrix){panels, .narrow = input->dtype, .is_packed = true};
    return panels != NULL;
}

bool pt_may_run_natively(const pt_tensor *input, const pt_tensor *weight) {
    return pt_is_stored(weight) && input->dtype == weight->dtype && pt_onednn_is_wanted(weight->dtype) &&
           pt_tensor_count(input) > 0 && pt_tensor_count(weight) > 0;
}

static pt_onednn_layer *make_product(pt_onednn *onednn, const void *sizes, const void *weight) {
    return pt_onednn_product_layer(onednn, sizes, weight);
}

bool pt_multiply_natively(pt_call *call, const pt_tensor *left, const pt_tensor *weight, const pt_packing *packing,
                          float *out) {
    const pt_onednn_product sizes = {.dtype = weight->dtype,
                                     .transposed = packing->transposed,
                                     .rows = pt_tensor_count(left) / packing->depth,
                                     .depth = packing->depth,
                                     .columns = packing->columns};
    pt_onednn_layer *layer = pt_weights_layer(call->host->weights, var_of(call, weight), packing, make_product, &sizes);
    return layer && pt_onednn_multiply(layer, &sizes, left->data, out);
}

static pt_onednn_layer *make_convolution(pt_onednn *onednn, const void *sizes, const void *filter) {
    return pt_onednn_convolution_layer(onednn, sizes, filter);
}

bool pt_convolve_natively(pt_call *call, const pt_tensor *filter, const pt_convolution *conv) {
    const pt_onednn_convolution sizes = {.dtype = filter->dtype,
                                         .window = conv->window,
                                         .batch = conv->batch,
                                         .groups = conv->groups,
                                         .channels = conv->channels,
                                         .features = conv->features};
    const pt_packing packing = pt_conv_packing(conv);
    pt_onednn_layer *layer =
        pt_weights_layer(call->host->weights, var_of(call, filter), &packing, make_convolution, &sizes);
    return layer && pt_onednn_convolve(layer, &sizes, conv->image, conv->response);
}
