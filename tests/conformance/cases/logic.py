"""Comparisons, tests of floats, and logical and bitwise operations."""

import numpy as np
from case import Array, Case, Draw, Shape, cases


def few_values(r: Draw, shape: Shape, dtype: str) -> Array:
    """Equal elements are likely, and floats may be infinite or NaN."""
    values = [0, 1, -2, np.inf, np.nan] if "float" in dtype else [0, 1, 2]
    return np.asarray(r.rng.choice(values, shape)).astype(dtype)


@cases("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal")
@cases("logical_and", "logical_or", "logical_xor")
def relation(r: Draw) -> Case:
    shape, dtype = r.shape(), r.pick("bool", "int32", "int64", "float32", "float64")
    x, y = r.pick((shape, r.broadcastable(shape)), (r.broadcastable(shape), shape))
    return Case(X=few_values(r, x, dtype), Y=few_values(r, y, dtype)).no_grad()


@cases("logical_not")
def negation(r: Draw) -> Case:
    return Case(X=few_values(r, r.shape(), r.pick("bool", "int64", "float32"))).no_grad()


@cases("isnan_v2", "isinf_v2", "isfinite_v2", "isnan", "isinf")
def classification(r: Draw) -> Case:
    return Case(X=few_values(r, r.shape(1, 2), r.pick("float32", "float64"))).no_grad()


@cases("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not")
def bitwise(r: Draw) -> Case:
    shape, dtype = r.shape(), r.pick("bool", "uint8", "int8", "int16", "int32", "int64")
    y = None if r.op == "bitwise_not" else r.numbers(r.broadcastable(shape), dtype)
    return Case(X=r.numbers(shape, dtype), Y=y)


@cases("equal_all")
def equal_all(r: Draw) -> Case:
    x = r.numbers(r.shape(1))
    return Case(X=x, Y=r.pick(x, x.copy(), x + 1, np.concatenate([x, x]))).no_grad()


@cases("isclose", "allclose")
def closeness(r: Draw) -> Case:
    x = few_values(r, r.shape(1, 2), "float32")
    x[np.isinf(x)] = 30
    case = Case(Input=x, Other=x + r.floats(x.shape, -0.2, 0.2), rtol="0.1", atol=r.pick("1e-8", "0.3"))
    return case.add(equal_nan=r.flag(), Atol=r.maybe(np.array([0.1]))).no_grad()
