import numpy as np
from case import Array, Case, Draw, Shape, cases


def regular(r: Draw, batch: Shape, size: int) -> Array:
    dominant = 4 * np.eye(size, dtype="float32")[r.permutation(size)]
    return r.floats([*batch, size, size], -1, 1) + dominant


@cases("inverse")
def inverse(r: Draw) -> Case:
    return Case(Input=regular(r, r.dims(r.between(0, 1), 1, 2), r.between(1, 4)))


@cases("solve")
def solve_matrices(r: Draw) -> Case:
    batch, size = r.dims(r.between(0, 2), 1, 2), r.between(3, 4)
    return Case(X=regular(r, [r.pick(1, each) for each in batch], size), Y=r.floats([*batch, size, r.between(1, 2)]))


@cases("solve")
def solve_vectors(r: Draw) -> Case:
    batch, size = r.dims(r.between(0, 1), 1, 2), r.between(2, 3)
    return Case(X=regular(r, batch, size), Y=r.floats([*r.pick([], batch), size]))


@cases("triangular_solve")
def solve_triangles(r: Draw) -> Case:
    batch, size = r.dims(r.between(0, 1), 1, 2), r.between(2, 3)
    x = r.floats([*(r.pick(1, each) for each in batch), size, size], -1, 1) + 3 * np.eye(size, dtype="float32")
    case = Case(X=x, Y=r.floats([*batch, size, 2]), upper=r.flag(), transpose=r.flag())
    return case.add(unitriangular=True).no_paddle_grad("it reaches the diagonal") if r.flag(0.3) else case


@cases("determinant", "slogdeterminant")
def determinant(r: Draw) -> Case:
    return Case(Input=regular(r, r.dims(r.between(0, 1), 1, 2), r.between(2, 3)))
