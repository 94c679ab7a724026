"""Arithmetic on several operands."""

import numpy as np
from case import Case, Draw, Shape, cases


def operand_shapes(r: Draw, has_axis: bool = True) -> tuple[Shape, Shape, int | None]:
    """Two shapes that broadcast, in either order, and the axis that aligns them."""
    whole = r.shape()
    if has_axis and whole and r.flag(0.3):
        axis = r.between(0, len(whole) - 1)
        first, second = whole, whole[axis : r.between(axis + 1, len(whole))]
    else:
        axis, first, second = -1, [1 if r.flag(0.2) else size for size in whole], r.broadcastable(whole)
    return *r.pick((first, second), (first, second), (second, first)), axis if has_axis else None


@cases("elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_max", "elementwise_min")
def any_numbers(r: Draw) -> Case:
    (x, y, axis), dtype = operand_shapes(r, r.op not in ("elementwise_max", "elementwise_min")), r.dtype()
    return Case(X=r.numbers(x, dtype), Y=r.numbers(y, dtype), axis=axis)


@cases("elementwise_fmax", "elementwise_fmin", "elementwise_heaviside", "grad_add")
def without_axis(r: Draw) -> Case:
    (x, y, _), dtype = operand_shapes(r, has_axis=False), r.dtype()
    if r.op == "elementwise_heaviside" and len(x) < len(y):  # Paddle would swap the operands
        x, y = y, x
    case = Case(X=r.numbers(x, dtype), Y=r.numbers(y, dtype))
    return case.no_grad() if r.op == "grad_add" else case


@cases("elementwise_div", "elementwise_mod", "elementwise_floordiv")
def division(r: Draw) -> Case:
    x, y, axis = operand_shapes(r)
    dtype = r.pick("int32", "int64") if r.op == "elementwise_floordiv" else r.dtype()
    size = r.floats(y, 0.5, 2) if dtype == "float32" else r.ints(y, 1, 4, dtype)
    case = Case(X=r.numbers(x, dtype), Y=np.asarray(size * r.pick(1, -1), dtype), axis=axis)
    return case if r.op == "elementwise_div" else case.no_grad()


@cases("elementwise_pow")
def power(r: Draw) -> Case:
    x, y, _ = operand_shapes(r, has_axis=False)
    return Case(X=r.floats(x, 0.3, 2), Y=r.floats(y)) if r.flag(0.7) else Case(X=r.ints(x), Y=r.ints(y, 0, 5))


@cases("minus")
def minus(r: Draw) -> Case:
    shape = r.shape(1)
    return Case(X=r.floats(shape), Y=r.floats(shape))


@cases("atan2")
def atan2(r: Draw) -> Case:
    shape = r.shape()
    return Case(X1=r.floats(shape), X2=r.floats(shape))


@cases("atan2")
def atan2_of_integers(r: Draw) -> Case:
    shape = r.shape()
    return Case(X1=r.ints(shape), X2=r.ints(shape))


@cases("nextafter")
def nextafter(r: Draw) -> Case:
    shape = r.shape()
    return Case(x=r.floats(shape), y=r.floats(shape)).no_grad()


@cases("lerp")
def lerp(r: Draw) -> Case:
    shape = r.shape(1)
    x, y, weight = (r.floats(each) for each in (shape, r.broadcastable(shape), r.broadcastable(shape)))
    return Case(X=x, Y=y, Weight=weight).no_grad("Weight")


@cases("where")
def where(r: Draw) -> Case:
    shape, dtype = r.shape(), r.dtype()
    return Case(Condition=r.bools(shape), X=r.numbers(shape, dtype), Y=r.numbers(shape, dtype))


@cases("sum")
def add_n(r: Draw) -> Case:
    shape, dtype = r.shape(), r.dtype()
    return Case(X=[r.numbers(shape, dtype) for _ in range(r.between(1, 4))])


@cases("elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_div", "grad_add")
def of_complex_numbers(r: Draw) -> Case:
    shape = r.shape(1, 2)
    return Case(X=r.complexes(shape), Y=r.complexes(r.broadcastable(shape)))


@cases("sum")
def single_numbers(r: Draw) -> Case:
    return Case(X=[r.floats([[], [], [1]][i]) for i in r.permutation(3)]).no_grad()


@cases("sum")
def sum_of_complex_numbers(r: Draw) -> Case:
    x, y = r.complexes([3]), r.complexes([3])
    return Case(X=[x, y]).expect(Out=x + y)


@cases("copysign")
def signs(r: Draw) -> Case:
    """Only Paddle 3 has it. There through_pir.py runs these cases."""
    x, y = r.floats([2, 3]), np.append(r.floats([2]), np.float32(r.pick(0.0, -0.0)))
    return Case(X=x, Y=y).expect(Out=np.copysign(x, y)).no_grad("Y")
