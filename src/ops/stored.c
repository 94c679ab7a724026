#include "ops/stored.h"

#include "kernels/blocked.h"
#include "kernels/lanes.h"
#include "kernels/onednn.h"
#include "ops/host.h"
#include "ops/weights.h"

static const pt_var *var_of(const pt_call *call, const pt_tensor *input) {
    return pt_operand_of(call, input)->var;
}

void pt_stored_row(const pt_call *call, const pt_tensor *matrix, int64_t row, void *out) {
    pt_weights_read_row(call->host->weights, var_of(call, matrix), row, out);
}

bool pt_stored_panels(pt_call *call, const pt_tensor *input, const pt_packing *packing, bool takes_levels,
                      pt_matrix *packed) {
    const pt_matrix *made =
        pt_weights_panels(call->host->weights, var_of(call, input), packing, takes_levels, call->error);
    if (made)
        *packed = *made;
    return made != NULL;
}

bool pt_is_on_grid(const pt_call *call, const pt_tensor *input) {
    return call->host && input->dtype == PT_FP32 && pt_tensor_count(input) > 0 && pt_blocks_are_fast() &&
           call->host->codings->grids[var_of(call, input)->id].step != 0;
}

static void add_rescaling(pt_epilogue *then, const pt_integer_weight *weight, float step, int shift, float *room) {
    pt_word *offsets = (pt_word *)room;
    float *steps = room + then->columns;
    for (int64_t column = 0; column < then->columns; column++) {
        offsets[column] = -shift * weight->sums[column];
        steps[column] = step * weight->steps[column];
    }
    then->acts[then->count++] = (pt_act){PT_FROM_INTEGERS, .operand = room};
    then->acts[then->count++] = (pt_act){PT_MULTIPLY, .operand = steps};
}

bool pt_take_integers(pt_call *call, const pt_tensor *input, const pt_tensor *weight, const pt_packing *packing,
                      pt_integer_factors *factors, pt_epilogue *then) {
    const pt_grid grid = call->host->codings->grids[var_of(call, input)->id];
    const pt_integer_weight *right =
        pt_is_stored(weight) ? pt_weights_integers(call->host->weights, var_of(call, weight), packing) : NULL;
    if (!right)
        return false;
    const pt_words words = pt_integer_words();
    const int64_t columns = packing->depth / packing->taps, rows = pt_tensor_count(input) / columns;
    const int64_t row_words = pt_count_words(words, columns);
    float *left = pt_call_workspace(call, rows * row_words + 2 * then->columns, sizeof(float));
    if (!left || !pt_take_levels(words, grid, left, input->data, rows, columns))
        return false;
    *factors = (pt_integer_factors){words, left, row_words, pt_level_shift(words, grid), right->words};
    add_rescaling(then, right, grid.step, factors->zero, left + rows * row_words);
    return true;
}

static void multiply_later(void *context, const pt_epilogue *then) {
    pt_product *product = context;
    product->then = then;
    pt_gemm(product);
}

bool pt_multiply_layer(pt_call *call, const pt_product *product) {
    if (!product->b.is_packed) {
        pt_gemm(product);
        return true;
    }
    return pt_call_produce(call, &(pt_producer){multiply_later,
                                                pt_duplicate(call->scratch, product, 1, sizeof *product),
                                                {product->out, .columns = product->columns}});
}

static void multiply_words(void *context, const pt_epilogue *then) {
    pt_blocked_product *product = context;
    product->then = then;
    pt_multiply_blocks(product);
}

bool pt_multiply_integers(pt_call *call, const pt_tensor *left, const pt_tensor *weight, const pt_packing *packing,
                          float *out) {
    pt_producer producer = {multiply_words, .then = {out, .columns = packing->columns}};
    pt_integer_factors factors;
    if (!pt_take_integers(call, left, weight, packing, &factors, &producer.then))
        return false;
    pt_blocked_product *product = producer.context = PT_NEW(call->scratch, pt_blocked_product);
    *product = (pt_blocked_product){.a = factors.left,
                                    .b = factors.right,
                                    .columns = packing->columns,
                                    .out = out,
                                    .out_stride = packing->columns,
                                    .alpha = 1,
                                    .words = factors.words};
    pt_steps_add(&product->rows, pt_tensor_count(left) / packing->depth, factors.row_words);
    pt_steps_add(&product->depth, factors.row_words, 1);
    return pt_call_produce(call, &producer);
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
