/* What the levels of a quantized tensor stand for. pt_quantization is in the public types. */
#ifndef PT_IR_QUANTIZATION_H
#define PT_IR_QUANTIZATION_H

#include "ir/tensor.h"

/* NULL unless the tensor holds levels. */
const pt_quantization *pt_tensor_quantization(const pt_tensor *tensor);
bool pt_tensor_is_quantized(const pt_tensor *tensor);
/* Copies the description and its arrays. */
bool pt_tensor_set_quantization(pt_tensor *tensor, pt_pool *pool, const pt_quantization *quantization, pt_error *error);

#endif
