import numpy as np
from case import Case, Draw, cases


@cases("reshape", "reshape2")
def reshape(r: Draw) -> Case:
    old = r.shape()
    new = r.pick(old[::-1], [int(np.prod(old))], [1, *old], old)
    new = [0 if axis < len(old) and size == old[axis] and r.flag() else size for axis, size in enumerate(new)]
    if new and r.flag():
        new[r.axis(len(new))] = -1
    case = Case(X=r.numbers(old), **r.operand("shape", new, "Shape", "ShapeTensor"))
    return case.no_grad() if r.op == "reshape" and "ShapeTensor" in case.inputs else case  # Paddle cannot build it


@cases("reshape2")
def reshape_nested(r: Draw) -> Case:
    return Case(X=r.ragged([2, 3]), shape=[-1, 6])


@cases("squeeze", "squeeze2")
def squeeze(r: Draw) -> Case:
    x = r.numbers(r.dims(r.between(0, 4), 1, 2))
    axes = r.axes(x.ndim, least=0)
    case = Case(X=x, axes=axes)
    ones = tuple(axis for axis in axes or range(x.ndim) if x.shape[axis] == 1)
    return case.expect(Out=x.squeeze(ones)) if r.op == "squeeze" else case


@cases("unsqueeze", "unsqueeze2")
def unsqueeze(r: Draw) -> Case:
    x = r.numbers(r.shape(0, 3))
    axes = [r.axis(x.ndim + 1 + added) for added in range(r.between(1, 3))]
    case, out = Case(X=x, **r.operand("axes", axes, "AxesTensor", "AxesTensorList")), x
    for axis in axes:
        out = np.expand_dims(out, axis)
    return case.expect(Out=out) if r.op == "unsqueeze" else case


@cases("flatten", "flatten2")
def flatten(r: Draw) -> Case:
    x = r.numbers(r.shape(1))
    axis = r.between(0, x.ndim)
    case = Case(X=x, axis=axis)
    return case.expect(Out=x.reshape(int(np.prod(x.shape[:axis])), -1)) if r.op == "flatten" else case


@cases("flatten_contiguous_range")
def flatten_range(r: Draw) -> Case:
    x = r.numbers(r.shape())
    start, stop = sorted((r.axis(x.ndim), r.axis(x.ndim)), key=lambda axis: axis % max(x.ndim, 1))
    return Case(X=x, start_axis=start, stop_axis=stop)
