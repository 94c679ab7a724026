"""Running totals and extremes along one axis."""

from case import Case, Draw, cases


@cases("cumsum", "logcumsumexp")
def running_sum(r: Draw) -> Case:
    shape, flatten = r.shape(1), r.flag(0.2)
    x = r.numbers(shape) if r.op == "cumsum" else r.floats(shape)
    axis = -1 if flatten else r.axis(len(shape))
    return Case(X=x, axis=axis, flatten=flatten, exclusive=r.op == "cumsum" and r.flag(), reverse=r.flag())


@cases("cumprod")
def cumprod(r: Draw) -> Case:
    shape = r.shape(1, 3)
    return Case(X=r.pick(r.numbers(shape), r.ints(shape, -1, 2, "float32")), dim=r.axis(len(shape)))


@cases("cummax", "cummin")
def running_extreme(r: Draw) -> Case:
    shape = r.shape(1)
    return Case(x=r.numbers(shape), axis=r.axis(len(shape)), dtype=r.pick(2, 3))


@cases("arg_max", "arg_min")
def arg_extreme(r: Draw) -> Case:
    shape, flatten = r.shape(1), r.flag(0.2)
    axis = 0 if flatten else r.axis(len(shape))
    return Case(X=r.numbers(shape), axis=axis, keepdims=r.flag(), flatten=flatten, dtype=r.pick(2, 3)).no_grad()
