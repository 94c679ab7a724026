"""Ops that Paddle has only for GPUs, against the formulas of its documentation."""

import math

import numpy as np
from case import Array, Case, Draw, cases

ATTENTION_SCRATCH = (
    *("LnMean", "LnVariance", "Ln2Mean", "Ln2Variance", "LnOut", "QKVOut", "QKVBiasOut", "TransposeOut2", "QKOut"),
    *("QKTVOut", "SoftmaxOut", "AttnDropoutOut", "SrcMaskOut", "FMHAOut", "OutLinearOut", "BiasDropoutResidualOut"),
    *("CacheKVOut", "AttnDropoutMaskOut", "DropoutMaskOut"),
)
FEEDFORWARD_SCRATCH = (
    *("Ln1Mean", "Ln1Variance", "Ln2Mean", "Ln2Variance", "Linear1Out", "Ln1Out", "Dropout1Out", "Dropout2Out"),
    *("Dropout1Mask", "Dropout2Mask"),
)


def single(x: Array) -> Array:
    return x.astype("float32")


@cases("swiglu")
def swiglu(r: Draw) -> Case:
    shape = r.shape(1, 3)
    x, y = r.floats(shape), r.floats(shape)
    case = Case(x=x, y=y) if r.flag() else Case(x=np.concatenate([x, y], -1))
    return case.expect(out=x / (1 + np.exp(-x)) * y)


@cases("rms_norm")
def rms_norm(r: Draw) -> Case:
    shape = r.dims(r.between(2, 3), 2, 3)
    axis = r.between(1, len(shape) - 1)
    x, weight, bias = r.floats(shape), r.floats(shape[axis:]), r.floats(shape[axis:])
    case = Case(x=x, norm_weight=weight.ravel(), norm_bias=bias.ravel(), epsilon=0.01, begin_norm_axis=axis)
    if r.flag(0.3):
        residual, shift = r.floats(shape), r.floats(shape[axis:])
        x = x + residual + shift
        case.add(residual=residual, bias=shift.ravel()).expect(residual_out=x).no_grad()
    else:
        case.unchecked("residual_out").no_grad("residual_out", "inv_var")
    inverse = 1 / np.sqrt((x * x).mean(tuple(range(axis, len(shape))), keepdims=True) + np.float32(0.01))
    return case.expect(out=x * inverse * weight + bias, inv_var=inverse.reshape(shape[:axis]))


def rotate(x: Array, sin: Array, cos: Array, neighbours: bool) -> Array:
    if neighbours:
        turned = np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
    else:
        turned = np.concatenate([-x[..., x.shape[-1] // 2 :], x[..., : x.shape[-1] // 2]], -1)
    return single(x * cos + turned * sin)


@cases("fused_rotary_position_embedding")
def rotary(r: Draw) -> Case:
    batch, steps, depth, neighbours = r.between(1, 2), r.between(2, 3), 4, r.flag()
    q, k = r.floats([batch, steps, 2, depth]), r.floats([batch, steps, 1, depth])
    case = Case(q=q, k=k, use_neox_rotary_style=neighbours).unchecked("out_v").no_grad("sin", "cos", "out_v")
    angles = np.arange(4)[:, None] * 10000.0 ** (-(np.arange(depth) // 2 * 2) / depth)
    sin, cos, ids = np.sin(angles), np.cos(angles), np.arange(steps)[None]
    if r.flag(0.7):
        sin, cos, shape = r.floats([4, depth]), r.floats([4, depth]), r.pick([4, depth], [1, 4, 1, depth])
        case.add(sin=sin.reshape(shape), cos=cos.reshape(shape))
    if r.flag():
        ids = r.ints([batch, steps], 0, 3)
        case.add(position_ids=ids)
    tables = sin[ids][:, :, None], cos[ids][:, :, None]
    return case.expect(out_q=rotate(q, *tables, neighbours), out_k=rotate(k, *tables, neighbours))


def attend(q: Array, k: Array, v: Array, mask: Array) -> Array:
    k, v = (np.repeat(x, q.shape[2] // x.shape[2], 2) for x in (k, v))
    powers = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(q.shape[3]) + mask)
    return single(np.einsum("bhqk,bkhd->bqhd", powers / powers.sum(-1, keepdims=True), v))


@cases("flash_attn")
def attention(r: Draw) -> Case:
    batch, queries, keys, causal = r.between(1, 2), r.between(1, 3), 3, r.flag()
    q = r.floats([batch, queries, 2, 2])
    k, v = r.floats([2, batch, keys, r.between(1, 2), 2])
    mask = r.maybe(r.floats([r.pick(1, batch), r.pick(1, 2), queries, keys]))
    hidden = np.triu(np.full([queries, keys], -np.inf), keys - queries + 1) if causal else np.zeros(1)
    scratch = ("softmax", "softmax_lse", "seed_offset")
    case = Case(q=q, k=k, v=v, attn_mask=mask, causal=causal).unchecked(*scratch).no_grad("attn_mask", *scratch)
    return case.expect(out=attend(q, k, v, hidden if mask is None else hidden + mask))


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
