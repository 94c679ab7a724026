from case import Case, Draw, cases


def two_axes(r: Draw, rank: int) -> list[int]:
    return [r.pick(axis, axis - rank) for axis in r.permutation(rank)[:2]]


@cases("tril_triu")
def triangle(r: Draw) -> Case:
    return Case(X=r.numbers(r.shape(2, 3)), diagonal=r.between(-3, 3), lower=r.flag())


@cases("diag_v2")
def diag_of_vector(r: Draw) -> Case:
    return Case(X=r.floats(r.shape(1, 1)), offset=r.between(-2, 2), padding_value=r.real())


@cases("diag_v2")
def diag_of_matrix(r: Draw) -> Case:
    return Case(X=r.numbers(r.dims(2, 3, 4)), offset=r.between(-2, 2))


@cases("diagonal")
def diagonal(r: Draw) -> Case:
    x = r.numbers(r.dims(r.between(2, 4), 2, 3))
    first, second = two_axes(r, x.ndim)
    return Case(Input=x, offset=r.between(-1, 1), axis1=first, axis2=second)


@cases("diag_embed")
def diag_embed(r: Draw) -> Case:
    x = r.numbers(r.dims(r.between(1, 3), 1, 2))
    first, second = two_axes(r, x.ndim + 1)
    return Case(Input=x, offset=r.between(-2, 2), dim1=first, dim2=second)


@cases("fill_diagonal_tensor")
def fill_diagonal_tensor(r: Draw) -> Case:
    x = r.numbers(r.dims(r.between(2, 3), 2, 4))
    first, second = r.permutation(x.ndim)[:2]
    offset = r.between(-1, 1)
    y = r.numbers(x.diagonal(offset, first, second).shape, x.dtype.name)
    case = Case(X=x, Y=y.reshape(1, -1) if y.ndim == 1 else y, offset=offset, dim1=first, dim2=second)
    return case.no_paddle_grad("it leaves Y out")


@cases("tril_indices", "triu_indices")
def triangle_indices(r: Draw) -> Case:
    names = ("rows", "cols") if r.op == "tril_indices" else ("row", "col")
    return Case(**dict(zip(names, r.dims(2, 2, 4), strict=True)), offset=r.between(-1, 1), dtype=r.pick(2, 3))
