import numpy as np
from case import DTYPE_CODES, Array, Case, Draw, cases


def distinct(r: Draw) -> Array:
    """Paddle leaves the order of equal elements open."""
    shape = r.shape(1, 3)
    count = int(np.prod(shape))
    return r.pick(r.floats(shape), r.floats(shape), np.array(r.permutation(count)).reshape(shape) - count // 2)


@cases("top_k")
def top_k(r: Draw) -> Case:
    x = r.floats(r.shape(1, 3))
    return Case(X=x, **r.operand("k", r.between(1, x.shape[-1]), "K"))


@cases("top_k_v2")
def top_k_v2(r: Draw) -> Case:
    x = distinct(r)
    axis = r.axis(x.ndim)
    return Case(X=x, axis=axis, largest=r.flag(), **r.operand("k", r.between(1, x.shape[axis]), "K"))


@cases("top_k_v2")
def top_k_of_nan(r: Draw) -> Case:
    return Case(X=np.array([1, np.nan, -np.inf, np.inf, -2], "float32"), k=4, largest=r.flag()).no_grad()


@cases("argsort")
def argsort(r: Draw) -> Case:
    x = distinct(r)
    return Case(X=x, axis=r.axis(x.ndim), descending=r.flag())


@cases("kthvalue")
def kthvalue(r: Draw) -> Case:
    x = distinct(r)
    axis = r.axis(x.ndim)
    return Case(X=x, axis=axis, k=r.between(1, x.shape[axis]), keepdim=r.flag())


@cases("mode")
def mode(r: Draw) -> Case:
    x = r.ints(r.dims(r.between(1, 2), 3, 6), 0, 2, "float32")
    return Case(X=x, axis=r.axis(x.ndim), keepdim=r.flag()).no_differences("any change breaks a tie")


@cases("unique")
def unique_sorted(r: Draw) -> Case:
    x = r.ints(r.shape(1, 3), 0, r.pick(1, 4), r.dtype())
    case = Case(X=x, axis=r.maybe([r.between(0, x.ndim - 1)]), dtype=DTYPE_CODES[r.pick("int32", "int64")])
    return case.add(is_sorted=True, return_index=True, return_inverse=True, return_counts=True).no_grad()


@cases("unique")
def unique_as_they_appear(r: Draw) -> Case:
    return Case(X=r.ints([8], -2, 2), dtype=DTYPE_CODES["int32"]).unchecked("Indices", "Counts")


@cases("searchsorted")
def searchsorted(r: Draw) -> Case:
    lines, dtype = r.dims(r.between(0, 2), 1, 2), r.dtype()
    sequence = np.sort(r.ints([*lines, r.between(1, 5)], -3, 3, dtype))
    values = r.ints([*lines, 3] if lines else r.shape(1, 2), -4, 4, r.pick(dtype, r.dtype()))
    return Case(SortedSequence=sequence, Values=values, out_int32=r.flag(), right=r.flag()).no_grad()


@cases("unique_consecutive")
def runs(r: Draw) -> Case:
    x = r.ints(r.pick([8], [5, 2]), 0, 1, r.dtype())
    return Case(X=x, axis=r.pick([], [0]), return_inverse=True, return_counts=True, dtype=r.pick(2, 3))
