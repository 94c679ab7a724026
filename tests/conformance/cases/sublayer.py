"""Paddle has this only for GPUs, so the reference is the formula in its documentation."""

import math

import numpy as np
from case import Array, Case, Draw, cases
from cases.attention import attend, single

ATTENTION_SCRATCH = (
    *("LnMean", "LnVariance", "Ln2Mean", "Ln2Variance", "LnOut", "QKVOut", "QKVBiasOut", "TransposeOut2", "QKOut"),
    *("QKTVOut", "SoftmaxOut", "AttnDropoutOut", "SrcMaskOut", "FMHAOut", "OutLinearOut", "BiasDropoutResidualOut"),
    *("CacheKVOut", "AttnDropoutMaskOut", "DropoutMaskOut"),
)
FEEDFORWARD_SCRATCH = (
    *("Ln1Mean", "Ln1Variance", "Ln2Mean", "Ln2Variance", "Linear1Out", "Ln1Out", "Dropout1Out", "Dropout2Out"),
    *("Dropout1Mask", "Dropout2Mask"),
)


def layer_norm(x: Array, scale: Array, bias: Array) -> Array:
    return single((x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + bias)


@cases("fused_attention")
def fused_attention(r: Draw) -> Case:
    x, pre, residual, flat = r.floats([r.between(1, 2), 3, 4]), r.flag(), r.flag(0.7), r.flag()
    scale, bias, out_bias = r.floats([3, 4])
    weight, qkv_bias, out_weight = r.floats([3, 2, 2, 4], -1, 1), r.floats([3, 2, 2]), r.floats([4, 4], -1, 1)
    mask = r.floats([len(x), 1, 3, 3])
    q, k, v = np.einsum("bsf,nhdf->nbshd", layer_norm(x, scale, bias) if pre else x, weight) + qkv_bias[:, None, None]
    y = single((attend(q, k, v, mask).reshape(x.shape) @ out_weight + out_bias) * 0.75 + x * residual)
    case = Case(X=x, SrcMask=mask, OutLinearW=out_weight, OutLinearBias=out_bias, transpose_qkv_wb=flat, num_heads=2)
    case.add(QKVW=weight.reshape(12, 4).T.copy() if flat else weight, QKVBias=qkv_bias.ravel() if flat else qkv_bias)
    case.add(**({"LnScale": scale, "LnBias": bias} if pre else {"Ln2Scale": scale, "Ln2Bias": bias}))
    case.add(pre_layer_norm=pre, add_residual=residual, is_test=True, dropout_rate=0.25)
    case.unchecked(*ATTENTION_SCRATCH).no_grad("SrcMask", *ATTENTION_SCRATCH)
    return case.expect(Y=y if pre else layer_norm(y, scale, bias))


@cases("fused_feedforward")
def fused_feedforward(r: Draw) -> Case:
    x, pre, residual, activation = r.floats([r.between(1, 2), 2, 3]), r.flag(), r.flag(0.7), r.pick("relu", "gelu")
    scale, bias, second_bias = r.floats([3, 3])
    first, first_bias, second = r.floats([3, 4], -1, 1), r.floats([4]), r.floats([4, 3], -1, 1)
    wide = (layer_norm(x, scale, bias) if pre else x) @ first + first_bias
    gate = wide > 0 if activation == "relu" else np.vectorize(math.erfc)(-wide / math.sqrt(2)) / 2
    y = single(((wide * gate * 0.5) @ second + second_bias) * 0.75 + x * residual)
    case = Case(X=x, Linear1Weight=first, Linear1Bias=first_bias, Linear2Weight=second, Linear2Bias=second_bias)
    case.add(**({"Ln1Scale": scale, "Ln1Bias": bias} if pre else {"Ln2Scale": scale, "Ln2Bias": bias}))
    case.add(pre_layer_norm=pre, add_residual=residual, act_method=activation, is_test=True, dropout2_rate=0.25)
    case.unchecked(*FEEDFORWARD_SCRATCH).no_grad(*FEEDFORWARD_SCRATCH)
    return case.expect(Out=y if pre else layer_norm(y, scale, bias))
