"""Reductions over any set of axes."""

import numpy as np
from case import DTYPE_CODES, Array, Case, Draw, cases


def reduction(r: Draw, x: Array) -> Case:
    """For amax and amin, Paddle goes by `dim` even if reduce_all is set."""
    shares, axes = r.op in ("reduce_amax", "reduce_amin"), r.axes(x.ndim, least=0)
    case = Case(X=x, dim=axes, keep_dim=r.flag(), reduce_all=not shares and r.flag(0.2))
    if shares and any(x.shape[axis] == 1 for axis in axes):
        case.no_paddle_grad("it reads uninitialised memory when an axis has size 1")
    return case


@cases("reduce_sum", "reduce_max", "reduce_min", "reduce_amax", "reduce_amin", "reduce_prod")
def on_numbers(r: Draw) -> Case:
    return reduction(r, r.numbers(r.shape(0, 2 if r.op == "reduce_prod" else 4)))


@cases("reduce_mean")
def on_floats(r: Draw) -> Case:
    return reduction(r, r.floats(r.shape()))


@cases("reduce_all", "reduce_any", "reduce_sum")
def on_booleans(r: Draw) -> Case:
    return reduction(r, r.bools(r.shape()))


@cases("reduce_sum")
def into_another_type(r: Draw) -> Case:
    source, target = r.pick(("float32", "float64"), ("float32", "int32"), ("int32", "float32"), ("int32", "int32"))
    case = reduction(r, r.numbers(r.shape(1), source)).add(in_dtype=DTYPE_CODES[source], out_dtype=DTYPE_CODES[target])
    return case if target == "float64" else case.no_grad()


@cases("reduce_max", "reduce_min", "reduce_amax", "reduce_amin")
def with_ties(r: Draw) -> Case:
    return reduction(r, r.ints([3, 4], 0, 1, "float32")).no_differences("ties are kinks")


@cases("reduce_prod")
def with_zeros(r: Draw) -> Case:
    x = np.array([[0, 2, 3], [0, 0, 4], [1, 2, 3]], "float32")
    return Case(X=x, dim=[r.between(0, 1)]).no_paddle_grad("it divides by the zeros")


@cases("mean")
def mean(r: Draw) -> Case:
    return Case(X=r.floats(r.shape()))


@cases("logsumexp")
def logsumexp(r: Draw) -> Case:
    shape = r.shape(1)
    return Case(X=r.floats(shape), axis=r.axes(len(shape)), keepdim=r.flag(), reduce_all=r.flag(0.2))


@cases("reduce_sum", "reduce_mean")
def of_complex_numbers(r: Draw) -> Case:
    return Case(X=r.complexes(r.dims(2, 2, 3)), dim=[r.axis(2)], keep_dim=r.flag())
