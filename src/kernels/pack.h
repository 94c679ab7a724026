/* A stored matrix of fp32, fp16 or bf16 as the right factor of a blocked product. */
#ifndef PT_KERNELS_PACK_H
#define PT_KERNELS_PACK_H

#include "kernels/blocked.h"
#include "kernels/gemm.h"

/* The matrix must state its stride, and outlast the result. */
pt_right_factor pt_matrix_factor(const pt_matrix *matrix);

#endif
