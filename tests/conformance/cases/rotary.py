"""Paddle has this only for GPUs, so the reference is the formula in its documentation."""

import numpy as np
from case import Array, Case, Draw, cases


def rotate(x: Array, sin: Array, cos: Array, neighbours: bool) -> Array:
    if neighbours:
        turned = np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
    else:
        turned = np.concatenate([-x[..., x.shape[-1] // 2 :], x[..., : x.shape[-1] // 2]], -1)
    return np.asarray(x * cos + turned * sin, "float32")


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
