"""Paddle 2 lacks `median` and the mode `min`, so the reference is numpy. through_pir.py has Paddle 3 run the cases."""

import numpy as np
from case import Array, Case, Draw, cases


def by_sorting(r: Draw, x: Array, mode: str) -> Case:
    axis, keep = r.maybe(r.axis(x.ndim)), r.flag()
    along, rows = (0, x.ravel()) if axis is None else (axis, x)
    size = rows.shape[along]
    shape = np.sum(x, axis, keepdims=keep).shape
    order = np.argsort(rows, along)
    ranks = [(size - 1) // 2, size // 2][: 2 if mode == "avg" else 1]
    positions = np.stack([np.take(order, rank, along).reshape(shape) for rank in ranks], -1)
    values = np.take(np.sort(rows, along), ranks, along).mean(along).reshape(shape)
    case = Case(x=x, axis=[] if axis is None else [axis], keepdim=keep, mode=mode)
    return case.expect(out=values, medians=positions if mode == "avg" else positions[..., 0])


@cases("median")
def average(r: Draw) -> Case:
    return by_sorting(r, r.floats(r.shape(1, 3)), "avg")


@cases("median")
def lower(r: Draw) -> Case:
    return by_sorting(r, r.floats(r.shape(1, 3)), "min")


@cases("median")
def with_nan(r: Draw) -> Case:
    x = np.sort(r.floats([2, 4]))
    x[1, 2] = np.nan
    case = Case(x=x, axis=[1], keepdim=False, mode="min").no_grad()
    return case.expect(out=np.array([x[0, 1], np.nan], "float32"), medians=np.array([1, 2]))


@cases("nanmedian")
def without_nan(r: Draw) -> Case:
    x = r.floats(r.dims(r.between(1, 3), 2, 4))
    x.flat[r.between(0, x.size - 1)] = np.nan
    return Case(X=x, axis=r.axes(x.ndim, 0), keepdim=r.flag()).unchecked("MedianIndex")
