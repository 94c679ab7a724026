/* A build without oneDNN. It has no handle, and so never a layer. */
#ifndef ONEDNN_FOLDER

#include "kernels/onednn.h"

bool pt_onednn_is_wanted(pt_dtype dtype) {
    return false;
}

pt_onednn *pt_onednn_open(pt_arena *arena) {
    return NULL;
}

pt_onednn_layer *pt_onednn_product_layer(pt_onednn *onednn, const pt_onednn_product *product, const void *weight) {
    return NULL;
}

pt_onednn_layer *pt_onednn_convolution_layer(pt_onednn *onednn, const pt_onednn_convolution *conv, const void *filter) {
    return NULL;
}

bool pt_onednn_multiply(pt_onednn_layer *layer, const pt_onednn_product *product, const void *a, float *out) {
    return false;
}

bool pt_onednn_convolve(pt_onednn_layer *layer, const pt_onednn_convolution *conv, const void *image, float *out) {
    return false;
}

#endif
