"""Lengths of vectors, and scaling by them."""

import math

from case import Case, Draw, cases


@cases("p_norm")
def p_norm(r: Draw) -> Case:
    shape, order = r.shape(1), r.pick(0.0, 1.0, 2.0, 2.5, math.inf, -math.inf)
    return Case(X=r.floats(shape), porder=order, axis=r.axis(len(shape)), keepdim=r.flag(), asvector=r.flag(0.2))


@cases("frobenius_norm")
def frobenius_norm(r: Draw) -> Case:
    shape = r.shape(2)
    return Case(X=r.floats(shape), dim=r.axes(len(shape)), keep_dim=r.flag(), reduce_all=r.flag(0.2))


@cases("l1_norm", "squared_l2_norm")
def whole(r: Draw) -> Case:
    return Case(X=r.floats(r.shape(1)))


@cases("dist")
def dist(r: Draw) -> Case:
    shape = r.shape(1)
    return Case(X=r.floats(shape), Y=r.floats(r.broadcastable(shape)), p=r.pick(0.0, 1.0, 2.0, 3.0, math.inf))


@cases("clip_by_norm")
def clip_by_norm(r: Draw) -> Case:
    return Case(X=r.floats(r.shape(1)), max_norm=r.real(0.5, 5)).no_grad()


@cases("renorm")
def renorm(r: Draw) -> Case:
    shape = r.shape(2)
    return Case(X=r.floats(shape), p=r.pick(1.0, 2.0, 3.0), axis=r.between(0, len(shape) - 1), max_norm=r.real(0.5, 3))


@cases("spectral_norm")
def spectral_norm(r: Draw) -> Case:
    weight, dim = r.floats(r.dims(r.between(2, 4), 2, 3)), r.between(0, 1)
    rows = weight.shape[dim]
    case = Case(Weight=weight, U=r.floats([rows]), V=r.floats([weight.size // rows]), dim=dim)
    if r.flag():
        return case.add(power_iters=r.between(1, 3)).no_grad()
    return case.add(power_iters=200).no_grad("U", "V").no_paddle_grad("it multiplies elementwise where it should sum")
