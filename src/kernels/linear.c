#include "kernels/linear.h"

#include "kernels/gemm.h"
#include "kernels/real.h"

#include <string.h>

void pt_linear_forward(const pt_linear *l, void *y) {
    for (int64_t row = 0; l->bias && row < l->rows; row++)
        memcpy(pt_real_at(l->dtype, y, row * l->outputs), l->bias, (size_t)l->outputs * pt_dtype_size(l->dtype));
    pt_matrix x = {.data = l->x}, weight = {.data = l->weight, .transposed = l->transposed};
    pt_gemm(&(pt_product){l->dtype, l->rows, l->outputs, l->inputs, x, weight, y, .alpha = 1, .beta = l->bias != NULL});
}

void pt_linear_backward(const pt_linear *l, const void *y_grad, void *x_grad, void *weight_grad, void *bias_grad) {
    pt_matrix grad = {.data = y_grad}, weight = {.data = l->weight, .transposed = !l->transposed};
    if (x_grad)
        pt_gemm(&(pt_product){l->dtype, l->rows, l->inputs, l->outputs, grad, weight, x_grad, .alpha = 1, .beta = 1});
    if (weight_grad)
        pt_gemm(&(pt_product){.dtype = l->dtype,
                              .rows = l->transposed ? l->outputs : l->inputs,
                              .columns = l->transposed ? l->inputs : l->outputs,
                              .depth = l->rows,
                              .a = {.data = l->transposed ? y_grad : l->x, .transposed = true},
                              .b = {.data = l->transposed ? l->x : y_grad},
                              .out = weight_grad,
                              .alpha = 1});
    for (int64_t column = 0; bias_grad && column < l->outputs; column++) {
        double sum = 0;
        for (int64_t row = 0; row < l->rows; row++)
            sum += pt_real_get(l->dtype, y_grad, row * l->outputs + column);
        pt_real_put(l->dtype, bias_grad, column, sum);
    }
}
