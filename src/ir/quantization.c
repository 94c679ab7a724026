#include "ir/quantization.h"

#include <string.h>

/* The scales and then the zero points follow the description in one buffer. */
typedef struct stored {
    pt_quantization description;
    double numbers[];
} stored;

const pt_quantization *pt_tensor_quantization(const pt_tensor *tensor) {
    return tensor->quantization ? &((const stored *)pt_buffer_data(tensor->quantization))->description : NULL;
}

bool pt_tensor_is_quantized(const pt_tensor *tensor) {
    return tensor->quantization != NULL;
}

bool pt_tensor_set_quantization(pt_tensor *tensor, pt_pool *pool, const pt_quantization *quantization,
                                pt_error *error) {
    size_t bytes = quantization->count * sizeof(double);
    pt_buffer *buffer = pt_buffer_new(pool, sizeof(stored) + 2 * bytes, error);
    if (!buffer)
        return false;
    stored *copy = pt_buffer_data(buffer);
    copy->description = *quantization;
    copy->description.scales = memcpy(copy->numbers, quantization->scales, bytes);
    copy->description.zero_points = memcpy(copy->numbers + quantization->count, quantization->zero_points, bytes);
    pt_buffer_release(tensor->quantization);
    tensor->quantization = buffer;
    return true;
}
