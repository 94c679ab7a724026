import numpy as np
from case import Case, Draw, cases


@cases("scatter")
def scatter_distinct(r: Draw) -> Case:
    shape, dtype = r.shape(1, 3), r.dtype()
    ids = np.array(r.permutation(shape[0])[: r.between(1, shape[0])])
    return Case(
        X=r.numbers(shape, dtype), Ids=ids, Updates=r.numbers([len(ids), *shape[1:]], dtype), overwrite=r.flag()
    )


@cases("scatter")
def scatter_repeated(r: Draw) -> Case:
    overwrite = r.flag()
    case = Case(X=r.floats([3, 2]), Ids=r.indices([4], 2), Updates=r.floats([4, 2]), overwrite=overwrite)
    return case.no_differences("Paddle gives overwritten updates a gradient too") if overwrite else case


@cases("scatter_nd_add")
def scatter_nd_add(r: Draw) -> Case:
    shape, rows, dtype = r.shape(1, 3), r.dims(r.between(1, 2), 1, 3), r.dtype()
    depth = r.between(1, len(shape))
    index = np.stack([r.ints(rows, 0, size - 1) for size in shape[:depth]], axis=-1)
    return Case(X=r.numbers(shape, dtype), Index=index, Updates=r.numbers([*rows, *shape[depth:]], dtype))


@cases("index_add")
def index_add(r: Draw) -> Case:
    shape, count = r.shape(1, 3), r.between(1, 4)
    axis = r.axis(len(shape))
    case = Case(X=r.floats(shape), Index=r.indices([count], shape[axis]), axis=axis)
    shape[axis] = count
    return case.add(AddValue=r.floats(shape))


@cases("put_along_axis")
def put_along_axis(r: Draw) -> Case:
    shape = r.shape(1, 3)
    axis = r.between(0, len(shape) - 1)
    index = r.indices([*shape[:axis], r.between(1, 3), *shape[axis + 1 :]], shape[axis])
    numbers = r.floats([int(np.prod(shape)) + index.size])
    case = Case(
        Input=numbers[index.size :].reshape(shape), Index=index, Value=numbers[: index.size].reshape(index.shape)
    )
    return case.add(Axis=axis, Reduce=r.pick("assign", "add", "mul", "mean", "amax", "amin"), Include_self=r.flag())


@cases("index_put")
def index_put_by_integers(r: Draw) -> Case:
    shape, dtype, accumulate = r.dims(r.between(1, 3), 2, 3), r.dtype(), r.flag()
    depth, count = r.between(1, len(shape)), r.between(1, 2)
    first = r.ints([count], 0, shape[0] - 1) if accumulate else np.array(r.permutation(shape[0])[:count])
    others = [r.ints([r.pick(1, count)], -size, size - 1) for size in shape[1:depth]]
    value = r.numbers(r.pick([1], [count, *shape[depth:]], [1, *shape[depth:]]), dtype)
    return Case(x=r.numbers(shape, dtype), indices=[first, *others], value=value, accumulate=accumulate)


@cases("index_put")
def index_put_by_mask(r: Draw) -> Case:
    shape = r.dims(r.between(1, 3), 2, 3)
    depth = r.between(1, len(shape))
    mask = r.bools(shape[:depth])
    mask.flat[0] = True
    value = r.floats(r.pick([1], [int(mask.sum()), *shape[depth:]]))
    return Case(x=r.floats(shape), indices=[mask], value=value, accumulate=r.flag())
