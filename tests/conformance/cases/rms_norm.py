"""Paddle has this only for GPUs, so the reference is the formula in its documentation."""

import numpy as np
from case import Case, Draw, cases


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
