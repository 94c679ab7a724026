/* The ways of computing an fp32 convolution's response that conv.c chooses among. Each tells the elements of workspace
 * that it needs, and takes no empty array. */
#ifndef PT_KERNELS_CONV_FAST_H
#define PT_KERNELS_CONV_FAST_H

#include "kernels/conv.h"
#include "kernels/phases.h"

int64_t pt_blocked_conv_workspace(const pt_convolution *conv, const pt_phases *phases);
void pt_blocked_conv_response(const pt_convolution *conv, const pt_phases *phases);

bool pt_winograd_suits(const pt_convolution *conv);
int64_t pt_winograd_workspace(const pt_convolution *conv, const pt_phases *phases);
void pt_winograd_response(const pt_convolution *conv, const pt_phases *phases);

/* For groups of one channel. */
int64_t pt_depthwise_workspace(const pt_convolution *conv, const pt_phases *phases);
void pt_depthwise_response(const pt_convolution *conv, const pt_phases *phases);

#endif
