import numpy as np
from case import DTYPE_CODES, Case, Draw, cases


@cases("shape", "size")
def measure(r: Draw) -> Case:
    return Case(Input=r.numbers(r.shape())).no_grad()


@cases("is_empty")
def is_empty(r: Draw) -> Case:
    return Case(X=r.floats([r.between(0, 1), 2])).no_grad()


@cases("fill_any_like")
def fill_any_like(r: Draw) -> Case:
    dtype = r.pick(-1, DTYPE_CODES[r.dtype()], DTYPE_CODES["bool"])
    return Case(X=r.pick(r.numbers(r.shape()), r.ragged([2])), value=r.real(0, 1), dtype=dtype).no_grad()


@cases("fill_zeros_like")
def fill_zeros_like(r: Draw) -> Case:
    return Case(X=r.numbers(r.shape())).no_grad()


@cases("fill_constant_batch_size_like")
def fill_batch(r: Draw) -> Case:
    case = Case(Input=r.pick(r.floats([3, 2]), r.ragged([2])), shape=r.dims(2), dtype=DTYPE_CODES[r.dtype()])
    case.add(input_dim_idx=r.between(0, 1), output_dim_idx=r.between(0, 1))
    return case.add(value=r.real(), str_value=r.maybe(str(r.between(-9, 9)))).no_grad()


@cases("empty")
def empty(r: Draw) -> Case:
    shape, dtype = r.shape(), r.dtype()
    case = Case(dtype=DTYPE_CODES[dtype], **r.operand("shape", shape, "ShapeTensor", "ShapeTensorList"))
    return case.expect(Out=np.zeros(shape, dtype))


@cases("eye")
def eye(r: Draw) -> Case:
    return Case(num_rows=r.between(1, 4), num_columns=r.pick(-1, r.between(1, 4)), dtype=DTYPE_CODES[r.dtype()])


@cases("range")
def arange(r: Draw) -> Case:
    dtype, sign = r.dtype(), r.pick(1, -1)
    start, step = r.real(-5, 5), sign * r.real(1 if "int" in dtype else 0.3, 3)
    numbers = {"Start": start, "End": start + sign * r.real(0, 9), "Step": step}
    return Case(**{slot: np.array([number]).astype(dtype) for slot, number in numbers.items()}).no_grad()


@cases("linspace")
def linspace(r: Draw) -> Case:
    ends = {slot: r.floats([1], -9, 9) for slot in ("Start", "Stop")}
    return Case(Num=r.ints([1], 1, 8, "int32"), dtype=DTYPE_CODES[r.dtype()], **ends).no_grad()


@cases("fill_any_like")
def like_complex_numbers(r: Draw) -> Case:
    x, value = r.complexes([3]), r.real()
    return Case(X=x, value=value).no_grad().expect(Out=np.full_like(x, value))
