"""Paddle has this only for GPUs, so the reference is the formula in its documentation."""

import numpy as np
from case import Case, Draw, cases


@cases("swiglu")
def swiglu(r: Draw) -> Case:
    shape = r.shape(1, 3)
    x, y = r.floats(shape), r.floats(shape)
    case = Case(x=x, y=y) if r.flag() else Case(x=np.concatenate([x, y], -1))
    return case.expect(out=x / (1 + np.exp(-x)) * y)
