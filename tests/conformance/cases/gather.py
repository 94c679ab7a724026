import numpy as np
from case import Array, Case, Draw, Ragged, Shape, cases


def coordinates(r: Draw, shape: Shape) -> Array:
    rows = r.dims(r.between(0, 2), 1, 3)
    return np.stack([r.ints(rows, 0, size - 1) for size in shape[: r.between(1, len(shape))]], axis=-1)


@cases("gather")
def gather(r: Draw) -> Case:
    x = r.numbers(r.shape(1, 3))
    axis = r.between(0, x.ndim - 1)
    index = r.indices(r.pick([], [r.between(1, 4)], [3], [2] if axis else [2, 1]), x.shape[axis])
    case = Case(X=x, Index=index, **r.operand("axis", axis, "Axis"))
    return case.no_paddle_grad("it leaves out the axes before `axis`") if axis else case


@cases("gather", "index_select", "gather_nd")
def gather_from_the_end(r: Draw) -> Case:
    """Paddle 3 allows this."""
    x, index = r.floats([3, 2]), r.ints([4], -3, -1)
    return Case(X=x, Index=index[:, None] if r.op == "gather_nd" else index).expect(Out=x[index])


@cases("index_select")
def index_select(r: Draw) -> Case:
    x = r.numbers(r.shape(1, 3))
    axis = r.axis(x.ndim)
    return Case(X=x, Index=r.indices([r.between(1, 4)], x.shape[axis]), dim=axis)


@cases("gather_nd")
def gather_nd(r: Draw) -> Case:
    shape = r.shape(1, 3)
    return Case(X=r.numbers(shape), Index=coordinates(r, shape))


@cases("index_sample")
def index_sample(r: Draw) -> Case:
    rows, columns, picks = r.dims(3)
    return Case(X=r.numbers([rows, columns]), Index=r.indices([rows, picks], columns))


@cases("take_along_axis")
def take_along_axis(r: Draw) -> Case:
    shape = r.shape(1, 3)
    axis = r.between(0, len(shape) - 1)
    index = r.indices([*shape[:axis], r.between(1, 4), *shape[axis + 1 :]], shape[axis])
    return Case(Input=r.numbers(shape), Index=index, Axis=axis)


@cases("masked_select")
def masked_select(r: Draw) -> Case:
    shape = r.shape(1, 3)
    mask = r.bools(r.pick(shape, r.broadcastable(shape) or [1]))
    mask.flat[0] = True
    return Case(X=r.numbers(shape), Mask=mask)


@cases("where_index")
def where_index(r: Draw) -> Case:
    return Case(Condition=r.ints(r.shape(1), -1, 1, r.pick("bool", "int64", "float32"))).no_grad()


@cases("lookup_table", "lookup_table_v2")
def lookup(r: Draw) -> Case:
    unit, lod = [1] * (r.op == "lookup_table"), r.lod()
    ids = r.pick(r.ints([*r.shape(1, 2), *unit], 0, 3), Ragged(r.ints([lod[-1][-1], *unit], 0, 3), lod))
    return Case(W=r.floats([4, r.between(1, 3)]), Ids=ids, padding_idx=r.between(-1, 2))


@cases("one_hot_v2")
def one_hot_v2(r: Draw) -> Case:
    depth = r.between(1, 4)
    return Case(X=r.indices(r.shape(1, 2), depth), **r.operand("depth", depth, "depth_tensor"))


@cases("one_hot")
def one_hot(r: Draw) -> Case:
    ids = r.ints([r.between(2, 5), 1], -1, 3)
    return Case(X=ids, depth=3, allow_out_of_range=True).expect(Out=(ids == np.arange(3)).astype("float32"))
