/* For kernels with a slot flagged `stored`. A constant or coded weight arrives there without data, and the kernel takes
 * it in the form that it wants, or else calls pt_call_widen(). Each form is made once for all runs. */
#ifndef PT_OPS_STORED_H
#define PT_OPS_STORED_H

#include "kernels/conv.h"
#include "kernels/gemm.h"
#include "ops/call.h"

static inline bool pt_is_stored(const pt_tensor *input) {
    return !input->data;
}

void pt_stored_row(const pt_call *call, const pt_tensor *matrix, int64_t row, void *out);
bool pt_stored_panels(pt_call *call, const pt_tensor *input, const pt_packing *packing, bool takes_levels,
                      pt_matrix *packed);

/* The operands of a product of 8-bit levels. */
typedef struct pt_integer_factors {
    pt_words words;
    float *left; /* [rows, row_words] */
    int64_t row_words;
    int zero; /* each byte of a word of `left` that stands for zeros */
    pt_matrix right;
} pt_integer_factors;

/* Whether ops have rounded the input to 8 bits, so that the next function is worth preparing for. */
bool pt_is_on_grid(const pt_call *call, const pt_tensor *input);
/* For such an input, whose data has the channels last. Adds the acts that turn the sums into floats. False, and no
 * error, where the product has to be one of floats. */
bool pt_take_integers(pt_call *call, const pt_tensor *input, const pt_tensor *weight, const pt_packing *packing,
                      pt_integer_factors *factors, pt_epilogue *then);
/* The whole of such a matrix product. It ends the kernel, unless it is false. */
bool pt_multiply_integers(pt_call *call, const pt_tensor *left, const pt_tensor *weight, const pt_packing *packing,
                          float *out);
/* Ends a kernel with a product of floats. With a packed weight it can do the ops that follow too. Always true. */
bool pt_multiply_layer(pt_call *call, const pt_product *product);

/* These two give an fp32 result from operands of the weight's type, by oneDNN. They are false, and it is no error,
 * where the processor has no special instructions for that type or oneDNN cannot serve. */
bool pt_multiply_natively(pt_call *call, const pt_tensor *left, const pt_tensor *weight, const pt_packing *packing,
                          float *out);
/* Image and response are pixels. */
bool pt_convolve_natively(pt_call *call, const pt_tensor *filter, const pt_convolution *conv);
/* Whether they are worth preparing for. */
bool pt_may_run_natively(const pt_tensor *input, const pt_tensor *weight);

#endif
