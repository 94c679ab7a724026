from typing import Any

import numpy as np
from case import DTYPE_CODES, Case, Draw, Shape, cases

FAR = 2**31 - 1


def bounds(r: Draw, size: int, step: int) -> tuple[int, int, int]:
    """A start and an end in any of their spellings, and how many positions they hold."""
    low = r.between(0, size - 1)
    high = r.between(low, size - 1)
    count = (high - low) // abs(step) + 1
    if step > 0:
        return r.pick(low, low - size), r.pick(high + 1, FAR if high == size - 1 else high + 1 - size), count
    return r.pick(high, high - size), r.pick(low - 1, low - 1 - size) if low else -1, count


def box(r: Draw, shape: Shape, steps: tuple[int, ...]) -> tuple[dict[str, list[int]], Shape]:
    """The attributes of a slice, and its shape."""
    attrs: dict[str, list[int]] = {name: [] for name in ("axes", "starts", "ends", "steps", "decreased")}
    sliced = list(shape)
    for axis in r.axes(len(shape), negative=False):
        step = r.pick(*steps)
        start, end, sliced[axis] = bounds(r, shape[axis], step)
        for name, value in (("axes", axis), ("starts", start), ("ends", end), ("steps", step)):
            attrs[name].append(value)
        if sliced[axis] == 1 and r.flag():
            attrs["decreased"].append(axis)
    return attrs, [size for axis, size in enumerate(sliced) if axis not in attrs["decreased"]]


@cases("slice", "strided_slice")
def slices(r: Draw) -> Case:
    shape = r.dims(r.between(1, 3), 1, 4)
    attrs, sliced = box(r, shape, (1,) if r.op == "slice" else (1, 2, -1, -2))
    case = Case(Input=r.numbers(shape), axes=attrs["axes"])
    if attrs["decreased"] and (sliced or r.op == "slice"):
        case.add(decrease_axis=attrs["decreased"])
    for name in ("starts", "ends") if r.op == "slice" else ("starts", "ends", "strides"):
        values = attrs["steps" if name == "strides" else name]
        case.add(**{name: values, **r.operand(name, values, f"{name.title()}Tensor", f"{name.title()}TensorList")})
    if r.op == "strided_slice" and "decrease_axis" in case.attrs:
        case.no_paddle_grad("it forgets decrease_axis")
    return case.add(infer_flags=[-1 if len(case.inputs) > 1 else 1] * len(attrs["axes"]))


@cases("slice")
def slice_last(r: Draw) -> Case:
    """What x[i] becomes when the tensor i holds -1."""
    ends = {"StartsTensorList": [np.array([-1], "int32")], "EndsTensorList": [np.array([0], "int32")]}
    return Case(Input=r.floats([3, 2]), axes=[0], starts=[-1], ends=[-1], infer_flags=[-1], decrease_axis=[0], **ends)


@cases("slice")
def slice_nested(r: Draw) -> Case:
    return Case(Input=r.ragged([4]), axes=[1], starts=[1], ends=[3], infer_flags=[1])


@cases("slice")
def slice_nothing(r: Draw) -> Case:
    return Case(Input=r.floats([3, 2]), axes=[0], starts=[2], ends=[2], infer_flags=[1]).no_grad()


def assignment(r: Draw, dtype: str) -> tuple[Case, Shape]:
    shape = r.dims(r.between(1, 3), 1, 4)
    attrs, sliced = box(r, shape, (1, 1, 2, -1, -2))
    case = Case(Input=r.numbers(shape, dtype), dtype=DTYPE_CODES[dtype], axes=attrs["axes"])
    for name in ("starts", "ends", "steps"):
        case.add(**r.operand(name, attrs[name], tensors=f"{name.title()}TensorList", dtype="int64"))
    if not attrs["decreased"] and r.flag(0.3):
        place = r.between(0, len(shape))
        case.add(none_axes=[place]).no_paddle_grad("it reverses the wrong axis after a new one")
        return case, [*sliced[:place], 1, *sliced[place:]]
    return case.add(decrease_axes=attrs["decreased"] or None), r.broadcastable(sliced) or [1]


@cases("set_value")
def set_tensor(r: Draw) -> Case:
    dtype = r.dtype()
    case, shape = assignment(r, dtype)
    return case.add(ValueTensor=r.numbers(shape, dtype))


@cases("set_value")
def set_constants(r: Draw) -> Case:
    dtype = r.dtype()
    case, shape = assignment(r, dtype)
    return case.add(shape=shape, values=r.numbers(shape, dtype).ravel().tolist())


@cases("set_value")
def set_last_going_down(r: Draw) -> Case:
    case = Case(Input=r.floats([2, 2]), ValueTensor=r.floats([2]), axes=[0], decrease_axes=[0])
    return case.add(starts=[-1], ends=[0], steps=[-1])


@cases("crop", "crop_tensor")
def crop(r: Draw) -> Case:
    whole = r.shape(1)
    offsets = [r.between(0, size - 1) for size in whole]
    sizes = [r.between(1, size - offset) for size, offset in zip(whole, offsets, strict=True)]
    case = Case(X=r.floats(whole))
    if r.op == "crop":
        given: dict[str, Any] = r.pick({"shape": sizes}, {"Y": r.floats(sizes)})
        return case.add(**given, **r.operand("offsets", offsets, "Offsets")).no_grad("Y")
    sizes = [r.pick(size, size, -1) for size in sizes]
    case.add(**{"offsets": offsets, **r.operand("offsets", offsets, "Offsets", "OffsetsTensor")})
    return case.add(**{"shape": sizes, **r.operand("shape", sizes, "Shape", "ShapeTensor")})
