import numpy as np
from case import Array, Case, Draw, Ragged, cases


def matrices(r: Draw, batch: list[int], rows: int, columns: int, transposed: bool) -> Array:
    return r.floats([*batch, columns, rows] if transposed else [*batch, rows, columns])


@cases("matmul_v2")
def matmul_v2(r: Draw) -> Case:
    (rows, depth, columns), batch, trans_x, trans_y = r.dims(3, 1, 3), r.dims(r.between(0, 2), 1, 3), r.flag(), r.flag()
    x = r.floats([depth]) if r.flag(0.15) else matrices(r, r.broadcastable(batch), rows, depth, trans_x)
    y = r.floats([depth]) if r.flag(0.15) else matrices(r, r.broadcastable(batch), depth, columns, trans_y)
    case = Case(X=x, Y=y, trans_x=trans_x and x.ndim > 1, trans_y=trans_y and y.ndim > 1)
    fragile = min(x.ndim, y.ndim) == 1 or (x.ndim != y.ndim and min(x.ndim, y.ndim) > 2)
    return case.no_paddle_grad("it fails on some vectors and on batches of different ranks") if fragile else case


@cases("matmul_v2")
def matmul_of_integers(r: Draw) -> Case:
    return Case(X=r.ints([2, 2, 3]), Y=r.ints([3, 2]))


@cases("matmul")
def matmul(r: Draw) -> Case:
    (rows, depth, columns), batch, trans_x, trans_y = r.dims(3, 2, 3), r.dims(r.between(0, 2), 1, 2), r.flag(), r.flag()
    x, y = matrices(r, r.pick(batch, []), rows, depth, trans_x), matrices(r, r.pick(batch, []), depth, columns, trans_y)
    if r.flag(0.15):
        x, trans_x = r.floats([depth]), False
    if r.flag(0.15):
        y, trans_y = r.floats([depth]), False
    return Case(X=x, Y=y, transpose_X=trans_x, transpose_Y=trans_y, alpha=r.pick(1.0, r.real()))


@cases("bmm")
def bmm(r: Draw) -> Case:
    batch, rows, depth, columns = r.dims(4, 1, 3)
    return Case(X=r.floats([batch, rows, depth]), Y=r.floats([batch, depth, columns]))


@cases("mv")
def mv(r: Draw) -> Case:
    rows, depth = r.dims(2)
    return Case(X=r.floats([rows, depth]), Vec=r.floats([depth]))


@cases("dot")
def dot(r: Draw) -> Case:
    shape = r.shape(1, 2)
    return Case(X=r.floats(shape), Y=r.floats(shape))


@cases("mul")
def mul(r: Draw) -> Case:
    rows, depth, columns = (r.dims(r.between(1, 2), 1, 3) for _ in range(3))
    x: Array | Ragged = r.ragged(rows[1:] + depth) if r.flag(0.3) else r.floats(rows + depth)
    return Case(X=x, Y=r.floats(depth[::-1] + columns), x_num_col_dims=len(rows), y_num_col_dims=len(depth))


@cases("addmm")
def addmm(r: Draw) -> Case:
    rows, depth, columns = r.dims(3, 2, 4)
    added = r.floats(r.pick([rows, columns], [1, columns], [rows, 1], [1, 1], [columns]))
    return Case(Input=added, X=r.floats([rows, depth]), Y=r.floats([depth, columns]), Alpha=r.real(), Beta=r.real())


@cases("fc")
def fc(r: Draw) -> Case:
    rows, depth, columns = r.dims(r.between(1, 2), 1, 3), r.dims(r.between(1, 2), 1, 3), r.between(1, 4)
    case = Case(Input=r.floats(rows + depth), W=r.floats([int(np.prod(depth)), columns]))
    if r.flag(0.7):
        case.add(Bias=r.floats(r.pick([columns], [1, columns])), activation_type=r.pick("", "relu"))
    return case.add(in_num_col_dims=len(rows)).no_paddle_grad("it has none")


@cases("linear_v2")
def linear(r: Draw) -> Case:
    """Only Paddle 3 has it. There through_pir.py runs these cases."""
    x, transposed = r.floats(r.shape(1, 3)), r.flag()
    weight = r.floats([x.shape[-1], r.between(1, 4)])
    bias = r.floats([r.pick(1, weight.shape[1], weight.shape[1])])
    case = Case(input=x, weight=weight.T if transposed else weight, bias=bias, transpose_weight=transposed)
    return case.expect(out=x @ weight + bias)


@cases("matmul_v2")
def of_complex_numbers(r: Draw) -> Case:
    transposed = r.flag()
    return Case(X=r.complexes([2, 1, 3]), Y=r.complexes([2, 3] if transposed else [3, 2]), trans_y=transposed)
